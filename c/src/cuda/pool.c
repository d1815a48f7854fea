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
    return tn_cuda_widens_to_f32(call->inputs[0].dtype) && tn_call_has_output(call, 0) &&
           !tn_call_has_output(call, 1) && tn_cuda_window_fits(call, &window);
}

static tn_status prepare(tn_call *call) {
    tn_desc_set_channels_last(&call->outputs[0]);
    if (call->inputs[0].strides[1] != 1) {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_pool_params *params = call->params;
    tn_window window = window_of(call);
    tn_cuda_source source;
    tn_cuda_window_arguments arguments =
        tn_cuda_window_begin(call, &window, &source, tn_cuda_window_lanes(call), 1, 1);
    tn_cuda_define(&source, "AVERAGE", params->average);
    tn_cuda_define(&source, "COUNT_PADDING", params->count_include_pad);
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "pool.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

const tn_algorithm tn_cuda_pool_algorithms[] = {
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = usable,
     .prepare = prepare,
     .run = run},
    {0},
};
