/* QuantizedMatMul and QuantizedConv: their types, shapes and descriptors. */
#include "ops/quantized_product.h"

#include "ops/registry.h"

/* Each public operator has its inputs in another order, so messages go by these names. */
static const char *const names[TN_QUANTIZED_INPUTS] = {"the first operand",
                                                       "the second operand",
                                                       "the bias",
                                                       "the residual",
                                                       "the first operand's scale",
                                                       "the first operand's zero point",
                                                       "the second operand's scale",
                                                       "the second operand's zero point",
                                                       "the result's scale",
                                                       "the result's zero point"};

static tn_status check_type(const tn_call *call, size_t input, unsigned types,
                            const char *expected) {
    if (tn_call_has_input(call, input) && !tn_type_is_among(call->inputs[input].dtype, types)) {
        return TN_FAIL(TN_TYPE_MISMATCH, "%s is %s; expected %s", names[input],
                       tn_dtype_name(call->inputs[input].dtype), expected);
    }
    return TN_OK;
}

static tn_status check_operand_types(const tn_call *call, size_t operand, size_t scale) {
    const tn_dtype dtype = call->inputs[operand].dtype;
    TN_TRY(check_type(call, operand, TN_BYTE_TYPES, "i8 or u8"));
    TN_TRY(check_type(call, scale, TN_FLOAT_TYPES, "a float"));
    return check_type(call, scale + 1, TN_TYPE(dtype), tn_dtype_name(dtype));
}

tn_status tn_quantized_infer_types(tn_call *call) {
    TN_TRY(check_operand_types(call, TN_QUANTIZED_X, TN_QUANTIZED_X_SCALE));
    TN_TRY(check_operand_types(call, TN_QUANTIZED_W, TN_QUANTIZED_W_SCALE));
    TN_TRY(check_type(call, TN_QUANTIZED_BIAS, TN_FLOAT_TYPES | TN_TYPE(TN_I32), "i32 or a float"));
    TN_TRY(check_type(call, TN_QUANTIZED_Y_SCALE, TN_FLOAT_TYPES, "a float"));
    TN_TRY(check_type(call, TN_QUANTIZED_Y_ZERO, TN_BYTE_TYPES, "i8 or u8"));
    if (tn_call_has_input(call, TN_QUANTIZED_Y_SCALE) !=
        tn_call_has_input(call, TN_QUANTIZED_Y_ZERO)) {
        return TN_FAIL(TN_INVALID_MODEL, "the result has only one of a scale and a zero point; "
                                         "expected both or neither");
    }
    const tn_dtype unquantized = tn_call_has_input(call, TN_QUANTIZED_X_SCALE) ? TN_F32 : TN_I32;
    call->outputs[0].dtype = tn_call_has_input(call, TN_QUANTIZED_Y_ZERO)
                                 ? call->inputs[TN_QUANTIZED_Y_ZERO].dtype
                                 : unquantized;
    return TN_OK;
}

int64_t tn_quantized_channels(const tn_call *call) {
    if (tn_quantized_params_of(call)->is_conv) {
        return call->inputs[TN_QUANTIZED_W].shape[0];
    }
    const tn_tensor_desc w = tn_product_operand(call, TN_QUANTIZED_W);
    return w.shape[w.rank - 1];
}

static bool belongs_to_columns(size_t input) {
    return input == TN_QUANTIZED_W_SCALE || input == TN_QUANTIZED_W_ZERO ||
           input == TN_QUANTIZED_BIAS;
}

tn_tensor_desc tn_quantized_parameter(const tn_call *call, size_t input) {
    tn_tensor_desc desc = call->inputs[input];
    if (tn_known_extent(&desc, 0, desc.rank) == 1) {
        desc.rank = 0;
    } else if (desc.rank == 1 && !belongs_to_columns(input)) {
        desc.shape[desc.rank++] = 1;
    }
    return desc;
}

static tn_status check_conv_parameter(const tn_call *call, size_t input) {
    const tn_tensor_desc *given = &call->inputs[input];
    const int64_t count = tn_known_extent(given, 0, given->rank);
    const int64_t channels = tn_quantized_channels(call);
    const bool per_channel =
        belongs_to_columns(input) && given->rank == 1 && !tn_sizes_differ(count, channels);
    if (tn_sizes_differ(count, 1) && !per_channel) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "%s is %s; expected a scalar%s", names[input],
                       tn_desc_format(given).text,
                       belongs_to_columns(input) ? ", or a vector with one element per filter"
                                                 : "");
    }
    return TN_OK;
}

static tn_status check_matmul_parameter(const tn_call *call, size_t input) {
    const tn_tensor_desc given = tn_quantized_parameter(call, input);
    tn_tensor_desc whole;
    TN_TRY(tn_product_stacked_shape(call, &whole));
    if (input != TN_QUANTIZED_BIAS) {
        whole.shape[whole.rank - 1 - belongs_to_columns(input)] = 1;
    }
    if (tn_require_broadcast(&given, &whole) != TN_OK) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "%s is %s; expected a scalar, or one element per %s",
                       names[input], tn_desc_format(&call->inputs[input]).text,
                       belongs_to_columns(input) ? "column" : "row");
    }
    return TN_OK;
}

tn_status tn_quantized_infer_shapes(tn_call *call) {
    const bool is_conv = tn_quantized_params_of(call)->is_conv;
    if (is_conv) {
        TN_TRY(tn_require_rank(call, TN_QUANTIZED_BIAS, 1, 1));
    }
    TN_TRY(is_conv ? tn_conv_infer_shapes(call) : tn_matmul_infer_shapes(call));
    for (size_t i = TN_QUANTIZED_BIAS; i < TN_QUANTIZED_INPUTS; i++) {
        if (tn_call_has_input(call, i) && i != TN_QUANTIZED_RESIDUAL) {
            TN_TRY(is_conv ? check_conv_parameter(call, i) : check_matmul_parameter(call, i));
        }
    }
    return TN_OK;
}

static bool accepts(const tn_call *call) {
    tn_tensor_desc y = call->inputs[0];
    tn_call trial = *call;
    trial.outputs = &y;
    return tn_quantized_infer_shapes(&trial) == TN_OK &&
           (!tn_call_has_input(call, TN_QUANTIZED_RESIDUAL) ||
            tn_desc_same_shape(&call->inputs[TN_QUANTIZED_RESIDUAL], &y));
}

bool tn_quantized_is_per_channel(const tn_call *call) {
    for (size_t i = TN_QUANTIZED_BIAS; i < TN_QUANTIZED_INPUTS; i++) {
        if (tn_call_has_input(call, i) && i != TN_QUANTIZED_RESIDUAL) {
            const tn_tensor_desc *given = &call->inputs[i];
            const int end = given->rank - (belongs_to_columns(i) && given->rank > 0);
            if (given->rank == TN_UNKNOWN || tn_known_extent(given, 0, end) != 1) {
                return false;
            }
        }
    }
    return true;
}

static const tn_algorithm algorithms[] = {
    {.name = "depthwise",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_quantized_depthwise_usable,
     .prepare = tn_quantized_depthwise_prepare,
     .run = tn_quantized_depthwise_run},
    {.name = "winograd 4x4",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_quantized_winograd_usable,
     .preferred = tn_quantized_winograd_preferred,
     .pack = tn_quantized_winograd_pack,
     .prepare = tn_quantized_winograd_prepare,
     .run = tn_quantized_winograd_run},
    {.name = "product",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = tn_quantized_is_per_channel,
     .pack = tn_quantized_product_pack,
     .prepare = tn_quantized_product_prepare,
     .run = tn_quantized_product_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_NAIVE,
     .usable = tn_quantized_naive_usable,
     .run = tn_quantized_naive_run},
    {0},
};

#define QUANTIZED(op_name)                                                                         \
    {.domain = "tenon",                                                                            \
     .name = (op_name),                                                                            \
     .flags = TN_OP_INTERNAL,                                                                      \
     .min_inputs = 2,                                                                              \
     .max_inputs = TN_QUANTIZED_INPUTS,                                                            \
     .params_size = sizeof(tn_quantized_params),                                                   \
     .infer_types = tn_quantized_infer_types,                                                      \
     .infer_shapes = tn_quantized_infer_shapes,                                                    \
     .accepts = accepts,                                                                           \
     .algorithms = algorithms}

const tn_op tn_quantized_product_ops[] = {
    QUANTIZED("QuantizedMatMul"), QUANTIZED("QuantizedConv"), {0}};

const tn_op *tn_quantized_product_op(const tn_quantized_params *params) {
    return &tn_quantized_product_ops[params->is_conv];
}

tn_status tn_add_quantized_product(tn_graph *graph, const tn_node *origin,
                                   const tn_quantized_params *params, tn_value *const *inputs,
                                   tn_value **output) {
    const tn_node_info info = {.name = origin->name,
                               .inputs = inputs,
                               .input_count = TN_QUANTIZED_INPUTS,
                               .output_count = 1};
    tn_node *node = NULL;
    TN_TRY(tn_graph_append_under(graph, origin->mask, tn_quantized_product_op(params), 1, &info,
                                 params, &node));
    *output = node->outputs[0];
    return TN_OK;
}
