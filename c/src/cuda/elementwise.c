/* Writes the kernel of an element-wise node or of a chain of them. No text of a model goes in. */
#include "ops/elementwise.h"

#include "cuda/algorithms.h"
#include "cuda/chains.h"
#include "cuda/map.h"
#include "ops/registry.h"

/* Each is of `a`, or of `a` and `b`; with more inputs it is applied from left to right. */
static const struct {
    const char *text;
    bool floats_only;
} expressions[TN_FUNCTION_WHERE + 1] = {
    [TN_FUNCTION_NEG] = {"-a", false},
    [TN_FUNCTION_ABS] = {"magnitude(a)", false},
    [TN_FUNCTION_SIGN] = {"a > 0 ? 1 : a < 0 ? -1 : a", false},
    [TN_FUNCTION_SQUARE] = {"product(a, a)", false},
    [TN_FUNCTION_CUBE] = {"product(product(a, a), a)", false},
    [TN_FUNCTION_SQRT] = {"sqrt(a)", true},
    [TN_FUNCTION_RECIPROCAL] = {"1 / a", true},
    [TN_FUNCTION_EXP] = {"exp(a)", true},
    [TN_FUNCTION_LOG] = {"log(a)", true},
    [TN_FUNCTION_ERF] = {"erf(a)", true},
    [TN_FUNCTION_SIN] = {"sin(a)", true},
    [TN_FUNCTION_COS] = {"cos(a)", true},
    [TN_FUNCTION_TAN] = {"tan(a)", true},
    [TN_FUNCTION_ASIN] = {"asin(a)", true},
    [TN_FUNCTION_ACOS] = {"acos(a)", true},
    [TN_FUNCTION_ATAN] = {"atan(a)", true},
    [TN_FUNCTION_SINH] = {"sinh(a)", true},
    [TN_FUNCTION_COSH] = {"cosh(a)", true},
    [TN_FUNCTION_ASINH] = {"asinh(a)", true},
    [TN_FUNCTION_ACOSH] = {"acosh(a)", true},
    [TN_FUNCTION_ATANH] = {"atanh(a)", true},
    [TN_FUNCTION_FLOOR] = {"floor(a)", true},
    [TN_FUNCTION_CEIL] = {"ceil(a)", true},
    [TN_FUNCTION_ROUND] = {"rint(a)", true},
    [TN_FUNCTION_SOFTPLUS] = {"softplus(a)", true},
    [TN_FUNCTION_ELU] = {"a < 0 ? alpha * expm1(a) : a", true},
    [TN_FUNCTION_SELU] = {"beta * (a < 0 ? alpha * expm1(a) : a)", true},
    [TN_FUNCTION_CELU] = {"a < 0 ? alpha * expm1(a / alpha) : a", true},
    [TN_FUNCTION_SOFTSIGN] = {"isinf(a) ? (a < 0 ? -1 : 1) : a / (1 + magnitude(a))", true},
    [TN_FUNCTION_SHRINK] = {"a < -alpha ? a + beta : a > alpha ? a - beta : 0", true},
    [TN_FUNCTION_THRESHOLDED_RELU] = {"a > alpha ? a : 0", true},
    [TN_FUNCTION_MISH] = {"gated(a, tanh(softplus(a)))", true},
    [TN_FUNCTION_NOT] = {"!a", false},
    [TN_FUNCTION_IS_NAN] = {"a != a", false},
    [TN_FUNCTION_IS_INF] = {"isinf(a) && (a < 0 ? negative : positive)", true},
    [TN_FUNCTION_ADD] = {"a + b", false},
    [TN_FUNCTION_SUB] = {"a - b", false},
    [TN_FUNCTION_MUL] = {"product(a, b)", false},
    [TN_FUNCTION_DIV] = {"quotient(a, b)", false},
    [TN_FUNCTION_POW] = {"power(a, b)", true},
    [TN_FUNCTION_MOD] = {"modulo(a, b)", false},
    [TN_FUNCTION_FMOD] = {"residue(a, b)", false},
    [TN_FUNCTION_MIN] = {"minimum(a, b)", false},
    [TN_FUNCTION_MAX] = {"maximum(a, b)", false},
    [TN_FUNCTION_PRELU] = {"a < 0 ? product(a, b) : a", false},
    [TN_FUNCTION_EQUAL] = {"a == b", false},
    [TN_FUNCTION_LESS] = {"a < b", false},
    [TN_FUNCTION_LESS_OR_EQUAL] = {"a <= b", false},
    [TN_FUNCTION_GREATER] = {"a > b", false},
    [TN_FUNCTION_GREATER_OR_EQUAL] = {"a >= b", false},
    [TN_FUNCTION_SHIFT_LEFT] = {"b < 8 * sizeof a ? a << b : 0", false},
    [TN_FUNCTION_SHIFT_RIGHT] = {"b < 8 * sizeof a ? a >> b : 0", false},
    [TN_FUNCTION_AND] = {"a && b", false},
    [TN_FUNCTION_OR] = {"a || b", false},
    [TN_FUNCTION_XOR] = {"a != b", false},
    [TN_FUNCTION_BITWISE_NOT] = {"~a", false},
    [TN_FUNCTION_BITWISE_AND] = {"a & b", false},
    [TN_FUNCTION_BITWISE_OR] = {"a | b", false},
    [TN_FUNCTION_BITWISE_XOR] = {"a ^ b", false},
    [TN_FUNCTION_MEAN] = {"a + b", true},
};

/* A Cast is the identity, since every step converts its result. */
static bool find_formula(const tn_node *node, tn_formula *formula) {
    *formula = (tn_formula){.function = TN_FUNCTION_ACTIVATION};
    return tn_node_is(node, "Cast") || tn_node_formula(node, formula);
}

static bool is_identity(const tn_formula *formula) {
    return formula->function == TN_FUNCTION_ACTIVATION &&
           formula->activation.kind == TN_ACTIVATION_IDENTITY;
}

size_t tn_cuda_formula_inputs(const tn_node *node) {
    tn_formula formula;
    bool is_unary = node->op != &tn_cuda_chain_op && find_formula(node, &formula) &&
                    tn_function_is_unary(formula.function);
    return is_unary ? 1 : node->input_count;
}

bool tn_cuda_has_formula(const tn_node *node) {
    tn_formula formula;
    if (!(node->op->flags & TN_OP_ELEMENTWISE) || !find_formula(node, &formula) ||
        !node->outputs[0] || tn_cuda_formula_inputs(node) > TN_CUDA_MAP_INPUTS) {
        return false;
    }
    tn_dtype dtype = node->inputs[0]->desc.dtype;
    if (formula.function == TN_FUNCTION_ACTIVATION) {
        return is_identity(&formula) || tn_computes_in_f32(dtype);
    }
    bool is_written = expressions[formula.function].text || formula.function >= TN_FUNCTION_CLIP;
    return is_written && (!expressions[formula.function].floats_only || tn_dtype_is_float(dtype));
}

/* The values that the kernel has so far: v0, v1 and so on. */
typedef struct writer {
    tn_cuda_source source;
    const tn_value *values[TN_CUDA_MAP_INPUTS + TN_CUDA_CHAIN_LENGTH];
    int count;
} writer;

static int number_of(const writer *w, const tn_value *value) {
    int number = 0;
    while (number < w->count && w->values[number] != value) {
        number++;
    }
    return number;
}

/* Statements that turn `a`, the first input, into the result, and then that result. */
static void write_body(writer *w, const tn_node *node, const tn_formula *formula) {
    tn_cuda_source *source = &w->source;
    const char *text = expressions[formula->function].text;
    size_t count = tn_cuda_formula_inputs(node);
    if (formula->function == TN_FUNCTION_WHERE) {
        tn_cuda_append(source, "return a ? v%d : v%d", number_of(w, node->inputs[1]),
                       number_of(w, node->inputs[2]));
        return;
    }
    for (size_t i = 1; i < count; i++) {
        if (formula->function == TN_FUNCTION_CLIP) {
            text = i == 1 ? "a < b ? b : a" : "a > b ? b : a";
        }
        if (node->inputs[i]) {
            tn_cuda_append(source, "{ auto b = v%d; a = %s; } ", number_of(w, node->inputs[i]),
                           text);
        }
    }
    if (formula->function >= TN_FUNCTION_ELU && formula->function <= TN_FUNCTION_SCALED_TANH) {
        tn_cuda_append(source, "f32 alpha = ");
        tn_cuda_append_float(source, formula->alpha);
        tn_cuda_append(source, ", beta = ");
        tn_cuda_append_float(source, formula->beta);
        tn_cuda_append(source, "; ");
    } else if (formula->function == TN_FUNCTION_IS_INF) {
        tn_cuda_append(source, "bool negative = %d, positive = %d; ", formula->detect_negative,
                       formula->detect_positive);
    }
    tn_cuda_append(source, "return ");
    if (formula->function == TN_FUNCTION_MEAN) {
        tn_cuda_append(source, "a / %zu", count);
    } else if (!tn_function_is_unary(formula->function) || is_identity(formula)) {
        tn_cuda_append(source, "a");
    } else if (formula->function == TN_FUNCTION_ACTIVATION) {
        tn_cuda_append_activation(source, formula->activation, "a");
    } else {
        tn_cuda_append(source, "%s", text);
    }
}

static void write_step(writer *w, const tn_node *node) {
    tn_formula formula;
    (void)find_formula(node, &formula);
    tn_cuda_append(&w->source, " const auto v%d = convert<%s>([&](auto a) { ", w->count,
                   tn_dtype_name(node->outputs[0]->desc.dtype));
    write_body(w, node, &formula);
    tn_cuda_append(&w->source, "; }(v%d));", number_of(w, node->inputs[0]));
    w->values[w->count++] = node->outputs[0];
}

static bool usable(const tn_call *call) {
    return call->node->op == &tn_cuda_chain_op || tn_cuda_has_formula(call->node);
}

static tn_status prepare(tn_call *call) {
    for (size_t i = tn_cuda_formula_inputs(call->node); i < call->input_count; i++) {
        call->inputs[i].dtype = TN_DTYPE_UNDEFINED;
    }
    tn_elementwise_order_output(call);
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_node *node = call->node;
    tn_tensor_desc inputs[TN_CUDA_MAP_INPUTS];
    size_t count = 0;
    writer w;
    for (size_t i = 0; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            inputs[count] = call->inputs[i];
            /* Clip's bounds have one element, at any rank. */
            inputs[count].rank = tn_desc_count(&inputs[count]) == 1 ? 0 : inputs[count].rank;
            w.values[count++] = node->inputs[i];
        }
    }
    w.count = (int)count;
    tn_cuda_source_begin(&w.source);
    tn_cuda_append(&w.source, "#define STEPS");
    if (node->op == &tn_cuda_chain_op) {
        for (size_t i = 0; i < node->part_count; i++) {
            write_step(&w, node->parts[i]);
        }
    } else {
        write_step(&w, node);
    }
    tn_cuda_append(&w.source, " result = v%d;", w.count - 1);
    return tn_cuda_map(tn_cuda_queue_of(call), &w.source, &call->outputs[0], inputs, count);
}

const tn_algorithm tn_cuda_elementwise_algorithms[] = {
    {.name = "generated",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = usable,
     .prepare = prepare,
     .run = run},
    {0},
};
