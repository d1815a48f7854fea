/* Conv and FusedConv: their attributes, types and shapes, and the reference algorithm. */
#include "ops/checks.h"
#include "ops/conv_algorithms.h"
#include "ops/reference.h"
#include "ops/registry.h"

static tn_status parse(const tn_node *node, void *params) {
    tn_conv_params *conv = params;
    conv->group = tn_node_int(node, "group", 1);
    if (conv->group < 1) {
        return TN_FAIL(TN_INVALID_MODEL, "'group' is %lld; expected 1 or more",
                       (long long)conv->group);
    }
    return tn_window_parse(node, &conv->window);
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status check_channels(const tn_call *call) {
    int64_t group = ((const tn_conv_params *)call->params)->group;
    int64_t channels = call->inputs[0].shape[1];
    const int64_t *filter = call->inputs[1].shape;
    if (filter[0] != TN_UNKNOWN && filter[0] % group != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "%lld output channels do not divide into %lld groups",
                       (long long)filter[0], (long long)group);
    }
    if (channels != TN_UNKNOWN &&
        (channels % group != 0 || tn_sizes_differ(channels / group, filter[1]))) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the input has %lld channels, but the filter expects %lld groups of %lld",
                       (long long)channels, (long long)group, (long long)filter[1]);
    }
    TN_TRY(tn_require_rank(call, TN_CONV_BIAS, 1, 1));
    if (tn_call_has_input(call, TN_CONV_BIAS) &&
        tn_sizes_differ(call->inputs[TN_CONV_BIAS].shape[0], filter[0])) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the bias has %lld elements; expected %lld",
                       (long long)call->inputs[TN_CONV_BIAS].shape[0], (long long)filter[0]);
    }
    return TN_OK;
}

static tn_status output_shape(const tn_call *call, tn_tensor_desc *y) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *w = &call->inputs[1];
    tn_window window;
    TN_TRY(tn_require_rank(call, 1, x->rank, x->rank));
    TN_TRY(tn_window_resolve(&params->window, x, w->shape + 2, &window));
    TN_TRY(check_channels(call));
    tn_window_output_shape(&window, x, w->shape[0], y);
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    return output_shape(call, &call->outputs[0]);
}

static bool accepts(const tn_call *call) {
    tn_tensor_desc y = call->inputs[0];
    return !tn_call_has_input(call, TN_CONV_RESIDUAL) ||
           (output_shape(call, &y) == TN_OK &&
            tn_desc_same_shape(&call->inputs[TN_CONV_RESIDUAL], &y));
}

tn_window tn_conv_window(const tn_call *call) {
    const tn_conv_params *params = call->params;
    tn_window window = {0};
    (void)tn_window_resolve(&params->window, &call->inputs[0], call->inputs[1].shape + 2, &window);
    return window;
}

void tn_conv_require_layouts(tn_call *call) {
    tn_desc_set_channels_last(&call->outputs[0]);
    if (tn_call_has_input(call, TN_CONV_BIAS)) {
        tn_desc_set_contiguous(&call->inputs[TN_CONV_BIAS]);
    }
    if (tn_call_has_input(call, TN_CONV_RESIDUAL)) {
        tn_desc_set_channels_last(&call->inputs[TN_CONV_RESIDUAL]);
    }
}

static int64_t volume(const int64_t *sizes) {
    return sizes[0] * sizes[1] * sizes[2];
}

/* The sum over one input channel's plane `x` and its filter `w`, for one output position. */
static double window_sum(const tn_window *window, const double *x, const double *w,
                         int64_t position) {
    double sum = 0;
    for (int64_t tap = 0; tap < volume(window->kernel); tap++) {
        int64_t offset = tn_window_source(window, position, tap);
        sum += offset >= 0 ? x[offset] * w[tap] : 0;
    }
    return sum;
}

static tn_status run_naive(const tn_call *call) {
    tn_widened wide;
    tn_reference_widen(call, &wide);
    tn_window window = tn_conv_window(call);
    const double *x = wide.inputs[0].data;
    const double *w = wide.inputs[1].data;
    const double *bias = wide.inputs[TN_CONV_BIAS].data;
    double *y = wide.output.data;
    int64_t groups = ((const tn_conv_params *)call->params)->group;
    int64_t filters = wide.inputs[1].shape[0];
    int64_t depth = wide.inputs[1].shape[1];
    int64_t positions = volume(window.output);
    for (int64_t i = 0, count = tn_desc_count(&wide.output); i < count; i++) {
        int64_t filter = i / positions % filters;
        int64_t group = i / positions / filters * groups + filter / (filters / groups);
        y[i] = bias ? bias[filter] : 0;
        for (int64_t c = 0; c < depth; c++) {
            y[i] += window_sum(&window, x + (group * depth + c) * volume(window.input),
                               w + (filter * depth + c) * volume(window.kernel), i % positions);
        }
    }
    tn_reference_narrow(call, &wide);
    return TN_OK;
}

static bool has_no_epilogue(const tn_call *call) {
    return call->node->op != tn_fused_conv_op;
}

static const tn_algorithm algorithms[] = {
    {.name = "depthwise",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_depthwise_usable,
     .prepare = tn_conv_depthwise_prepare,
     .run = tn_conv_depthwise_run},
    {.name = "winograd 4x4",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_winograd_usable,
     .preferred = tn_conv_winograd4_preferred,
     .prepare = tn_conv_winograd4_prepare,
     .run = tn_conv_winograd_run},
    {.name = "winograd 2x2",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_winograd_usable,
     .preferred = tn_conv_winograd2_preferred,
     .prepare = tn_conv_winograd2_prepare,
     .run = tn_conv_winograd_run},
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_direct_usable,
     .pack = tn_conv_direct_pack,
     .prepare = tn_conv_direct_prepare,
     .run = tn_conv_direct_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .usable = has_no_epilogue,
     .prepare = tn_reference_prepare,
     .run = run_naive},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {.name = "auto_pad", .type = TN_ATTRIBUTE_STRING},
    {.name = "dilations", .type = TN_ATTRIBUTE_INTS},
    {.name = "group", .type = TN_ATTRIBUTE_INT},
    {.name = "kernel_shape", .type = TN_ATTRIBUTE_INTS},
    {.name = "pads", .type = TN_ATTRIBUTE_INTS},
    {.name = "strides", .type = TN_ATTRIBUTE_INTS},
    {0},
};

#define CONV_HOOKS                                                                                 \
    .min_inputs = 2, .attributes = attributes, .params_size = sizeof(tn_conv_params),              \
    .parse = parse, .infer_types = infer_types, .infer_shapes = infer_shapes,                      \
    .algorithms = algorithms

const tn_op tn_conv_ops[] = {
    {.name = "FusedConv",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .max_inputs = 4,
     .accepts = accepts,
     CONV_HOOKS},
    {.name = "Conv", .max_inputs = 3, CONV_HOOKS},
    {0},
};

const tn_op *const tn_fused_conv_op = &tn_conv_ops[0];
