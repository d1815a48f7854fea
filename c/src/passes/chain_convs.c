/* Fuses a pointwise convolution with the depthwise one that alone reads its result. */
#include "ops/conv_chain.h"
#include "passes/match.h"

/* The shape of the constant filter of a two-dimensional float32 convolution that has no residual
 * and at most a constant bias; or null. */
static const int64_t *plain_filter(const tn_node *node) {
    const bool is_conv =
        node && !node->removed && (node->op == tn_fused_conv_op || tn_node_is(node, "Conv"));
    if (!is_conv || tn_optional_input(node, TN_CONV_RESIDUAL) ||
        !tn_constant_floats(node->inputs[1]) || node->inputs[1]->desc.rank != 4) {
        return NULL;
    }
    const int64_t *filter = node->inputs[1]->desc.shape;
    const tn_value *bias = tn_optional_input(node, TN_CONV_BIAS);
    return !bias || tn_is_constant_vector(bias, filter[0]) ? filter : NULL;
}

static bool is_pointwise(const tn_node *node) {
    const int64_t *filter = plain_filter(node);
    const tn_conv_params *params = node->params;
    bool fits = filter && params->group == 1;
    for (int axis = 0; fits && axis < 2; axis++) {
        fits = filter[2 + axis] == 1 && params->window.strides[axis] == 1 &&
               params->window.pads_begin[axis] == 0 && params->window.pads_end[axis] == 0;
    }
    return fits;
}

static bool is_depthwise(const tn_node *node) {
    const int64_t *filter = plain_filter(node);
    return filter && filter[1] == 1 && filter[0] == ((const tn_conv_params *)node->params)->group;
}

tn_status tn_chain_convs(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count; i++) {
        tn_node *first = optimizer->graph->nodes[i];
        tn_node *second = is_pointwise(first) ? tn_sole_consumer(first->outputs[0]) : NULL;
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
