/* Slice: a view of evenly spaced positions on some axes. */
#include "ops/checks.h"

/* What is kept of one axis. */
typedef struct interval {
    int64_t start;
    int64_t step;
    int64_t length;
} interval;

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t lowest, int64_t highest) {
    return tn_min(tn_max(bound < 0 ? bound + size : bound, lowest), highest);
}

/* The bounds and the step may be any 64-bit numbers, so the step is never negated or added. */
static interval cut(int64_t size, int64_t start, int64_t end, int64_t step) {
    int64_t length = 0;
    if (step > 0) {
        start = clamp_bound(start, size, 0, size);
        end = clamp_bound(end, size, 0, size);
        length = end > start ? (end - start - 1) / step + 1 : 0;
    } else {
        start = clamp_bound(start, size, 0, size - 1);
        end = clamp_bound(end, size, -1, size - 1);
        length = end < start ? (end - start + 1) / step + 1 : 0;
    }
    return (interval){start, length > 1 ? step : 1, length};
}

typedef struct slice_lists {
    tn_int_list starts;
    tn_int_list ends;
    tn_int_list axes;
    tn_int_list steps;
} slice_lists;

static tn_status read_lists(const tn_call *call, slice_lists *lists) {
    TN_TRY(tn_read_int_list(call, 1, "starts", &lists->starts));
    TN_TRY(tn_read_int_list(call, 2, "ends", &lists->ends));
    TN_TRY(tn_read_int_list(call, 3, "axes", &lists->axes));
    TN_TRY(tn_read_int_list(call, 4, NULL, &lists->steps));
    int count = lists->starts.count;
    if (tn_sizes_differ(count, lists->ends.count) ||
        (lists->axes.given && tn_sizes_differ(count, lists->axes.count)) ||
        (lists->steps.given && tn_sizes_differ(count, lists->steps.count))) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "expected starts, ends, axes and steps to have one length");
    }
    if (!lists->axes.given) {
        lists->axes.count = count;
        lists->axes.known = count != TN_UNKNOWN;
        for (int i = 0; i < count; i++) {
            lists->axes.values[i] = i;
        }
    }
    return TN_OK;
}

/* Gives one interval per axis of the input. A length may be TN_UNKNOWN. */
static tn_status resolve(const tn_call *call, interval *kept) {
    const tn_tensor_desc *x = &call->inputs[0];
    slice_lists lists;
    TN_TRY(read_lists(call, &lists));
    for (int axis = 0; axis < x->rank; axis++) {
        kept[axis] = (interval){0, 1, lists.axes.known ? x->shape[axis] : TN_UNKNOWN};
    }
    if (!lists.axes.known) {
        return TN_OK;
    }
    int axes[TN_MAX_LIST];
    TN_TRY(tn_normalize_axes(lists.axes.values, (size_t)lists.axes.count, x->rank, axes, NULL));
    bool known = lists.starts.known && lists.ends.known && lists.steps.known;
    for (int i = 0; i < lists.axes.count; i++) {
        int64_t size = x->shape[axes[i]];
        int64_t step = known && lists.steps.given ? lists.steps.values[i] : 1;
        if (step == 0) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "the step on axis %d is 0; expected any other",
                           axes[i]);
        }
        if (known && size != TN_UNKNOWN) {
            kept[axes[i]] = cut(size, lists.starts.values[i], lists.ends.values[i], step);
        } else {
            kept[axes[i]].length = TN_UNKNOWN;
        }
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    interval kept[TN_MAX_RANK] = {0};
    TN_TRY(resolve(call, kept));
    y->rank = call->inputs[0].rank;
    for (int axis = 0; axis < y->rank; axis++) {
        y->shape[axis] = kept[axis].length;
    }
    return TN_OK;
}

static bool view(tn_call *call, size_t output, int64_t *offset) {
    const tn_tensor_desc *x = &call->inputs[0];
    interval kept[TN_MAX_RANK] = {0};
    (void)resolve(call, kept); /* it has passed in infer_shapes */
    *offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        *offset += kept[axis].start * x->strides[axis];
        call->outputs[output].strides[axis] = kept[axis].step * x->strides[axis];
    }
    return true;
}

static const tn_attribute_spec attributes[] = {
    {.name = "starts", .type = TN_ATTRIBUTE_INTS, .required = true},
    {.name = "ends", .type = TN_ATTRIBUTE_INTS, .required = true},
    {.name = "axes", .type = TN_ATTRIBUTE_INTS},
    {0},
};

const tn_op tn_slice_ops[] = {
    {.name = "Slice",
     .last_opset = 9,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .infer_shapes = infer_shapes,
     .view = view},
    {.name = "Slice",
     .first_opset = 10,
     .min_inputs = 3,
     .max_inputs = 5,
     .shape_inputs = 1U << 1 | 1U << 2 | 1U << 3 | 1U << 4,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .view = view},
    {0},
};
