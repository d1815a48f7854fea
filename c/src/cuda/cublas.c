/* cuBLASLt's matrices are column-major, so it is asked for the transpose: y' = b' . a'. */
#include "cuda/cublas.h"

enum {
    MOST_WORKSPACE = 32 << 20,
    WORKSPACE_ALIGNMENT = 256,
    BEST_ALIGNMENT = 16
};

enum {
    LAYOUT_OF_B,
    LAYOUT_OF_A,
    LAYOUT_OF_Y
};

static tn_status check(cublasStatus_t result) {
    if (result == CUBLAS_STATUS_SUCCESS) {
        return TN_OK;
    }
    return TN_FAIL(result == CUBLAS_STATUS_ALLOC_FAILED ? TN_OUT_OF_MEMORY : TN_DEVICE_ERROR,
                   "cuBLASLt failed: %s", tn_cuda.cublasLtGetStatusString(result));
}

/* The library copies an attribute from a value of the exact size that its header gives. */
#define SET(kind, object, attribute, type, value)                                                  \
    TN_TRY(check(                                                                                  \
        tn_cuda.cublasLt##kind##SetAttribute(object, attribute, &(type){value}, sizeof(type))))

bool tn_cublas_describe(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                        tn_cublas_matrix *matrix) {
    if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
        matrix->row_stride = rows == 1 ? columns : row_stride;
        matrix->column_stride = 1;
    } else if ((rows == 1 || row_stride == 1) && column_stride >= rows) {
        matrix->row_stride = 1;
        matrix->column_stride = column_stride;
    } else {
        return false;
    }
    return tn_max(matrix->row_stride, matrix->column_stride) <= INT32_MAX;
}

static cudaDataType data_type(tn_dtype dtype) {
    static const cudaDataType types[] = {[TN_F16] = CUDA_R_16F,
                                         [TN_BF16] = CUDA_R_16BF,
                                         [TN_F32] = CUDA_R_32F,
                                         [TN_F64] = CUDA_R_64F};
    return types[dtype];
}

static bool is_row_major(const tn_cublas_matrix *matrix) {
    return matrix->column_stride == 1;
}

static tn_status describe_layout(tn_cublas_plan *plan, int index, const tn_cublas_matrix *matrix,
                                 int64_t rows, int64_t columns) {
    cublasLtMatrixLayout_t layout = &plan->layouts[index];
    bool by_rows = is_row_major(matrix);
    TN_TRY(check(tn_cuda.cublasLtMatrixLayoutInit_internal(
        layout, sizeof *layout, data_type(plan->problem.dtype),
        (uint64_t)(by_rows ? columns : rows), (uint64_t)(by_rows ? rows : columns),
        by_rows ? matrix->row_stride : matrix->column_stride)));
    if (plan->problem.batch > 1) {
        SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
            (int32_t)plan->problem.batch);
        SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
            matrix->batch_stride);
    }
    return TN_OK;
}

static tn_status describe_operation(tn_cublas_plan *plan) {
    const tn_cublas_problem *problem = &plan->problem;
    cublasComputeType_t arithmetic = CUBLAS_COMPUTE_32F;
    if (problem->dtype == TN_F64) {
        arithmetic = CUBLAS_COMPUTE_64F;
    } else if (problem->dtype == TN_F32 && problem->precision == TN_PRECISION_FAST) {
        arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
    }
    cublasLtMatmulDesc_t operation = &plan->operation;
    TN_TRY(check(tn_cuda.cublasLtMatmulDescInit_internal(operation, sizeof *operation, arithmetic,
                                                         problem->dtype == TN_F64 ? CUDA_R_64F
                                                                                  : CUDA_R_32F)));
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        is_row_major(&problem->b) ? CUBLAS_OP_N : CUBLAS_OP_T);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        is_row_major(&problem->a) ? CUBLAS_OP_N : CUBLAS_OP_T);
    SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
        problem->has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
    TN_TRY(describe_layout(plan, LAYOUT_OF_B, &problem->b, problem->depth, problem->columns));
    TN_TRY(describe_layout(plan, LAYOUT_OF_A, &problem->a, problem->rows, problem->depth));
    return describe_layout(plan, LAYOUT_OF_Y, &problem->y, problem->rows, problem->columns);
}

/* Stores the workspace that the algorithm needs in `bytes`, which has the most that it may. */
static tn_status choose_algorithm(const tn_cuda_session *session, tn_cublas_plan *plan,
                                  uint32_t alignment, size_t *bytes) {
    cublasLtMatmulPreferenceOpaque_t preference;
    TN_TRY(check(tn_cuda.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference)));
    SET(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, *bytes);
    /* The other schemes add up the parts of a split product in the result's narrower type. */
    SET(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
        CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (int operand = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
         operand <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; operand++) {
        SET(MatmulPreference, &preference, (cublasLtMatmulPreferenceAttributes_t)operand, uint32_t,
            alignment);
    }
    cublasLtMatmulHeuristicResult_t result;
    int count = 0;
    cublasLtMatrixLayout_t layouts = plan->layouts;
    TN_TRY(check(tn_cuda.cublasLtMatmulAlgoGetHeuristic(
        session->cublas, &plan->operation, &layouts[LAYOUT_OF_B], &layouts[LAYOUT_OF_A],
        &layouts[LAYOUT_OF_Y], &layouts[LAYOUT_OF_Y], &preference, 1, &result, &count)));
    TN_TRY(check(count > 0 ? result.state : CUBLAS_STATUS_NOT_SUPPORTED));
    plan->algorithm = result.algo;
    plan->alignment = alignment;
    *bytes = result.workspaceSize;
    return TN_OK;
}

tn_status tn_cublas_prepare(tn_cuda_session *session, tn_cublas_plan *plan) {
    if (!session->cublas) {
        TN_TRY(check(tn_cuda.cublasLtCreate(&session->cublas)));
    }
    TN_TRY(describe_operation(plan));
    size_t bytes = MOST_WORKSPACE;
    TN_TRY(choose_algorithm(session, plan, BEST_ALIGNMENT, &bytes));
    plan->workspace_size = bytes ? bytes + WORKSPACE_ALIGNMENT : 0;
    return TN_OK;
}

tn_status tn_cublas_run(const tn_cuda_session *session, tn_cublas_plan *plan,
                        const tn_cublas_operands *operands, void *workspace) {
    if (tn_cuda_is_rehearsing()) {
        return TN_OK;
    }
    const tn_cublas_problem *problem = &plan->problem;
    size_t bytes = plan->workspace_size ? plan->workspace_size - WORKSPACE_ALIGNMENT : 0;
    SET(MatmulDesc, &plan->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, const void *,
        operands->bias);
    uintptr_t bits = (uintptr_t)operands->a | (uintptr_t)operands->b | (uintptr_t)operands->c |
                     (uintptr_t)operands->bias | (uintptr_t)operands->y;
    if (bits % plan->alignment != 0) {
        TN_TRY(choose_algorithm(session, plan, (uint32_t)(bits & -bits), &(size_t){bytes}));
    }
    const double doubles[] = {problem->alpha, problem->beta};
    const float floats[] = {(float)problem->alpha, (float)problem->beta};
    bool wide = problem->dtype == TN_F64;
    cublasLtMatrixLayout_t layouts = plan->layouts;
    return check(tn_cuda.cublasLtMatmul(
        session->cublas, &plan->operation, wide ? (const void *)doubles : floats, operands->b,
        &layouts[LAYOUT_OF_B], operands->a, &layouts[LAYOUT_OF_A],
        wide ? (const void *)(doubles + 1) : floats + 1, operands->c, &layouts[LAYOUT_OF_Y],
        operands->y, &layouts[LAYOUT_OF_Y], &plan->algorithm,
        (void *)(uintptr_t)tn_round_up((int64_t)(uintptr_t)workspace, WORKSPACE_ALIGNMENT), bytes,
        session->queue.stream));
}
