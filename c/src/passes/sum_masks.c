/* Adds up the terms that are added to attention's scores, such as a position bias and a mask:
 *
 *     softmax((scores + a) + b)  =  softmax(scores + (a + b))
 *
 * FusedAttention takes one such term, and every layer tends to have the same sum. */
#include "passes/match.h"

/* Whether `value` is a product of two computed tensors, or one times or over something. */
static bool is_scores(const tn_value *value) {
    const tn_node *scaled = tn_match_producer(value, "Mul");
    scaled = scaled ? scaled : tn_match_producer(value, "Div");
    const tn_node *product = tn_match_producer(scaled ? scaled->inputs[0] : value, "MatMul");
    return value->use_count == 1 && product && !product->inputs[1]->constant;
}

static tn_status regroup(tn_optimizer *optimizer, const tn_node *outer) {
    for (size_t i = 0; i < 4; i++) {
        const tn_value *partial = outer->inputs[i / 2];
        const tn_node *inner = partial->use_count == 1 ? tn_match_producer(partial, "Add") : NULL;
        if (inner && is_scores(inner->inputs[i % 2]) && tn_begin_rewrite(optimizer)) {
            tn_value *sum = NULL;
            TN_TRY(tn_add_binary(inner, "Add", inner->inputs[1 - i % 2], outer->inputs[1 - i / 2],
                                 &sum));
            return tn_add_binary(outer, "Add", inner->inputs[i % 2], sum,
                                 &outer->outputs[0]->replacement);
        }
    }
    return TN_OK;
}

tn_status tn_sum_masks(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const tn_node *node = optimizer->graph->nodes[i];
        const tn_value *logits = tn_node_is(node, "Softmax") ? node->inputs[0] : NULL;
        const tn_node *outer = tn_match_producer(logits, "Add");
        if (logits && outer && logits->use_count == 1 && logits->desc.dtype == TN_F32) {
            TN_TRY(regroup(optimizer, outer));
        }
    }
    return TN_OK;
}
