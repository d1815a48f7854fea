#include "passes/sizes.h"

#include "graph/evaluate.h"
#include "passes/key.h"
#include "passes/match.h"

/* A symbol is INT64_MIN plus the index of the axis that it first named, so that it can stand in an
 * i64 tensor and be moved by the operators themselves. */
#define LAST_SYMBOL (INT64_MIN / 2)

#define MAX_TRACED 16
#define MAX_COVER_DEPTH 4

/* The two sizes whose broadcast an axis is. They are the same if it only repeats that size, and
 * zero if nothing is known. */
struct tn_axis {
    int64_t left;
    int64_t right;
};

static bool is_symbol(int64_t size) {
    return size <= LAST_SYMBOL;
}

static size_t axis_index(const tn_value *value, int axis) {
    return value->id * TN_MAX_RANK + (size_t)axis;
}

static int64_t size_of(const tn_sizes *sizes, const tn_value *value, int axis) {
    if (value->desc.shape[axis] != TN_UNKNOWN) {
        return value->desc.shape[axis];
    }
    const size_t index = axis_index(value, axis);
    const struct tn_axis *source = &sizes->axes[index];
    return source->left && source->left == source->right ? source->left
                                                         : INT64_MIN + (int64_t)index;
}

static void set_size(tn_sizes *sizes, const tn_value *value, int axis, int64_t size) {
    if (is_symbol(size)) {
        sizes->axes[axis_index(value, axis)] = (struct tn_axis){size, size};
    }
}

/* Whether broadcasting `size` with `other` is sure to give `size`. */
static bool covers(const tn_sizes *sizes, int64_t size, int64_t other, int depth) {
    if (size == other || other == 1) {
        return true;
    }
    if (!is_symbol(size) || depth == 0) {
        return false;
    }
    const struct tn_axis *source = &sizes->axes[size - INT64_MIN];
    return source->left && (covers(sizes, source->left, other, depth - 1) ||
                            covers(sizes, source->right, other, depth - 1));
}

/* For one axis of the output, with which the inputs' last axes line up as in NumPy. */
static void broadcast_axis(tn_sizes *sizes, const tn_node *node, int axis) {
    const tn_value *y = node->outputs[0];
    int64_t result = 1;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *x = node->inputs[i];
        if (!x || axis < y->desc.rank - x->desc.rank) {
            continue;
        }
        const int64_t size = size_of(sizes, x, axis - (y->desc.rank - x->desc.rank));
        if (covers(sizes, size, result, MAX_COVER_DEPTH)) {
            result = size;
        } else if (!covers(sizes, result, size, MAX_COVER_DEPTH)) {
            if (is_symbol(result) && is_symbol(size)) {
                sizes->axes[axis_index(y, axis)] = (struct tn_axis){result, size};
            }
            return;
        }
    }
    set_size(sizes, y, axis, result);
}

static void follow_matmul(tn_sizes *sizes, const tn_node *node) {
    const tn_value *a = node->inputs[0];
    const tn_value *b = node->inputs[1];
    const tn_value *y = node->outputs[0];
    if (a->desc.rank < 2 || b->desc.rank < 2) {
        return;
    }
    for (int axis = 0; axis < y->desc.rank - 2; axis++) {
        broadcast_axis(sizes, node, axis);
    }
    set_size(sizes, y, y->desc.rank - 2, size_of(sizes, a, a->desc.rank - 2));
    set_size(sizes, y, y->desc.rank - 1, size_of(sizes, b, b->desc.rank - 1));
}

/* The elements of a small i64 tensor, or null. */
static const int64_t *elements_of(const tn_sizes *sizes, const tn_value *value) {
    if (!value->constant) {
        return sizes->traced[value->id];
    }
    const int64_t count = tn_desc_count(&value->desc);
    const int64_t *numbers = value->constant->desc.data;
    if (value->desc.dtype != TN_I64 || count > MAX_TRACED) {
        return NULL;
    }
    for (int64_t i = 0; i < count; i++) {
        if (is_symbol(numbers[i])) {
            return NULL;
        }
    }
    return numbers;
}

static void follow_reshape(tn_sizes *sizes, const tn_node *node) {
    const tn_value *x = node->inputs[0];
    tn_value *y = node->outputs[0];
    const int64_t *shape = elements_of(sizes, node->inputs[1]);
    if (!shape || tn_desc_count(&node->inputs[1]->desc) != y->desc.rank) {
        return;
    }
    const bool zero_copies = !tn_node_int(node, "allowzero", 0);
    tn_tensor_desc least = y->desc;
    for (int axis = 0; axis < y->desc.rank; axis++) {
        const int64_t own = axis < x->desc.rank ? size_of(sizes, x, axis) : 1;
        least.shape[axis] = tn_max(tn_max(shape[axis], y->desc.shape[axis]), 1);
        if (zero_copies && shape[axis] == 0) {
            set_size(sizes, y, axis, own);
        } else if (!zero_copies || covers(sizes, own, shape[axis], MAX_COVER_DEPTH)) {
            /* A symbol may turn out to be 0, which copies the input's size. If that size covers
             * the symbol, it is then 0 too. */
            set_size(sizes, y, axis, shape[axis]);
        }
    }
    if (tn_desc_check_shape(&least) != TN_OK) {
        return;
    }
    for (int axis = 0; axis < y->desc.rank; axis++) {
        if (shape[axis] > 0) {
            y->desc.shape[axis] = shape[axis];
        }
    }
}

static void follow_sizes(tn_sizes *sizes, const tn_node *node) {
    const tn_value *x = node->inputs[0];
    const tn_value *y = node->outputs[0];
    int64_t order[TN_MAX_RANK];
    if (node->op->flags & TN_OP_ELEMENTWISE) {
        for (int axis = 0; axis < y->desc.rank; axis++) {
            broadcast_axis(sizes, node, axis);
        }
    } else if (node->op->infer_shapes == tn_infer_same_shape || tn_node_is(node, "Softmax") ||
               tn_node_is(node, "LayerNormalization")) {
        for (int axis = 0; axis < y->desc.rank; axis++) {
            set_size(sizes, y, axis, size_of(sizes, x, axis));
        }
    } else if (tn_match_transpose(node, order)) {
        for (int axis = 0; axis < y->desc.rank; axis++) {
            set_size(sizes, y, axis, size_of(sizes, x, (int)order[axis]));
        }
    } else if (tn_node_is(node, "MatMul")) {
        follow_matmul(sizes, node);
    } else if (tn_node_is(node, "Reshape")) {
        follow_reshape(sizes, node);
    }
}

static void trace_shape(const tn_sizes *sizes, const tn_node *node, int64_t *elements) {
    const tn_value *x = node->inputs[0];
    int64_t start = tn_node_int(node, "start", 0);
    if (start < 0) {
        start = tn_max(start + x->desc.rank, 0);
    }
    for (int64_t i = 0; i < node->outputs[0]->desc.shape[0]; i++) {
        elements[i] = size_of(sizes, x, (int)(start + i));
    }
}

/* Runs a node that only moves the elements of its first `data_count` inputs. */
static tn_status trace_move(const tn_sizes *sizes, const tn_node *node, size_t data_count,
                            int64_t *elements) {
    tn_tensor_desc inputs[MAX_TRACED] = {0};
    tn_tensor_desc output = {0};
    if (node->input_count > MAX_TRACED || node->output_count != 1) {
        return TN_UNSUPPORTED;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *x = node->inputs[i];
        if (!x) {
            continue;
        }
        const void *data = i < data_count ? elements_of(sizes, x) : tn_constant_data(x);
        if (!data) {
            return TN_UNSUPPORTED;
        }
        TN_TRY(tn_tensor_desc_init(&inputs[i], x->desc.dtype, x->desc.rank, x->desc.shape, data));
    }
    tn_call call = tn_call_begin(node, inputs, &output);
    TN_TRY(tn_call_infer(&call));
    if (!tn_desc_same_shape(&output, &node->outputs[0]->desc)) {
        return TN_UNSUPPORTED;
    }
    output.data = elements;
    tn_region scratch = {0};
    const tn_status status = tn_call_evaluate(&call, &scratch);
    tn_region_free(&scratch);
    return status;
}

static tn_status trace(const tn_sizes *sizes, const tn_node *node, int64_t *elements) {
    if (tn_node_is(node, "Shape")) {
        trace_shape(sizes, node, elements);
        return TN_OK;
    }
    if (tn_node_is(node, "Concat")) {
        return trace_move(sizes, node, node->input_count, elements);
    }
    if (node->op->view || tn_node_is(node, "Gather")) {
        return trace_move(sizes, node, 1, elements);
    }
    return TN_UNSUPPORTED;
}

static bool ranks_are_known(const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->desc.rank == TN_UNKNOWN) {
            return false;
        }
    }
    return node->input_count > 0 && node->outputs[0]->desc.rank != TN_UNKNOWN;
}

tn_status tn_sizes_init(tn_sizes *sizes, tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->value_count;
    tn_region *region = &optimizer->scratch;
    sizes->optimizer = optimizer;
    sizes->axes = tn_region_allocate(region, count, TN_MAX_RANK * sizeof *sizes->axes);
    sizes->traced = tn_region_allocate(region, count, sizeof *sizes->traced);
    return sizes->axes && sizes->traced ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_sizes_visit(tn_sizes *sizes, tn_node *node, tn_traced *traced) {
    *traced = (tn_traced){0};
    if (!ranks_are_known(node)) {
        return TN_OK;
    }
    follow_sizes(sizes, node);

    tn_value *y = node->outputs[0];
    const int64_t count = tn_known_extent(&y->desc, 0, y->desc.rank);
    int64_t elements[MAX_TRACED] = {0};
    if (y->desc.dtype != TN_I64 || count == TN_UNKNOWN || count > MAX_TRACED) {
        return TN_OK;
    }
    const tn_status status = trace(sizes, node, elements);
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : TN_OK;
    }
    const int64_t *kept =
        tn_region_copy(&sizes->optimizer->scratch, elements, (size_t)count, sizeof *elements);
    if (!kept) {
        return TN_OUT_OF_MEMORY;
    }
    sizes->traced[y->id] = kept;

    bool has_symbol = false;
    for (int64_t i = 0; i < count; i++) {
        has_symbol = has_symbol || is_symbol(elements[i]);
    }
    if (!has_symbol) {
        traced->numbers = kept;
        return TN_OK;
    }
    tn_tensor_desc contents;
    tn_key key = {0};
    void *first = NULL;
    TN_TRY(tn_tensor_desc_init(&contents, TN_I64, y->desc.rank, y->desc.shape, kept));
    tn_key_add_tensor(&key, &contents);
    tn_key_add_int(&key, (int64_t)(intptr_t)node->mask);
    TN_TRY(tn_key_intern(sizes->optimizer, &key, y, &first));
    traced->equal = first == y ? NULL : first;
    return TN_OK;
}
