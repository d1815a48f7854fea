/* Copies between layouts on one GPU. */
#ifndef TN_CUDA_COPY_H
#define TN_CUDA_COPY_H

#include "cuda/device.h"

/* The two have one type and shape, any strides and any alignment. */
tn_status tn_cuda_copy(const tn_cuda_queue *queue, const tn_tensor_desc *destination,
                       const tn_tensor_desc *source);

#endif
