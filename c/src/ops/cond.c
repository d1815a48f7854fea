/* CondPredicate and CondLogical, which make tokens, and CondMark, which puts tensors under one. A
 * token is a bool scalar. */
#include "ops/cond.h"

#include "ops/checks.h"
#include "ops/registry.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <math.h>
#include <string.h>

tn_status tn_add_guard(tn_mask *mask, const char *name, tn_value **value) {
    if (!mask) {
        return TN_OK;
    }
    tn_node_info info = {.name = name, .inputs = value, .input_count = 1, .output_count = 1};
    tn_node *guard = NULL;
    TN_TRY(tn_graph_append_under(mask->token->graph, mask, tn_op_find(NULL, "Guard", 1), 1, &info,
                                 NULL, &guard));
    *value = guard->outputs[0];
    return TN_OK;
}

tn_status tn_parse_mode(const tn_node *node, const char *const *names, int *mode) {
    const char *text = tn_node_string(node, "mode", names[0]);
    for (*mode = 0; names[*mode]; ++*mode) {
        if (strcmp(text, names[*mode]) == 0) {
            return TN_OK;
        }
    }
    tn_error_set("'mode' is '%s'; expected one of: %s", text, names[0]);
    for (int i = 1; names[i]; i++) {
        tn_error_append(", %s", names[i]);
    }
    return TN_INVALID_MODEL;
}

tn_status tn_join_masks(const tn_graph *graph, tn_node *node) {
    tn_mask *common = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_mask *mask = tn_mask_in(graph, node->inputs[i]);
        tn_mask *parent = mask ? mask->parent : NULL;
        common = i == 0 ? parent : tn_mask_common(common, parent);
    }
    return tn_node_lower_mask(node, common);
}

static tn_status require_token(const tn_graph *graph, const tn_node *node, size_t input) {
    const tn_mask *mask = tn_mask_in(graph, node->inputs[input]);
    if (!mask || mask->token != node->inputs[input] || !mask->is_flag) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "input %zu is not a token; expected an output of a CondPredicate or a "
                       "CondLogical of the same graph",
                       input);
    }
    return TN_OK;
}

static tn_status make_tokens(const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        TN_TRY(node->outputs[i] ? tn_mask_new(node, node->outputs[i], true) : TN_OK);
    }
    return TN_OK;
}

static tn_status infer_token_types(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = TN_BOOL;
        call->outputs[i].rank = 0;
    }
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static void set_token(const tn_call *call, size_t output, bool on) {
    if (tn_call_has_output(call, output)) {
        *(uint8_t *)call->outputs[output].data = on;
    }
}

enum {
    CASE,
    CASE_FALLBACK,
    PIECEWISE
};

#define KEYS_AT_ONCE 16

typedef struct predicate_params {
    int mode;
    float eps;
} predicate_params;

static tn_status parse_predicate(const tn_node *node, void *params) {
    static const char *const modes[] = {"case", "case_fallback", "piecewise", NULL};
    predicate_params *predicate = params;
    predicate->eps = tn_node_float(node, "eps", 1e-4F);
    if (!(predicate->eps >= 0)) {
        return TN_FAIL(TN_INVALID_MODEL, "'eps' is %g; expected 0 or more", predicate->eps);
    }
    return tn_parse_mode(node, modes, &predicate->mode);
}

static tn_status assign_predicate_masks(tn_graph *graph, tn_node *node) {
    TN_TRY(tn_inherit_masks(graph, node));
    return make_tokens(node);
}

bool tn_is_discrete_predicate(const tn_node *node) {
    if (node->op->parse != parse_predicate || !node->inputs[1]->constant) {
        return false;
    }
    const tn_dtype dtype = node->inputs[0]->desc.dtype;
    return dtype == TN_BOOL ||
           (!tn_dtype_is_float(dtype) && ((const predicate_params *)node->params)->mode == CASE);
}

typedef enum order {
    LESS,
    SAME,
    GREATER,
    UNORDERED
} order;

/* An element of any type, widened. */
typedef union number {
    double real;
    int64_t integer;
} number;

static void widen(tn_dtype dtype, number *numbers, const void *elements, int64_t count) {
    tn_convert(tn_dtype_is_float(dtype) ? TN_F64 : TN_I64, numbers, dtype, elements, count);
}

/* Compares two elements of one type. Floats within `eps` are the same. */
static inline order compare(tn_dtype dtype, number a, number b, double eps) {
    if (tn_dtype_is_float(dtype)) {
        if (a.real == b.real || fabs(a.real - b.real) <= eps) {
            return SAME;
        }
        if (isunordered(a.real, b.real)) {
            return UNORDERED;
        }
        return a.real < b.real ? LESS : GREATER;
    }
    if (a.integer == b.integer) {
        return SAME;
    }
    return (dtype == TN_U64 ? (uint64_t)a.integer < (uint64_t)b.integer : a.integer < b.integer)
               ? LESS
               : GREATER;
}

static tn_status check_ascending(const tn_tensor_desc *keys) {
    number key = {0};
    for (int64_t i = 0; i < keys->shape[0]; i++) {
        number previous = key;
        widen(keys->dtype, &key, tn_desc_element(keys, i * keys->strides[0]), 1);
        if (compare(keys->dtype, i > 0 ? previous : key, key, 0) != (i > 0 ? LESS : SAME)) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "the keys do not ascend at index %lld",
                           (long long)i);
        }
    }
    return TN_OK;
}

static tn_status infer_predicate(tn_call *call) {
    int mode = ((const predicate_params *)call->params)->mode;
    const tn_tensor_desc *keys = &call->inputs[1];
    TN_TRY(tn_require_scalar(call, 0));
    TN_TRY(tn_require_rank(call, 1, 1, 1));
    int64_t expected = (int64_t)call->output_count - (mode != CASE);
    if (tn_sizes_differ(keys->shape[0], expected)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "it has %lld keys, but its %zu outputs need %lld",
                       (long long)keys->shape[0], call->output_count, (long long)expected);
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].rank = 0;
    }
    return mode == PIECEWISE && keys->data ? check_ascending(keys) : TN_OK;
}

static tn_status run_predicate(const tn_call *call) {
    const predicate_params *params = call->params;
    const tn_tensor_desc *keys = &call->inputs[1];
    number value;
    number widened[KEYS_AT_ONCE];
    widen(keys->dtype, &value, call->inputs[0].data, 1);
    bool piecewise = params->mode == PIECEWISE;
    TN_TRY(piecewise ? check_ascending(keys) : TN_OK);
    /* Whether the last output is still to be had. */
    bool unmatched = !piecewise || compare(keys->dtype, value, value, 0) == SAME;
    for (int64_t i = 0; i < keys->shape[0]; i++) {
        if (i % KEYS_AT_ONCE == 0) {
            widen(keys->dtype, widened, tn_desc_element(keys, i),
                  tn_min(KEYS_AT_ONCE, keys->shape[0] - i));
        }
        order found =
            compare(keys->dtype, value, widened[i % KEYS_AT_ONCE], piecewise ? 0 : params->eps);
        bool on = piecewise ? unmatched && found == LESS : found == SAME;
        set_token(call, (size_t)i, on);
        unmatched &= !on;
    }
    set_token(call, (size_t)keys->shape[0], unmatched);
    return TN_OK;
}

enum {
    OR,
    AND,
    XOR,
    NEGATED /* added to those */
};

static tn_status parse_logical(const tn_node *node, void *mode) {
    static const char *const modes[] = {"or", "and", "xor", "nor", "nand", "xnor", NULL};
    return tn_parse_mode(node, modes, mode);
}

static tn_status assign_logical_masks(tn_graph *graph, tn_node *node) {
    if (node->input_count == 0) {
        return TN_FAIL(TN_INVALID_MODEL, "it has 0 inputs; expected 1 or more");
    }
    for (size_t i = 0; i < node->input_count; i++) {
        TN_TRY(require_token(graph, node, i));
    }
    TN_TRY(tn_join_masks(graph, node));
    return make_tokens(node);
}

static tn_status infer_logical(tn_call *call) {
    call->outputs[0].rank = 0;
    return TN_OK;
}

static tn_status run_logical(const tn_call *call) {
    int mode = *(const int *)call->params;
    size_t on = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        on += *(const uint8_t *)call->inputs[i].data;
    }
    const bool results[] = {[OR] = on > 0, [AND] = on == call->node->input_count, [XOR] = on % 2};
    set_token(call, 0, results[mode % NEGATED] != (mode >= NEGATED));
    return TN_OK;
}

static tn_status assign_mark_masks(tn_graph *graph, tn_node *node) {
    if (node->output_count != node->input_count - 1) {
        return TN_FAIL(TN_INVALID_MODEL, "it has %zu outputs; expected one per tensor, %zu",
                       node->output_count, node->input_count - 1);
    }
    TN_TRY(require_token(graph, node, 0));
    return tn_inherit_masks(graph, node);
}

static tn_status infer_mark(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[i + 1].dtype;
        tn_copy_shape(&call->outputs[i], &call->inputs[i + 1]);
    }
    return TN_OK;
}

/* The nodes that read its outputs have their masks already. */
static tn_status expand_mark(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    (void)graph;
    for (size_t i = 0; i < node->output_count; i++) {
        outputs[i] = node->inputs[i + 1];
    }
    return TN_OK;
}

#define MODE {.name = "mode", .type = TN_ATTRIBUTE_STRING}

const tn_op tn_cond_ops[] = {
    {.domain = "tenon",
     .name = "CondPredicate",
     .flags = TN_OP_CONTROL,
     .min_inputs = 2,
     .max_inputs = 2,
     .max_outputs = TN_VARIADIC,
     .attributes =
         (const tn_attribute_spec[]){MODE, {.name = "eps", .type = TN_ATTRIBUTE_FLOAT}, {0}},
     .params_size = sizeof(predicate_params),
     .parse = parse_predicate,
     .assign_masks = assign_predicate_masks,
     .infer_types = infer_token_types,
     .infer_shapes = infer_predicate,
     .algorithms = (const tn_algorithm[]){{.name = "scalar", .run = run_predicate}, {0}}},
    {.domain = "tenon",
     .name = "CondLogical",
     .flags = TN_OP_CONTROL | TN_OP_SKIPS_ABSENT,
     .max_inputs = TN_VARIADIC,
     .attributes = (const tn_attribute_spec[]){MODE, {0}},
     .params_size = sizeof(int),
     .parse = parse_logical,
     .assign_masks = assign_logical_masks,
     .infer_types = infer_token_types,
     .infer_shapes = infer_logical,
     .algorithms = (const tn_algorithm[]){{.name = "scalar", .run = run_logical}, {0}}},
    {.domain = "tenon",
     .name = "CondMark",
     .min_inputs = 2,
     .max_inputs = TN_VARIADIC,
     .max_outputs = TN_VARIADIC,
     .assign_masks = assign_mark_masks,
     .infer_types = infer_mark,
     .expand = expand_mark},
    {0},
};
