/* The products of 8-bit integers that files name. Each is QuantizedMatMul or QuantizedConv with its
 * inputs in another order. */
#include "ops/expansion.h"
#include "ops/quantized_product.h"
#include "ops/registry.h"

enum {
    X = TN_QUANTIZED_X,
    W = TN_QUANTIZED_W,
    BIAS = TN_QUANTIZED_BIAS,
    X_SCALE = TN_QUANTIZED_X_SCALE,
    X_ZERO = TN_QUANTIZED_X_ZERO,
    W_SCALE = TN_QUANTIZED_W_SCALE,
    W_ZERO = TN_QUANTIZED_W_ZERO,
    Y_SCALE = TN_QUANTIZED_Y_SCALE,
    Y_ZERO = TN_QUANTIZED_Y_ZERO
};

/* An operator's data. */
typedef struct form {
    uint8_t roles[TN_QUANTIZED_INPUTS]; /* of each input */
    unsigned bias_types;
    bool is_conv;
    bool is_gemm;
    bool quantizes_x; /* as DynamicQuantizeLinear does */
} form;

static const form *form_of(const tn_node *node) {
    return node->op->data;
}

static tn_status parse(const tn_node *node, void *given) {
    tn_quantized_params *params = given;
    params->is_conv = form_of(node)->is_conv;
    if (params->is_conv) {
        TN_TRY(tn_read_bounded(node, "group", 1, 1, INT64_MAX, &params->conv.group));
        return tn_window_parse(node, &params->conv.window);
    }
    params->product.transpose_a = tn_node_int(node, "transA", 0) != 0;
    params->product.transpose_b = tn_node_int(node, "transB", 0) != 0;
    return TN_OK;
}

/* Calls one of the internal operator's hooks. */
static tn_status infer_with(const tn_call *call, tn_status (*hook)(tn_call *call)) {
    const form *given = form_of(call->node);
    tn_tensor_desc inputs[TN_QUANTIZED_INPUTS] = {0};
    for (size_t i = 0; i < call->input_count; i++) {
        inputs[given->roles[i]] = call->inputs[i];
    }
    if (given->quantizes_x) {
        inputs[X].dtype = TN_U8;
        inputs[X_SCALE].dtype = TN_F32;
    }
    tn_call internal = *call;
    internal.inputs = inputs;
    internal.input_count = TN_QUANTIZED_INPUTS;
    return hook(&internal);
}

static tn_status infer_types(tn_call *call) {
    const form *given = form_of(call->node);
    TN_TRY(given->quantizes_x ? tn_require_type(call, 0, TN_TYPE(TN_F32)) : TN_OK);
    TN_TRY(infer_with(call, tn_quantized_infer_types));
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(given->roles[i] == BIAS ? tn_require_type(call, i, given->bias_types) : TN_OK);
        if (given->roles[i] == W_SCALE && call->outputs[0].dtype == TN_F32) {
            call->outputs[0].dtype = call->inputs[i].dtype;
        }
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    for (size_t i = 0; form_of(call->node)->is_gemm && i < call->input_count; i++) {
        TN_TRY(form_of(call->node)->roles[i] <= W ? tn_require_rank(call, i, 2, 2) : TN_OK);
    }
    return infer_with(call, tn_quantized_infer_shapes);
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *inputs[TN_QUANTIZED_INPUTS] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[form_of(node)->roles[i]] = node->inputs[i];
    }
    if (form_of(node)->quantizes_x) {
        const tn_node_info info = {.op_type = "DynamicQuantizeLinear",
                                   .inputs = inputs,
                                   .input_count = 1,
                                   .output_count = 3};
        const tn_node *quantized = tn_emit_node(&e, TN_LAST_OPSET, info);
        TN_TRY(e.status);
        inputs[X] = quantized->outputs[0];
        inputs[X_SCALE] = quantized->outputs[1];
        inputs[X_ZERO] = quantized->outputs[2];
    }
    const float alpha = tn_node_float(node, "alpha", 1);
    tn_value *scale = inputs[X_SCALE];
    if (scale && alpha != 1) {
        inputs[X_SCALE] = TN_EMIT(&e, "Mul", scale, tn_emit_scalar(&e, scale->desc.dtype, alpha));
        TN_TRY(e.status);
    }
    TN_TRY(tn_add_quantized_product(graph, node, node->params, inputs, outputs));
    outputs[0] = tn_emit_cast(&e, outputs[0], node->outputs[0]->desc.dtype);
    return e.status;
}

static const tn_attribute_spec conv_attributes[] = {TN_CONV_ATTRIBUTES, {0}};

static const tn_attribute_spec gemm_attributes[] = {
    {.name = "alpha", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "transA", .type = TN_ATTRIBUTE_INT},
    {.name = "transB", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define PRODUCT(op_name, least, most, ...)                                                         \
    .name = (op_name), .min_inputs = (least), .max_inputs = (most),                                \
    .data = &(const form){__VA_ARGS__}, .params_size = sizeof(tn_quantized_params),                \
    .parse = parse, .infer_types = infer_types, .infer_shapes = infer_shapes, .expand = expand
#define INTEGER_ROLES .roles = {X, W, X_ZERO, W_ZERO}
#define LINEAR_ROLES .roles = {X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS}

const tn_op tn_integer_products_ops[] = {
    {PRODUCT("MatMulInteger", 2, 4, INTEGER_ROLES), .first_opset = 10},
    {PRODUCT("ConvInteger", 2, 4, INTEGER_ROLES, .is_conv = true), .first_opset = 10,
     .attributes = conv_attributes},
    {PRODUCT("QLinearMatMul", 8, 8, LINEAR_ROLES), .first_opset = 10},
    {PRODUCT("QLinearConv", 8, 9, LINEAR_ROLES, .bias_types = TN_TYPE(TN_I32), .is_conv = true),
     .first_opset = 10, .attributes = conv_attributes},
    {PRODUCT("QGemm", 6, 9,
             .roles = {X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, BIAS, Y_SCALE, Y_ZERO},
             .bias_types = TN_TYPE(TN_I32), .is_gemm = true),
     .domain = "com.microsoft", .attributes = gemm_attributes},
    {PRODUCT("MatMulIntegerToFloat", 4, 7, .roles = {X, W, X_SCALE, W_SCALE, X_ZERO, W_ZERO, BIAS},
             .bias_types = TN_FLOAT_TYPES),
     .domain = "com.microsoft"},
    {PRODUCT("DynamicQuantizeMatMul", 3, 5, .roles = {X, W, W_SCALE, W_ZERO, BIAS},
             .bias_types = TN_TYPE(TN_F32), .quantizes_x = true),
     .domain = "com.microsoft"},
    {0},
};
