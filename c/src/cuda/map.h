/* Kernels that compute each element from those at the same position in other tensors. */
#ifndef TN_CUDA_MAP_H
#define TN_CUDA_MAP_H

#include "cuda/launch.h"

/* `source` defines STEPS, as kernels/map.cu describes. The inputs, up to TN_CUDA_MAP_INPUTS of
 * them, broadcast to the output, which is not empty. One of them may be the output itself. */
tn_status tn_cuda_map(const tn_cuda_queue *queue, tn_cuda_source *source,
                      const tn_tensor_desc *output, const tn_tensor_desc *inputs, size_t count);

/* The same for a walk that is already made. There is one type per operand. */
tn_status tn_cuda_map_walk(const tn_cuda_queue *queue, tn_cuda_source *source,
                           tn_cuda_map_arguments *arguments, const tn_dtype *types, int count);

/* With axes of size one at its end, so that it broadcasts along earlier axes of a tensor. */
tn_tensor_desc tn_cuda_extended(tn_tensor_desc desc, int rank);

/* Appends a float that keeps all its bits. */
void tn_cuda_append_float(tn_cuda_source *source, float value);

/* Appends the expression that applies an activation to `operand`. */
void tn_cuda_append_activation(tn_cuda_source *source, tn_activation activation,
                               const char *operand);

/* y = activation(y + bias + residual), for the libraries' results. Either input may be null. */
tn_status tn_cuda_epilogue(const tn_cuda_queue *queue, const tn_tensor_desc *y,
                           const tn_tensor_desc *bias, const tn_tensor_desc *residual,
                           tn_activation activation);

#endif
