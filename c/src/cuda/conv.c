/* Conv and FusedConv. Every algorithm gives a channels-last result. */
#include "ops/conv.h"

#include "cuda/algorithms.h"
#include "cuda/cudnn.h"
#include "cuda/gemm.h"
#include "cuda/map.h"
#include "cuda/window.h"

enum {
    BIAS = 2,
    RESIDUAL = 3,
    LARGEST_DEPTHWISE_KERNEL = 7,
    /* With more results than this per multiprocessor, a depthwise thread takes several pixels. */
    RESULTS_FOR_TILES = 8192
};

static const tn_conv_params *params_of(const tn_call *call) {
    return call->params;
}

static bool direct_usable(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    return tn_cuda_widens_to_f32(call->inputs[0].dtype) && tn_desc_count(&call->inputs[1]) > 0 &&
           tn_cuda_window_fits(call, &window);
}

static void lay_out_result(tn_call *call) {
    tn_desc_set_channels_last(&call->outputs[0]);
    if (tn_call_has_input(call, BIAS)) {
        tn_desc_set_contiguous(&call->inputs[BIAS]);
    }
    if (tn_call_has_input(call, RESIDUAL)) {
        tn_desc_set_channels_last(&call->inputs[RESIDUAL]);
    }
}

static void want_adjacent_channels(tn_tensor_desc *x) {
    if (x->strides[1] != 1) {
        tn_desc_set_channels_last(x);
    }
}

static tn_status launch_window(const tn_call *call, tn_cuda_source *source, const char *file,
                               tn_cuda_window_arguments *arguments) {
    arguments->w = call->inputs[1].data;
    arguments->bias = tn_cuda_input_data(call, BIAS);
    arguments->residual = tn_cuda_input_data(call, RESIDUAL);
    arguments->group_inputs = (int)call->inputs[1].shape[1];
    arguments->group_outputs = (int)(call->inputs[1].shape[0] / params_of(call)->group);
    arguments->activation = params_of(call)->activation;
    tn_cuda_define(source, "ACTIVATION", (int)arguments->activation.kind);
    return tn_cuda_launch(tn_cuda_queue_of(call), source, file,
                          tn_cuda_grid_for(arguments->axes.count), arguments);
}

static tn_status prepare_direct(tn_call *call) {
    lay_out_result(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    tn_desc_set_channels_last(&call->inputs[1]);
    return TN_OK;
}

static tn_status run_direct(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    tn_cuda_source source;
    tn_cuda_window_arguments arguments = tn_cuda_window_begin(call, &window, &source, 1, 1, 1);
    return launch_window(call, &source, "direct.cu", &arguments);
}

static bool depthwise_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    tn_window window = tn_conv_window(call);
    bool usable = w->rank <= 4 && w->shape[1] == 1 && w->shape[0] == params_of(call)->group;
    for (int axis = 1; axis < TN_WINDOW_RANK; axis++) {
        usable &= window.kernel[axis] <= LARGEST_DEPTHWISE_KERNEL && window.strides[axis] <= 2 &&
                  window.dilations[axis] == 1;
    }
    return usable && direct_usable(call);
}

static tn_status prepare_depthwise(tn_call *call) {
    tn_tensor_desc *w = &call->inputs[1];
    lay_out_result(call);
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
    return launch_window(call, &source, "depthwise.cu", &arguments);
}

static bool gemm_usable(const tn_call *call) {
    return call->inputs[0].rank <= 4 && params_of(call)->group == 1 && direct_usable(call) &&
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
    lay_out_result(call);
    long long strides[5];
    tn_cuda_window_strides(&call->inputs[0], strides);
    for (int axis = 0; axis < 4; axis++) {
        gemm->arguments.x_strides[axis] = (int)strides[axis < 2 ? axis : axis + 1];
    }
    gemm->arguments.window = tn_cuda_window_of(&window);
    gemm->arguments.activation = params_of(call)->activation;
    return tn_cuda_gemm_prepare(call, call->inputs[1].shape[0], &layout);
}

/* cuDNN takes the number of groups from the shapes. */
static tn_status prepare_cudnn(tn_call *call) {
    TN_TRY(prepare_direct(call));
    tn_cudnn_plan *plan = call->state;
    tn_window window = tn_conv_window(call);
    cudnnBackendDescriptor_t x = tn_cudnn_tensor(plan, &call->inputs[0]);
    cudnnBackendDescriptor_t w = tn_cudnn_tensor(plan, &call->inputs[1]);
    cudnnBackendDescriptor_t y = tn_cudnn_tensor(plan, &call->outputs[0]);
    cudnnBackendDescriptor_t convolution =
        tn_cudnn_convolution(plan, &window, call->inputs[0].rank);
    const cudnnBackendAttributeType_t descriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    cudnnBackendDescriptor_t operation = tn_cudnn_describe(
        plan, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, descriptor, 1, (const void *)&x},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, descriptor, 1, (const void *)&w},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, descriptor, 1, (const void *)&y},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, descriptor, 1,
             (const void *)&convolution},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1, &(float){1}},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 1, &(float){0}},
            {0}});
    TN_TRY(
        tn_cudnn_finish(call->session, plan, operation,
                        call->inputs[0].dtype != TN_F32 || call->precision == TN_PRECISION_FAST));
    call->workspace_size = plan->workspace_size;
    return TN_OK;
}

/* What cuDNN has no engine for, such as some uneven padding, runs directly. */
static tn_status run_cudnn(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    void *data[] = {call->inputs[0].data, call->inputs[1].data, y->data};
    if (!tn_cudnn_can_run(call->state, data)) {
        return run_direct(call);
    }
    TN_TRY(tn_cudnn_run(call->session, call->state, data, call->workspace));
    const tn_tensor_desc *bias = tn_cuda_input(call, BIAS);
    tn_tensor_desc per_channel;
    if (bias) {
        per_channel = tn_cuda_per_channel(bias, y->rank);
        bias = &per_channel;
    }
    return tn_cuda_epilogue(tn_cuda_queue_of(call), y, bias, tn_cuda_input(call, RESIDUAL),
                            params_of(call)->activation);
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
     .usable = direct_usable,
     .prepare = prepare_cudnn,
     .run = run_cudnn,
     .release = tn_cudnn_release},
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .usable = direct_usable,
     .prepare = prepare_direct,
     .run = run_direct},
    {0},
};
