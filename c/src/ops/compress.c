/* Compress: a Gather of the positions where the condition holds. */
#include "ops/checks.h"
#include "ops/expansion.h"

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 1, TN_TYPE(TN_BOOL));
}

static tn_status infer_shapes(tn_call *call) {
    const tn_attribute *given = tn_node_attribute(call->node, "axis");
    int axis = 0;
    TN_TRY(tn_require_rank(call, 1, 1, 1));
    if (!given) {
        return tn_set_rank(&call->outputs[0], 1);
    }
    TN_TRY(tn_normalize_axis(given->value.i, call->inputs[0].rank, &axis));
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    call->outputs[0].shape[axis] = TN_UNKNOWN;
    return TN_OK;
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const tn_attribute *axis = tn_node_attribute(node, "axis");
    tn_value *x = node->inputs[0];
    x = axis ? x : TN_EMIT(&e, "Reshape", x, tn_emit_one_int(&e, -1));
    tn_value *positions = TN_EMIT(&e, "NonZero", node->inputs[1]);
    positions = TN_EMIT(&e, "Squeeze", positions, tn_emit_one_int(&e, 0));
    outputs[0] = TN_EMIT_WITH(&e, "Gather", axis, x, positions);
    return e.status;
}

static const tn_attribute_spec attributes[] = {{.name = "axis", .type = TN_ATTRIBUTE_INT}, {0}};

const tn_op tn_compress_ops[] = {
    {.name = "Compress",
     .first_opset = 9,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .expand = expand},
    {0},
};
