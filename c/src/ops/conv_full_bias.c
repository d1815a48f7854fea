/* ConvBias with a bias of the result's shape, which joins the residual. */
#include "ops/conv_algorithms.h"
#include "ops/delegate.h"
#include "ops/packed_weights.h"

#define GRAIN 16384

typedef struct full_bias_state {
    tn_delegate delegate;
    size_t sum_offset;
} full_bias_state;

bool tn_conv_full_bias_usable(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32 && tn_conv_has_full_bias(call);
}

static tn_views views_of(const tn_call *call) {
    tn_views views = tn_views_of(call);
    views.at[TN_CONV_RESIDUAL] = views.at[TN_CONV_BIAS];
    views.at[TN_CONV_BIAS] = (tn_tensor_desc){0};
    return views;
}

tn_status tn_conv_full_bias_prepare(tn_call *call) {
    full_bias_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_require_layouts(call);
    if (tn_call_has_input(call, TN_CONV_RESIDUAL)) {
        state->sum_offset = tn_reserve_floats(call, tn_desc_count(&call->outputs[0]));
    }
    tn_views views = views_of(call);
    tn_delegate_init(&state->delegate, call, call->params, &views);
    state->delegate.constants[1] = call->constants[1];
    TN_TRY(tn_delegate_prepare(&state->delegate, call, tn_conv_forward_algorithms));
    tn_delegate_reserve_copies(&state->delegate, call, &views);
    return TN_OK;
}

static float *sum_of_addends(const tn_call *call) {
    return tn_workspace_floats(call, ((const full_bias_state *)call->state)->sum_offset);
}

static void add_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const float *bias = call->inputs[TN_CONV_BIAS].data;
    const float *residual = call->inputs[TN_CONV_RESIDUAL].data;
    float *restrict sum = sum_of_addends(call);
    for (int64_t i = begin; i < end; i++) {
        sum[i] = bias[i] + residual[i];
    }
}

tn_status tn_conv_full_bias_run(const tn_call *call) {
    tn_views views = views_of(call);
    if (tn_call_has_input(call, TN_CONV_RESIDUAL)) {
        tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), GRAIN, add_range,
                           (void *)call);
        views.at[TN_CONV_RESIDUAL].data = sum_of_addends(call);
    }
    return tn_delegate_run(&((full_bias_state *)call->state)->delegate, call, &views);
}
