/* Fuses a BatchNormalization that no weights could take with the activation after it. */
#include "ops/activation.h"
#include "ops/normalization.h"
#include "passes/match.h"

tn_status tn_fuse_batch_norms(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count && optimizer->on_host; i++) {
        tn_node *node = optimizer->graph->nodes[i];
        if (!tn_node_is(node, "BatchNormalization") || node->output_count != 1 ||
            node->inputs[0]->desc.dtype != TN_F32) {
            continue;
        }
        tn_batch_norm_params params = *(const tn_batch_norm_params *)node->params;
        tn_node *next = tn_sole_consumer(node->outputs[0]);
        if (!params.training && next && tn_node_activation(next, &params.activation) &&
            tn_begin_rewrite(optimizer)) {
            TN_TRY(tn_graph_fuse(optimizer->graph, tn_fused_batch_norm_op, &params, node->inputs,
                                 node->input_count, (tn_node *[]){node, next}, 2, NULL));
        }
    }
    return TN_OK;
}
