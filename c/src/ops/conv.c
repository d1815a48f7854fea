/* The family of convolutions: its attributes, types, lists of algorithms and descriptors. */
#include "ops/checks.h"
#include "ops/conv_algorithms.h"
#include "ops/reference.h"
#include "ops/registry.h"
#include "ops/widened.h"

#include <math.h>

static tn_status read_activation(const tn_node *node, tn_activation *activation) {
    static const struct {
        const char *name;
        tn_activation activation;
    } known[] = {{"identity", {TN_ACTIVATION_IDENTITY, 0, 0}},
                 {"relu", {TN_ACTIVATION_CLIP, 0, INFINITY}},
                 {"sigmoid", {TN_ACTIVATION_SIGMOID, 0, 0}},
                 {"hswish", {TN_ACTIVATION_HARD_SWISH, 1.0F / 6, 0.5F}}};
    const char *name = tn_node_string(node, "activation", "identity");
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) == 0) {
            *activation = known[i].activation;
            return TN_OK;
        }
    }
    return TN_FAIL(TN_INVALID_MODEL,
                   "'activation' is '%s'; expected identity, relu, sigmoid or hswish", name);
}

static tn_status read_scale(const tn_node *node, const char *name, float *scale) {
    *scale = tn_node_float(node, name, 1.0F);
    return *scale > 0 && isfinite(*scale)
               ? TN_OK
               : TN_FAIL(TN_INVALID_MODEL, "'%s' is %g; expected a positive, finite number", name,
                         (double)*scale);
}

/* An operator's data is the parameters that no attribute changes. */
static tn_status parse(const tn_node *node, void *params) {
    tn_conv_params *conv = params;
    *conv = *(const tn_conv_params *)node->op->data;
    conv->group = tn_node_int(node, "group", conv->sharing != TN_FILTER_PER_TILE);
    if (conv->group < 1 && tn_node_attribute(node, "group")) {
        return TN_FAIL(TN_INVALID_MODEL, "'group' is %lld; expected 1 or more",
                       (long long)conv->group);
    }
    int64_t flip = tn_node_int(node, "flip", 0);
    if (flip != 0 && flip != 1) {
        return TN_FAIL(TN_INVALID_MODEL, "'flip' is %lld; expected 0 or 1", (long long)flip);
    }
    conv->flip = flip;
    conv->output_padding = tn_node_attribute(node, "output_padding");
    conv->output_shape = tn_node_attribute(node, "output_shape");
    TN_TRY(read_activation(node, &conv->activation));
    TN_TRY(read_scale(node, "x_scale", &conv->scales.x));
    TN_TRY(read_scale(node, "w_scale", &conv->scales.w));
    TN_TRY(read_scale(node, "z_scale", &conv->scales.z));
    TN_TRY(read_scale(node, "y_scale", &conv->scales.y));
    return tn_window_parse(node, &conv->window);
}

static tn_status infer_types(tn_call *call) {
    bool takes_shape = call->node->op->shape_inputs != 0;
    call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    TN_TRY(takes_shape ? tn_require_type(call, TN_CONV_SHAPE, TN_TYPE(TN_I64)) : TN_OK);
    return tn_require_same_type(call, 0, takes_shape ? TN_CONV_SHAPE : TN_VARIADIC);
}

static tn_status infer_biased_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES | TN_TYPE(TN_I8)));
    if (call->inputs[0].dtype != TN_I8) {
        const tn_conv_scales *scales = &((const tn_conv_params *)call->params)->scales;
        if (scales->x != 1 || scales->w != 1 || scales->z != 1 || scales->y != 1) {
            return TN_FAIL(TN_TYPE_MISMATCH, "it has scales, but float inputs; expected i8");
        }
        return infer_types(call);
    }
    call->outputs[0].dtype = TN_I8;
    TN_TRY(tn_require_type(call, 1, TN_TYPE(TN_I8)));
    TN_TRY(tn_require_type(call, TN_CONV_BIAS, TN_TYPE(TN_I32)));
    return tn_require_type(call, TN_CONV_RESIDUAL, TN_TYPE(TN_I8));
}

static bool accepts(const tn_call *call) {
    tn_tensor_desc y = call->inputs[0];
    tn_call trial = *call;
    trial.outputs = &y;
    return tn_conv_infer_shapes(&trial) == TN_OK;
}

bool tn_conv_is_filled(const tn_call *call) {
    return tn_desc_count(&call->inputs[0]) > 0 && tn_desc_count(&call->inputs[1]) > 0;
}

bool tn_conv_is_filled_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32 && tn_conv_is_filled(call);
}

static bool is_not_fused(const tn_call *call) {
    return call->node->op != tn_fused_conv_op;
}

#define REFERENCE                                                                                  \
    {.name = "naive",                                                                              \
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,                                           \
     .usable = is_not_fused,                                                                       \
     .prepare = tn_reference_prepare,                                                              \
     .run = tn_conv_reference_run}

const tn_algorithm tn_conv_forward_algorithms[] = {
    {.name = "planar depthwise",
     .usable = tn_conv_planar_usable,
     .preferred = tn_conv_planar_preferred,
     .prepare = tn_conv_planar_prepare,
     .run = tn_conv_planar_run},
    {.name = "depthwise",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_depthwise_usable,
     .prepare = tn_conv_depthwise_prepare,
     .run = tn_conv_depthwise_run},
    {.name = "narrow groups",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_narrow_groups_usable,
     .prepare = tn_conv_depthwise_prepare,
     .run = tn_conv_depthwise_run},
    {.name = "taps",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_taps_usable,
     .preferred = tn_conv_taps_preferred,
     .prepare = tn_conv_taps_prepare,
     .run = tn_conv_taps_run},
    {.name = "winograd 4x4",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_winograd4_usable,
     .preferred = tn_conv_winograd4_preferred,
     .prepare = tn_conv_winograd4_prepare,
     .run = tn_conv_winograd_run},
    {.name = "winograd 2x2",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_winograd2_usable,
     .preferred = tn_conv_winograd2_preferred,
     .prepare = tn_conv_winograd2_prepare,
     .run = tn_conv_winograd_run},
    {.name = "winograd 1x4",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_line_winograd_usable,
     .preferred = tn_conv_line_winograd_preferred,
     .prepare = tn_conv_line_winograd_prepare,
     .run = tn_conv_line_winograd_run},
    {.name = "spread",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_spread_usable,
     .preferred = tn_conv_spread_preferred,
     .prepare = tn_conv_mirror_prepare,
     .run = tn_conv_mirror_run},
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_direct_usable,
     .pack = tn_conv_direct_pack,
     .prepare = tn_conv_direct_prepare,
     .run = tn_conv_direct_run},
    {.name = "int8",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_int8_usable,
     .prepare = tn_conv_int8_prepare,
     .run = tn_conv_int8_run},
    {.name = "full bias",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_full_bias_usable,
     .prepare = tn_conv_full_bias_prepare,
     .run = tn_conv_full_bias_run},
    TN_WIDENED_ALGORITHM,
    REFERENCE,
    {0},
};

const tn_algorithm tn_conv_data_algorithms[] = {
    {.name = "forward",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_data_forward_usable,
     .preferred = tn_conv_data_forward_preferred,
     .prepare = tn_conv_mirror_prepare,
     .run = tn_conv_mirror_run},
    {.name = "blocks",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_data_blocks_usable,
     .preferred = tn_conv_data_blocks_preferred,
     .prepare = tn_conv_data_blocks_prepare,
     .run = tn_conv_data_blocks_run},
    {.name = "spread",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_is_filled_f32,
     .prepare = tn_conv_data_spread_prepare,
     .run = tn_conv_data_spread_run},
    TN_WIDENED_ALGORITHM,
    REFERENCE,
    {0},
};

const tn_algorithm tn_conv_filter_algorithms[] = {
    {.name = "patches",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_is_filled_f32,
     .prepare = tn_conv_filter_gradient_prepare,
     .run = tn_conv_filter_gradient_run},
    TN_WIDENED_ALGORITHM,
    REFERENCE,
    {0},
};

static const tn_algorithm unshared_algorithms[] = {
    {.name = "pieces",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_conv_pieces_usable,
     .prepare = tn_conv_pieces_prepare,
     .run = tn_conv_pieces_run},
    TN_WIDENED_ALGORITHM,
    REFERENCE,
    {0},
};

#define ATTRIBUTE(key, kind) {.name = (key), .type = TN_ATTRIBUTE_##kind}

static const tn_attribute_spec onnx_attributes[] = {TN_CONV_ATTRIBUTES, {0}};

static const tn_attribute_spec transpose_attributes[] = {
    TN_CONV_ATTRIBUTES, ATTRIBUTE("output_padding", INTS), ATTRIBUTE("output_shape", INTS), {0}};

static const tn_attribute_spec flip_attributes[] = {
    TN_CONV_ATTRIBUTES, ATTRIBUTE("flip", INT), {0}};

static const tn_attribute_spec biased_attributes[] = {
    TN_CONV_ATTRIBUTES,
    ATTRIBUTE("flip", INT),
    ATTRIBUTE("activation", STRING),
    ATTRIBUTE("x_scale", FLOAT),
    ATTRIBUTE("w_scale", FLOAT),
    ATTRIBUTE("z_scale", FLOAT),
    ATTRIBUTE("y_scale", FLOAT),
    {0},
};

#define FAMILY(op_name, conv_role, filters, list)                                                  \
    .name = (op_name), .params_size = sizeof(tn_conv_params), .parse = parse,                      \
    .data = &(const tn_conv_params){.role = TN_CONV_##conv_role, .sharing = TN_FILTER_##filters},  \
    .infer_shapes = tn_conv_infer_shapes, .algorithms = (list)
#define PLAIN(inputs, specs)                                                                       \
    .min_inputs = 2, .max_inputs = (inputs), .attributes = (specs), .infer_types = infer_types
#define BIASED                                                                                     \
    .domain = "tenon", .min_inputs = 2, .max_inputs = 4, .attributes = biased_attributes,          \
    .infer_types = infer_biased_types
#define GRADIENT                                                                                   \
    .domain = "tenon", .min_inputs = 3, .max_inputs = 3, .shape_inputs = 1U << TN_CONV_SHAPE,      \
    .attributes = flip_attributes, .infer_types = infer_types

const tn_op tn_conv_ops[] = {
    {FAMILY("FusedConv", FORWARD, SHARED, tn_conv_forward_algorithms), PLAIN(4, onnx_attributes),
     .domain = "tenon", .flags = TN_OP_INTERNAL, .accepts = accepts},
    {FAMILY("Conv", FORWARD, SHARED, tn_conv_forward_algorithms), PLAIN(3, onnx_attributes)},
    {FAMILY("ConvTranspose", TRANSPOSE, SHARED, tn_conv_data_algorithms),
     PLAIN(3, transpose_attributes)},
    {FAMILY("ConvBias", FORWARD, SHARED, tn_conv_forward_algorithms), BIASED},
    {FAMILY("ConvBackwardData", BACKWARD_DATA, SHARED, tn_conv_data_algorithms), GRADIENT},
    {FAMILY("ConvBackwardFilter", BACKWARD_FILTER, SHARED, tn_conv_filter_algorithms), GRADIENT},
    {FAMILY("BatchConvBias", FORWARD, PER_SAMPLE, unshared_algorithms), BIASED},
    {FAMILY("LocalShare", FORWARD, PER_TILE, unshared_algorithms), PLAIN(2, flip_attributes),
     .domain = "tenon"},
    {FAMILY("LocalShareBackwardData", BACKWARD_DATA, PER_TILE, unshared_algorithms), GRADIENT},
    {FAMILY("LocalShareBackwardFilter", BACKWARD_FILTER, PER_TILE, unshared_algorithms), GRADIENT},
    {0},
};

const tn_op *const tn_fused_conv_op = &tn_conv_ops[0];
