#include "ops/expansion.h"

#include "ops/registry.h"
#include "tensor/convert.h"

tn_node *tn_emit_node(tn_expansion *expansion, int opset, tn_node_info info) {
    if (expansion->status != TN_OK) {
        return NULL;
    }
    const tn_op *op = tn_op_find(info.domain, info.op_type, opset);
    if (!op) {
        expansion->status = TN_FAIL(TN_UNSUPPORTED, "it needs the operator %s", info.op_type);
        return NULL;
    }
    info.name = expansion->node->name;
    tn_node *node = NULL;
    expansion->status = tn_graph_append_under(expansion->graph, expansion->node->mask, op, opset,
                                              &info, NULL, &node);
    return expansion->status == TN_OK ? node : NULL;
}

tn_value *tn_emit_internal(tn_expansion *expansion, const tn_op *op, tn_value *const *inputs,
                           size_t input_count) {
    const tn_node *whole = expansion->node;
    const tn_node_info info = {.name = whole->name,
                               .inputs = inputs,
                               .input_count = input_count,
                               .attributes = whole->attributes,
                               .attribute_count = whole->attribute_count,
                               .output_count = 1};
    tn_node *node = NULL;
    if (expansion->status == TN_OK) {
        expansion->status = tn_graph_append_under(expansion->graph, whole->mask, op, whole->opset,
                                                  &info, NULL, &node);
    }
    return node ? node->outputs[0] : NULL;
}

tn_value *tn_emit(tn_expansion *expansion, const char *op_type, const tn_attribute *attribute,
                  tn_value *const *inputs, size_t input_count) {
    const tn_node_info info = {.op_type = op_type,
                               .inputs = inputs,
                               .input_count = input_count,
                               .attributes = attribute,
                               .attribute_count = attribute ? 1 : 0,
                               .output_count = 1};
    const tn_node *node = tn_emit_node(expansion, TN_LAST_OPSET, info);
    return node ? node->outputs[0] : NULL;
}

static tn_value *emit_constant(tn_expansion *expansion, tn_dtype dtype, int32_t rank,
                               int64_t length, const void *data) {
    tn_tensor_desc contents;
    tn_value *value = NULL;
    if (expansion->status == TN_OK) {
        expansion->status = tn_tensor_desc_init(&contents, dtype, rank, &length, data);
    }
    if (expansion->status == TN_OK) {
        expansion->status = tn_graph_copy_constant(expansion->graph, NULL, &contents, &value);
    }
    return value;
}

tn_value *tn_emit_scalar(tn_expansion *expansion, tn_dtype dtype, double value) {
    tn_scalar element;
    tn_convert(dtype, &element, TN_F64, &value, 1);
    return emit_constant(expansion, dtype, 0, 1, &element);
}

tn_value *tn_emit_ints(tn_expansion *expansion, const int64_t *values, int64_t count) {
    return emit_constant(expansion, TN_I64, 1, count, values);
}

int64_t tn_known_size(const tn_value *x, int axis) {
    if (!x || axis >= x->desc.rank || axis < -x->desc.rank) {
        return TN_UNKNOWN;
    }
    return x->desc.shape[axis < 0 ? axis + x->desc.rank : axis];
}

tn_value *tn_emit_size(tn_expansion *expansion, tn_value *x, int axis) {
    if (tn_known_size(x, axis) != TN_UNKNOWN) {
        return tn_emit_one_int(expansion, tn_known_size(x, axis));
    }
    tn_value *shape = TN_EMIT(expansion, "Shape", x);
    return TN_EMIT(expansion, "Gather", shape, tn_emit_one_int(expansion, axis));
}

tn_value *tn_emit_positions(tn_expansion *expansion, tn_value *x, int axis) {
    tn_value *size = tn_emit_size(expansion, x, axis);
    tn_value *first = tn_emit_one_int(expansion, 0);
    return TN_EMIT(expansion, "Range", first, size, tn_emit_one_int(expansion, 1));
}

tn_value *tn_emit_optional_sum(tn_expansion *expansion, tn_value *a, tn_value *b) {
    return a && b ? TN_EMIT(expansion, "Add", a, b) : (a ? a : b);
}

tn_value *tn_emit_transpose(tn_expansion *expansion, tn_value *x, const int64_t *order, int rank) {
    tn_attribute perm = {
        .name = "perm", .type = TN_ATTRIBUTE_INTS, .count = (size_t)rank, .value.ints = order};
    return TN_EMIT_WITH(expansion, "Transpose", &perm, x);
}

tn_value *tn_emit_concat(tn_expansion *expansion, int axis, tn_value *a, tn_value *b) {
    tn_attribute attribute = tn_int_attribute("axis", axis);
    return TN_EMIT_WITH(expansion, "Concat", &attribute, a, b);
}

tn_value *tn_emit_cast(tn_expansion *expansion, tn_value *x, tn_dtype dtype) {
    if (x && x->desc.dtype == dtype) {
        return x;
    }
    tn_attribute to = tn_int_attribute("to", dtype);
    return TN_EMIT_WITH(expansion, "Cast", &to, x);
}
