/* The family of convolutions: its list of algorithms, and the two for plain forward ones. Every
 * algorithm gives channels-last images. */
#include "ops/conv.h"

#include "cuda/algorithms.h"
#include "cuda/conv_general.h"
#include "cuda/cudnn.h"
#include "cuda/gemm.h"
#include "cuda/window.h"

enum {
    LARGEST_DEPTHWISE_KERNEL = 7,
    /* With more results than this per multiprocessor, a depthwise thread takes several pixels. */
    RESULTS_FOR_TILES = 8192
};

static const tn_conv_params *params_of(const tn_call *call) {
    return call->params;
}

static bool is_plain(const tn_call *call) {
    const tn_conv_params *params = params_of(call);
    tn_window window = tn_conv_window(call);
    return params->role == TN_CONV_FORWARD && params->sharing == TN_FILTER_SHARED &&
           !params->flip && !tn_conv_has_full_bias(call) &&
           tn_computes_in_f32(call->inputs[0].dtype) && tn_desc_count(&call->inputs[1]) > 0 &&
           tn_cuda_window_fits(call, &window);
}

static void want_adjacent_channels(tn_tensor_desc *x) {
    if (x->strides[1] != 1) {
        tn_desc_set_channels_last(x);
    }
}

static bool depthwise_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    tn_window window = tn_conv_window(call);
    bool usable = w->rank <= 4 && w->shape[1] == 1 && w->shape[0] == params_of(call)->group;
    for (int axis = 1; axis < TN_WINDOW_RANK; axis++) {
        usable &= window.kernel[axis] <= LARGEST_DEPTHWISE_KERNEL && window.strides[axis] <= 2 &&
                  window.dilations[axis] == 1;
    }
    return usable && is_plain(call);
}

static tn_status prepare_depthwise(tn_call *call) {
    tn_tensor_desc *w = &call->inputs[1];
    tn_conv_require_layouts(call);
    want_adjacent_channels(&call->inputs[0]);
    int64_t stride = w->shape[0];
    w->strides[0] = 1;
    for (int axis = w->rank - 1; axis > 0; axis--) {
        w->strides[axis] = stride;
        stride *= w->shape[axis];
    }
    return TN_OK;
}

static tn_status run_depthwise(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    bool tiled = tn_desc_count(&call->outputs[0]) >
                 (int64_t)RESULTS_FOR_TILES * tn_cuda_queue_of(call)->device->multiprocessors;
    int rows = tiled && window.kernel[1] > 1 && window.kernel[1] <= 3 ? 2 : 1;
    int columns = tiled ? 4 / (int)window.strides[2] : 1;
    tn_cuda_source source;
    tn_cuda_window_arguments arguments =
        tn_cuda_window_begin(call, &window, &source, tn_cuda_window_lanes(call), rows, columns);
    tn_cuda_define(&source, "ROWS", rows);
    tn_cuda_define(&source, "COLUMNS", columns);
    tn_cuda_define(&source, "KERNEL_HEIGHT", (int)window.kernel[1]);
    tn_cuda_define(&source, "KERNEL_WIDTH", (int)window.kernel[2]);
    tn_cuda_define(&source, "STRIDE_DOWN", (int)window.strides[1]);
    tn_cuda_define(&source, "STRIDE_ACROSS", (int)window.strides[2]);
    arguments.w = call->inputs[1].data;
    arguments.bias = tn_call_input_data(call, TN_CONV_BIAS);
    arguments.residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    arguments.activation = params_of(call)->activation;
    tn_cuda_define(&source, "ACTIVATION", (int)arguments.activation.kind);
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "depthwise.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

static bool gemm_usable(const tn_call *call) {
    return call->inputs[0].rank <= 4 && params_of(call)->group == 1 && is_plain(call) &&
           tn_cuda_gemm_usable(call, call->inputs[1].shape[0]);
}

static tn_status prepare_gemm(tn_call *call) {
    tn_cuda_gemm *gemm = call->state;
    tn_window window = tn_conv_window(call);
    int64_t channels = call->inputs[1].shape[1];
    int64_t height = window.kernel[1];
    int64_t width = window.kernel[2];
    int64_t taps = height * width;
    bool padded =
        window.pads_begin[1] || window.pads_begin[2] || window.pads_end[1] || window.pads_end[2];
    tn_cuda_weight_layout layout = {channels * taps, {channels, width, height}, {taps, 1, width}};
    gemm->order = taps == 1 && !padded ? TN_CUDA_NO_WINDOW : TN_CUDA_CHANNELS_INNERMOST;
    if (channels % 4 == 0) {
        want_adjacent_channels(&call->inputs[0]);
    } else if (gemm->order != TN_CUDA_NO_WINDOW) {
        /* Elements are then read singly, so an image may stay in the planes that it comes in. */
        gemm->order = TN_CUDA_CHANNELS_OUTERMOST;
        layout =
            (tn_cuda_weight_layout){channels * taps, {width, height, channels}, {1, width, taps}};
    }
    tn_conv_require_layouts(call);
    long long strides[5];
    tn_cuda_window_strides(&call->inputs[0], strides);
    for (int axis = 0; axis < 4; axis++) {
        gemm->arguments.x_strides[axis] = (int)strides[axis < 2 ? axis : axis + 1];
    }
    gemm->arguments.window = tn_cuda_window_of(&window);
    gemm->arguments.activation = params_of(call)->activation;
    return tn_cuda_gemm_prepare(call, call->inputs[1].shape[0], &layout);
}

const tn_algorithm tn_cuda_conv_algorithms[] = {
    {.name = "depthwise",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = depthwise_usable,
     .prepare = prepare_depthwise,
     .run = run_depthwise},
    {.name = "tensor cores",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_cuda_gemm),
     .usable = gemm_usable,
     .prepare = prepare_gemm,
     .run = tn_cuda_gemm_run},
    {.name = "cuDNN",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_cudnn_plan),
     .usable = tn_cuda_conv_cudnn_usable,
     .prepare = tn_cuda_conv_cudnn_prepare,
     .run = tn_cuda_conv_cudnn_run,
     .release = tn_cudnn_release},
    {.name = "tiles",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_cuda_conv_tiles_usable,
     .preferred = tn_cuda_conv_tiles_preferred,
     .prepare = tn_cuda_conv_tiles_prepare,
     .run = tn_cuda_conv_tiles_run},
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_cuda_conv_direct_usable,
     .prepare = tn_cuda_conv_direct_prepare,
     .run = tn_cuda_conv_direct_run},
    {.name = "cuDNN unordered",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NOT_REPRODUCIBLE,
     .state_size = sizeof(tn_cudnn_plan),
     .usable = tn_cuda_conv_unordered_usable,
     .prepare = tn_cuda_conv_unordered_prepare,
     .run = tn_cuda_conv_cudnn_run,
     .release = tn_cudnn_release},
    {0},
};
