/* Filling a tensor with one value, and padding one on any of its axes. */
#ifndef TN_KERNELS_PAD_H
#define TN_KERNELS_PAD_H

#include "base/parallel.h"
#include "tenon/tensor.h"

typedef enum tn_border {
    TN_BORDER_CONSTANT,
    TN_BORDER_EDGE,
    TN_BORDER_REFLECT, /* without repeating the edge */
    TN_BORDER_WRAP
} tn_border;

/* `value` is one element of y's type. */
void tn_fill(const tn_threads *threads, const tn_tensor_desc *y, const void *value);

/* Copies x, which is not empty, to position before[axis] on each axis of y, where it fits, and
 * fills the rest of y. Borders may be wider than x. Only TN_BORDER_CONSTANT reads `value`. */
void tn_pad(const tn_threads *threads, const tn_tensor_desc *y, const tn_tensor_desc *x,
            const int64_t *before, tn_border border, const void *value);

#endif
