/* Replaces each operator that is defined by others with those others. */
#include "ops/cond.h"
#include "passes/optimizer.h"

static tn_status expand(tn_optimizer *optimizer, tn_node *node) {
    tn_value **outputs =
        tn_region_allocate(&optimizer->scratch, node->output_count, sizeof(tn_value *));
    if (!outputs) {
        return TN_OUT_OF_MEMORY;
    }
    tn_redirect_inputs(node);
    const tn_status status = node->op->expand(optimizer->graph, node, outputs);
    if (status != TN_OK) {
        tn_node_prefix_error(node, NULL);
        return status;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->replacement = outputs[i];
            outputs[i]->container = node->outputs[i]->container;
        }
    }
    node->removed = true;
    return TN_OK;
}

tn_status tn_expand_operators(tn_optimizer *optimizer) {
    const tn_graph *graph = optimizer->graph;
    for (size_t i = 0; i < graph->output_count; i++) {
        tn_value **output = &graph->outputs[i].value;
        TN_TRY(tn_add_guard((*output)->mask, (*output)->name, output));
    }
    /* The list grows, so the nodes that an expansion adds are expanded in their turn. */
    for (size_t i = 0; i < graph->node_count; i++) {
        tn_node *node = graph->nodes[i];
        if (node->op->expand && !node->removed) {
            TN_TRY(expand(optimizer, node));
        }
    }
    return TN_OK;
}
