/* For each output position on one axis of a Resize, the input positions that it blends. */
#ifndef TN_OPS_RESIZE_TAPS_H
#define TN_OPS_RESIZE_TAPS_H

#include "kernels/blend.h"
#include "ops/resize.h"

/* The i-th position has the terms from starts[i] up to starts[i + 1]: at least one, in ascending
 * order. With the mode `nearest` it has term i alone. */
typedef struct tn_resize_taps {
    tn_term *terms;
    int64_t *starts;
} tn_resize_taps;

/* The most terms that one position has. */
int64_t tn_resize_most_taps(const tn_resize_params *params, const tn_resize_axis *axis);

/* Finds those of `count` positions from `first` on. Neighbours are `stride` elements apart. */
void tn_resize_find_taps(const tn_resize_params *params, const tn_resize_axis *axis, int64_t first,
                         int64_t count, int64_t stride, tn_resize_taps taps);

#endif
