#include "ops/reduce.h"

#include "ops/lines.h"

static tn_status parse(const tn_node *node, void *params) {
    tn_reduce_params *reduce = params;
    *reduce = *(const tn_reduce_params *)node->op->data;
    reduce->keepdims = tn_node_int(node, "keepdims", 1) != 0;
    reduce->noop_with_empty_axes = tn_node_int(node, "noop_with_empty_axes", 0) != 0;
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    const tn_reduce_params *params = call->params;
    bool compares = params->reduction == TN_REDUCE_MAX || params->reduction == TN_REDUCE_MIN;
    unsigned types = compares ? TN_ALL_TYPES : TN_NUMBER_TYPES;
    TN_TRY(tn_require_type(call, 0, params->spatial ? TN_FLOAT_TYPES : types));
    int first_opset = params->reduction == TN_REDUCE_SUM ? 13 : 18;
    if (tn_call_has_input(call, 1) && call->opset < first_opset) {
        return TN_FAIL(TN_INVALID_MODEL, "the axes are an attribute before opset %d, not an input",
                       first_opset);
    }
    return tn_infer_data_and_indices(call);
}

static tn_status mask_of_list(const tn_call *call, const tn_int_list *axes, unsigned *mask) {
    const tn_reduce_params *params = call->params;
    int rank = call->inputs[0].rank;
    if (axes->count == 0) {
        *mask = params->noop_with_empty_axes ? 0 : tn_axis_range(params->spatial ? 2 : 0, rank);
        return TN_OK;
    }
    return tn_normalize_axes(axes->values, (size_t)axes->count, rank, NULL, mask);
}

tn_status tn_reduce_axes(const tn_call *call, unsigned *mask) {
    tn_int_list axes;
    TN_TRY(tn_read_int_list(call, 1, "axes", &axes));
    return mask_of_list(call, &axes, mask);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_reduce_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    TN_TRY(tn_require_rank(call, 0, params->spatial ? 2 : 0, TN_MAX_RANK));
    tn_int_list axes;
    TN_TRY(tn_read_int_list(call, 1, "axes", &axes));
    if (axes.known) {
        unsigned mask = 0;
        TN_TRY(mask_of_list(call, &axes, &mask));
        tn_lines_result_shape(&call->outputs[0], x, mask, params->keepdims);
    } else if (params->keepdims) {
        return tn_set_rank(&call->outputs[0], x->rank);
    } else if (axes.count != TN_UNKNOWN && axes.count <= x->rank) {
        return tn_set_rank(&call->outputs[0], x->rank - axes.count);
    }
    return TN_OK;
}

/* The axes became an input in opset `since`. */
#define ATTRIBUTES(since)                                                                          \
    {{"axes", TN_ATTRIBUTE_INTS, false, 0, (since) - 1},                                           \
     {"keepdims", TN_ATTRIBUTE_INT, false, 0, 0},                                                  \
     {"noop_with_empty_axes", TN_ATTRIBUTE_INT, false, (since), 0},                                \
     {0}}

static const tn_attribute_spec sum_attributes[] = ATTRIBUTES(13);
static const tn_attribute_spec other_attributes[] = ATTRIBUTES(18);

#define REDUCTION(op_name, ...)                                                                    \
    .name = (op_name), .min_inputs = 1, .data = &(const tn_reduce_params){__VA_ARGS__},            \
    .params_size = sizeof(tn_reduce_params), .parse = parse, .infer_types = infer_types,           \
    .infer_shapes = infer_shapes, .algorithms = tn_reduce_algorithms

#define REDUCE(op_name, kind, specs)                                                               \
    {REDUCTION(op_name, .reduction = (kind)), .max_inputs = 2, .shape_inputs = 1U << 1,            \
     .attributes = (specs)}

const tn_op tn_reduce_ops[] = {
    REDUCE("ReduceSum", TN_REDUCE_SUM, sum_attributes),
    REDUCE("ReduceMean", TN_REDUCE_MEAN, other_attributes),
    REDUCE("ReduceMax", TN_REDUCE_MAX, other_attributes),
    REDUCE("ReduceMin", TN_REDUCE_MIN, other_attributes),
    REDUCE("ReduceProd", TN_REDUCE_PROD, other_attributes),
    REDUCE("ReduceL1", TN_REDUCE_L1, other_attributes),
    REDUCE("ReduceL2", TN_REDUCE_L2, other_attributes),
    REDUCE("ReduceSumSquare", TN_REDUCE_SUM_SQUARE, other_attributes),
    REDUCE("ReduceLogSum", TN_REDUCE_LOG_SUM, other_attributes),
    REDUCE("ReduceLogSumExp", TN_REDUCE_LOG_SUM_EXP, other_attributes),
    {REDUCTION("GlobalAveragePool", .reduction = TN_REDUCE_MEAN, .spatial = true), .max_inputs = 1},
    {REDUCTION("GlobalMaxPool", .reduction = TN_REDUCE_MAX, .spatial = true), .max_inputs = 1},
    {0},
};
