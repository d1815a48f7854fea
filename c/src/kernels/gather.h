/* Copying the elements that indices pick. The indices are contiguous, i32 or i64, and in range; a
 * negative one counts from the end. The result y is contiguous and not empty. */
#ifndef TN_KERNELS_GATHER_H
#define TN_KERNELS_GATHER_H

#include "base/parallel.h"
#include "tenon/tensor.h"

typedef struct tn_gather_job {
    const tn_tensor_desc *x;
    const tn_tensor_desc *indices;
    const tn_tensor_desc *y;
    int axis; /* for tn_gather_nd, the number of batch axes */
} tn_gather_job;

/* As ONNX's Gather and GatherElements. x may have any strides. The second checks the indices
 * itself, and is false if one is out of range. */
void tn_gather(const tn_threads *threads, tn_gather_job job);
bool tn_gather_elements(const tn_threads *threads, tn_gather_job job);

/* As ONNX's GatherND. x is contiguous. */
void tn_gather_nd(const tn_threads *threads, tn_gather_job job);

#endif
