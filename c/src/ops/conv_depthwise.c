/* Convolution with one filter per channel or with narrow groups, in one or two dimensions. */
#include "base/checked.h"
#include "ops/conv_algorithms.h"
#include "ops/staged.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <float.h>
#include <math.h>

/* Multiplications that are worth a task. */
#define GRAIN (1 << 16)
/* Input and output together that the last cache is expected to hold. */
#define CACHED_FLOATS (1 << 21)

/* A group of more filters than this, and than a vector, is faster as a product of its own. */
#define MOST_GROUP_FILTERS 8
#define MOST_GROUP_INPUTS 32

typedef struct depthwise_state {
    tn_depthwise job;
    tn_packed_input weights;
    tn_per_thread pointers;
} depthwise_state;

bool tn_conv_depthwise_usable(const tn_call *call) {
    return tn_conv_is_plain_f32(call) && call->inputs[1].rank <= 4 && tn_conv_is_depthwise(call);
}

bool tn_conv_narrow_groups_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    const int64_t groups = tn_conv_groups(call);
    if (!tn_conv_is_plain_f32(call) || w->rank > 4 || groups < 2 || w->shape[0] % groups != 0) {
        return false;
    }
    const int64_t lanes = tn_select_depthwise_kernels()->lanes;
    const int64_t inputs = w->shape[1];
    const int64_t filters = w->shape[0] / groups;
    if (filters < 2 || filters > tn_max(lanes, MOST_GROUP_FILTERS) || inputs > MOST_GROUP_INPUTS) {
        return false;
    }
    return filters % lanes == 0 ||
           (lanes % filters == 0 && inputs <= filters && groups * inputs >= lanes);
}

void tn_conv_set_tap_major(tn_tensor_desc *w) {
    w->strides[0] = 1;
    w->strides[1] = w->shape[0];
    for (int axis = 2; axis < w->rank; axis++) {
        w->strides[axis] = w->shape[0] * w->shape[1] * tn_desc_extent(w, axis + 1, w->rank);
    }
}

static void fill_weights(void *destination, const void *call) {
    tn_tensor_desc filter = tn_conv_filter(call);
    tn_tensor_desc packed = filter;
    packed.data = destination;
    tn_conv_set_tap_major(&packed);
    tn_relayout(NULL, &packed, &filter);
}

tn_status tn_conv_prepare_tap_major(tn_call *call, tn_packed_input *packed) {
    const tn_tensor_desc *w = tn_conv_operands_of(call).w;
    tn_packed_form form = {.format = "tap-major filter",
                           .variant = tn_conv_filter_variant(call, 0),
                           .floats = tn_ceil_div((int64_t)tn_desc_bytes(w), sizeof(float)),
                           .fill = fill_weights};
    return tn_packed_input_prepare(call, (size_t)(w - call->inputs), &form, packed);
}

static void fill_vectors(void *destination, const void *call) {
    const tn_tensor_desc w = tn_conv_filter(call);
    const int64_t lanes = tn_select_depthwise_kernels()->lanes;
    const int64_t width = w.shape[w.rank - 1];
    const int64_t taps = tn_desc_extent(&w, 1, w.rank);
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t line = tap / width;
        const float *from = (const float *)w.data + line % w.shape[1] * w.strides[1] +
                            tn_desc_offset(&w, 2, w.rank, line / w.shape[1] * width + tap % width);
        for (int64_t first = 0; first < w.shape[0]; first += lanes) {
            float *to = (float *)destination + first * taps + tap * lanes;
            for (int64_t i = 0; i < lanes; i++) {
                const float weight = first + i < w.shape[0] ? from[(first + i) * w.strides[0]] : 0;
                to[i] = fabsf(weight) < FLT_MIN ? 0 : weight;
            }
        }
    }
}

tn_status tn_conv_depthwise_prepare_job(tn_call *call, tn_depthwise *job, tn_packed_input *filter) {
    const int64_t channels = call->inputs[1].shape[0];
    const int64_t inputs = call->inputs[1].shape[1];
    const int64_t groups = tn_conv_groups(call);
    *job = (tn_depthwise){
        .window = tn_conv_window(call),
        .channels = channels,
        .x_channels = groups * inputs,
        .group_inputs = inputs,
        .group_filters = channels / groups,
        .zeros = tn_region_allocate(call->region, (size_t)(groups * inputs), sizeof(float)),
        .y_pixel = channels,
        .activation = ((const tn_conv_params *)call->params)->activation};
    tn_packed_form form = {.format = "depthwise filter",
                           .variant = tn_conv_filter_variant(call, 0),
                           .floats = tn_round_up(channels, tn_select_depthwise_kernels()->lanes) *
                                     inputs * tn_window_volume(job->window.kernel),
                           .fill = fill_vectors};
    return job->zeros ? tn_packed_input_prepare(call, 1, &form, filter) : TN_OUT_OF_MEMORY;
}

tn_status tn_conv_depthwise_prepare(tn_call *call) {
    depthwise_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    TN_TRY(tn_conv_depthwise_prepare_job(call, &state->job, &state->weights));
    state->job.is_uncached =
        tn_desc_count(&call->inputs[0]) + tn_desc_count(&call->outputs[0]) > CACHED_FLOATS;
    state->pointers =
        tn_reserve_per_thread(call, tn_depthwise_scratch_size(&state->job), sizeof(float));
    return TN_OK;
}

static void run_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const depthwise_state *state = call->state;
    const float **pointers = (const float **)tn_per_thread_data(call, state->pointers, thread);
    tn_select_depthwise_kernels()->rows(&state->job, begin, end, pointers);
}

tn_status tn_conv_depthwise_run(const tn_call *call) {
    depthwise_state *state = call->state;
    tn_depthwise *job = &state->job;
    job->x = call->inputs[0].data;
    job->weights = tn_packed_input_get(call, &state->weights);
    job->bias = tn_call_input_data(call, TN_CONV_BIAS);
    job->residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    job->y = call->outputs[0].data;
    tn_parallel_ranges(call->threads, call->outputs[0].shape[0] * job->window.output[1],
                       GRAIN / tn_desc_count(&call->inputs[1]) / job->window.output[2], run_rows,
                       (void *)call);
    return TN_OK;
}
