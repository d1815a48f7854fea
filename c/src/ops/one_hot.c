/* OneHot. An index that is out of range, or NaN, leaves its line off. */
#include "kernels/pad.h"
#include "kernels/wide.h"
#include "ops/checks.h"
#include "tensor/convert.h"

enum {
    INDICES,
    DEPTH,
    VALUES
};

static tn_status parse(const tn_node *node, void *params) {
    *(int64_t *)params = tn_node_int(node, "axis", -1);
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[VALUES].dtype;
    TN_TRY(tn_require_type(call, INDICES, TN_NUMBER_TYPES));
    return tn_require_type(call, DEPTH, TN_NUMBER_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    tn_tensor_desc *y = &call->outputs[0];
    int added = 0;
    int64_t depth = 0;
    TN_TRY(tn_require_shape("'values'", &call->inputs[VALUES],
                            &(tn_tensor_desc){.rank = 1, .shape = {2}}));
    TN_TRY(tn_read_size(call, DEPTH, "'depth'", 0, &depth));
    TN_TRY(tn_set_rank(y, indices->rank + 1));
    TN_TRY(tn_normalize_axis(*(const int64_t *)call->params, y->rank, &added));
    for (int axis = 0; axis < indices->rank; axis++) {
        y->shape[axis + (axis >= added)] = indices->shape[axis];
    }
    y->shape[added] = depth;
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    const tn_tensor_desc *y = &call->outputs[0];
    int axis = tn_valid_axis(*(const int64_t *)call->params, y->rank);
    int64_t depth = y->shape[axis];
    int64_t inner = tn_desc_extent(y, axis + 1, y->rank);
    /* Indices count from the end since opset 11. */
    double below = call->opset < 11 ? -1 : -1 - (double)depth;
    int64_t line = 0;
    int64_t column = 0;
    tn_fill(call->threads, y, call->inputs[VALUES].data);
    for (int64_t done = 0, total = tn_desc_count(indices); done < total; done += TN_BLOCK) {
        double block[TN_BLOCK];
        int64_t count = tn_min(TN_BLOCK, total - done);
        tn_convert(TN_F64, block, indices->dtype, tn_desc_element(indices, done), count);
        for (int64_t i = 0; i < count; i++) {
            if (block[i] > below && block[i] < (double)depth) {
                int64_t index = (int64_t)block[i];
                index += index < 0 ? depth : 0;
                tn_copy_block(tn_desc_element(y, (line * depth + index) * inner + column),
                              tn_desc_element(&call->inputs[VALUES], 1), tn_dtype_size(y->dtype));
            }
            if (++column == inner) {
                column = 0;
                line++;
            }
        }
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {{.name = "axis", .type = TN_ATTRIBUTE_INT}, {0}};

static const tn_algorithm algorithms[] = {
    {.name = "fill", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_one_hot_ops[] = {
    {.name = "OneHot",
     .first_opset = 9,
     .min_inputs = 3,
     .max_inputs = 3,
     .shape_inputs = 1U << DEPTH,
     .attributes = attributes,
     .params_size = sizeof(int64_t),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
