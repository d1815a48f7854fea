/* Split: views of consecutive parts of one axis. */
#include "ops/checks.h"

#include <inttypes.h>
#include <string.h>

typedef struct split_params {
    int64_t axis;
    bool uneven;            /* with num_outputs, the last part may be shorter */
    tn_tensor_desc lengths; /* the attribute `split`; undefined without it */
} split_params;

static tn_status parse(const tn_node *node, void *memory) {
    split_params *params = memory;
    params->axis = tn_node_int(node, "axis", 0);
    const tn_attribute *split = tn_node_attribute(node, "split");
    if (split) {
        params->lengths = (tn_tensor_desc){.dtype = TN_I64,
                                           .rank = 1,
                                           .shape = {(int64_t)split->count},
                                           .data = (void *)split->value.ints};
    }
    const tn_attribute *parts = tn_node_attribute(node, "num_outputs");
    params->uneven = parts != NULL;
    if (parts && parts->value.i != (int64_t)node->output_count) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "num_outputs is %" PRId64 "; expected %zu, the number of outputs",
                       parts->value.i, node->output_count);
    }
    if (parts && node->input_count > 1 && node->inputs[1]) {
        return TN_FAIL(TN_INVALID_MODEL, "expected either split or num_outputs, not both");
    }
    return TN_OK;
}

/* Null if the parts are equal. */
static const tn_tensor_desc *listed_lengths(const tn_call *call) {
    const split_params *params = call->params;
    if (tn_call_has_input(call, 1)) {
        return &call->inputs[1];
    }
    return params->lengths.dtype == TN_DTYPE_UNDEFINED ? NULL : &params->lengths;
}

static int64_t equal_part_start(const tn_call *call, int64_t size, size_t part) {
    return tn_min(size, tn_ceil_div(size, (int64_t)call->output_count) * (int64_t)part);
}

static tn_status split_equally(tn_call *call, int axis, int64_t size) {
    const split_params *params = call->params;
    for (size_t i = 0; i < call->output_count; i++) {
        int64_t length = equal_part_start(call, size, i + 1) - equal_part_start(call, size, i);
        call->outputs[i].shape[axis] = length;
        if (!params->uneven && length != call->outputs[0].shape[axis]) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "axis %d has size %" PRId64 "; expected a multiple of the %zu outputs",
                           axis, size, call->output_count);
        }
    }
    return TN_OK;
}

static tn_status split_by_lengths(tn_call *call, int axis, int64_t size,
                                  const tn_tensor_desc *lengths) {
    if (lengths->rank != 1 || tn_sizes_differ(lengths->shape[0], (int64_t)call->output_count)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "split is %s; expected %zu lengths, one per output",
                       tn_desc_format(lengths).text, call->output_count);
    }
    if (!lengths->data) {
        return TN_OK;
    }
    int64_t total = 0;
    for (size_t i = 0; i < call->output_count; i++) {
        int64_t length = tn_read_index(lengths, (int64_t)i);
        if (length < 0 || !tn_i64_add(total, length, &total)) {
            return TN_FAIL(
                TN_INVALID_ARGUMENT,
                "split has the length %" PRId64 "; expected 0 up to the size of the axis", length);
        }
        call->outputs[i].shape[axis] = length;
    }
    if (tn_sizes_differ(total, size)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "split adds up to %" PRId64 "; expected %" PRId64 ", the size of axis %d",
                       total, size, axis);
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const split_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, x->rank, &axis));
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], x);
        call->outputs[i].shape[axis] = TN_UNKNOWN;
    }
    const tn_tensor_desc *lengths = listed_lengths(call);
    if (lengths) {
        return split_by_lengths(call, axis, x->shape[axis], lengths);
    }
    return x->shape[axis] == TN_UNKNOWN ? TN_OK : split_equally(call, axis, x->shape[axis]);
}

static bool view(tn_call *call, size_t output, int64_t *offset) {
    const split_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    int axis = tn_valid_axis(params->axis, x->rank);
    const tn_tensor_desc *lengths = listed_lengths(call);
    int64_t start = lengths ? 0 : equal_part_start(call, x->shape[axis], output);
    for (size_t i = 0; lengths && i < output; i++) {
        start += tn_read_index(lengths, (int64_t)i);
    }
    *offset = start * x->strides[axis];
    memcpy(call->outputs[output].strides, x->strides, sizeof x->strides);
    return true;
}

static const tn_attribute_spec attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {.name = "split", .type = TN_ATTRIBUTE_INTS, .last_opset = 12},
    {.name = "num_outputs", .type = TN_ATTRIBUTE_INT, .first_opset = 18},
    {0},
};

#define SPLIT                                                                                      \
    .name = "Split", .min_inputs = 1, .max_outputs = TN_VARIADIC, .attributes = attributes,        \
    .params_size = sizeof(split_params), .parse = parse, .infer_types = tn_infer_data_and_indices, \
    .infer_shapes = infer_shapes, .view = view

const tn_op tn_split_ops[] = {
    {SPLIT, .last_opset = 12, .max_inputs = 1},
    {SPLIT, .first_opset = 13, .max_inputs = 2, .shape_inputs = 1U << 1},
    {0},
};
