/* The matrix products, and the forms of them that rewrites make. */
#ifndef TN_OPS_PRODUCT_H
#define TN_OPS_PRODUCT_H

#include "graph/op.h"
#include "kernels/activation.h"

/* The parameters of MatMul, Gemm and FusedMatMul. All three compute
 *
 *     activation(alpha * a . b + beta * bias + residual)
 *
 * from the inputs (a, b, bias?, residual?). Gemm's bias broadcasts to the result. FusedMatMul's is
 * a vector with one element per column; its b is a matrix, its residual has the result's shape,
 * and its alpha and beta are 1. */
typedef struct tn_product_params {
    bool transpose_a;
    bool transpose_b;
    float alpha;
    float beta;
    tn_activation activation;
} tn_product_params;

extern const tn_op *const tn_fused_matmul_op;

enum {
    TN_PRODUCT_BIAS = 2,
    TN_PRODUCT_RESIDUAL = 3
};

/* Input 0 or 1 as a stack of matrices: transposed if the parameters say so, and a vector as one row
 * or one column. */
tn_tensor_desc tn_product_operand(const tn_call *call, size_t input);

/* MatMul's `infer_shapes` hook. */
tn_status tn_matmul_infer_shapes(tn_call *call);

/* Sets the shape that tn_product_result gives, where sizes may be TN_UNKNOWN. */
tn_status tn_product_stacked_shape(const tn_call *call, tn_tensor_desc *result);

/* The result as such a stack, with no axis dropped for a vector. */
tn_tensor_desc tn_product_result(const tn_call *call);

/* An operand with the leading axes of `result`: those that it repeats have stride 0. */
tn_tensor_desc tn_product_broadcast(const tn_tensor_desc *operand, const tn_tensor_desc *result);

/* The algorithm for f64 and integers. */
bool tn_wide_product_usable(const tn_call *call);
tn_status tn_wide_product_prepare(tn_call *call);
tn_status tn_wide_product_run(const tn_call *call);

extern const tn_algorithm tn_product_algorithms[];

#endif
