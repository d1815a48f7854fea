/* Fuses softmax(q . keys + mask) . v, with any scales on q, on the keys or on their product, into
 * FusedAttention. Every value inside has one reader, a Shape node counting like any other, so
 * nothing outside depends on one. Only the probabilities may have more, since many files give them
 * as outputs that few callers ask for. */
#include "ops/fused_attention.h"
#include "passes/match.h"

#include <math.h>

/* In each of the three places that can have them. */
#define MAX_SCALES 2

#define MAX_FACTORS (3 * MAX_SCALES)
/* With two products, the mask, Softmax, IsNaN, Where and four Reshape nodes. */
#define MAX_PARTS (MAX_FACTORS + 10)

typedef struct value_facts {
    bool known_early; /* when the model is prepared */
    size_t output_uses;
} value_facts;

typedef struct attention {
    const value_facts *facts;
    int rank;
    tn_node *parts[MAX_PARTS]; /* last first */
    size_t part_count;
    tn_value *inputs[TN_ATTENTION_FIRST_FACTOR];
    double scale;
    bool nan_to_zero;
    /* The Mul and Div nodes whose scalar is computed, and which of their inputs it is. */
    size_t factor_parts[MAX_FACTORS];
    size_t factor_sides[MAX_FACTORS];
    size_t factor_count;
    tn_value *shown[3]; /* the forms of the probabilities that have other readers */
    size_t shown_count;
} attention;

static bool may_have_rank(const attention *found, const tn_value *value) {
    return value->desc.rank == found->rank || value->desc.rank == TN_UNKNOWN;
}

static tn_node *match_inner(const tn_value *value, const char *op_type) {
    return value->use_count == 1 ? tn_match_producer(value, op_type) : NULL;
}

/* Takes the node's input `side` as a scale, if it is one. */
static bool take_scale(attention *found, tn_node *node, size_t side) {
    const tn_value *scalar = node->inputs[side];
    double number = 0;
    if (tn_match_number(scalar, found->rank, &number)) {
        const double scale = found->scale * (tn_node_is(node, "Div") ? 1 / number : number);
        if (!isnormal((float)scale)) {
            return false;
        }
        found->scale = scale;
    } else if (!scalar->constant && tn_is_scalar(scalar, found->rank) &&
               found->facts[scalar->id].known_early) {
        found->factor_parts[found->factor_count] = found->part_count;
        found->factor_sides[found->factor_count++] = side;
    } else {
        return false;
    }
    found->parts[found->part_count++] = node;
    return true;
}

/* Gives what `value` is a multiple of. */
static tn_value *take_scales(attention *found, tn_value *value) {
    for (int i = 0; i < MAX_SCALES; i++) {
        tn_node *product = match_inner(value, "Mul");
        tn_node *node = product ? product : match_inner(value, "Div");
        if (node && take_scale(found, node, 1)) {
            value = node->inputs[0];
        } else if (product && take_scale(found, product, 0)) {
            value = product->inputs[1];
        }
    }
    return value;
}

/* Changes `found` only if it succeeds. */
static bool take_scores(attention *found, tn_value *scores) {
    attention tried = *found;
    tn_node *product = match_inner(take_scales(&tried, scores), "MatMul");
    if (!product) {
        return false;
    }
    tried.parts[tried.part_count++] = product;
    for (size_t i = 0; i < 2; i++) {
        tried.inputs[i] = take_scales(&tried, product->inputs[i]);
        if (!may_have_rank(found, tried.inputs[i])) {
            return false;
        }
    }
    *found = tried;
    return true;
}

/* Takes a Reshape node, whose shape becomes that input. Gives what it reads. */
static tn_value *take_reshape(attention *found, tn_node *reshape, size_t input) {
    found->parts[found->part_count++] = reshape;
    found->inputs[input] = reshape->inputs[1];
    return reshape->inputs[0];
}

/* Scores whose heads and batch are one axis take their mask between two Reshape nodes. */
static bool take_masked_scores(attention *found, tn_value *logits) {
    tn_node *back = match_inner(logits, "Reshape");
    if (back) {
        logits = take_reshape(found, back, TN_ATTENTION_MASK_SHAPES + 1);
    }
    tn_node *sum = match_inner(logits, "Add");
    if (!sum) {
        return !back && take_scores(found, logits);
    }
    found->parts[found->part_count++] = sum;
    for (size_t side = 0; side < 2; side++) {
        attention tried = *found;
        tn_value *scores = sum->inputs[side];
        tn_node *forth = back ? match_inner(scores, "Reshape") : NULL;
        if (forth) {
            scores = take_reshape(&tried, forth, TN_ATTENTION_MASK_SHAPES);
        }
        tried.inputs[TN_ATTENTION_MASK] = sum->inputs[1 - side];
        if ((forth || !back) && take_scores(&tried, scores)) {
            *found = tried;
            return true;
        }
    }
    return false;
}

/* Like match_inner, but the value may also be an output of the graph, and be read by nodes after
 * the last product. Nothing that the fused node reads can depend on those. */
static tn_node *match_shown(attention *found, tn_value *value, const char *op_type) {
    const tn_node *product = found->parts[0];
    tn_node *node = tn_match_producer(value, op_type);
    if (!node || value->use_count == 1) {
        return node;
    }
    size_t outside = found->facts[value->id].output_uses;
    for (size_t i = 0; i < value->use_count; i++) {
        outside += value->consumers[i] && value->consumers[i]->id > product->id;
    }
    if (outside + 1 != value->use_count || value->mask != product->mask) {
        return NULL;
    }
    found->shown[found->shown_count++] = value;
    return node;
}

/* Takes Where(IsNaN(p), 0, p) or two Reshape nodes, if they are there. Gives the Softmax behind. */
static tn_node *take_probabilities(attention *found, tn_value *value) {
    tn_node *back = match_shown(found, value, "Reshape");
    if (back) {
        value = take_reshape(found, back, TN_ATTENTION_PROBABILITY_SHAPES + 1);
        tn_node *forth = match_shown(found, value, "Reshape");
        if (!forth) {
            return NULL;
        }
        value = take_reshape(found, forth, TN_ATTENTION_PROBABILITY_SHAPES);
    }
    tn_node *choice = match_inner(value, "Where");
    if (!choice) {
        return match_shown(found, value, "Softmax");
    }
    tn_node *test = match_inner(choice->inputs[0], "IsNaN");
    const tn_value *probabilities = choice->inputs[2];
    double number = 0;
    if (!test || test->inputs[0] != probabilities || probabilities->use_count != 2 ||
        !tn_match_number(choice->inputs[1], found->rank, &number) || number != 0) {
        return NULL;
    }
    found->parts[found->part_count++] = choice;
    found->parts[found->part_count++] = test;
    found->nan_to_zero = true;
    return tn_match_producer(probabilities, "Softmax");
}

static bool match(attention *found, tn_node *product) {
    found->parts[found->part_count++] = product;
    found->inputs[2] = product->inputs[1];
    found->rank = found->inputs[2]->desc.rank == 3 ? 3 : 4;
    tn_node *softmax = take_probabilities(found, product->inputs[0]);
    if (!softmax || !may_have_rank(found, found->inputs[2])) {
        return false;
    }
    found->parts[found->part_count++] = softmax;
    /* Before opset 13 it spans all axes from this one on, which is the same for the last. */
    const int64_t axis = tn_node_int(softmax, "axis", softmax->opset < 13 ? 1 : -1);
    return (axis == -1 || axis == found->rank - 1) && take_masked_scores(found, softmax->inputs[0]);
}

/* The fused node only multiplies, and its parts can read only its inputs. So this turns a Div by a
 * computed scalar into a Mul by the reciprocal. */
static tn_status invert_divisor(tn_node **part) {
    tn_node *quotient = *part;
    const tn_node_info info = {
        .op_type = "Reciprocal", .inputs = &quotient->inputs[1], .input_count = 1};
    tn_value *factor = NULL;
    tn_value **product = &quotient->outputs[0]->replacement;
    TN_TRY(tn_add_node(quotient, TN_REWRITE_OPSET, info, &factor));
    TN_TRY(tn_add_binary(quotient, "Mul", quotient->inputs[0], factor, product));
    quotient->removed = true;
    *part = (*product)->producer;
    return TN_OK;
}

static tn_status fuse(tn_graph *graph, attention *found) {
    tn_value *inputs[TN_ATTENTION_FIRST_FACTOR + MAX_FACTORS];
    size_t input_count = 0;
    for (; input_count < TN_ATTENTION_FIRST_FACTOR; input_count++) {
        inputs[input_count] = found->inputs[input_count];
    }
    for (size_t i = 0; i < found->factor_count; i++) {
        tn_node **part = &found->parts[found->factor_parts[i]];
        if (tn_node_is(*part, "Div")) {
            TN_TRY(invert_divisor(part));
        }
        inputs[input_count++] = (*part)->inputs[found->factor_sides[i]];
    }
    tn_node *parts[MAX_PARTS];
    for (size_t i = 0; i < found->part_count; i++) {
        parts[i] = found->parts[found->part_count - 1 - i];
    }
    const tn_attention_params params = {(float)found->scale, found->nan_to_zero, found->rank};
    tn_node *fused = NULL;
    TN_TRY(tn_graph_fuse(graph, tn_fused_attention_op, &params, inputs, input_count, parts,
                         found->part_count, &fused));
    return tn_node_show_values(graph, fused, found->shown, found->shown_count);
}

/* Marks the outputs of a node that depend only on constants and shapes. */
static void mark_known_early(const tn_node *node, value_facts *facts) {
    bool known = tn_node_is_pure(node);
    for (size_t i = 0; i < node->input_count && !(node->op->flags & TN_OP_READS_SHAPES_ONLY); i++) {
        const tn_value *x = node->inputs[i];
        known = known && (!x || x->constant || facts[x->id].known_early);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            facts[node->outputs[i]->id].known_early = known;
        }
    }
}

tn_status tn_fuse_attention(tn_optimizer *optimizer) {
    tn_graph *graph = optimizer->graph;
    value_facts *facts = tn_region_allocate(&optimizer->scratch, graph->value_count, sizeof *facts);
    if (!facts) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        facts[graph->outputs[i].value->id].output_uses++;
    }
    const size_t count = graph->node_count;
    for (size_t i = 0; i < count; i++) {
        tn_node *node = graph->nodes[i];
        mark_known_early(node, facts);
        if (!tn_node_is(node, "MatMul") || !tn_computes_in_f32(node->inputs[0]->desc.dtype)) {
            continue;
        }
        attention found = {.facts = facts, .scale = 1};
        if (match(&found, node) && tn_begin_rewrite(optimizer)) {
            TN_TRY(fuse(graph, &found));
        }
    }
    return TN_OK;
}
