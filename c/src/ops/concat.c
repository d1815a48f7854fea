#include "ops/concat.h"

#include "ops/checks.h"
#include "tensor/relayout.h"

static tn_status parse(const tn_node *node, void *params) {
    ((tn_concat_params *)params)->axis = tn_node_int(node, "axis", 0);
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        if (!tn_call_has_input(call, i)) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted; expected a tensor", i);
        }
    }
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

/* Adds one input to the shape of y. */
static tn_status append_shape(tn_tensor_desc *y, const tn_tensor_desc *x, int joined) {
    for (int axis = 0; axis < y->rank; axis++) {
        int64_t *size = &y->shape[axis];
        if (axis != joined) {
            if (tn_sizes_differ(*size, x->shape[axis])) {
                return TN_FAIL(
                    TN_SHAPE_MISMATCH,
                    "the inputs differ on axis %d; expected them to differ only on axis %d", axis,
                    joined);
            }
            *size = tn_max(*size, x->shape[axis]);
        } else if (*size == TN_UNKNOWN || x->shape[axis] == TN_UNKNOWN) {
            *size = TN_UNKNOWN;
        } else if (!tn_i64_add(*size, x->shape[axis], size)) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "axis %d of the result is too large", axis);
        }
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_concat_params *params = call->params;
    tn_tensor_desc *y = &call->outputs[0];
    tn_copy_shape(y, &call->inputs[0]);
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, y->rank, &axis));
    for (size_t i = 1; i < call->input_count; i++) {
        TN_TRY(tn_require_rank(call, i, y->rank, y->rank));
        TN_TRY(append_shape(y, &call->inputs[i], axis));
    }
    return TN_OK;
}

tn_status tn_concat_choose_layout(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    int64_t votes = 0;
    for (size_t i = 0; y->rank >= 3 && i < call->input_count; i++) {
        /* Strides, unlike density, also tell the layout of a slice of some channels. */
        const tn_tensor_desc *x = &call->inputs[i];
        if (x->shape[1] > 1 && tn_desc_extent(x, 2, x->rank) > 1) {
            votes += x->strides[1] == 1 ? tn_desc_count(x) : -tn_desc_count(x);
        }
    }
    if (votes > 0) {
        tn_desc_set_channels_last(y);
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_concat_params *params = call->params;
    tn_tensor_desc part = call->outputs[0];
    int axis = tn_valid_axis(params->axis, part.rank);
    int64_t previous = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        const tn_tensor_desc *x = &call->inputs[i];
        if (x->shape[axis] > 0) {
            tn_desc_narrow(&part, axis, previous, x->shape[axis]);
            if (x->data != part.data) {
                tn_relayout(call->threads, &part, x);
            }
            previous = x->shape[axis];
        }
    }
    return TN_OK;
}

static size_t extended_input(size_t output) {
    (void)output;
    return 0;
}

static const tn_attribute_spec attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT, .required = true},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = tn_concat_choose_layout,
     .run = run},
    {0},
};

const tn_op tn_concat_ops[] = {
    {.name = "Concat",
     .min_inputs = 1,
     .max_inputs = TN_VARIADIC,
     .attributes = attributes,
     .params_size = sizeof(tn_concat_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .extended_input = extended_input,
     .algorithms = algorithms},
    {0},
};
