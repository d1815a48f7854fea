/* Convolutions with one shared filter, and their gradients, on cuDNN. */
#include "cuda/conv_general.h"
#include "cuda/cudnn.h"
#include "cuda/map.h"
#include "ops/conv.h"

/* The names that cuDNN has for the parts of one kind of operation. */
typedef struct operation_names {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x;
    cudnnBackendAttributeName_t w;
    cudnnBackendAttributeName_t y;
    cudnnBackendAttributeName_t convolution;
    cudnnBackendAttributeName_t alpha;
    cudnnBackendAttributeName_t beta;
} operation_names;

#define NAME(kind, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##part
#define NAMES(type, kind, x, w, y)                                                                 \
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR,                                      \
     NAME(kind, x),                                                                                \
     NAME(kind, w),                                                                                \
     NAME(kind, y),                                                                                \
     NAME(kind, CONV_DESC),                                                                        \
     NAME(kind, ALPHA),                                                                            \
     NAME(kind, BETA)}

static const operation_names names_by_role[] = {
    [TN_CONV_FORWARD] = NAMES(FORWARD, FORWARD, X, W, Y),
    [TN_CONV_BACKWARD_DATA] = NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [TN_CONV_TRANSPOSE] = NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [TN_CONV_BACKWARD_FILTER] = NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};

/* Several pads at the end of an axis give the same windows. Most engines want the one that equals
 * the pad at its beginning, and none takes a negative one. Returns false if no pads will do.
 *
 * cuDNN accepts uneven pads for the gradient of a filter, but some of its engines then give wrong
 * results. */
static bool choose_pads(const tn_conv_params *params, tn_window *window) {
    bool allow_uneven = params->role != TN_CONV_BACKWARD_FILTER;
    bool possible = true;
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        int64_t begin = window->pads_begin[axis];
        int64_t least = (window->output[axis] - 1) * window->strides[axis] +
                        (window->kernel[axis] - 1) * window->dilations[axis] + 1 -
                        window->input[axis] - begin;
        int64_t most = least + window->strides[axis] - 1;
        window->pads_end[axis] = tn_min(tn_max(begin, least), most);
        possible &= begin >= 0 && most >= 0 && (allow_uneven || window->pads_end[axis] == begin);
    }
    return possible;
}

bool tn_cuda_conv_cudnn_usable(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    return ((const tn_conv_params *)call->params)->sharing == TN_FILTER_SHARED &&
           call->inputs[0].dtype != TN_I8 && tn_desc_count(&call->inputs[0]) > 0 &&
           tn_desc_count(&call->inputs[1]) > 0 && tn_cuda_conv_direct_usable(call) &&
           choose_pads(call->params, &window);
}

bool tn_cuda_conv_unordered_usable(const tn_call *call) {
    return ((const tn_conv_params *)call->params)->role != TN_CONV_FORWARD &&
           tn_cuda_conv_cudnn_usable(call);
}

/* cuDNN takes the number of groups from the shapes. */
static cudnnBackendDescriptor_t describe_operation(const tn_call *call) {
    const tn_conv_params *params = call->params;
    const operation_names *names = &names_by_role[params->role];
    tn_cudnn_plan *plan = call->state;
    tn_conv_operands all = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    choose_pads(params, &window);
    cudnnBackendDescriptor_t x = tn_cudnn_tensor(plan, all.x);
    cudnnBackendDescriptor_t w = tn_cudnn_tensor(plan, all.w);
    cudnnBackendDescriptor_t y = tn_cudnn_tensor(plan, all.y);
    cudnnBackendDescriptor_t convolution =
        tn_cudnn_convolution(plan, &window, all.x->rank, params->flip);
    const cudnnBackendAttributeType_t descriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    return tn_cudnn_describe(
        plan, names->type,
        (tn_cudnn_attribute[]){{names->x, descriptor, 1, (const void *)&x},
                               {names->w, descriptor, 1, (const void *)&w},
                               {names->y, descriptor, 1, (const void *)&y},
                               {names->convolution, descriptor, 1, (const void *)&convolution},
                               {names->alpha, CUDNN_TYPE_FLOAT, 1, &(float){1}},
                               {names->beta, CUDNN_TYPE_FLOAT, 1, &(float){0}},
                               {0}});
}

static tn_status prepare(tn_call *call, unsigned allowed_notes) {
    tn_cudnn_plan *plan = call->state;
    tn_cuda_conv_lay_out_images(call);
    tn_desc_set_channels_last(tn_conv_operands_of(call).w);
    if (call->inputs[0].dtype != TN_F32 || call->precision == TN_PRECISION_FAST) {
        allowed_notes |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    }
    TN_TRY(tn_cudnn_finish(call->session, plan, describe_operation(call), allowed_notes));
    size_t fallback = tn_cuda_conv_fallback_workspace(call);
    call->workspace_size = plan->workspace_size > fallback ? plan->workspace_size : fallback;
    return TN_OK;
}

tn_status tn_cuda_conv_cudnn_prepare(tn_call *call) {
    return prepare(call, 0);
}

tn_status tn_cuda_conv_unordered_prepare(tn_call *call) {
    return prepare(call, 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
}

/* Only the library can tell that it has no engine, and only a run that its data is not aligned. */
tn_status tn_cuda_conv_cudnn_run(const tn_call *call) {
    tn_conv_operands all = tn_conv_operands_of(call);
    void *data[] = {all.x->data, all.w->data, all.y->data};
    if (!tn_cudnn_can_run(call->state, data)) {
        return tn_cuda_conv_fallback_run(call);
    }
    TN_TRY(tn_cudnn_run(call->session, call->state, data, call->workspace));
    const tn_tensor_desc *result = &call->outputs[0];
    const tn_tensor_desc *bias = tn_conv_has_bias(call) ? &call->inputs[TN_CONV_BIAS] : NULL;
    tn_tensor_desc per_channel;
    if (bias && bias->rank == 1) {
        per_channel = tn_cuda_extended(*bias, result->rank - 1);
        bias = &per_channel;
    }
    return tn_cuda_epilogue(tn_cuda_queue_of(call), result, bias,
                            tn_cuda_input(call, TN_CONV_RESIDUAL),
                            ((const tn_conv_params *)call->params)->activation);
}
