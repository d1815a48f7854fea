/* Copying between strided layouts on the host. */
#ifndef TN_TENSOR_RELAYOUT_H
#define TN_TENSOR_RELAYOUT_H

#include "base/parallel.h"
#include "tenon/tensor.h"

/* The two have one type and shape, any strides and any alignment. The source may repeat elements.
 * The destination overlaps neither itself nor the source. `threads` may be null. */
void tn_relayout(const tn_threads *threads, const tn_tensor_desc *destination,
                 const tn_tensor_desc *source);

#endif
