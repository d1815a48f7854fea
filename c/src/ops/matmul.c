/* MatMul, Gemm and FusedMatMul: their attributes, types and shapes. */
#include "ops/checks.h"
#include "ops/product.h"
#include "ops/registry.h"

tn_tensor_desc tn_product_operand(const tn_call *call, size_t input) {
    const tn_product_params *params = call->params;
    const tn_tensor_desc *given = &call->inputs[input];
    tn_tensor_desc operand = *given;
    if (given->rank == 1) {
        operand.rank = 2;
        operand.shape[input] = 1;
        operand.shape[1 - input] = given->shape[0];
        operand.strides[0] = operand.strides[1] = given->strides[0];
    } else if (input == 0 ? params->transpose_a : params->transpose_b) {
        for (int i = 1; i <= 2; i++) {
            operand.shape[given->rank - i] = given->shape[given->rank - 3 + i];
            operand.strides[given->rank - i] = given->strides[given->rank - 3 + i];
        }
    }
    return operand;
}

tn_status tn_product_stacked_shape(const tn_call *call, tn_tensor_desc *result) {
    tn_tensor_desc a = tn_product_operand(call, 0);
    tn_tensor_desc b = tn_product_operand(call, 1);
    a.rank -= 2;
    b.rank -= 2;
    if (tn_sizes_differ(a.shape[a.rank + 1], b.shape[b.rank])) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the first matrix has %lld columns, but the second has %lld rows",
                       (long long)a.shape[a.rank + 1], (long long)b.shape[b.rank]);
    }
    tn_copy_shape(result, &a);
    TN_TRY(tn_broadcast_shape(result, &b));
    result->shape[result->rank++] = a.shape[a.rank];
    result->shape[result->rank++] = b.shape[b.rank + 1];
    return TN_OK;
}

tn_tensor_desc tn_product_result(const tn_call *call) {
    tn_tensor_desc result = call->outputs[0];
    (void)tn_product_stacked_shape(call, &result);
    tn_desc_set_contiguous(&result);
    return result;
}

tn_tensor_desc tn_product_broadcast(const tn_tensor_desc *operand, const tn_tensor_desc *result) {
    tn_tensor_desc like = *result;
    like.shape[like.rank - 2] = operand->shape[operand->rank - 2];
    like.shape[like.rank - 1] = operand->shape[operand->rank - 1];
    return tn_desc_broadcast(operand, &like);
}

static tn_status product_shape(const tn_call *call, tn_tensor_desc *y) {
    TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
    TN_TRY(tn_require_rank(call, 1, 1, TN_MAX_RANK));
    TN_TRY(tn_product_stacked_shape(call, y));
    if (call->inputs[0].rank == 1) {
        y->rank--;
        y->shape[y->rank - 1] = y->shape[y->rank];
    }
    y->rank -= call->inputs[1].rank == 1;
    return TN_OK;
}

tn_status tn_matmul_infer_shapes(tn_call *call) {
    return product_shape(call, &call->outputs[0]);
}

static tn_status infer_gemm(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, 2));
    TN_TRY(tn_require_rank(call, 1, 2, 2));
    TN_TRY(tn_matmul_infer_shapes(call));
    return tn_call_has_input(call, TN_PRODUCT_BIAS)
               ? tn_require_broadcast(&call->inputs[TN_PRODUCT_BIAS], &call->outputs[0])
               : TN_OK;
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_NUMBER_TYPES));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status parse(const tn_node *node, void *params) {
    *(tn_product_params *)params = (tn_product_params){
        .transpose_a = tn_node_int(node, "transA", 0) != 0,
        .transpose_b = tn_node_int(node, "transB", 0) != 0,
        .alpha = tn_node_float(node, "alpha", 1.0F),
        .beta = tn_node_float(node, "beta", 1.0F),
    };
    return TN_OK;
}

static bool accepts(const tn_call *call) {
    tn_tensor_desc y = call->inputs[0];
    if (call->inputs[1].rank != 2 || product_shape(call, &y) != TN_OK) {
        return false;
    }
    /* A part may be a Gemm, which refuses what is not a matrix. */
    for (const tn_node *first = call->node; first->part_count > 0;) {
        first = first->parts[0];
        if (tn_node_is(first, "Gemm") && call->inputs[0].rank != 2) {
            return false;
        }
    }
    const tn_tensor_desc *bias = &call->inputs[TN_PRODUCT_BIAS];
    if (tn_call_has_input(call, TN_PRODUCT_BIAS) &&
        (bias->rank == 0 || bias->rank > y.rank || tn_desc_count(bias) != y.shape[y.rank - 1] ||
         bias->shape[bias->rank - 1] != y.shape[y.rank - 1])) {
        return false;
    }
    return !tn_call_has_input(call, TN_PRODUCT_RESIDUAL) ||
           tn_desc_same_shape(&call->inputs[TN_PRODUCT_RESIDUAL], &y);
}

static const tn_attribute_spec gemm_attributes[] = {
    {.name = "alpha", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "beta", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "transA", .type = TN_ATTRIBUTE_INT},
    {.name = "transB", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define PRODUCT_HOOKS                                                                              \
    .min_inputs = 2, .params_size = sizeof(tn_product_params), .parse = parse,                     \
    .infer_types = infer_types, .algorithms = tn_product_algorithms

const tn_op tn_matmul_ops[] = {
    {.name = "FusedMatMul",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .max_inputs = 4,
     .infer_shapes = tn_matmul_infer_shapes,
     .accepts = accepts,
     PRODUCT_HOOKS},
    {.name = "MatMul", .max_inputs = 2, .infer_shapes = tn_matmul_infer_shapes, PRODUCT_HOOKS},
    {.name = "Gemm",
     .first_opset = 7,
     .max_inputs = 3,
     .attributes = gemm_attributes,
     .infer_shapes = infer_gemm,
     PRODUCT_HOOKS},
    {0},
};

const tn_op *const tn_fused_matmul_op = &tn_matmul_ops[0];
