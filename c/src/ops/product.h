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

#endif
