/* Transpose: a view with the axes in another order. */
#include "ops/checks.h"

typedef struct transpose_params {
    int rank; /* TN_UNKNOWN without `perm`, when the axes are reversed */
    int order[TN_MAX_RANK];
} transpose_params;

static tn_status parse(const tn_node *node, void *memory) {
    transpose_params *params = memory;
    const tn_attribute *perm = tn_node_attribute(node, "perm");
    if (!perm) {
        params->rank = TN_UNKNOWN;
        return TN_OK;
    }
    if (perm->count > TN_MAX_RANK) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "perm lists %zu axes; the limit is %d", perm->count,
                       TN_MAX_RANK);
    }
    params->rank = (int)perm->count;
    return tn_normalize_axes(perm->value.ints, perm->count, params->rank, params->order, NULL);
}

static void permute(const tn_call *call, const int64_t *from, int64_t *to) {
    const transpose_params *params = call->params;
    int rank = call->inputs[0].rank;
    for (int axis = 0; axis < rank; axis++) {
        to[axis] = from[params->rank == TN_UNKNOWN ? rank - 1 - axis : params->order[axis]];
    }
}

static tn_status infer_shapes(tn_call *call) {
    const transpose_params *params = call->params;
    if (params->rank != TN_UNKNOWN) {
        TN_TRY(tn_require_rank(call, 0, params->rank, params->rank));
    }
    call->outputs[0].rank = call->inputs[0].rank;
    permute(call, call->inputs[0].shape, call->outputs[0].shape);
    return TN_OK;
}

static bool view(tn_call *call, size_t output, int64_t *offset) {
    permute(call, call->inputs[0].strides, call->outputs[output].strides);
    *offset = 0;
    return true;
}

static const tn_attribute_spec attributes[] = {
    {.name = "perm", .type = TN_ATTRIBUTE_INTS},
    {0},
};

const tn_op tn_transpose_ops[] = {
    {.name = "Transpose",
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .params_size = sizeof(transpose_params),
     .parse = parse,
     .infer_shapes = infer_shapes,
     .view = view},
    {0},
};
