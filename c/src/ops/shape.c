/* Shape and Size. */
#include "ops/checks.h"

typedef struct shape_params {
    int64_t start;
    int64_t end;
} shape_params;

static tn_status parse_shape(const tn_node *node, void *params) {
    *(shape_params *)params =
        (shape_params){tn_node_int(node, "start", 0), tn_node_int(node, "end", TN_MAX_RANK)};
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_I64;
    return TN_OK;
}

static int64_t clamp_axis(const tn_call *call, int64_t axis) {
    int rank = call->inputs[0].rank;
    return axis < 0 ? tn_max(axis + rank, 0) : tn_min(axis, rank);
}

static tn_status infer_shape(tn_call *call) {
    const shape_params *params = call->params;
    call->outputs[0].rank = 1;
    call->outputs[0].shape[0] =
        tn_max(clamp_axis(call, params->end) - clamp_axis(call, params->start), 0);
    return TN_OK;
}

static tn_status run_shape(const tn_call *call) {
    const shape_params *params = call->params;
    const int64_t *sizes = call->inputs[0].shape + clamp_axis(call, params->start);
    int64_t *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].shape[0]; i++) {
        y[i] = sizes[i];
    }
    return TN_OK;
}

static tn_status infer_size(tn_call *call) {
    call->outputs[0].rank = 0;
    return TN_OK;
}

static tn_status run_size(const tn_call *call) {
    *(int64_t *)call->outputs[0].data = tn_desc_count(&call->inputs[0]);
    return TN_OK;
}

static const tn_attribute_spec shape_attributes[] = {
    {.name = "start", .type = TN_ATTRIBUTE_INT, .first_opset = 15},
    {.name = "end", .type = TN_ATTRIBUTE_INT, .first_opset = 15},
    {0},
};

static const tn_algorithm shape_algorithms[] = {
    {.name = "direct", .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED, .run = run_shape},
    {0},
};
static const tn_algorithm size_algorithms[] = {
    {.name = "direct", .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED, .run = run_size},
    {0},
};

const tn_op tn_shape_ops[] = {
    {.name = "Shape",
     .flags = TN_OP_READS_SHAPES_ONLY,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = shape_attributes,
     .params_size = sizeof(shape_params),
     .parse = parse_shape,
     .infer_types = infer_types,
     .infer_shapes = infer_shape,
     .algorithms = shape_algorithms},
    {.name = "Size",
     .flags = TN_OP_READS_SHAPES_ONLY,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_types,
     .infer_shapes = infer_size,
     .algorithms = size_algorithms},
    {0},
};
