/* Cast, CastLike and BitCast. `saturate` and `round_mode` bear only on 8-bit floats, so they are
 * ignored. */
#include "ops/checks.h"
#include "ops/expansion.h"
#include "tensor/convert.h"

static tn_status parse_cast(const tn_node *node, void *params) {
    return tn_read_type(node, "to", TN_ALL_TYPES, TN_DTYPE_UNDEFINED, params);
}

static tn_status infer_cast_types(tn_call *call) {
    call->outputs[0].dtype = *(const tn_dtype *)call->params;
    return TN_OK;
}

static tn_status prepare_cast(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static tn_status run_cast(const tn_call *call) {
    tn_convert_tensor(call->threads, &call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static tn_status infer_cast_like_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[1].dtype;
    return TN_OK;
}

static tn_status expand_cast_like(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_attribute to = tn_int_attribute("to", node->inputs[1]->desc.dtype);
    outputs[0] = TN_EMIT_WITH(&e, "Cast", &to, node->inputs[0]);
    return e.status;
}

static tn_status infer_bit_cast_types(tn_call *call) {
    tn_dtype to = call->outputs[0].dtype = *(const tn_dtype *)call->params;
    if (tn_dtype_size(to) != tn_dtype_size(call->inputs[0].dtype)) {
        return TN_FAIL(TN_TYPE_MISMATCH, "'to' is %s; expected a type as wide as the input's",
                       tn_dtype_name(to));
    }
    return TN_OK;
}

/* A byte that becomes a bool is made 0 or 1. */
static tn_status run_bit_cast(const tn_call *call) {
    tn_tensor_desc x = call->inputs[0];
    x.dtype = call->outputs[0].dtype == TN_BOOL ? TN_U8 : call->outputs[0].dtype;
    tn_convert_tensor(call->threads, &call->outputs[0], &x);
    return TN_OK;
}

/* CastLike has all but the first. */
static const tn_attribute_spec attributes[] = {
    {.name = "to", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "saturate", .type = TN_ATTRIBUTE_INT, .first_opset = 19},
    {.name = "round_mode", .type = TN_ATTRIBUTE_STRING, .first_opset = 24},
    {0},
};

static const tn_attribute_spec bit_cast_attributes[] = {
    {.name = "to", .type = TN_ATTRIBUTE_INT, .required = true},
    {0},
};

static const tn_algorithm bit_cast_algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare_cast,
     .run = run_bit_cast},
    {0},
};
static const tn_algorithm algorithms[] = {
    {.name = "convert",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare_cast,
     .run = run_cast},
    {0},
};

const tn_op tn_cast_ops[] = {
    {.name = "Cast",
     .flags = TN_OP_ELEMENTWISE,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .params_size = sizeof(tn_dtype),
     .parse = parse_cast,
     .infer_types = infer_cast_types,
     .infer_shapes = tn_infer_same_shape,
     .algorithms = algorithms},
    {.name = "CastLike",
     .first_opset = 15,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes + 1,
     .infer_types = infer_cast_like_types,
     .infer_shapes = tn_infer_same_shape,
     .expand = expand_cast_like},
    {.name = "BitCast",
     .first_opset = 26,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = bit_cast_attributes,
     .params_size = sizeof(tn_dtype),
     .parse = parse_cast,
     .infer_types = infer_bit_cast_types,
     .infer_shapes = tn_infer_same_shape,
     .algorithms = bit_cast_algorithms},
    {0},
};
