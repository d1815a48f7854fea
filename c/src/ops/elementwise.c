/* Arithmetic, elementary functions, comparisons and logic. */
#include "ops/elementwise.h"

#include "ops/activation.h"
#include "ops/registry.h"

bool tn_node_formula(const tn_node *node, tn_formula *formula) {
    *formula = (tn_formula){.function = TN_FUNCTION_WHERE};
    if (node->op == tn_activation_op) {
        formula->function = TN_FUNCTION_ACTIVATION;
        formula->activation = *(const tn_activation *)node->params;
    } else if (node->op->algorithms == tn_elementwise_algorithms) {
        *formula = *(const tn_formula *)node->params;
    } else {
        return tn_node_is(node, "Where");
    }
    return true;
}

tn_status tn_elementwise_parse(const tn_node *node, void *params) {
    tn_formula *formula = params;
    *formula = ((const tn_elementwise_rule *)node->op->data)->formula;
    /* No operator has more than a few of these. */
    formula->alpha = tn_node_float(node, "alpha", tn_node_float(node, "lambd", formula->alpha));
    formula->beta = tn_node_float(node, "gamma", tn_node_float(node, "bias", formula->beta));
    formula->activation.alpha = tn_node_float(node, "alpha", formula->activation.alpha);
    formula->activation.beta = tn_node_float(node, "beta", formula->activation.beta);
    formula->detect_negative = tn_node_int(node, "detect_negative", formula->detect_negative) != 0;
    formula->detect_positive = tn_node_int(node, "detect_positive", formula->detect_positive) != 0;
    if (tn_node_int(node, "fmod", 0) != 0) {
        formula->function = TN_FUNCTION_FMOD;
    }
    return TN_OK;
}

static tn_status parse_shift(const tn_node *node, void *params) {
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    int direction = 0;
    TN_TRY(tn_read_choice(node, "direction", directions, &direction));
    ((tn_formula *)params)->function = direction ? TN_FUNCTION_SHIFT_RIGHT : TN_FUNCTION_SHIFT_LEFT;
    return TN_OK;
}

tn_status tn_elementwise_infer_types(tn_call *call) {
    const tn_elementwise_rule *rule = call->node->op->data;
    TN_TRY(tn_require_type(call, 0, rule->types));
    call->outputs[0].dtype = rule->is_test ? TN_BOOL : call->inputs[0].dtype;
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

void tn_elementwise_order_output(tn_call *call) {
    const tn_tensor_desc *largest = NULL;
    int64_t most = 1;
    for (size_t i = 0; i < call->input_count; i++) {
        const tn_tensor_desc *input = &call->inputs[i];
        int64_t distinct = 1;
        for (int axis = 0; tn_call_has_input(call, i) && axis < input->rank; axis++) {
            distinct *= input->strides[axis] == 0 ? 1 : input->shape[axis];
        }
        if (distinct > most) {
            largest = input;
            most = distinct;
        }
    }
    if (largest && !tn_desc_is_contiguous(largest)) {
        tn_tensor_desc like = tn_desc_broadcast(largest, &call->outputs[0]);
        tn_desc_set_dense_like(&call->outputs[0], &like);
    }
}

static tn_status infer_pow_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES | TN_INDEX_TYPES));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 1, TN_NUMBER_TYPES);
}

static tn_status infer_mod_types(tn_call *call) {
    const tn_formula *formula = call->params;
    if (formula->function == TN_FUNCTION_MOD && tn_dtype_is_float(call->inputs[0].dtype)) {
        return TN_FAIL(TN_TYPE_MISMATCH, "floats need fmod = 1");
    }
    return tn_elementwise_infer_types(call);
}

static tn_status infer_variadic_types(tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        if (!tn_call_has_input(call, i)) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted, but it is not optional", i);
        }
    }
    return tn_elementwise_infer_types(call);
}

static tn_status infer_prelu_shapes(tn_call *call) {
    TN_TRY(tn_require_broadcast(&call->inputs[1], &call->inputs[0]));
    return tn_infer_same_shape(call);
}

static const tn_attribute_spec with_alpha[] = {{"alpha", TN_ATTRIBUTE_FLOAT, false, 0, 0}, {0}};
static const tn_attribute_spec selu_attributes[] = {
    {"alpha", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"gamma", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};
static const tn_attribute_spec shrink_attributes[] = {
    {"bias", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"lambd", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};
static const tn_attribute_spec shift_attributes[] = {
    {"direction", TN_ATTRIBUTE_STRING, true, 0, 0},
    {0},
};
static const tn_attribute_spec mod_attributes[] = {{"fmod", TN_ATTRIBUTE_INT, false, 0, 0}, {0}};
static const tn_attribute_spec is_inf_attributes[] = {
    {"detect_negative", TN_ATTRIBUTE_INT, false, 0, 0},
    {"detect_positive", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

#define HOOKS(types_hook, shapes_hook)                                                             \
    .parse = tn_elementwise_parse, .infer_types = (types_hook), .infer_shapes = (shapes_hook)
#define USUAL_HOOKS HOOKS(tn_elementwise_infer_types, tn_infer_broadcast_shape)

#define FUNCTION(name, since, inputs, kind, types)                                                 \
    {TN_ELEMENTWISE(name, since, inputs, inputs, {.function = TN_FUNCTION_##kind}, types, false),  \
     USUAL_HOOKS}
#define TEST(name, since, inputs, kind, types)                                                     \
    {TN_ELEMENTWISE(name, since, inputs, inputs, {.function = TN_FUNCTION_##kind}, types, true),   \
     USUAL_HOOKS}
#define PARAMETRIC(name, since, kind, first, second, types, specs)                                 \
    {TN_ELEMENTWISE(name, since, 1, 1,                                                             \
                    {.function = TN_FUNCTION_##kind, .alpha = (first), .beta = (second)}, types,   \
                    false),                                                                        \
     USUAL_HOOKS, .attributes = (specs)}
#define VARIADIC(name, kind, types)                                                                \
    {TN_ELEMENTWISE(name, 0, 1, TN_VARIADIC, {.function = TN_FUNCTION_##kind}, types, false),      \
     HOOKS(infer_variadic_types, tn_infer_broadcast_shape)}

const tn_op tn_elementwise_ops[] = {
    FUNCTION("Add", 0, 2, ADD, TN_NUMBER_TYPES),
    FUNCTION("Sub", 0, 2, SUB, TN_NUMBER_TYPES),
    FUNCTION("Mul", 0, 2, MUL, TN_NUMBER_TYPES),
    FUNCTION("Div", 0, 2, DIV, TN_NUMBER_TYPES),
    {TN_ELEMENTWISE("Pow", 0, 2, 2, .formula = {.function = TN_FUNCTION_POW}),
     HOOKS(infer_pow_types, tn_infer_broadcast_shape)},
    {TN_ELEMENTWISE("Mod", 10, 2, 2, {.function = TN_FUNCTION_MOD}, TN_NUMBER_TYPES, false),
     HOOKS(infer_mod_types, tn_infer_broadcast_shape), .attributes = mod_attributes},
    /* Before opset 7 the slope went by channel. */
    {TN_ELEMENTWISE("PRelu", 7, 2, 2, {.function = TN_FUNCTION_PRELU}, TN_NUMBER_TYPES, false),
     HOOKS(tn_elementwise_infer_types, infer_prelu_shapes)},
    VARIADIC("Min", MIN, TN_NUMBER_TYPES),
    VARIADIC("Max", MAX, TN_NUMBER_TYPES),
    VARIADIC("Sum", ADD, TN_FLOAT_TYPES),
    VARIADIC("Mean", MEAN, TN_FLOAT_TYPES),

    FUNCTION("Neg", 0, 1, NEG, TN_FLOAT_TYPES | TN_SIGNED_TYPES),
    FUNCTION("Abs", 0, 1, ABS, TN_NUMBER_TYPES),
    FUNCTION("Sign", 9, 1, SIGN, TN_NUMBER_TYPES),
    FUNCTION("Sqrt", 0, 1, SQRT, TN_FLOAT_TYPES),
    FUNCTION("Reciprocal", 0, 1, RECIPROCAL, TN_FLOAT_TYPES),
    FUNCTION("Exp", 0, 1, EXP, TN_FLOAT_TYPES),
    FUNCTION("Log", 0, 1, LOG, TN_FLOAT_TYPES),
    FUNCTION("Erf", 9, 1, ERF, TN_NUMBER_TYPES),
    FUNCTION("Sin", 0, 1, SIN, TN_FLOAT_TYPES),
    FUNCTION("Cos", 0, 1, COS, TN_FLOAT_TYPES),
    FUNCTION("Tan", 7, 1, TAN, TN_FLOAT_TYPES),
    FUNCTION("Asin", 7, 1, ASIN, TN_FLOAT_TYPES),
    FUNCTION("Acos", 7, 1, ACOS, TN_FLOAT_TYPES),
    FUNCTION("Atan", 7, 1, ATAN, TN_FLOAT_TYPES),
    FUNCTION("Sinh", 9, 1, SINH, TN_FLOAT_TYPES),
    FUNCTION("Cosh", 9, 1, COSH, TN_FLOAT_TYPES),
    FUNCTION("Asinh", 9, 1, ASINH, TN_FLOAT_TYPES),
    FUNCTION("Acosh", 9, 1, ACOSH, TN_FLOAT_TYPES),
    FUNCTION("Atanh", 9, 1, ATANH, TN_FLOAT_TYPES),
    FUNCTION("Floor", 0, 1, FLOOR, TN_FLOAT_TYPES),
    FUNCTION("Ceil", 0, 1, CEIL, TN_FLOAT_TYPES),
    FUNCTION("Round", 11, 1, ROUND, TN_FLOAT_TYPES),
    FUNCTION("Softplus", 0, 1, SOFTPLUS, TN_FLOAT_TYPES),
    FUNCTION("Mish", 18, 1, MISH, TN_FLOAT_TYPES),
    FUNCTION("Softsign", 0, 1, SOFTSIGN, TN_FLOAT_TYPES),
    PARAMETRIC("Elu", 0, ELU, 1, 0, TN_FLOAT_TYPES, with_alpha),
    PARAMETRIC("Selu", 0, SELU, 1.67326319F, 1.05070102F, TN_FLOAT_TYPES, selu_attributes),
    PARAMETRIC("Celu", 12, CELU, 1, 0, TN_FLOAT_TYPES, with_alpha),
    PARAMETRIC("Shrink", 9, SHRINK, 0.5F, 0, TN_NUMBER_TYPES, shrink_attributes),
    PARAMETRIC("ThresholdedRelu", 10, THRESHOLDED_RELU, 1, 0, TN_FLOAT_TYPES, with_alpha),

    FUNCTION("BitwiseNot", 18, 1, BITWISE_NOT, TN_INTEGER_TYPES),
    FUNCTION("BitwiseAnd", 18, 2, BITWISE_AND, TN_INTEGER_TYPES),
    FUNCTION("BitwiseOr", 18, 2, BITWISE_OR, TN_INTEGER_TYPES),
    FUNCTION("BitwiseXor", 18, 2, BITWISE_XOR, TN_INTEGER_TYPES),
    {TN_ELEMENTWISE("BitShift", 11, 2, 2, .types = TN_UNSIGNED_TYPES), .parse = parse_shift,
     .infer_types = tn_elementwise_infer_types, .infer_shapes = tn_infer_broadcast_shape,
     .attributes = shift_attributes},

    TEST("Equal", 0, 2, EQUAL, TN_ALL_TYPES),
    TEST("Less", 0, 2, LESS, TN_NUMBER_TYPES),
    TEST("LessOrEqual", 12, 2, LESS_OR_EQUAL, TN_NUMBER_TYPES),
    TEST("Greater", 0, 2, GREATER, TN_NUMBER_TYPES),
    TEST("GreaterOrEqual", 12, 2, GREATER_OR_EQUAL, TN_NUMBER_TYPES),
    TEST("Not", 0, 1, NOT, TN_TYPE(TN_BOOL)),
    TEST("And", 0, 2, AND, TN_TYPE(TN_BOOL)),
    TEST("Or", 0, 2, OR, TN_TYPE(TN_BOOL)),
    TEST("Xor", 0, 2, XOR, TN_TYPE(TN_BOOL)),
    TEST("IsNaN", 9, 1, IS_NAN, TN_FLOAT_TYPES),
    {TN_ELEMENTWISE(
         "IsInf", 10, 1, 1,
         {.function = TN_FUNCTION_IS_INF, .detect_negative = true, .detect_positive = true},
         TN_FLOAT_TYPES, true),
     USUAL_HOOKS, .attributes = is_inf_attributes},
    {0},
};
