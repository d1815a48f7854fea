/* Einsum as views, ReduceSum, MatMul and Mul, taking the inputs from left to right. No rank need be
 * known: the ellipsis is moved to the front, where it broadcasts, and axes count from the end. */
#include "ops/einsum.h"
#include "ops/expansion.h"

#include <string.h>

/* Labels that no equation has. */
#define NEW_AXIS '1'
#define MERGED_DEPTH "2"
#define MERGED_COLUMNS "3"

typedef tn_einsum_term term;

typedef struct operand {
    tn_value *value;
    term term;
} operand;

static int length_of(const term *t) {
    return (int)strlen(t->labels);
}

static bool has(const term *t, char label) {
    return strchr(t->labels, label) != NULL;
}

/* What does not fit is dropped: so long a term is refused for its rank. */
static term append(term t, char label) {
    int length = length_of(&t);
    if (length + 1 < (int)sizeof t.labels) {
        t.labels[length] = label;
    }
    return t;
}

static term join(term first, term second) {
    for (const char *label = second.labels; *label; label++) {
        first = append(first, *label);
    }
    return first;
}

/* The distinct letters of `from` that `among` has, or else those that it lacks. */
static term filter(term from, term among, bool present) {
    term result = {0};
    for (const char *label = from.labels; *label; label++) {
        if (*label >= 'A' && has(&among, *label) == present && !has(&result, *label)) {
            result = append(result, *label);
        }
    }
    return result;
}

static term ellipsis_if(bool present) {
    return present ? (term){"."} : (term){""};
}

static char *spell(char *text, const term *t) {
    for (const char *label = t->labels; *label; label++) {
        for (int i = 0; i < (*label == '.' ? 3 : 1); i++) {
            *text++ = *label;
        }
    }
    return text;
}

static operand relabel(tn_expansion *e, operand x, term wanted) {
    /* With an unknown rank, the view is also what checks it. */
    if (strcmp(x.term.labels, wanted.labels) == 0 && x.value && x.value->desc.rank != TN_UNKNOWN) {
        return x;
    }
    char equation[2 * sizeof(term) + 8] = {0};
    char *arrow = spell(equation, &x.term);
    arrow[0] = '-';
    arrow[1] = '>';
    spell(arrow + 2, &wanted);
    tn_attribute attribute = {.name = "equation", .type = TN_ATTRIBUTE_STRING, .value.s = equation};
    return (operand){TN_EMIT_WITH(e, "Relabel", &attribute, x.value), wanted};
}

/* Gives x its ellipsis and then these labels. */
static operand arrange(tn_expansion *e, operand x, term labels) {
    return relabel(e, x, join(ellipsis_if(has(&x.term, '.')), labels));
}

static operand sum_over(tn_expansion *e, operand x, term summed) {
    int count = length_of(&summed);
    if (count == 0) {
        return x;
    }
    int64_t axes[sizeof(term)];
    for (int i = 0; i < count; i++) {
        axes[i] = i - count;
    }
    x = arrange(e, x, join(filter(x.term, summed, false), summed));
    tn_attribute keepdims = tn_int_attribute("keepdims", 0);
    x.value = TN_EMIT_WITH(e, "ReduceSum", &keepdims, x.value, tn_emit_ints(e, axes, count));
    x.term.labels[length_of(&x.term) - count] = '\0';
    return x;
}

static tn_value *last_sizes(tn_expansion *e, tn_value *x, int count) {
    tn_attribute start = tn_int_attribute("start", -count);
    return TN_EMIT_WITH(e, "Shape", &start, x);
}

/* Puts axes with these sizes and labels in place of the last `count`. */
static operand reshape_last(tn_expansion *e, operand x, int count, tn_value *sizes, term labels) {
    tn_attribute end = tn_int_attribute("end", -count);
    tn_attribute axis = tn_int_attribute("axis", 0);
    tn_attribute allow_zero = tn_int_attribute("allowzero", 1);
    tn_value *first_sizes = TN_EMIT_WITH(e, "Shape", &end, x.value);
    tn_value *shape = TN_EMIT_WITH(e, "Concat", &axis, first_sizes, sizes);
    memset(x.term.labels + length_of(&x.term) - count, 0, (size_t)count);
    return (operand){TN_EMIT_WITH(e, "Reshape", &allow_zero, x.value, shape), join(x.term, labels)};
}

static operand merge_last(tn_expansion *e, operand x, int count, term label) {
    return reshape_last(e, x, count, TN_EMIT(e, "ReduceProd", last_sizes(e, x.value, count)),
                        label);
}

/* Broadcasts the last axes of x to those of `other`, unless none can have size one. A weight then
 * stays a constant. */
static tn_value *match_last(tn_expansion *e, tn_value *x, tn_value *other, int count) {
    bool sure = x && x->desc.rank >= count;
    for (int i = 1; sure && i <= count; i++) {
        sure = x->desc.shape[x->desc.rank - i] > 1;
    }
    return sure ? x : TN_EMIT(e, "Expand", x, last_sizes(e, other, count));
}

static operand multiply(tn_expansion *e, operand a, operand b, term labels) {
    a = arrange(e, a, labels);
    b = arrange(e, b, labels);
    return (operand){TN_EMIT(e, "Mul", a.value, b.value), has(&a.term, '.') ? a.term : b.term};
}

/* [batch, rows, depth] times [batch, depth, columns], where each stands for any number of axes.
 * Those of the rows are not merged, which would often need a copy: b repeats along them. */
static operand contract(tn_expansion *e, operand a, operand b, term depth) {
    term batch = filter(filter(a.term, b.term, true), depth, false);
    term rows = filter(a.term, b.term, false);
    term columns = filter(b.term, a.term, false);
    rows = length_of(&rows) ? rows : append(rows, NEW_AXIS);
    columns = length_of(&columns) ? columns : append(columns, NEW_AXIS);
    int depth_count = length_of(&depth);
    int column_count = length_of(&columns);

    a = arrange(e, a, join(join(batch, rows), depth));
    b = arrange(e, b, join(join(batch, columns), depth));
    tn_value *given_a = a.value;
    a.value = match_last(e, given_a, b.value, depth_count);
    b.value = match_last(e, b.value, given_a, depth_count);
    if (depth_count > 1) {
        depth = (term){MERGED_DEPTH};
        a = merge_last(e, a, depth_count, depth);
        b = merge_last(e, b, depth_count, depth);
    }
    term leading = batch;
    for (int i = 1; i < length_of(&rows) && (length_of(&batch) || has(&b.term, '.')); i++) {
        leading = append(leading, NEW_AXIS);
    }
    b = arrange(e, b, join(batch, join(depth, columns)));
    tn_value *column_sizes = column_count > 1 ? last_sizes(e, b.value, column_count) : NULL;
    term merged = column_count > 1 ? (term){MERGED_COLUMNS} : columns;
    b = column_count > 1 ? merge_last(e, b, column_count, merged) : b;
    b = arrange(e, b, join(leading, join(depth, merged)));

    term ellipsis = ellipsis_if(has(&a.term, '.') || has(&b.term, '.'));
    operand y = {TN_EMIT(e, "MatMul", a.value, b.value),
                 join(join(ellipsis, batch), join(rows, merged))};
    return column_count > 1 ? reshape_last(e, y, 1, column_sizes, columns) : y;
}

/* Whether the product is better taken as b times a: a weight belongs on the right, where it is
 * packed once, and so does the output's last axis. */
static bool swapping_pays(const operand *a, const operand *b, const term *output) {
    if (a->value && b->value && !a->value->constant != !b->value->constant) {
        return a->value->constant != NULL;
    }
    int length = length_of(output);
    return length > 0 && !has(&b->term, output->labels[length - 1]);
}

/* The letters of `t` that no input after `input` has, nor the output. */
static term finished(term t, const size_t *last_uses, size_t input) {
    term result = {0};
    for (const char *label = t.labels; *label; label++) {
        result = last_uses[(int)*label] <= input ? append(result, *label) : result;
    }
    return filter(result, result, true);
}

static operand take_input(tn_expansion *e, operand a, operand b, const size_t *last_uses,
                          size_t input) {
    const term *output = &((const tn_einsum_params *)e->node->params)->output;
    b = sum_over(e, b, filter(finished(b.term, last_uses, input), a.term, false));
    term depth = finished(a.term, last_uses, input);
    term only_a = filter(a.term, b.term, false);
    term only_b = filter(b.term, a.term, false);
    if (length_of(&depth) > 0 && length_of(&only_a) + length_of(&only_b) > 0) {
        return swapping_pays(&a, &b, output) ? contract(e, b, a, depth) : contract(e, a, b, depth);
    }
    term labels = join(filter(a.term, a.term, true), only_b);
    labels = join(filter(*output, labels, true), filter(labels, *output, false));
    return sum_over(e, multiply(e, a, b, labels), depth);
}

tn_status tn_einsum_expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    const tn_einsum_params *params = node->params;
    tn_expansion e = {graph, node, TN_OK};
    size_t last_uses[TN_EINSUM_LABELS] = {0};
    const char *text = params->inputs;
    for (size_t i = 0; i <= node->input_count; i++) {
        term t = i < node->input_count ? tn_einsum_next_term(&text) : params->output;
        for (const char *label = t.labels; *label; label++) {
            last_uses[(int)*label] = i;
        }
    }
    text = params->inputs;
    operand y = {node->inputs[0], tn_einsum_next_term(&text)};
    y = sum_over(&e, y, finished(y.term, last_uses, 0));
    for (size_t i = 1; i < node->input_count && e.status == TN_OK; i++) {
        y = take_input(&e, y, (operand){node->inputs[i], tn_einsum_next_term(&text)}, last_uses, i);
    }
    y = relabel(&e, y, params->output);
    outputs[0] = TN_EMIT(&e, "Identity", y.value);
    return e.status;
}
