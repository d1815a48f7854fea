/* Pad, and Tile, which is padding that wraps around. */
#include "ops/pad.h"

#include "ops/checks.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <string.h>

enum {
    PADS_INPUT = 1,
    AXES_INPUT = 3
};

static tn_status parse_pad(const tn_node *node, void *memory) {
    static const char *const modes[] = {[TN_BORDER_CONSTANT] = "constant",
                                        [TN_BORDER_EDGE] = "edge",
                                        [TN_BORDER_REFLECT] = "reflect",
                                        [TN_BORDER_WRAP] = "wrap"};
    tn_pad_params *params = memory;
    params->value = tn_node_float(node, "value", 0);
    const char *mode = tn_node_string(node, "mode", "constant");
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(mode, modes[i]) == 0) {
            params->border = (tn_border)i;
            return TN_OK;
        }
    }
    return TN_FAIL(TN_INVALID_MODEL, "mode is '%s'; expected constant, edge, reflect or wrap",
                   mode);
}

static tn_status infer_pad_types(tn_call *call) {
    TN_TRY(tn_require_type(call, PADS_INPUT, TN_INDEX_TYPES));
    TN_TRY(tn_require_type(call, TN_PAD_VALUE_INPUT, TN_TYPE(call->inputs[0].dtype)));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, AXES_INPUT, TN_INDEX_TYPES);
}

/* Leaves `amounts` as it is, and `known` false, while the inputs do not tell. */
static tn_status read_amounts(const tn_call *call, tn_pad_amounts *amounts, bool *known) {
    int rank = call->inputs[0].rank;
    tn_int_list pads;
    tn_int_list listed;
    TN_TRY(tn_read_int_list(call, PADS_INPUT, "pads", &pads));
    TN_TRY(tn_read_int_list(call, AXES_INPUT, NULL, &listed));
    int count = listed.given ? listed.count : rank;
    if (count != TN_UNKNOWN && tn_sizes_differ(pads.count, 2 * (int64_t)count)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "pads has %d entries; expected %d, two per axis",
                       pads.count, 2 * count);
    }
    *known = pads.known && listed.known;
    if (!*known) {
        return TN_OK;
    }
    int axes[TN_MAX_LIST];
    TN_TRY(tn_normalize_axes(listed.values, (size_t)listed.count, rank, axes, NULL));
    for (int i = 0; i < pads.count; i++) {
        int64_t amount = pads.values[i];
        if (amount > TN_MAX_TENSOR_BYTES || amount < -TN_MAX_TENSOR_BYTES) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "the pad %" PRId64 " is too large", amount);
        }
        int entry = i < count ? i : i - count;
        (i < count ? amounts->before : amounts->after)[listed.given ? axes[entry] : entry] = amount;
    }
    return TN_OK;
}

tn_pad_amounts tn_pad_call_amounts(const tn_call *call) {
    tn_pad_amounts amounts = {0};
    bool known = false;
    (void)read_amounts(call, &amounts, &known); /* it has passed in infer_pad_shapes */
    return amounts;
}

/* What negative pads leave of an axis; it may come out below zero. */
static int64_t kept_size(const tn_tensor_desc *x, const tn_pad_amounts *amounts, int axis) {
    return x->shape[axis] + tn_min(amounts->before[axis], 0) + tn_min(amounts->after[axis], 0);
}

tn_tensor_desc tn_pad_kept_input(const tn_call *call, int64_t before[TN_MAX_RANK]) {
    tn_pad_amounts amounts = tn_pad_call_amounts(call);
    tn_tensor_desc kept = call->inputs[0];
    for (int axis = 0; axis < kept.rank; axis++) {
        int64_t size = tn_max(kept_size(&kept, &amounts, axis), 0);
        before[axis] = tn_max(amounts.before[axis], 0);
        bool empty = size == 0 || tn_desc_count(&kept) == 0;
        tn_desc_narrow(&kept, axis, empty ? 0 : before[axis] - amounts.before[axis], size);
    }
    return kept;
}

static tn_status infer_pad_shapes(tn_call *call) {
    const tn_pad_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    tn_pad_amounts amounts = {0};
    bool known = false;
    TN_TRY(tn_require_scalar(call, TN_PAD_VALUE_INPUT));
    TN_TRY(read_amounts(call, &amounts, &known));
    TN_TRY(tn_set_rank(y, x->rank));
    for (int axis = 0; known && axis < x->rank; axis++) {
        if (x->shape[axis] == TN_UNKNOWN) {
            continue;
        }
        y->shape[axis] = x->shape[axis] + amounts.before[axis] + amounts.after[axis];
        if (y->shape[axis] < 0) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the pads remove more of axis %d than its size, %" PRId64, axis,
                           x->shape[axis]);
        }
        if (params->border != TN_BORDER_CONSTANT && y->shape[axis] > 0 &&
            kept_size(x, &amounts, axis) <= 0) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "axis %d has no elements to repeat; expected some, or the mode constant",
                           axis);
        }
    }
    return TN_OK;
}

static tn_status prepare_pad(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static tn_status run_pad(const tn_call *call) {
    const tn_pad_params *params = call->params;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_scalar converted;
    tn_convert(y->dtype, &converted, TN_F32, &params->value, 1);
    const void *value = tn_call_has_input(call, TN_PAD_VALUE_INPUT)
                            ? call->inputs[TN_PAD_VALUE_INPUT].data
                            : &converted;
    int64_t before[TN_MAX_RANK] = {0};
    tn_tensor_desc kept = tn_pad_kept_input(call, before);
    if (tn_desc_count(&kept) == 0) {
        tn_fill(call->threads, y, value);
    } else {
        tn_pad(call->threads, y, &kept, before, params->border, value);
    }
    return TN_OK;
}

static tn_status infer_tile(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc repeats;
    TN_TRY(tn_read_shape(call, 1, &repeats));
    if (tn_sizes_differ(repeats.rank, x->rank)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "repeats has %d entries; expected %d, one per axis",
                       repeats.rank, x->rank);
    }
    TN_TRY(tn_set_rank(y, x->rank));
    for (int axis = 0; axis < repeats.rank; axis++) {
        if (x->shape[axis] != TN_UNKNOWN && repeats.shape[axis] != TN_UNKNOWN &&
            !tn_i64_mul(x->shape[axis], repeats.shape[axis], &y->shape[axis])) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "%" PRId64 " repeats of axis %d are too large",
                           repeats.shape[axis], axis);
        }
    }
    return TN_OK;
}

static tn_status run_tile(const tn_call *call) {
    static const int64_t before[TN_MAX_RANK] = {0};
    tn_pad(call->threads, &call->outputs[0], &call->inputs[0], before, TN_BORDER_WRAP, NULL);
    return TN_OK;
}

static const tn_attribute_spec pad_attributes[] = {
    {.name = "mode", .type = TN_ATTRIBUTE_STRING},
    {.name = "pads", .type = TN_ATTRIBUTE_INTS, .required = true, .last_opset = 10},
    {.name = "value", .type = TN_ATTRIBUTE_FLOAT, .last_opset = 10},
    {0},
};

static const tn_algorithm pad_algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare_pad,
     .run = run_pad},
    {0},
};
static const tn_algorithm tile_algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED, .run = run_tile},
    {0},
};

#define PAD                                                                                        \
    .name = "Pad", .shape_inputs = 1U << PADS_INPUT | 1U << AXES_INPUT,                            \
    .attributes = pad_attributes, .params_size = sizeof(tn_pad_params), .parse = parse_pad,        \
    .infer_types = infer_pad_types, .infer_shapes = infer_pad_shapes, .algorithms = pad_algorithms

const tn_op tn_pad_ops[] = {
    {PAD, .last_opset = 10, .min_inputs = 1, .max_inputs = 1},
    {PAD, .first_opset = 11, .last_opset = 17, .min_inputs = 2, .max_inputs = 3},
    {PAD, .first_opset = 18, .min_inputs = 2, .max_inputs = 4},
    {.name = "Tile",
     .min_inputs = 2,
     .max_inputs = 2,
     .shape_inputs = 1U << 1,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_tile,
     .algorithms = tile_algorithms},
    {0},
};
