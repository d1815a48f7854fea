/* The views that keep the elements in order: Reshape, Flatten, Squeeze and Unsqueeze. */
#include "ops/checks.h"

#include <inttypes.h>

typedef struct reshape_params {
    bool allow_zero; /* a 0 is a size, and not a copy of the input's */
} reshape_params;

static bool view_reshaped(tn_call *call, size_t output, int64_t *offset) {
    *offset = 0;
    return tn_desc_reshape_view(&call->inputs[0], &call->outputs[output]);
}

static tn_status parse_reshape(const tn_node *node, void *params) {
    ((reshape_params *)params)->allow_zero = tn_node_int(node, "allowzero", 0) != 0;
    return TN_OK;
}

static tn_status refuse_shape(const tn_int_list *shape, const char *reason) {
    tn_error_set("cannot reshape to [");
    for (int i = 0; i < shape->count; i++) {
        tn_error_append("%s%" PRId64, i ? ", " : "", shape->values[i]);
    }
    tn_error_append("]: %s", reason);
    return TN_SHAPE_MISMATCH;
}

static tn_status resolve_shape(const tn_tensor_desc *x, const tn_int_list *shape, bool allow_zero,
                               tn_tensor_desc *y) {
    /* Copied axes are left out of both products, so that they may be unknown or empty. */
    tn_tensor_desc uncopied = *x;
    int64_t listed = 1;
    int free_axis = -1;
    for (int axis = 0; axis < shape->count; axis++) {
        int64_t size = shape->values[axis];
        if (size == 0 && !allow_zero) {
            if (axis >= x->rank) {
                return refuse_shape(shape, "a 0 copies an axis that the input does not have");
            }
            y->shape[axis] = x->shape[axis];
            uncopied.shape[axis] = 1;
        } else if (size == -1 && free_axis < 0) {
            free_axis = axis;
        } else if (size < 0) {
            return refuse_shape(shape, "expected no negative size but one -1");
        } else if (!tn_i64_mul(listed, size, &listed)) {
            return refuse_shape(shape, "it is too large");
        } else {
            y->shape[axis] = size;
        }
    }
    if (free_axis >= 0) {
        int64_t rest = tn_known_extent(&uncopied, 0, x->rank);
        if (listed == 0 || (rest != TN_UNKNOWN && rest % listed != 0)) {
            return refuse_shape(shape, "no size for the -1 keeps the number of elements");
        }
        y->shape[free_axis] = rest == TN_UNKNOWN ? TN_UNKNOWN : rest / listed;
    } else if (tn_sizes_differ(tn_known_extent(x, 0, x->rank), tn_known_extent(y, 0, y->rank))) {
        return refuse_shape(shape, "expected the same number of elements");
    }
    return TN_OK;
}

static tn_status infer_reshape(tn_call *call) {
    const reshape_params *params = call->params;
    tn_int_list shape;
    TN_TRY(tn_read_int_list(call, 1, NULL, &shape));
    TN_TRY(tn_set_rank(&call->outputs[0], shape.count));
    return shape.known
               ? resolve_shape(&call->inputs[0], &shape, params->allow_zero, &call->outputs[0])
               : TN_OK;
}

static tn_status infer_flatten(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    int64_t given = tn_node_int(call->node, "axis", 1);
    int axis = x->rank;
    if (given != x->rank) {
        TN_TRY(tn_normalize_axis(given, x->rank, &axis));
    }
    y->rank = 2;
    y->shape[0] = tn_known_extent(x, 0, axis);
    y->shape[1] = tn_known_extent(x, axis, x->rank);
    return TN_OK;
}

static tn_status infer_squeeze(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    tn_int_list axes;
    TN_TRY(tn_read_int_list(call, 1, "axes", &axes));
    if (!axes.known) {
        return axes.count == TN_UNKNOWN || axes.count > x->rank
                   ? TN_OK
                   : tn_set_rank(y, x->rank - axes.count);
    }
    unsigned listed = 0;
    TN_TRY(tn_normalize_axes(axes.values, (size_t)axes.count, x->rank, NULL, &listed));
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t size = x->shape[axis];
        if (!axes.given && size == TN_UNKNOWN) {
            return TN_OK;
        }
        bool dropped = axes.given ? (listed & (1U << axis)) != 0 : size == 1;
        if (!dropped) {
            y->shape[rank++] = size;
        } else if (tn_sizes_differ(size, 1)) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "axis %d has size %" PRId64 "; expected 1", axis,
                           size);
        }
    }
    y->rank = rank;
    return TN_OK;
}

static tn_status infer_unsqueeze(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    tn_int_list axes;
    TN_TRY(tn_read_int_list(call, 1, "axes", &axes));
    if (axes.count == TN_UNKNOWN) {
        return TN_OK;
    }
    TN_TRY(tn_set_rank(y, x->rank + axes.count));
    if (!axes.known) {
        return TN_OK;
    }
    unsigned inserted = 0;
    TN_TRY(tn_normalize_axes(axes.values, (size_t)axes.count, y->rank, NULL, &inserted));
    int next = 0;
    for (int axis = 0; axis < y->rank; axis++) {
        y->shape[axis] = inserted & (1U << axis) ? 1 : x->shape[next++];
    }
    return TN_OK;
}

static const tn_attribute_spec reshape_attributes[] = {
    {.name = "allowzero", .type = TN_ATTRIBUTE_INT, .first_opset = 14},
    {0},
};
static const tn_attribute_spec flatten_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {0},
};
static const tn_attribute_spec squeeze_attributes[] = {
    {.name = "axes", .type = TN_ATTRIBUTE_INTS},
    {0},
};
static const tn_attribute_spec unsqueeze_attributes[] = {
    {.name = "axes", .type = TN_ATTRIBUTE_INTS, .required = true},
    {0},
};

#define RESHAPING(op_name, infer)                                                                  \
    .name = (op_name), .infer_types = tn_infer_data_and_indices, .infer_shapes = (infer),          \
    .view = view_reshaped

const tn_op tn_reshape_ops[] = {
    {RESHAPING("Reshape", infer_reshape), .min_inputs = 2, .max_inputs = 2, .shape_inputs = 1U << 1,
     .attributes = reshape_attributes, .params_size = sizeof(reshape_params),
     .parse = parse_reshape},
    {RESHAPING("Flatten", infer_flatten), .min_inputs = 1, .max_inputs = 1,
     .attributes = flatten_attributes},
    {RESHAPING("Squeeze", infer_squeeze), .last_opset = 12, .min_inputs = 1, .max_inputs = 1,
     .attributes = squeeze_attributes},
    {RESHAPING("Squeeze", infer_squeeze), .first_opset = 13, .min_inputs = 1, .max_inputs = 2,
     .shape_inputs = 1U << 1},
    {RESHAPING("Unsqueeze", infer_unsqueeze), .last_opset = 12, .min_inputs = 1, .max_inputs = 1,
     .attributes = unsqueeze_attributes},
    {RESHAPING("Unsqueeze", infer_unsqueeze), .first_opset = 13, .min_inputs = 2, .max_inputs = 2,
     .shape_inputs = 1U << 1},
    {0},
};
