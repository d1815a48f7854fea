/* The GPU's algorithms for each family of operators, best first. */
#ifndef TN_CUDA_ALGORITHMS_H
#define TN_CUDA_ALGORITHMS_H

#include "cuda/session.h"

extern const tn_algorithm tn_cuda_arg_extreme_algorithms[];
extern const tn_algorithm tn_cuda_attention_algorithms[];
extern const tn_algorithm tn_cuda_batch_norm_algorithms[];
extern const tn_algorithm tn_cuda_concat_algorithms[];
extern const tn_algorithm tn_cuda_conv_algorithms[];
extern const tn_algorithm tn_cuda_cumsum_algorithms[];
extern const tn_algorithm tn_cuda_elementwise_algorithms[];
extern const tn_algorithm tn_cuda_fill_algorithms[];
extern const tn_algorithm tn_cuda_gather_algorithms[];
extern const tn_algorithm tn_cuda_grid_sample_algorithms[];
extern const tn_algorithm tn_cuda_group_norm_algorithms[];
extern const tn_algorithm tn_cuda_layer_norm_algorithms[];
extern const tn_algorithm tn_cuda_pad_algorithms[];
extern const tn_algorithm tn_cuda_pool_algorithms[];
extern const tn_algorithm tn_cuda_pool_backward_algorithms[];
extern const tn_algorithm tn_cuda_product_algorithms[];
extern const tn_algorithm tn_cuda_reduce_algorithms[];
extern const tn_algorithm tn_cuda_resize_algorithms[];
extern const tn_algorithm tn_cuda_scatter_algorithms[];
extern const tn_algorithm tn_cuda_softmax_algorithms[];
extern const tn_algorithm tn_cuda_tile_algorithms[];
extern const tn_algorithm tn_cuda_top_k_algorithms[];
extern const tn_algorithm tn_cuda_trilu_algorithms[];

#endif
