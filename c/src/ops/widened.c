#include "ops/widened.h"

#include "device/registry.h"
#include "graph/evaluate.h"
#include "ops/delegate.h"
#include "tensor/convert.h"

typedef struct widened_state {
    tn_delegate delegate;
    tn_views weights; /* the float32 forms of the inputs that are weights */
} widened_state;

bool tn_widened_usable(const tn_call *call) {
    tn_dtype dtype = call->inputs[0].dtype;
    if ((dtype != TN_F16 && dtype != TN_BF16) || tn_call_has_output(call, 1)) {
        return false;
    }
    tn_delegate trial;
    tn_views views = tn_views_of(call);
    tn_delegate_init(&trial, call, call->params, &views);
    const tn_algorithm *algorithm = tn_call_select(&trial.call, call->node->op->algorithms);
    return algorithm && !(algorithm->flags & TN_ALGORITHM_NAIVE);
}

static void widen_weight(void *destination, const void *argument) {
    const tn_tensor_desc *weight = argument;
    tn_convert(TN_F32, destination, weight->dtype, weight->data, tn_desc_count(weight));
}

static tn_views views_of(const tn_call *call) {
    const widened_state *state = call->state;
    tn_views views = tn_views_of(call);
    for (size_t i = 0; i < TN_DELEGATE_INPUTS; i++) {
        views.at[i] = state->weights.at[i].data ? state->weights.at[i] : views.at[i];
    }
    return views;
}

tn_status tn_widened_prepare(tn_call *call) {
    widened_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < call->input_count; i++) {
        tn_constant *weight = call->constants[i];
        if (weight && weight->desc.dtype == call->inputs[0].dtype) {
            tn_tensor_desc *wide = &state->weights.at[i];
            *wide = weight->desc;
            wide->dtype = TN_F32;
            tn_packing packing = {"widened",           TN_HOST,      {0},
                                  tn_desc_bytes(wide), widen_weight, &weight->desc};
            TN_TRY(tn_constant_pack(weight, &packing, (const void **)&wide->data));
        }
    }
    tn_delegate *delegate = &state->delegate;
    tn_views views = views_of(call);
    tn_delegate_init(delegate, call, call->params, &views);
    for (size_t i = 0; i < call->input_count; i++) {
        delegate->constants[i] = state->weights.at[i].data ? call->constants[i] : NULL;
    }
    TN_TRY(tn_delegate_prepare(delegate, call, call->node->op->algorithms));
    /* Layouts change while the elements are narrow, and conversions then run along memory. */
    for (size_t i = 0; i < call->input_count; i++) {
        if (!call->constants[i]) {
            tn_delegate_share_layout(delegate, i, &call->inputs[i]);
        }
    }
    tn_delegate_share_layout(delegate, TN_DELEGATE_OUTPUT, &call->outputs[0]);
    views = views_of(call);
    tn_delegate_reserve_copies(delegate, call, &views);
    return TN_OK;
}

tn_status tn_widened_run(const tn_call *call) {
    tn_views views = views_of(call);
    return tn_delegate_run(&((widened_state *)call->state)->delegate, call, &views);
}
