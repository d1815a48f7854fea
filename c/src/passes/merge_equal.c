/* Keeps one of each set of equal small constants, and one of each set of equal nodes. */
#include "passes/key.h"
#include "passes/optimizer.h"

#include <string.h>

static void add_text(tn_key *key, const char *text) {
    tn_key_add(key, text, strlen(text) + 1);
}

static void add_attribute(tn_key *key, const tn_attribute *attribute) {
    add_text(key, attribute->name);
    tn_key_add_int(key, attribute->type);
    switch (attribute->type) {
    case TN_ATTRIBUTE_FLOAT:
        tn_key_add(key, &attribute->value.f, sizeof(float));
        break;
    case TN_ATTRIBUTE_INT:
        tn_key_add_int(key, attribute->value.i);
        break;
    case TN_ATTRIBUTE_STRING:
        add_text(key, attribute->value.s);
        break;
    case TN_ATTRIBUTE_TENSOR:
        tn_key_add_tensor(key, attribute->value.tensor);
        break;
    case TN_ATTRIBUTE_FLOATS:
        tn_key_add_int(key, (int64_t)attribute->count);
        tn_key_add(key, attribute->value.floats, attribute->count * sizeof(float));
        break;
    case TN_ATTRIBUTE_INTS:
        tn_key_add_int(key, (int64_t)attribute->count);
        tn_key_add(key, attribute->value.ints, attribute->count * sizeof(int64_t));
        break;
    default:
        key->unique = true;
    }
}

static void add_node(tn_key *key, const tn_node *node) {
    tn_key_add_int(key, (int64_t)(intptr_t)node->op);
    tn_key_add_int(key, (int64_t)(intptr_t)node->mask);
    tn_key_add_int(key, node->opset);
    tn_key_add_int(key, (int64_t)node->input_count);
    tn_key_add_int(key, (int64_t)node->output_count);
    tn_key_add_int(key, (int64_t)node->attribute_count);
    for (size_t i = 0; i < node->input_count; i++) {
        tn_key_add_int(key, (int64_t)(intptr_t)node->inputs[i]);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        tn_key_add_int(key, node->outputs[i] != NULL);
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        add_attribute(key, &node->attributes[i]);
    }
    /* An expansion may have given the parameters directly. */
    if (node->attribute_count == 0) {
        tn_key_add(key, node->params, node->op->params_size);
    }
}

static tn_status merge_constants(tn_optimizer *optimizer) {
    const tn_graph *graph = optimizer->graph;
    for (size_t i = 0; i < graph->value_count; i++) {
        tn_value *value = graph->values[i];
        if (!value->constant || value->use_count == 0) {
            continue;
        }
        tn_key key = {0};
        void *first = NULL;
        tn_key_add_tensor(&key, &value->constant->desc);
        TN_TRY(tn_key_intern(optimizer, &key, value, &first));
        if (first != value && tn_begin_rewrite(optimizer)) {
            value->replacement = first;
        }
    }
    return TN_OK;
}

static tn_status merge_nodes(tn_optimizer *optimizer) {
    const tn_graph *graph = optimizer->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        tn_node *node = graph->nodes[i];
        if (!tn_node_is_pure(node) || node->part_count > 0) {
            continue;
        }
        tn_key key = {0};
        void *first = NULL;
        tn_redirect_inputs(node);
        add_node(&key, node);
        TN_TRY(tn_key_intern(optimizer, &key, node, &first));
        if (first == node || !tn_begin_rewrite(optimizer)) {
            continue;
        }
        const tn_node *original = first;
        for (size_t j = 0; j < node->output_count; j++) {
            if (node->outputs[j]) {
                node->outputs[j]->replacement = original->outputs[j];
            }
        }
        node->removed = true;
    }
    return TN_OK;
}

tn_status tn_merge_equal(tn_optimizer *optimizer) {
    TN_TRY(merge_constants(optimizer));
    return merge_nodes(optimizer);
}
