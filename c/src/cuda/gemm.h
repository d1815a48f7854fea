/* Products and convolutions with constant weights of f32, f16 or bf16, on the tensor cores of
 * sm_90. */
#ifndef TN_CUDA_GEMM_H
#define TN_CUDA_GEMM_H

#include "cuda/session.h"

/* How the work is cut. See kernels/gemm.cu. */
typedef struct tn_cuda_tiling {
    int warpgroups;
    int columns;
    int stages;
    int splits;
} tn_cuda_tiling;

/* The state of a call whose inputs are (x, weights, bias?, residual?). The result and the residual
 * are contiguous matrices, and the bias is a contiguous row. */
typedef struct tn_cuda_gemm {
    tn_cuda_gemm_arguments arguments;
    tn_cuda_depth_order order;
    tn_dtype dtype;
    bool exact; /* only for f32 */
    bool has_residual;
    tn_cuda_tiling tiling;
} tn_cuda_gemm;

/* The stages that the depth takes. */
static inline int tn_cuda_gemm_depth_tiles(const tn_cuda_gemm *gemm) {
    return (int)tn_ceil_div(gemm->arguments.depth * (int64_t)tn_dtype_size(gemm->dtype),
                            TN_CUDA_GEMM_WORDS * (int64_t)sizeof(uint32_t));
}

/* Where the weight for a column and a position along the depth is in the constant. */
typedef struct tn_cuda_weight_layout {
    int64_t column_stride;
    int64_t sizes[3]; /* of the depth's axes, innermost first */
    int64_t strides[3];
} tn_cuda_weight_layout;

/* Whether the GPU, the type, the weights and the sizes allow it. */
bool tn_cuda_gemm_usable(const tn_call *call, int64_t columns);

/* Completes the call's state, in which the order, the window, the strides and the activation are
 * set. Packs the weights and chooses a tiling. */
tn_status tn_cuda_gemm_prepare(tn_call *call, int64_t columns, const tn_cuda_weight_layout *layout);

tn_status tn_cuda_gemm_run(const tn_call *call);

/* Sets arguments.weights. */
tn_status tn_cuda_gemm_pack(const tn_call *call, tn_cuda_gemm *gemm,
                            const tn_cuda_weight_layout *layout);

/* The tiles that there are, each with one split. Not all fit both precisions. */
extern const tn_cuda_tiling tn_cuda_tiles[];
extern const size_t tn_cuda_tile_count;

/* The launch that a tiling needs. It sets the offsets into shared memory. */
tn_cuda_grid tn_cuda_gemm_grid(tn_cuda_gemm *gemm);

/* The blocks for which one multiprocessor has registers. */
int tn_cuda_gemm_resident(const tn_cuda_gemm *gemm);

/* Whether its tiling can run. */
bool tn_cuda_gemm_fits(const tn_cuda_device *device, tn_cuda_gemm *gemm);

/* Sets the tiling that a model of the GPU finds quickest. It depends on nothing but the sizes. */
void tn_cuda_gemm_choose_tiling(const tn_cuda_device *device, tn_cuda_gemm *gemm);

#endif
