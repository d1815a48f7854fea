#include "ops/softmax.h"

#include "kernels/normalize.h"
#include "kernels/wide.h"
#include "ops/lines.h"
#include "tensor/indexing.h"

#include <math.h>

static tn_status parse(const tn_node *node, void *params) {
    bool flattens = node->opset < 13;
    *(tn_softmax_params *)params = (tn_softmax_params){
        .axis = tn_node_int(node, "axis", flattens ? 1 : -1),
        .flattens = flattens,
        .logarithm = *(const bool *)node->op->data,
    };
    return TN_OK;
}

tn_status tn_softmax_axes(const tn_softmax_params *params, int rank, unsigned *mask) {
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, rank, &axis));
    *mask = tn_axis_range(axis, params->flattens ? rank : axis + 1);
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 0, TN_FLOAT_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    unsigned mask = 0;
    TN_TRY(tn_softmax_axes(call->params, call->inputs[0].rank, &mask));
    return tn_infer_same_shape(call);
}

static tn_status prepare(tn_call *call) {
    unsigned mask = 0;
    TN_TRY(tn_softmax_axes(call->params, call->inputs[0].rank, &mask));
    *(tn_lines *)call->state = tn_lines_prepare(&call->inputs[0], mask);
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static void softmax_floats(const tn_call *call, int64_t line, int64_t offset, tn_line_block block) {
    (void)line;
    const tn_softmax_params *params = call->params;
    tn_select_normalize_kernels()->softmax(params->logarithm,
                                           (float *)call->outputs[0].data + offset,
                                           (const float *)call->inputs[0].data + offset, block);
}

static tn_status vector_run(const tn_call *call) {
    tn_lines_visit(call, call->state, softmax_floats);
    return TN_OK;
}

static tn_status wide_prepare(tn_call *call) {
    TN_TRY(prepare(call));
    call->workspace_size = (size_t)((const tn_lines *)call->state)->length * sizeof(double);
    return TN_OK;
}

static void softmax_doubles(bool logarithm, double *x, int64_t count) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        peak = x[i] > peak ? x[i] : peak;
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double e = exp(x[i] - peak);
        x[i] = logarithm ? x[i] - peak : e;
        sum += e;
    }
    double log_sum = log(sum);
    for (int64_t i = 0; i < count; i++) {
        x[i] = logarithm ? x[i] - log_sum : x[i] / sum;
    }
}

static tn_status wide_run(const tn_call *call) {
    const tn_softmax_params *params = call->params;
    const tn_lines *lines = call->state;
    const tn_tensor_desc *x = &call->inputs[0];
    for (int64_t line = 0; line < lines->outer * lines->inner; line++) {
        int64_t offset = tn_line_start(lines, line);
        tn_widen(TN_F64, call->workspace, x->dtype, tn_desc_element(x, offset), lines->inner,
                 lines->length);
        softmax_doubles(params->logarithm, call->workspace, lines->length);
        tn_narrow(x->dtype, tn_desc_element(&call->outputs[0], offset), lines->inner, TN_F64,
                  call->workspace, lines->length);
    }
    return TN_OK;
}

static bool vector_usable(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32;
}

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_lines),
     .usable = vector_usable,
     .prepare = prepare,
     .run = vector_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_lines),
     .prepare = wide_prepare,
     .run = wide_run},
    {0},
};

static const tn_attribute_spec attributes[] = {{"axis", TN_ATTRIBUTE_INT, false, 0, 0}, {0}};

#define SOFTMAX(op_name, logarithm)                                                                \
    {.name = (op_name),                                                                            \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .attributes = attributes,                                                                     \
     .data = &(const bool){logarithm},                                                             \
     .params_size = sizeof(tn_softmax_params),                                                     \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_softmax_ops[] = {
    SOFTMAX("Softmax", false),
    SOFTMAX("LogSoftmax", true),
    {0},
};
