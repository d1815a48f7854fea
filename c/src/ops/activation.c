#include "ops/activation.h"

#include "ops/elementwise.h"
#include "tensor/convert.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool read_bound(const tn_tensor_desc *bound, float *value) {
    if (!bound) {
        return true;
    }
    if (!bound->data || tn_desc_count(bound) != 1) {
        return false;
    }
    *value = (float)tn_read_double(bound);
    return !isnan(*value);
}

bool tn_clip_activation(const tn_tensor_desc *low, const tn_tensor_desc *high,
                        tn_activation *activation) {
    *activation = (tn_activation){TN_ACTIVATION_CLIP, -INFINITY, INFINITY};
    return read_bound(low, &activation->alpha) && read_bound(high, &activation->beta);
}

static const tn_tensor_desc *bound_of(const tn_node *node, size_t input) {
    static const tn_tensor_desc unknown = {0};
    const tn_value *value = input < node->input_count ? node->inputs[input] : NULL;
    if (!value) {
        return NULL;
    }
    return value->constant ? &value->constant->desc : &unknown;
}

bool tn_node_activation(const tn_node *node, tn_activation *activation) {
    tn_formula formula;
    if (!tn_node_formula(node, &formula) || !tn_computes_in_f32(node->inputs[0]->desc.dtype)) {
        return false;
    }
    if (formula.function == TN_FUNCTION_CLIP) {
        return tn_clip_activation(bound_of(node, 1), bound_of(node, 2), activation);
    }
    *activation = formula.activation;
    return formula.function == TN_FUNCTION_ACTIVATION;
}

static tn_status parse_gelu(const tn_node *node, void *params) {
    TN_TRY(tn_elementwise_parse(node, params));
    const char *approximate = tn_node_string(node, "approximate", "none");
    if (strcmp(approximate, "tanh") == 0) {
        ((tn_formula *)params)->activation.kind = TN_ACTIVATION_GELU_TANH;
    } else if (strcmp(approximate, "none") != 0) {
        return TN_FAIL(TN_INVALID_MODEL, "'approximate' is '%s'; expected none or tanh",
                       approximate);
    }
    return TN_OK;
}

static tn_status parse_old_clip(const tn_node *node, void *params) {
    tn_activation clip = {TN_ACTIVATION_CLIP, tn_node_float(node, "min", -FLT_MAX),
                          tn_node_float(node, "max", FLT_MAX)};
    if (isnan(clip.alpha) || isnan(clip.beta)) {
        return TN_FAIL(TN_INVALID_MODEL, "a bound is NaN; expected a number");
    }
    *(tn_formula *)params = (tn_formula){.function = TN_FUNCTION_ACTIVATION, .activation = clip};
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_scalar(call, 1));
    TN_TRY(tn_require_scalar(call, 2));
    return tn_infer_same_shape(call);
}

static const tn_attribute_spec with_alpha[] = {{"alpha", TN_ATTRIBUTE_FLOAT, false, 0, 0}, {0}};
static const tn_attribute_spec with_alpha_and_beta[] = {
    {"alpha", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"beta", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};
static const tn_attribute_spec with_bounds[] = {
    {"min", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"max", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};
static const tn_attribute_spec with_approximate[] = {
    {"approximate", TN_ATTRIBUTE_STRING, false, 0, 0},
    {0},
};

#define HOOKS(parse_hook)                                                                          \
    .parse = (parse_hook), .infer_types = tn_elementwise_infer_types, .infer_shapes = infer_shapes
#define RULE(kind, alpha, beta, types)                                                             \
    {.function = TN_FUNCTION_ACTIVATION, .activation = {TN_ACTIVATION_##kind, (alpha), (beta)}},   \
        (types), false
#define ACTIVATION(name, since, kind, alpha, beta, specs)                                          \
    {TN_ELEMENTWISE(name, since, 1, 1, RULE(kind, alpha, beta, TN_FLOAT_TYPES)),                   \
     HOOKS(tn_elementwise_parse), .attributes = (specs)}

const tn_op tn_activation_ops[] = {
    {.domain = "tenon",
     .name = "Activation",
     .flags = TN_OP_ELEMENTWISE | TN_OP_INTERNAL,
     .min_inputs = 1,
     .max_inputs = 1,
     .data = &(const tn_elementwise_rule){.types = TN_TYPE(TN_F32)},
     .params_size = sizeof(tn_activation),
     HOOKS(NULL),
     .algorithms = tn_elementwise_algorithms},
    {TN_ELEMENTWISE("Relu", 0, 1, 1, RULE(CLIP, 0, INFINITY, TN_FLOAT_TYPES | TN_SIGNED_TYPES)),
     HOOKS(tn_elementwise_parse)},
    {TN_ELEMENTWISE("Clip", 0, 1, 1, .types = TN_FLOAT_TYPES), .last_opset = 10,
     HOOKS(parse_old_clip), .attributes = with_bounds},
    {TN_ELEMENTWISE("Clip", 11, 1, 3, {.function = TN_FUNCTION_CLIP}, TN_NUMBER_TYPES, false),
     HOOKS(tn_elementwise_parse)},
    {TN_ELEMENTWISE("Gelu", 20, 1, 1, RULE(GELU, 0, 0, TN_FLOAT_TYPES)), HOOKS(parse_gelu),
     .attributes = with_approximate},
    ACTIVATION("LeakyRelu", 0, LEAKY_RELU, 0.01F, 0, with_alpha),
    ACTIVATION("Sigmoid", 0, SIGMOID, 0, 0, NULL),
    ACTIVATION("HardSigmoid", 0, HARD_SIGMOID, 0.2F, 0.5F, with_alpha_and_beta),
    ACTIVATION("HardSwish", 14, HARD_SWISH, 1.0F / 6, 0.5F, NULL),
    ACTIVATION("Swish", 24, SWISH, 1, 0, with_alpha),
    ACTIVATION("Tanh", 0, TANH, 0, 0, NULL),
    {0},
};

const tn_op *const tn_activation_op = &tn_activation_ops[0];
