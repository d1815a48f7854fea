/* For each output position on one axis of a Resize, the input positions that it blends. */
#ifndef TN_OPS_RESIZE_TAPS_H
#define TN_OPS_RESIZE_TAPS_H

#include "kernels/blend.h"
#include "ops/resize.h"

/* Position i has the terms from starts[i] up to starts[i + 1]: at least one, in ascending order.
 * With the mode `nearest` it has term i alone. */
typedef struct tn_resize_taps {
    tn_term *terms;
    int64_t *starts;
    int64_t most; /* of one position */
} tn_resize_taps;

/* For `prepare`. Neighbours on the axis are `stride` elements apart. */
tn_status tn_resize_taps_make(const tn_call *call, const tn_resize_axis *axis, int64_t stride,
                              tn_resize_taps *taps);

#endif
