/* Moves a Transpose that follows a matrix product past the arithmetic after it:
 *
 *     transpose(y) * scale + z  =  transpose(y * transpose'(scale) + transpose'(z))
 *
 * where transpose' undoes it. A Transpose is a view and costs nothing, but there it keeps a scale
 * out of the product's weights and a residual out of its epilogue, as in every ConvNeXt block. */
#include "passes/match.h"

#define MAX_STEPS 3

/* Whether `value` is a product with a constant matrix, with or without a bias. */
static bool is_linear_layer(const tn_value *value) {
    const tn_node *sum = tn_match_producer(value, "Add");
    if (sum && value->use_count == 1) {
        const bool constant_first = sum->inputs[0]->constant;
        value = sum->inputs[!constant_first]->constant ? sum->inputs[constant_first] : value;
    }
    return value->use_count == 1 && tn_is_weighted_matmul(value->producer);
}

/* The next node, if it applies a constant or adds a tensor of the same rank. */
static tn_node *match_step(const tn_value *value, int rank) {
    tn_node *node = tn_sole_consumer(value);
    const tn_value *other = tn_other_operand(node, value);
    if (!other || node->outputs[0]->replacement) {
        return NULL;
    }
    if (other->constant) {
        const bool affine = tn_node_is(node, "Mul") || tn_node_is(node, "Add");
        return affine && other->desc.rank <= rank ? node : NULL;
    }
    return tn_node_is(node, "Add") && other->desc.rank == rank ? node : NULL;
}

static tn_status transpose_back(const tn_node *origin, const int64_t *order, int rank,
                                tn_value **value) {
    static const int64_t leading[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const int missing = rank - (*value)->desc.rank;
    if (missing > 0) {
        TN_TRY(tn_add_with_ints(origin, "Unsqueeze", *value, "axes", leading, missing, value));
    }
    int64_t inverse[TN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        inverse[order[axis]] = axis;
    }
    return tn_add_with_ints(origin, "Transpose", *value, "perm", inverse, rank, value);
}

static tn_status sink(tn_optimizer *optimizer, const tn_node *transpose, const int64_t *order) {
    tn_value *before = transpose->inputs[0];
    tn_value *after = transpose->outputs[0];
    const int rank = before->desc.rank;
    if (!match_step(after, rank) || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    bool residual = false;
    for (int i = 0; i < MAX_STEPS && !residual; i++) {
        const tn_node *step = match_step(after, rank);
        if (!step) {
            break;
        }
        tn_value *other = tn_other_operand(step, after);
        residual = !other->constant;
        TN_TRY(transpose_back(step, order, rank, &other));
        TN_TRY(tn_add_binary(step, step->op->name, before, other, &before));
        after = step->outputs[0];
    }
    return tn_add_with_ints(transpose, "Transpose", before, "perm", order, rank,
                            &after->replacement);
}

tn_status tn_sink_transposes(tn_optimizer *optimizer) {
    /* Backwards, so that of two products that are added, the later one gets the sum. */
    for (size_t i = optimizer->graph->node_count; i-- > 0;) {
        const tn_node *node = optimizer->graph->nodes[i];
        int64_t order[TN_MAX_RANK];
        if (tn_match_transpose(node, order) && is_linear_layer(node->inputs[0])) {
            TN_TRY(sink(optimizer, node, order));
        }
    }
    return TN_OK;
}
