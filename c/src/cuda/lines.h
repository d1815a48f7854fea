/* Kernels in which a team of threads takes each line of a tensor. A line is the elements that
 * differ only along the axes whose bits are set in a mask. */
#ifndef TN_CUDA_LINES_H
#define TN_CUDA_LINES_H

#include "cuda/session.h"

/* Lays the lines of x out, with one team for each. y has x's rank, and strides for the other axes.
 */
tn_cuda_lines_arguments tn_cuda_lines_of(const tn_cuda_device *device, const tn_tensor_desc *y,
                                         const tn_tensor_desc *x, unsigned mask);

tn_cuda_grid tn_cuda_lines_grid(const tn_cuda_lines_arguments *arguments);

/* The expressions of kernels/reduce.cu. */
typedef struct tn_cuda_reduction {
    const char *number;
    const char *start;
    const char *term;
    const char *combine;
    const char *finish;
    const char *second; /* or null */
} tn_cuda_reduction;

size_t tn_cuda_reduce_workspace(const tn_cuda_device *device, const tn_tensor_desc *y,
                                const tn_tensor_desc *x, unsigned mask);

/* x is not empty. `arithmetic` is a type of 4 or 8 bytes; f32 becomes f64 for long lines. */
tn_status tn_cuda_reduce(const tn_cuda_queue *queue, const tn_cuda_reduction *reduction,
                         tn_dtype arithmetic, const tn_tensor_desc *y, const tn_tensor_desc *x,
                         unsigned mask, void *workspace);

#endif
