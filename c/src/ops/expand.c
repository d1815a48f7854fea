/* Expand: a view that repeats elements by broadcasting. */
#include "ops/checks.h"

#include <string.h>

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_read_shape(call, 1, y));
    return y->rank == TN_UNKNOWN ? TN_OK : tn_broadcast_shape(y, &call->inputs[0]);
}

static bool view(tn_call *call, size_t output, int64_t *offset) {
    tn_tensor_desc *y = &call->outputs[output];
    tn_tensor_desc repeated = tn_desc_broadcast(&call->inputs[0], y);
    memcpy(y->strides, repeated.strides, sizeof y->strides);
    *offset = 0;
    return true;
}

const tn_op tn_expand_ops[] = {
    {.name = "Expand",
     .first_opset = 8,
     .min_inputs = 2,
     .max_inputs = 2,
     .shape_inputs = 1U << 1,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .view = view},
    {0},
};
