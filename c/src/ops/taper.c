/* HannWindow, HammingWindow and BlackmanWindow: a - b cos(t) + c cos(2 t) over one turn. */
#include "kernels/wide.h"
#include "ops/checks.h"
#include "tensor/convert.h"

#include <math.h>

typedef struct taper_params {
    tn_dtype dtype;
    bool periodic;
} taper_params;

static tn_status parse(const tn_node *node, void *memory) {
    taper_params *params = memory;
    params->periodic = tn_node_int(node, "periodic", 1) != 0;
    return tn_read_type(node, "output_datatype", TN_NUMBER_TYPES, TN_F32, &params->dtype);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = ((const taper_params *)call->params)->dtype;
    return tn_require_type(call, 0, TN_INDEX_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    call->outputs[0].rank = 1;
    return tn_read_size(call, 0, "'size'", 0, &call->outputs[0].shape[0]);
}

static tn_status run(const tn_call *call) {
    const double *weights = call->node->op->data;
    const tn_tensor_desc *y = &call->outputs[0];
    double period = (double)(y->shape[0] - !((const taper_params *)call->params)->periodic);
    for (int64_t done = 0; done < y->shape[0]; done += TN_BLOCK) {
        double block[TN_BLOCK];
        int64_t count = tn_min(TN_BLOCK, y->shape[0] - done);
        for (int64_t i = 0; i < count; i++) {
            double cosine = cos(2 * M_PI * (double)(done + i) / period);
            block[i] = weights[0] - weights[1] * cosine + weights[2] * (2 * cosine * cosine - 1);
        }
        tn_convert(y->dtype, tn_desc_element(y, done), TN_F64, block, count);
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "output_datatype", .type = TN_ATTRIBUTE_INT},
    {.name = "periodic", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "direct", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

#define TAPER(op_name, ...)                                                                        \
    {.name = (op_name),                                                                            \
     .first_opset = 17,                                                                            \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .shape_inputs = 1U << 0,                                                                      \
     .attributes = attributes,                                                                     \
     .data = (const double[]){__VA_ARGS__},                                                        \
     .params_size = sizeof(taper_params),                                                          \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_taper_ops[] = {
    TAPER("HannWindow", 0.5, 0.5, 0),
    TAPER("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
    TAPER("BlackmanWindow", 0.42, 0.5, 0.08),
    {0},
};
