/* Matrix products on cuBLASLt. */
#ifndef TN_CUDA_CUBLAS_H
#define TN_CUDA_CUBLAS_H

#include "cuda/session.h"

/* A batch of matrices. One of the first two strides is 1, and the other clears a whole line. */
typedef struct tn_cublas_matrix {
    int64_t row_stride;
    int64_t column_stride;
    int64_t batch_stride;
} tn_cublas_matrix;

/* y = alpha * a . b + beta * c + bias, where y and c have contiguous rows and one layout. */
typedef struct tn_cublas_problem {
    tn_dtype dtype; /* a float type */
    tn_precision precision;
    int64_t batch; /* this and the next three are from 1 to INT32_MAX */
    int64_t rows;
    int64_t columns;
    int64_t depth;
    tn_cublas_matrix a;
    tn_cublas_matrix b;
    tn_cublas_matrix y;
    double alpha;
    double beta;
    bool has_bias; /* a contiguous row */
} tn_cublas_problem;

typedef struct tn_cublas_operands {
    const void *a;
    const void *b;
    const void *c; /* may be y; not read if beta is 0 */
    const void *bias;
    void *y;
} tn_cublas_operands;

/* Owns nothing. */
typedef struct tn_cublas_plan {
    tn_cublas_problem problem;
    size_t workspace_size;
    uint32_t alignment; /* that the algorithm needs of every operand, in bytes */
    cublasLtMatmulAlgo_t algorithm;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t layouts[3];
} tn_cublas_plan;

/* Whether strides describe a matrix as tn_cublas_matrix wants. If so, stores them there. */
bool tn_cublas_describe(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                        tn_cublas_matrix *matrix);

/* Completes a plan whose problem is set, with the library's first choice of algorithm. */
tn_status tn_cublas_prepare(tn_cuda_session *session, tn_cublas_plan *plan);

/* Chooses again, within the same workspace, if an operand is less aligned than was planned for. */
tn_status tn_cublas_run(const tn_cuda_session *session, tn_cublas_plan *plan,
                        const tn_cublas_operands *operands, void *workspace);

#endif
