/* MaxUnpool. The indices count through the shape that the window implies. A larger `output_shape`
 * adds zeros at the end of each axis, and a smaller one takes that shape's place. */
#include "ops/checks.h"
#include "ops/window.h"

#include <inttypes.h>

enum {
    X,
    INDICES,
    OUTPUT_SHAPE
};

static tn_status parse(const tn_node *node, void *params) {
    return tn_window_parse(node, params);
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES));
    return tn_infer_data_and_indices(call);
}

static tn_status implied_shape(const tn_call *call, tn_tensor_desc *shape) {
    const tn_window_params *window = call->params;
    const tn_tensor_desc *x = &call->inputs[X];
    TN_TRY(tn_require_rank(call, X, window->rank + 2, window->rank + 2));
    tn_copy_shape(shape, x);
    for (int i = 0; i < window->rank; i++) {
        int64_t *size = &shape->shape[2 + i];
        if (*size == TN_UNKNOWN) {
            continue;
        }
        if (*size > TN_MAX_TENSOR_BYTES / window->strides[i]) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "the output is too large on axis %d", 2 + i);
        }
        *size = (*size - 1) * window->strides[i] + window->kernel[i] - window->pads_begin[i] -
                window->pads_end[i];
        if (*size < 0) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "the pads exceed the output on axis %d", 2 + i);
        }
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_require_shape("the tensor of indices", &call->inputs[INDICES], &call->inputs[X]));
    TN_TRY(implied_shape(call, y));
    if (!tn_call_has_input(call, OUTPUT_SHAPE)) {
        return TN_OK;
    }
    tn_tensor_desc expected = *y;
    for (int axis = 2; axis < expected.rank; axis++) {
        expected.shape[axis] = TN_UNKNOWN;
    }
    TN_TRY(tn_read_shape(call, OUTPUT_SHAPE, y));
    return y->rank == TN_UNKNOWN ? TN_OK : tn_require_shape("output_shape", y, &expected);
}

/* The state is the part of the output that the indices count through. */
static tn_status prepare(tn_call *call) {
    tn_tensor_desc *frame = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    *frame = *y;
    TN_TRY(implied_shape(call, frame));
    for (int axis = 2; axis < y->rank; axis++) {
        frame->shape[axis] = tn_min(frame->shape[axis], y->shape[axis]);
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *frame = call->state;
    const tn_tensor_desc indices = call->inputs[INDICES];
    const char *x = call->inputs[X].data;
    char *y = call->outputs[0].data;
    int64_t size = (int64_t)tn_dtype_size(frame->dtype);
    int64_t count = tn_desc_count(&indices);
    int64_t limit = tn_desc_count(frame);
    bool whole = tn_desc_same_shape(frame, &call->outputs[0]);
    memset(y, 0, tn_desc_bytes(&call->outputs[0]));
    for (int64_t i = 0; i < count; i++) {
        int64_t index = tn_read_index(&indices, i);
        if (index < 0 || index >= limit) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "index %" PRId64 " is out of range; expected 0 to %" PRId64, index,
                           limit - 1);
        }
        index = whole ? index : tn_desc_offset(frame, 0, frame->rank, index);
        tn_copy_block(y + index * size, x + i * size, (size_t)size);
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "scatter",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_tensor_desc),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"kernel_shape", TN_ATTRIBUTE_INTS, true, 0, 0},
    {"pads", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"strides", TN_ATTRIBUTE_INTS, false, 0, 0},
    {0},
};

const tn_op tn_max_unpool_ops[] = {
    {.name = "MaxUnpool",
     .first_opset = 9,
     .shape_inputs = 1U << OUTPUT_SHAPE,
     .min_inputs = 2,
     .max_inputs = 3,
     .attributes = attributes,
     .params_size = sizeof(tn_window_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
