/* Convolution with one filter per channel, in one or two dimensions. */
#include "base/checked.h"
#include "kernels/depthwise.h"
#include "ops/conv_algorithms.h"

/* Multiplications that are worth a task. */
#define GRAIN (1 << 16)

bool tn_conv_depthwise_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    int64_t groups = ((const tn_conv_params *)call->params)->group;
    return tn_conv_is_plain_f32(call) && w->rank <= 4 && groups > 1 && w->shape[0] == groups &&
           w->shape[1] == 1;
}

/* A thread's pointers, on cache lines of their own. */
static size_t scratch_pointers(const tn_depthwise *job) {
    return (size_t)tn_round_up(TN_DEPTHWISE_PIXELS * job->window.kernel[1] * job->window.kernel[2],
                               16);
}

tn_status tn_conv_depthwise_prepare(tn_call *call) {
    tn_depthwise *job = call->state = tn_region_allocate(call->region, 1, sizeof *job);
    if (!job) {
        return TN_OUT_OF_MEMORY;
    }
    tn_tensor_desc *w = &call->inputs[1];
    job->window = tn_conv_window(call);
    job->channels = w->shape[0];
    job->activation = ((const tn_conv_params *)call->params)->activation;
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    w->strides[0] = 1;
    for (int axis = 1; axis < w->rank; axis++) {
        w->strides[axis] = job->channels * tn_desc_extent(w, axis + 1, w->rank);
    }
    call->workspace_size = call->threads->count * scratch_pointers(job) * sizeof(float *);
    job->zeros = tn_region_allocate(call->region, (size_t)job->channels, sizeof(float));
    return job->zeros ? TN_OK : TN_OUT_OF_MEMORY;
}

static void run_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const float **scratch =
        (const float **)call->workspace + thread * scratch_pointers(call->state);
    tn_select_depthwise_kernels()->rows(call->state, begin, end, scratch);
}

tn_status tn_conv_depthwise_run(const tn_call *call) {
    tn_depthwise *job = call->state;
    job->x = call->inputs[0].data;
    job->weights = call->inputs[1].data;
    job->bias = tn_call_input_data(call, TN_CONV_BIAS);
    job->residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    job->y = call->outputs[0].data;
    tn_parallel_ranges(call->threads, call->outputs[0].shape[0] * job->window.output[1],
                       GRAIN / tn_desc_count(&call->inputs[1]) / job->window.output[2], run_rows,
                       (void *)call);
    return TN_OK;
}
