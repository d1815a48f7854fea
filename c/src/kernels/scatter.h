/* Writing slices to the places that indices picked. */
#ifndef TN_KERNELS_SCATTER_H
#define TN_KERNELS_SCATTER_H

#include "tenon/tensor.h"

/* How an update is combined with what is there. */
typedef enum tn_scatter_reduction {
    TN_SCATTER_NONE,
    TN_SCATTER_ADD,
    TN_SCATTER_MUL,
    TN_SCATTER_MAX, /* NaN if either is, and so is the next */
    TN_SCATTER_MIN
} tn_scatter_reduction;

/* `updates` holds `count` slices of `length` elements of y's type. In turn, slice i goes to the
 * elements from offsets[i] on, which y has. */
void tn_scatter(tn_scatter_reduction reduction, const tn_tensor_desc *y, const int64_t *offsets,
                const void *updates, int64_t count, int64_t length);

#endif
