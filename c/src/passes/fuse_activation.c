/* Turns GELU, swish and their hard forms, spelled out in arithmetic, into Activation.
 *
 * Each is outer(x, gate(inner(x))), where the gate is one node (Erf, Tanh, Sigmoid, HardSigmoid or
 * Clip) and the other two are small polynomials. Exporters group and order their terms in many
 * ways, so the polynomials are multiplied out and compared by their coefficients. */
#include "ops/activation.h"
#include "passes/match.h"

#include <math.h>

#define MAX_DEGREE 3
#define MAX_DEPTH 5

/* Files round constants such as sqrt(2 / pi) to as few as six digits. */
#define TOLERANCE 3e-6

/* terms[g][n] is the coefficient of gate^g * x^n. */
typedef struct polynomial {
    double terms[2][MAX_DEGREE + 1];
} polynomial;

typedef struct variables {
    const tn_value *x;
    const tn_value *gate; /* or null */
    double *tolerance;    /* grows if a constant was given in 16 bits */
} variables;

/* With only positive constants of modest size, no term can cancel or drown another, so every way to
 * group them gives the same result but for rounding. */
static bool match_coefficient(const tn_value *value, const variables *in, double *number) {
    if (value->widened_from) {
        /* A coefficient may be the product of two such constants. */
        *in->tolerance = fmax(*in->tolerance, value->widened_from == TN_F16 ? 0x1p-10 : 0x1p-7);
    }
    return tn_match_number(value, in->x->desc.rank, number) && *number >= 1e-3 && *number <= 1e3;
}

static bool multiply(polynomial *product, const polynomial *factor) {
    const polynomial first = *product;
    *product = (polynomial){0};
    for (int i = 0; i < 2 * (MAX_DEGREE + 1); i++) {
        for (int j = 0; j < 2 * (MAX_DEGREE + 1); j++) {
            const double term = first.terms[i % 2][i / 2] * factor->terms[j % 2][j / 2];
            const int gates = i % 2 + j % 2;
            const int degree = i / 2 + j / 2;
            if (term == 0) {
                continue;
            }
            if (gates > 1 || degree > MAX_DEGREE) {
                return false;
            }
            product->terms[gates][degree] += term;
        }
    }
    return true;
}

static bool is_arithmetic(const tn_node *node) {
    return tn_node_is(node, "Mul") || tn_node_is(node, "Add") || tn_node_is(node, "Div") ||
           tn_node_is(node, "Pow");
}

static bool multiply_out(const tn_value *value, const variables *in, int depth,
                         polynomial *result) {
    *result = (polynomial){0};
    if (value == in->x || value == in->gate) {
        result->terms[value == in->gate][value == in->x] = 1;
        return true;
    }
    if (value->constant) {
        return match_coefficient(value, in, &result->terms[0][0]);
    }
    const tn_node *node = value->producer;
    polynomial right;
    if (depth == 0 || !is_arithmetic(node) ||
        !multiply_out(node->inputs[0], in, depth - 1, result) ||
        !multiply_out(node->inputs[1], in, depth - 1, &right)) {
        return false;
    }
    if (tn_node_is(node, "Add")) {
        for (int i = 0; i < 2 * (MAX_DEGREE + 1); i++) {
            result->terms[i % 2][i / 2] += right.terms[i % 2][i / 2];
        }
        return true;
    }
    if (tn_node_is(node, "Mul")) {
        return multiply(result, &right);
    }
    const double number = right.terms[0][0];
    if (!node->inputs[1]->constant) {
        return false;
    }
    if (tn_node_is(node, "Div")) {
        right.terms[0][0] = 1 / number;
        return multiply(result, &right);
    }
    const polynomial base = *result;
    return (number == 2 || number == 3) && multiply(result, &base) &&
           (number == 2 || multiply(result, &base));
}

static bool matches(const polynomial *actual, double tolerance, polynomial expected) {
    for (int i = 0; i < 2 * (MAX_DEGREE + 1); i++) {
        const double term = expected.terms[i % 2][i / 2];
        if (!(fabs(actual->terms[i % 2][i / 2] - term) <= tolerance * term)) {
            return false;
        }
    }
    return true;
}

static bool identify_gelu(const tn_node *gate, const polynomial *inner, const polynomial *outer,
                          double tolerance, tn_activation *activation) {
    const bool exact = tn_node_is(gate, "Erf");
    const double slope = sqrt(2 / M_PI);
    *activation = (tn_activation){.kind = exact ? TN_ACTIVATION_GELU : TN_ACTIVATION_GELU_TANH};
    return matches(outer, tolerance, (polynomial){{{0, 0.5}, {0, 0.5}}}) &&
           matches(inner, tolerance,
                   exact ? (polynomial){{{0, M_SQRT1_2}}}
                         : (polynomial){{{0, slope, 0, slope * 0.044715}}});
}

static bool identify(const tn_node *gate, const polynomial *inner, const polynomial *outer,
                     double tolerance, tn_activation *activation) {
    if (tn_node_is(gate, "Erf") || tn_node_is(gate, "Tanh")) {
        return identify_gelu(gate, inner, outer, tolerance, activation);
    }
    tn_activation function;
    double offset = inner->terms[0][0];
    double slope = inner->terms[0][1];
    if (!tn_node_activation(gate, &function) ||
        !matches(inner, tolerance, (polynomial){{{offset, slope}}})) {
        return false;
    }
    if (function.kind == TN_ACTIVATION_SIGMOID) {
        *activation = (tn_activation){TN_ACTIVATION_SWISH, (float)slope, 0};
        return offset == 0 && matches(outer, tolerance, (polynomial){{{0}, {0, 1}}});
    }

    double height = 1;
    if (function.kind == TN_ACTIVATION_HARD_SIGMOID) {
        offset = function.alpha * offset + function.beta;
        slope *= function.alpha;
    } else if (function.kind == TN_ACTIVATION_CLIP && function.alpha == 0 &&
               isnormal(function.beta) && function.beta > 0) {
        height = function.beta;
    } else {
        return false;
    }
    const bool swish = matches(outer, tolerance, (polynomial){{{0}, {0, 1 / height}}});
    *activation = (tn_activation){swish ? TN_ACTIVATION_HARD_SWISH : TN_ACTIVATION_HARD_SIGMOID,
                                  (float)(slope / height), (float)(offset / height)};
    return swish || matches(outer, tolerance, (polynomial){{{0}, {1 / height}}});
}

typedef struct candidate {
    tn_value *x;
    tn_value *y;
    int length; /* the nodes from the gate to y */
    tn_activation activation;
} candidate;

/* Looks after the gate for an activation of x that reaches at least as far as the best so far. */
static void match_result(const tn_node *gate, tn_value *x, candidate *best) {
    double tolerance = TOLERANCE;
    variables in = {x, NULL, &tolerance};
    polynomial inner;
    if (!multiply_out(gate->inputs[0], &in, MAX_DEPTH, &inner)) {
        return;
    }
    in.gate = gate->outputs[0];
    const tn_node *node = tn_sole_consumer(in.gate);
    for (int length = 1; length < MAX_DEPTH && is_arithmetic(node); length++) {
        tn_value *y = node->outputs[0];
        polynomial outer;
        tn_activation activation;
        if (length >= best->length && multiply_out(y, &in, MAX_DEPTH, &outer) &&
            identify(gate, &inner, &outer, tolerance, &activation)) {
            *best = (candidate){x, y, length, activation};
        }
        node = tn_sole_consumer(y);
    }
}

/* One step back through arithmetic, towards x. */
static tn_value *variable_operand(const tn_value *value) {
    const tn_node *node = value->producer;
    return is_arithmetic(node) ? node->inputs[node->inputs[0]->constant != NULL] : NULL;
}

static tn_status fuse(tn_optimizer *optimizer, const tn_node *gate) {
    candidate best = {0};
    tn_value *x = gate->inputs[0];
    for (int depth = 0; x && depth <= MAX_DEPTH; depth++, x = variable_operand(x)) {
        match_result(gate, x, &best);
    }
    if (!best.y || best.y->replacement || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    const tn_node_info info = {
        .name = best.y->producer->name, .inputs = &best.x, .input_count = 1, .output_count = 1};
    tn_node *node = NULL;
    TN_TRY(tn_graph_append_under(optimizer->graph, best.y->mask, tn_activation_op, 1, &info,
                                 &best.activation, &node));
    best.y->replacement = node->outputs[0];
    return TN_OK;
}

static bool is_gate(const tn_node *node) {
    return tn_node_is(node, "Erf") || tn_node_is(node, "Tanh") || tn_node_is(node, "Sigmoid") ||
           tn_node_is(node, "HardSigmoid") || tn_node_is(node, "Clip");
}

tn_status tn_fuse_activations(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const tn_node *node = optimizer->graph->nodes[i];
        if (is_gate(node) && node->inputs[0]->desc.dtype == TN_F32) {
            TN_TRY(fuse(optimizer, node));
        }
    }
    return TN_OK;
}
