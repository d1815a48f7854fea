/* Cast and CastLike. `saturate` and `round_mode` bear only on 8-bit floats, so they are ignored. */
#include "ops/checks.h"
#include "ops/expansion.h"
#include "tensor/convert.h"

#include <inttypes.h>

static tn_status parse_cast(const tn_node *node, void *params) {
    int64_t to = tn_node_int(node, "to", 0);
    if (!tn_type_is_among(to, TN_ALL_TYPES)) {
        return TN_FAIL(
            TN_UNSUPPORTED,
            "casting to ONNX's type %" PRId64
            " is not supported; expected bool, an integer of 8 to 64 bits or a float of 16 to 64",
            to);
    }
    *(tn_dtype *)params = (tn_dtype)to;
    return TN_OK;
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

/* CastLike has all but the first. */
static const tn_attribute_spec attributes[] = {
    {.name = "to", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "saturate", .type = TN_ATTRIBUTE_INT, .first_opset = 19},
    {.name = "round_mode", .type = TN_ATTRIBUTE_STRING, .first_opset = 24},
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
    {0},
};
