#include "passes/optimizer.h"

#include <string.h>

bool tn_begin_rewrite(tn_optimizer *optimizer) {
    if (optimizer->rewrites_left == 0) {
        return false;
    }
    optimizer->rewrites_left--;
    return true;
}

bool tn_reserve_extra_bytes(tn_optimizer *optimizer, int64_t bytes) {
    if (bytes > optimizer->extra_bytes_left) {
        return false;
    }
    optimizer->extra_bytes_left -= bytes;
    return true;
}

bool tn_reserve_copy(tn_optimizer *optimizer, const tn_value *weight) {
    return weight->use_count == 1 ||
           tn_reserve_extra_bytes(optimizer, (int64_t)tn_desc_bytes(&weight->desc));
}

void tn_release_use(tn_value *value) {
    if (value && value->constant && --value->use_count == 0) {
        tn_constant_drop_original(value->constant);
    }
}

void tn_redirect_inputs(tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        while (node->inputs[i] && node->inputs[i]->replacement) {
            node->inputs[i] = node->inputs[i]->replacement;
        }
    }
}

bool tn_node_is_pure(const tn_node *node) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].type == TN_ATTRIBUTE_GRAPH) {
            return false;
        }
    }
    return !(node->op->flags & (TN_OP_IMPURE | TN_OP_CONTROL));
}

tn_status tn_add_blank_constant(tn_graph *graph, const tn_tensor_desc *like, tn_value **value) {
    tn_tensor_desc desc;
    tn_tensor *tensor = NULL;
    TN_TRY(tn_tensor_desc_init(&desc, like->dtype, like->rank, like->shape, NULL));
    TN_TRY(tn_tensor_create(&desc, &tensor));
    return tn_graph_adopt_constant(graph, NULL, tensor, value);
}

tn_status tn_add_zeros(tn_graph *graph, int64_t length, tn_value **value) {
    const tn_tensor_desc like = {.dtype = TN_F32, .rank = 1, .shape = {length}};
    TN_TRY(tn_add_blank_constant(graph, &like, value));
    memset((*value)->constant->desc.data, 0, tn_desc_bytes(&like));
    return TN_OK;
}

tn_status tn_add_node(const tn_node *origin, int opset, tn_node_info info, tn_value **output) {
    tn_node *node = NULL;
    info.name = origin->name;
    info.output_count = 1;
    TN_TRY(tn_graph_append_under(origin->outputs[0]->graph, origin->mask,
                                 tn_op_find(NULL, info.op_type, opset), opset, &info, NULL, &node));
    *output = node->outputs[0];
    return TN_OK;
}

tn_status tn_add_copy(const tn_node *origin, const tn_node *model, tn_value *x, tn_value **output) {
    tn_value **inputs =
        tn_region_copy(&origin->outputs[0]->graph->region, (const void *)model->inputs,
                       model->input_count, sizeof(tn_value *));
    if (!inputs) {
        return TN_OUT_OF_MEMORY;
    }
    inputs[0] = x;
    const tn_node_info info = {.op_type = model->op->name,
                               .inputs = inputs,
                               .input_count = model->input_count,
                               .attributes = model->attributes,
                               .attribute_count = model->attribute_count};
    return tn_add_node(origin, model->opset, info, output);
}

tn_status tn_add_binary(const tn_node *origin, const char *op_type, tn_value *a, tn_value *b,
                        tn_value **output) {
    tn_value *inputs[] = {a, b};
    const tn_node_info info = {.op_type = op_type, .inputs = inputs, .input_count = 2};
    return tn_add_node(origin, TN_REWRITE_OPSET, info, output);
}

tn_status tn_add_with_ints(const tn_node *origin, const char *op_type, tn_value *x,
                           const char *attribute, const int64_t *ints, int count,
                           tn_value **output) {
    const tn_attribute list = {attribute, TN_ATTRIBUTE_INTS, (size_t)count, {.ints = ints}};
    const tn_node_info info = {.op_type = op_type,
                               .inputs = &x,
                               .input_count = 1,
                               .attributes = &list,
                               .attribute_count = 1};
    return tn_add_node(origin, TN_REWRITE_OPSET, info, output);
}
