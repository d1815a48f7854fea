/* Where only the first or the last row of a tensor is read, such as a classifier's token, the
 * matrix products before it take that row alone, as do the nodes between them.
 *
 * The row keeps its axis, so the Gather or the Slice that reads it stays as it is. An operand that
 * broadcasts has the same first and last row, so that needs no care either. */
#include "ops/activation.h"
#include "ops/matmul_nbits.h"
#include "passes/match.h"

typedef struct row {
    int from_end; /* the axis, where 1 is the last; 0 for no row */
    bool is_last;
} row;

typedef struct demand {
    row wanted;
    size_t uses; /* that want it */
    bool is_narrowed;
} demand;

/* The only number of a list, or `otherwise`. */
static int64_t sole_int(const tn_node *node, size_t input, const char *attribute, int64_t absent,
                        int64_t otherwise) {
    tn_int_list list;
    if (!tn_match_int_list(node, input, attribute, &list)) {
        return otherwise;
    }
    if (!list.given) {
        return absent;
    }
    return list.count == 1 ? list.values[0] : otherwise;
}

/* What a Gather or a Slice reads of its first input. */
static row match_pick(const tn_node *node) {
    int64_t axis = 0;
    int64_t index = 1;
    if (tn_node_is(node, "Gather")) {
        double number = 1;
        axis = tn_node_int(node, "axis", 0);
        index = tn_match_number(node->inputs[1], 1, &number) && number >= -1 && number <= 0
                    ? (int64_t)number
                    : 1;
    } else if (tn_node_is(node, "Slice") && sole_int(node, 4, NULL, 1, 0) == 1) {
        axis = sole_int(node, 3, "axes", 0, TN_MAX_RANK);
        index = sole_int(node, 1, "starts", 1, 1);
        const int64_t end = sole_int(node, 2, "ends", 0, 0);
        index = (index == 0 && end == 1) || (index == -1 && end >= INT32_MAX) ? index : 1;
    }
    const int rank = index == 1 ? 0 : node->inputs[0]->desc.rank;
    if (rank <= 0 || axis < -rank || axis >= rank) {
        return (row){0};
    }
    return (row){(int)(axis < 0 ? -axis : rank - axis), index < 0};
}

static bool is_product(const tn_node *node) {
    const tn_value *b = tn_optional_input(node, 1);
    return node->op == tn_matmul_nbits_op ||
           (tn_node_is(node, "MatMul") && b && b->constant && b->desc.rank == 2);
}

static bool has_rows(const tn_value *value, row r) {
    return value && value->desc.rank >= r.from_end &&
           value->desc.shape[value->desc.rank - r.from_end] != 1;
}

/* How many of its first inputs have a row for each of the node's own. 0 if it mixes rows. */
static size_t row_inputs(const tn_node *node, row r) {
    bool fits = r.from_end > 1 && node->outputs[0]->desc.rank >= r.from_end && !node->mask;
    for (size_t i = 1; i < node->output_count; i++) {
        fits = fits && !node->outputs[i];
    }
    for (size_t i = 0; fits && i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        /* The node may be all that checks the sizes of a weight against those of the user. */
        fits = !input || (input->desc.rank != TN_UNKNOWN && !input->mask &&
                          (is_product(node) || input->producer || !has_rows(input, r)));
    }
    tn_activation activation;
    if (!fits) {
        return 0;
    }
    if (is_product(node) || tn_node_activation(node, &activation)) {
        return 1;
    }
    if (tn_node_is(node, "LayerNormalization")) {
        const int64_t axis = tn_node_int(node, "axis", -1);
        return axis == -1 || axis == node->outputs[0]->desc.rank - 1 ? node->input_count : 0;
    }
    return tn_node_is(node, "Add") || tn_node_is(node, "Sub") || tn_node_is(node, "Mul") ? 2 : 0;
}

/* The row of a node's output that all of its readers want. */
static row wanted_row(const demand *demands, const tn_node *node) {
    const tn_value *output = node->output_count > 0 ? node->outputs[0] : NULL;
    return output && demands[output->id].uses == output->use_count ? demands[output->id].wanted
                                                                   : (row){0};
}

static void want(demand *d, row r) {
    if (d->uses == 0) {
        d->wanted = r;
    }
    d->uses += r.from_end > 0 && r.from_end == d->wanted.from_end && r.is_last == d->wanted.is_last;
}

static tn_status take_row(const tn_node *origin, row r, tn_value **value) {
    const int64_t numbers[] = {r.is_last ? -1 : 0, r.is_last ? INT64_MAX : 1,
                               (*value)->desc.rank - r.from_end};
    const tn_attribute attributes[] = {{"starts", TN_ATTRIBUTE_INTS, 1, {.ints = &numbers[0]}},
                                       {"ends", TN_ATTRIBUTE_INTS, 1, {.ints = &numbers[1]}},
                                       {"axes", TN_ATTRIBUTE_INTS, 1, {.ints = &numbers[2]}}};
    tn_value *whole = *value;
    /* The last version in which these are attributes. */
    return tn_add_node(origin, 9,
                       (tn_node_info){.op_type = "Slice",
                                      .inputs = &whole,
                                      .input_count = 1,
                                      .attributes = attributes,
                                      .attribute_count = 3},
                       value);
}

/* Once a value is narrowed its readers must be, so a whole run of nodes counts as one rewrite. */
static tn_status narrow(tn_optimizer *optimizer, demand *demands, tn_node *node) {
    const row r = wanted_row(demands, node);
    const size_t count = r.from_end ? row_inputs(node, r) : 0;
    bool follows = false;
    for (size_t i = 0; i < count; i++) {
        follows = follows || (node->inputs[i] && demands[node->inputs[i]->id].is_narrowed);
    }
    if (!follows && !(count > 0 && is_product(node) && has_rows(node->inputs[0], r) &&
                      tn_begin_rewrite(optimizer))) {
        return TN_OK;
    }
    for (size_t i = 0; i < count; i++) {
        if (has_rows(node->inputs[i], r) && !demands[node->inputs[i]->id].is_narrowed) {
            TN_TRY(take_row(node, r, &node->inputs[i]));
        }
    }
    tn_value *output = node->outputs[0];
    const int axis = output->desc.rank - r.from_end;
    output->desc.shape[axis] = tn_min(output->desc.shape[axis], 1);
    output->dim_names[axis] = NULL;
    demands[output->id].is_narrowed = true;
    return TN_OK;
}

tn_status tn_narrow_rows(tn_optimizer *optimizer) {
    const tn_graph *graph = optimizer->graph;
    const size_t count = graph->node_count;
    demand *demands = tn_region_allocate(&optimizer->scratch, graph->value_count, sizeof *demands);
    if (!demands) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = count; i-- > 0;) {
        const tn_node *node = graph->nodes[i];
        const row r = wanted_row(demands, node);
        for (size_t k = r.from_end ? row_inputs(node, r) : 0; k-- > 0;) {
            if (has_rows(node->inputs[k], r)) {
                want(&demands[node->inputs[k]->id], r);
            }
        }
        const row picked = match_pick(node);
        if (picked.from_end) {
            want(&demands[node->inputs[0]->id], picked);
        }
    }
    for (size_t i = 0; i < count; i++) {
        TN_TRY(narrow(optimizer, demands, graph->nodes[i]));
    }
    return TN_OK;
}
