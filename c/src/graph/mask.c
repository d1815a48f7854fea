#include "graph/mask.h"

static int depth_of(const tn_mask *mask) {
    return mask ? mask->depth : 0;
}

tn_status tn_mask_new(const tn_node *node, tn_value *token, bool is_flag) {
    if (depth_of(node->mask) >= TN_MAX_MASK_DEPTH) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "masks nest more than %d deep", TN_MAX_MASK_DEPTH);
    }
    tn_graph *graph = token->graph;
    token->mask = tn_region_allocate(&graph->region, 1, sizeof(tn_mask));
    if (!token->mask) {
        return TN_OUT_OF_MEMORY;
    }
    *token->mask =
        (tn_mask){++graph->root->mask_count, depth_of(node->mask) + 1, node->mask, token, is_flag};
    return TN_OK;
}

bool tn_mask_within(const tn_mask *inner, const tn_mask *outer) {
    while (inner && inner->depth > depth_of(outer)) {
        inner = inner->parent;
    }
    return inner == outer;
}

tn_mask *tn_mask_common(tn_mask *a, tn_mask *b) {
    while (a && b && a != b) {
        if (a->depth > b->depth) {
            a = a->parent;
        } else {
            b = b->parent;
        }
    }
    return a == b ? a : NULL;
}

tn_status tn_node_lower_mask(tn_node *node, tn_mask *mask) {
    if (tn_mask_within(mask, node->mask)) {
        node->mask = mask;
    } else if (!tn_mask_within(node->mask, mask)) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "its inputs are under the unrelated masks %zu and %zu; only CondLogical and "
                       "CondMerge can join those",
                       node->mask->id, mask->id);
    }
    return TN_OK;
}

/* Lowers the mask of `owner` by what `reader`, which is it or lies inside it, reads of `graph`. */
static tn_status inherit(const tn_graph *graph, tn_node *owner, const tn_node *reader) {
    for (size_t i = 0; i < reader->input_count; i++) {
        TN_TRY(tn_node_lower_mask(owner, tn_mask_in(graph, reader->inputs[i])));
    }
    for (size_t i = 0; i < reader->attribute_count; i++) {
        if (reader->attributes[i].type != TN_ATTRIBUTE_GRAPH) {
            continue;
        }
        const tn_graph *subgraph = reader->attributes[i].value.graph;
        for (size_t j = 0; j < subgraph->node_count; j++) {
            TN_TRY(inherit(graph, owner, subgraph->nodes[j]));
        }
        for (size_t j = 0; j < subgraph->output_count; j++) {
            TN_TRY(tn_node_lower_mask(owner, tn_mask_in(graph, subgraph->outputs[j].value)));
        }
    }
    return TN_OK;
}

tn_status tn_inherit_masks(tn_graph *graph, tn_node *node) {
    if (!(node->op->flags & TN_OP_SKIPS_ABSENT)) {
        TN_TRY(inherit(graph, node, node));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->mask = node->mask;
        }
    }
    return TN_OK;
}
