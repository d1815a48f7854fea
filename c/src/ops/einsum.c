/* Einsum: its equation and its shapes. As in NumPy, a size of one broadcasts between inputs. */
#include "ops/einsum.h"

#include "ops/checks.h"

#include <inttypes.h>

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Stops at the first character that cannot continue the term. */
static tn_einsum_term read_term(const char **text, bool takes_digits) {
    tn_einsum_term term = {0};
    for (size_t length = 0; length <= TN_MAX_RANK + 1; ++*text) {
        char c = **text;
        if (strncmp(*text, "...", 3) == 0 && !strchr(term.labels, '.')) {
            *text += 2;
        } else if (c == ' ') {
            continue;
        } else if (!is_letter(c) && !(takes_digits && c >= '0' && c <= '9')) {
            break;
        }
        term.labels[length++] = c;
    }
    return term;
}

tn_einsum_term tn_einsum_next_term(const char **text) {
    tn_einsum_term term = read_term(text, true);
    *text += **text == ',';
    return term;
}

static int count_named(const tn_einsum_term *term) {
    return (int)strlen(term->labels) - (strchr(term->labels, '.') != NULL);
}

static tn_status check_length(const tn_einsum_term *term) {
    if (count_named(term) > TN_MAX_RANK) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a term has too many labels; the limit is %d",
                       TN_MAX_RANK);
    }
    return TN_OK;
}

/* The ellipsis, and then the labels that occur once, in ASCII order. */
static void imply_output(const size_t *uses, tn_einsum_term *output) {
    size_t length = 0;
    for (char c = '.'; c <= 'z' && length <= TN_MAX_RANK + 1; c++) {
        if (uses[(int)c] == 1 || (c == '.' && uses['.'] > 0)) {
            output->labels[length++] = c;
        }
    }
}

static tn_status check_output(const size_t *uses, const tn_einsum_term *output) {
    for (const char *label = output->labels; *label; label++) {
        if (*label != '.' && (uses[(int)*label] == 0 || strchr(label + 1, *label))) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "the output's label '%c' is repeated, or no input has it", *label);
        }
    }
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *memory) {
    tn_einsum_params *params = memory;
    bool internal = (node->op->flags & TN_OP_INTERNAL) != 0;
    const char *text = params->inputs = tn_node_string(node, "equation", "");
    size_t uses[TN_EINSUM_LABELS] = {0};
    size_t terms = 0;
    do {
        text += terms++ > 0;
        tn_einsum_term term = read_term(&text, internal);
        TN_TRY(check_length(&term));
        for (const char *label = term.labels; *label; label++) {
            uses[(int)*label]++;
        }
    } while (*text == ',');
    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        params->output = read_term(&text, internal);
    } else {
        imply_output(uses, &params->output);
    }
    TN_TRY(check_length(&params->output));
    if (*text) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "'equation' is malformed at character %td; expected terms of letters, each "
                       "with at most one ellipsis",
                       text - params->inputs);
    }
    if (terms != node->input_count) {
        return TN_FAIL(TN_INVALID_MODEL, "'equation' has %zu terms; expected %zu, one per input",
                       terms, node->input_count);
    }
    return internal ? TN_OK : check_output(uses, &params->output);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_NUMBER_TYPES));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

/* A number, a size or a stride, for each label and for each axis under the ellipsis. */
typedef struct labelled {
    int64_t named[TN_EINSUM_LABELS];
    tn_tensor_desc ellipsis; /* the numbers are its shape */
} labelled;

/* Where the number of each axis of an operand is. */
static void locate(labelled *numbers, const tn_einsum_term *term, int64_t **places) {
    for (const char *label = term->labels; *label; label++) {
        for (int axis = 0; *label == '.' && axis < numbers->ellipsis.rank; axis++) {
            *places++ = &numbers->ellipsis.shape[axis];
        }
        if (*label != '.') {
            *places++ = &numbers->named[(int)*label];
        }
    }
}

/* Broadcasts `sizes` with those of an input. */
static tn_status add_sizes(const tn_call *call, size_t input, const tn_einsum_term *term,
                           labelled *sizes) {
    const tn_tensor_desc *x = &call->inputs[input];
    int named = count_named(term);
    TN_TRY(tn_require_rank(call, input, named, strchr(term->labels, '.') ? TN_MAX_RANK : named));
    labelled own = {.ellipsis.rank = x->rank - named};
    int64_t *places[TN_MAX_RANK] = {0};
    locate(&own, term, places);
    for (int axis = 0; axis < x->rank; axis++) {
        *places[axis] = TN_UNKNOWN;
    }
    for (int axis = 0; axis < x->rank; axis++) {
        if (tn_sizes_differ(*places[axis], x->shape[axis])) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the axes of a diagonal have the sizes %" PRId64 " and %" PRId64
                           "; expected one size",
                           *places[axis], x->shape[axis]);
        }
        *places[axis] = tn_max(*places[axis], x->shape[axis]);
    }
    for (const char *label = term->labels; *label; label++) {
        tn_tensor_desc size = {.rank = 1, .shape = {sizes->named[(int)*label]}};
        tn_tensor_desc other = {.rank = 1, .shape = {own.named[(int)*label]}};
        if (*label != '.' && tn_broadcast_shape(&size, &other) != TN_OK) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the label '%c' has the sizes %" PRId64 " and %" PRId64
                           "; expected equal sizes or 1",
                           *label, size.shape[0], other.shape[0]);
        }
        sizes->named[(int)*label] = size.shape[0];
    }
    return tn_broadcast_shape(&sizes->ellipsis, &own.ellipsis);
}

static void arrange_output(const tn_call *call, labelled *numbers, int64_t *result) {
    int64_t *places[TN_MAX_RANK] = {0};
    locate(numbers, &((const tn_einsum_params *)call->params)->output, places);
    for (int axis = 0; axis < TN_MAX_RANK && places[axis]; axis++) {
        result[axis] = *places[axis];
    }
}

static tn_status infer_shapes(tn_call *call) {
    const tn_einsum_params *params = call->params;
    labelled sizes = {0};
    for (int label = 0; label < TN_EINSUM_LABELS; label++) {
        sizes.named[label] = 1;
    }
    const char *text = params->inputs;
    for (size_t i = 0; i < call->input_count; i++) {
        tn_einsum_term term = tn_einsum_next_term(&text);
        TN_TRY(add_sizes(call, i, &term, &sizes));
    }
    if (sizes.ellipsis.rank > 0 && !strchr(params->output.labels, '.')) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the ellipsis stands for %d axes, but the output has none",
                       sizes.ellipsis.rank);
    }
    TN_TRY(tn_set_rank(&call->outputs[0], count_named(&params->output) + sizes.ellipsis.rank));
    arrange_output(call, &sizes, call->outputs[0].shape);
    return TN_OK;
}

static bool view(tn_call *call, size_t output, int64_t *offset) {
    const tn_tensor_desc *x = &call->inputs[0];
    const char *text = ((const tn_einsum_params *)call->params)->inputs;
    tn_einsum_term term = tn_einsum_next_term(&text);
    labelled strides = {.ellipsis.rank = x->rank - count_named(&term)};
    int64_t *places[TN_MAX_RANK] = {0};
    locate(&strides, &term, places);
    for (int axis = 0; axis < TN_MAX_RANK && places[axis]; axis++) {
        *places[axis] += x->shape[axis] == 1 ? 0 : x->strides[axis];
    }
    arrange_output(call, &strides, call->outputs[output].strides);
    *offset = 0;
    return true;
}

static const tn_attribute_spec attributes[] = {
    {.name = "equation", .type = TN_ATTRIBUTE_STRING, .required = true},
    {0},
};

#define EQUATION                                                                                   \
    .min_inputs = 1, .attributes = attributes, .params_size = sizeof(tn_einsum_params),            \
    .parse = parse, .infer_types = infer_types, .infer_shapes = infer_shapes

const tn_op tn_einsum_ops[] = {
    {.name = "Einsum",
     .first_opset = 12,
     .max_inputs = TN_VARIADIC,
     EQUATION,
     .expand = tn_einsum_expand},
    {.name = "Relabel", .flags = TN_OP_INTERNAL, .max_inputs = 1, EQUATION, .view = view},
    {0},
};
