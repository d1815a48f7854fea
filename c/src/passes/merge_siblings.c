/* Makes one wide product of those that multiply one input by constant matrices, such as attention's
 * query, key and value. Its result is split by a view, and the input is read only once. */
#include "passes/epilogue.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

typedef struct siblings {
    tn_epilogue *members;
    int64_t *widths;
    size_t count;
    int64_t depth;
    int64_t width;
    bool has_bias;
} siblings;

static void collect(tn_optimizer *optimizer, const tn_value *x, siblings *group) {
    for (size_t i = 0; i < x->use_count; i++) {
        tn_node *node = x->consumers[i];
        if (!tn_is_weighted_matmul(node)) {
            continue;
        }
        const tn_value *weights = node->inputs[1];
        const tn_epilogue epilogue = tn_match_epilogue(node);
        /* A residual or an activation saves more in the product's own epilogue. */
        if (epilogue.residual || epilogue.activation.kind != TN_ACTIVATION_IDENTITY ||
            epilogue.result->mask != node->mask ||
            (group->count > 0 && (weights->desc.shape[0] != group->depth ||
                                  node->mask != group->members[0].parts[0]->mask)) ||
            !tn_reserve_copy(optimizer, weights)) {
            continue;
        }
        group->members[group->count] = epilogue;
        group->widths[group->count++] = weights->desc.shape[1];
        group->depth = weights->desc.shape[0];
        group->width += weights->desc.shape[1];
        group->has_bias = group->has_bias || epilogue.bias;
    }
}

/* Writes a matrix or a vector into `wide` from a column on. */
static void copy_columns(const tn_threads *threads, const tn_value *wide, int64_t column,
                         const tn_value *narrow) {
    tn_tensor_desc part = wide->constant->desc;
    tn_desc_narrow(&part, part.rank - 1, column, narrow->desc.shape[part.rank - 1]);
    tn_relayout(threads, &part, &narrow->constant->desc);
}

static tn_status add_wide_product(const tn_optimizer *optimizer, const siblings *group,
                                  tn_value **product) {
    tn_graph *graph = optimizer->graph;
    const tn_tensor_desc like = {.dtype = TN_F32, .rank = 2, .shape = {group->depth, group->width}};
    tn_value *weights = NULL;
    tn_value *bias = NULL;
    TN_TRY(tn_add_blank_constant(graph, &like, &weights));
    TN_TRY(tn_add_zeros(graph, group->width, &bias));
    int64_t column = 0;
    for (size_t i = 0; i < group->count; i++) {
        const tn_epilogue *member = &group->members[i];
        copy_columns(optimizer->threads, weights, column, member->parts[0]->inputs[1]);
        tn_release_use(member->parts[0]->inputs[1]);
        if (member->bias) {
            copy_columns(NULL, bias, column, member->bias);
        }
        column += group->widths[i];
    }
    const tn_node *first = group->members[0].parts[0];
    TN_TRY(tn_add_binary(first, "MatMul", first->inputs[0], weights, product));
    return group->has_bias ? tn_add_binary(first, "Add", *product, bias, product) : TN_OK;
}

static tn_status merge(tn_optimizer *optimizer, const tn_value *x) {
    siblings group = {
        .members = tn_region_allocate(&optimizer->scratch, x->use_count, sizeof *group.members),
        .widths = tn_region_allocate(&optimizer->scratch, x->use_count, sizeof *group.widths)};
    if (!group.members || !group.widths) {
        return TN_OUT_OF_MEMORY;
    }
    collect(optimizer, x, &group);
    if (group.count < 2 || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    tn_value *product = NULL;
    TN_TRY(add_wide_product(optimizer, &group, &product));
    const tn_attribute attributes[] = {
        {"axis", TN_ATTRIBUTE_INT, 0, {.i = -1}},
        {"split", TN_ATTRIBUTE_INTS, group.count, {.ints = group.widths}}};
    const tn_node_info info = {.name = product->producer->name,
                               .inputs = &product,
                               .input_count = 1,
                               .attributes = attributes,
                               .attribute_count = 2,
                               .output_count = group.count};
    tn_node *split = NULL;
    TN_TRY(tn_graph_append(optimizer->graph, tn_op_find(NULL, "Split", TN_REWRITE_OPSET),
                           TN_REWRITE_OPSET, &info, NULL, &split));
    for (size_t i = 0; i < group.count; i++) {
        group.members[i].result->replacement = split->outputs[i];
    }
    return TN_OK;
}

tn_status tn_merge_siblings(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->value_count;
    for (size_t i = 0; i < count; i++) {
        const tn_value *x = optimizer->graph->values[i];
        if (!x->constant && x->use_count > 1) {
            TN_TRY(merge(optimizer, x));
        }
    }
    return TN_OK;
}
