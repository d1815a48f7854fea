/* Fuses a pointwise convolution with the depthwise one that alone reads its result. */
#include "ops/conv_chain.h"
#include "passes/match.h"

static bool is_depthwise(const tn_node *node) {
    const int64_t *filter = tn_match_conv_filter(node);
    return filter && !tn_optional_input(node, TN_CONV_RESIDUAL) && filter[1] == 1 &&
           filter[0] == ((const tn_conv_params *)node->params)->group;
}

tn_status tn_chain_convs(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count; i++) {
        tn_node *first = optimizer->graph->nodes[i];
        const bool starts =
            tn_is_pointwise_conv(first) && !tn_optional_input(first, TN_CONV_RESIDUAL);
        tn_node *second = starts ? tn_sole_consumer(first->outputs[0]) : NULL;
        if (!second || !is_depthwise(second) || !tn_begin_rewrite(optimizer)) {
            continue;
        }
        const tn_conv_chain_params params = {*(const tn_conv_params *)first->params,
                                             *(const tn_conv_params *)second->params};
        tn_value *inputs[] = {first->inputs[0], first->inputs[1],
                              tn_optional_input(first, TN_CONV_BIAS), second->inputs[1],
                              tn_optional_input(second, TN_CONV_BIAS)};
        TN_TRY(tn_graph_fuse(optimizer->graph, tn_conv_chain_op, &params, inputs, inputs[4] ? 5 : 4,
                             (tn_node *[]){first, second}, 2, NULL));
    }
    return TN_OK;
}
