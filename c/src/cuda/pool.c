#include "ops/pool.h"

#include "cuda/algorithms.h"
#include "cuda/window.h"

static tn_window window_of(const tn_call *call) {
    const tn_pool_params *params = call->params;
    tn_window window;
    (void)tn_window_resolve(&params->window, &call->inputs[0], NULL, &window); /* as in inference */
    return window;
}

static bool usable(const tn_call *call) {
    tn_window window = window_of(call);
    return tn_computes_in_f32(call->inputs[0].dtype) && tn_call_has_output(call, 0) &&
           !tn_call_has_output(call, 1) && tn_cuda_window_fits(call, &window);
}

static tn_status prepare(tn_call *call) {
    tn_desc_set_channels_last(&call->outputs[0]);
    if (call->inputs[0].strides[1] != 1) {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    return TN_OK;
}

static tn_status launch(const tn_call *call, tn_cuda_source *source, const char *file,
                        const tn_cuda_axes *threads, const void *arguments) {
    const tn_pool_params *params = call->params;
    tn_cuda_define(source, "AVERAGE", params->average);
    tn_cuda_define(source, "COUNT_PADDING", params->count_include_pad);
    return tn_cuda_launch(tn_cuda_queue_of(call), source, file, tn_cuda_grid_for(threads->count),
                          arguments);
}

static tn_status run(const tn_call *call) {
    tn_window window = window_of(call);
    tn_cuda_source source;
    tn_cuda_window_arguments arguments =
        tn_cuda_window_begin(call, &window, &source, tn_cuda_window_lanes(call), 1, 1);
    return launch(call, &source, "pool.cu", &arguments.axes, &arguments);
}

const tn_algorithm tn_cuda_pool_algorithms[] = {
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = usable,
     .prepare = prepare,
     .run = run},
    {0},
};

/* The forward operator's call, with dy in place of y. */
static tn_call forward_call(const tn_call *call) {
    tn_call forward = *call;
    forward.outputs = &call->inputs[1];
    return forward;
}

static bool backward_usable(const tn_call *call) {
    tn_window window = window_of(call);
    tn_call forward = forward_call(call);
    return tn_computes_in_f32(call->inputs[0].dtype) && tn_cuda_window_fits(call, &window) &&
           tn_cuda_window_fits(&forward, &window);
}

static tn_status backward_prepare(tn_call *call) {
    tn_desc_set_channels_last(&call->inputs[1]);
    tn_desc_set_channels_last(&call->outputs[0]);
    if (((const tn_pool_params *)call->params)->average) {
        call->inputs[0].dtype = TN_DTYPE_UNDEFINED;
    } else {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    call->workspace_size = (size_t)tn_desc_count(&call->inputs[1]) * sizeof(tn_cuda_share);
    return TN_OK;
}

static tn_status backward_run(const tn_call *call) {
    const tn_tensor_desc *dx = &call->outputs[0];
    tn_window window = window_of(call);
    tn_call forward = forward_call(call);
    tn_cuda_pool_backward_arguments arguments = {
        .dy = call->inputs[1].data, .shares = call->workspace, .dx = dx->data};
    int64_t sizes[] = {dx->shape[1], window.input[2], window.input[1], window.input[0],
                       dx->shape[0]};
    tn_cuda_set_axes(&arguments.elements, sizes, 5);
    for (int collect = tn_desc_count(&call->inputs[1]) == 0; collect < 2; collect++) {
        tn_cuda_source source;
        arguments.forward = tn_cuda_window_begin(&forward, &window, &source, 1, 1, 1);
        tn_cuda_define(&source, "COLLECT", collect);
        TN_TRY(launch(call, &source, "pool_backward.cu",
                      collect ? &arguments.elements : &arguments.forward.axes, &arguments));
    }
    return TN_OK;
}

const tn_algorithm tn_cuda_pool_backward_algorithms[] = {
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = backward_usable,
     .prepare = backward_prepare,
     .run = backward_run},
    {0},
};
