/* Trilu: the upper or lower triangle of each matrix, with zeros elsewhere. */
#include "ops/trilu.h"

#include "ops/checks.h"

#include <string.h>

enum {
    GRAIN = 1 << 14
};

static tn_status parse(const tn_node *node, void *params) {
    ((tn_trilu_params *)params)->upper = tn_node_int(node, "upper", 1) != 0;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
    TN_TRY(tn_require_scalar(call, 1));
    return tn_infer_same_shape(call);
}

int64_t tn_trilu_diagonal(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t diagonal = tn_call_has_input(call, 1) ? tn_read_index(&call->inputs[1], 0) : 0;
    return tn_min(tn_max(diagonal, -x->shape[x->rank - 2]), x->shape[x->rank - 1]);
}

static void mask_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_tensor_desc *x = &call->inputs[0];
    bool upper = ((const tn_trilu_params *)call->params)->upper;
    int64_t rows = x->shape[x->rank - 2];
    int64_t columns = x->shape[x->rank - 1];
    int64_t diagonal = tn_trilu_diagonal(call);
    size_t element = tn_dtype_size(x->dtype);
    for (int64_t row = begin; row < end; row++) {
        int64_t cut = tn_min(tn_max(row % rows + diagonal + (upper ? 0 : 1), 0), columns);
        size_t left = (size_t)cut * element;
        size_t right = (size_t)(columns - cut) * element;
        const char *from = tn_desc_element(x, row * columns);
        char *to = tn_desc_element(&call->outputs[0], row * columns);
        if (upper) {
            memset(to, 0, left);
            memcpy(to + left, from + left, right);
        } else {
            memcpy(to, from, left);
            memset(to + left, 0, right);
        }
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_parallel_ranges(call->threads, tn_desc_extent(x, 0, x->rank - 1),
                       tn_ceil_div(GRAIN, x->shape[x->rank - 1]), mask_rows, (void *)call);
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "upper", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_trilu_ops[] = {
    {.name = "Trilu",
     .first_opset = 14,
     .min_inputs = 1,
     .max_inputs = 2,
     .shape_inputs = 1U << 1,
     .attributes = attributes,
     .params_size = sizeof(tn_trilu_params),
     .parse = parse,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
