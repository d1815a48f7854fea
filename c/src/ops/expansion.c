#include "ops/expansion.h"

#include "ops/registry.h"
#include "tensor/convert.h"

tn_value *tn_emit(tn_expansion *expansion, const char *op_type, const tn_attribute *attribute,
                  tn_value *const *inputs, size_t input_count) {
    if (expansion->status != TN_OK) {
        return NULL;
    }
    const tn_op *op = tn_op_find(NULL, op_type, TN_LAST_OPSET);
    if (!op) {
        expansion->status = TN_FAIL(TN_UNSUPPORTED, "it needs the operator %s", op_type);
        return NULL;
    }
    tn_node_info info = {.name = expansion->node->name,
                         .inputs = inputs,
                         .input_count = input_count,
                         .attributes = attribute,
                         .attribute_count = attribute ? 1 : 0,
                         .output_count = 1};
    tn_node *node = NULL;
    expansion->status = tn_graph_append_under(expansion->graph, expansion->node->mask, op,
                                              TN_LAST_OPSET, &info, NULL, &node);
    return expansion->status == TN_OK ? node->outputs[0] : NULL;
}

static tn_value *emit_constant(tn_expansion *expansion, tn_dtype dtype, int32_t rank,
                               int64_t length, const void *data) {
    tn_tensor_desc contents;
    tn_value *value = NULL;
    if (expansion->status == TN_OK) {
        expansion->status = tn_tensor_desc_init(&contents, dtype, rank, &length, data);
    }
    if (expansion->status == TN_OK) {
        expansion->status = tn_graph_add_constant(expansion->graph, NULL, &contents, &value);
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

tn_value *tn_emit_cast(tn_expansion *expansion, tn_value *x, tn_dtype dtype) {
    if (x && x->desc.dtype == dtype) {
        return x;
    }
    tn_attribute to = tn_int_attribute("to", dtype);
    return TN_EMIT_WITH(expansion, "Cast", &to, x);
}
