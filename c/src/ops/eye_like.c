/* EyeLike: ones on one diagonal of a matrix with the input's shape. */
#include "kernels/pad.h"
#include "ops/checks.h"
#include "tensor/convert.h"

typedef struct eye_params {
    tn_dtype dtype; /* or undefined, for the input's */
    int64_t diagonal;
} eye_params;

static tn_status parse(const tn_node *node, void *memory) {
    eye_params *params = memory;
    params->diagonal = tn_node_int(node, "k", 0);
    return tn_read_type(node, "dtype", TN_ALL_TYPES, TN_DTYPE_UNDEFINED, &params->dtype);
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = ((const eye_params *)call->params)->dtype;
    call->outputs[0].dtype = dtype ? dtype : call->inputs[0].dtype;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, 2));
    return tn_infer_same_shape(call);
}

static tn_status prepare(tn_call *call) {
    call->inputs[0].dtype = TN_DTYPE_UNDEFINED;
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    int64_t rows = y->shape[0];
    int64_t columns = y->shape[1];
    int64_t diagonal = tn_max(-rows, tn_min(((const eye_params *)call->params)->diagonal, columns));
    tn_scalar one;
    tn_convert(y->dtype, &one, TN_F64, &(double){1}, 1);
    tn_fill(call->threads, y, &(tn_scalar){.u64 = 0});
    for (int64_t row = tn_max(0, -diagonal); row < tn_min(rows, columns - diagonal); row++) {
        tn_copy_block(tn_desc_element(y, row * columns + row + diagonal), (const char *)&one,
                      tn_dtype_size(y->dtype));
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "dtype", .type = TN_ATTRIBUTE_INT},
    {.name = "k", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "fill",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_eye_like_ops[] = {
    {.name = "EyeLike",
     .first_opset = 9,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .params_size = sizeof(eye_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
