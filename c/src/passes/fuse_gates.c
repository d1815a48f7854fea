/* Fuses two MatMulNBits of one input with the Mul of their results. */
#include "ops/gated_nbits.h"
#include "passes/match.h"

/* The float32 product with no residual that makes an operand for `mul` alone, or null. */
static tn_node *product_for(const tn_node *mul, size_t operand) {
    const tn_value *value = mul->inputs[operand];
    tn_node *node = value->producer;
    const bool fits = node && !node->removed && value->desc.dtype == TN_F32 &&
                      (node->op == tn_matmul_nbits_op || node->op == tn_fused_matmul_nbits_op) &&
                      !tn_optional_input(node, TN_NBITS_RESIDUAL) && tn_sole_consumer(value) == mul;
    return fits ? node : NULL;
}

static tn_dtype zero_point_type(const tn_node *node) {
    const tn_value *zeros = tn_optional_input(node, TN_NBITS_ZERO_POINTS);
    return zeros ? zeros->desc.dtype : TN_DTYPE_UNDEFINED;
}

static bool are_alike(const tn_node *first, const tn_node *second) {
    const tn_nbits_params *a = first->params;
    const tn_nbits_params *b = second->params;
    return first != second && first->inputs[TN_NBITS_A] == second->inputs[TN_NBITS_A] &&
           a->depth == b->depth && a->columns == b->columns && a->bits == b->bits &&
           a->block_size == b->block_size && a->allows_bytes == b->allows_bytes &&
           zero_point_type(first) == zero_point_type(second);
}

tn_status tn_fuse_gates(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count; i++) {
        tn_node *mul = optimizer->graph->nodes[i];
        if (!tn_node_is(mul, "Mul")) {
            continue;
        }
        tn_node *parts[] = {product_for(mul, 0), product_for(mul, 1), mul};
        if (!parts[0] || !parts[1] || !are_alike(parts[0], parts[1]) ||
            !tn_begin_rewrite(optimizer)) {
            continue;
        }
        const tn_nbits_params params[] = {*(const tn_nbits_params *)parts[0]->params,
                                          *(const tn_nbits_params *)parts[1]->params};
        tn_value *inputs[2 * TN_GATED_INPUTS];
        const size_t input_count = sizeof inputs / sizeof(tn_value *);
        for (size_t k = 0; k < input_count; k++) {
            inputs[k] = tn_optional_input(parts[k / TN_GATED_INPUTS], k % TN_GATED_INPUTS);
        }
        TN_TRY(tn_graph_fuse(optimizer->graph, tn_gated_nbits_op, params, inputs, input_count,
                             parts, 3, NULL));
    }
    return TN_OK;
}
