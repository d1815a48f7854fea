/* Lets nodes that only move or pick elements work on the 8-bit integers, where they stand between a
 * DequantizeLinear and the QuantizeLinear that undoes it, or look up rows of a dequantized table.
 */
#include "passes/quantization.h"

static bool only_picks(const tn_node *node) {
    static const char *const names[] = {"DepthToSpace", "Expand",  "Flatten",   "Gather",
                                        "MaxPool",      "Reshape", "Slice",     "SpaceToDepth",
                                        "Squeeze",      "Tile",    "Transpose", "Unsqueeze"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (tn_node_is(node, names[i])) {
            return node->output_count == 1;
        }
    }
    return false;
}

static tn_status rewrite(tn_optimizer *optimizer, const tn_node *node) {
    const tn_value *x = tn_optional_input(node, 0);
    const tn_node *dequantize = x ? x->producer : NULL;
    tn_quantization how;
    if (!dequantize || !tn_match_conversion(dequantize, "DequantizeLinear", &how)) {
        return TN_OK;
    }
    tn_value *integers = dequantize->inputs[0];
    if (tn_converts_as(node, "QuantizeLinear", how)) {
        if (node->mask == integers->mask && tn_begin_rewrite(optimizer)) {
            node->outputs[0]->replacement = integers;
        }
        return TN_OK;
    }
    if (!only_picks(node)) {
        return TN_OK;
    }
    const tn_node *next = tn_sole_consumer(node->outputs[0]);
    const bool undone = tn_converts_as(next, "QuantizeLinear", how) && next->mask == node->mask;
    if (!(undone || (integers->constant && tn_node_is(node, "Gather"))) ||
        !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    tn_value *picked = NULL;
    TN_TRY(tn_add_copy(node, node, integers, &picked));
    if (undone) {
        next->outputs[0]->replacement = picked;
        return TN_OK;
    }
    return tn_add_copy(node, dequantize, picked, &node->outputs[0]->replacement);
}

tn_status tn_keep_quantized(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        /* Any other failure comes again when the original node runs, if it ever has to. */
        if (rewrite(optimizer, optimizer->graph->nodes[i]) == TN_OUT_OF_MEMORY) {
            return TN_OUT_OF_MEMORY;
        }
    }
    return TN_OK;
}
