/* MaxPool, AveragePool and their gradients. */
#ifndef TN_OPS_POOL_H
#define TN_OPS_POOL_H

#include "ops/window.h"

/* A maximum is NaN if any element of its window is. A window that holds only padding has the
 * maximum -infinity, at index -1, and the average 0. The gradient of a maximum goes to the first of
 * the tied elements in row-major order, or to the first NaN. */
typedef struct tn_pool_params {
    tn_window_params window;
    bool average;
    bool undivided; /* an average that is left as a sum */
    bool count_include_pad;
    bool column_major; /* the order in which Indices counts the spatial axes */
} tn_pool_params;

/* A `parse` hook, for an operator whose data is a bool that says whether it averages. */
tn_status tn_pool_parse(const tn_node *node, void *params);

tn_status tn_pool_infer_shapes(tn_call *call);

/* The algorithm for float32 in contiguous planes. */
bool tn_planar_pool_usable(const tn_call *call);
bool tn_planar_pool_preferred(const tn_call *call);
tn_status tn_planar_pool_prepare(tn_call *call);
tn_status tn_planar_pool_run(const tn_call *call);

/* The sum of each window, for LpPool. */
extern const tn_op tn_sum_pool_op;

/* The maximum of 8-bit integers, for a state that is a tn_pooling. */
bool tn_pool_bytes_usable(const tn_call *call);
tn_status tn_pool_bytes_run(const tn_call *call);

#define TN_POOL_ATTRIBUTES(ceil_mode_since, dilations_since)                                       \
    {"kernel_shape", TN_ATTRIBUTE_INTS, true, 0, 0}, {"strides", TN_ATTRIBUTE_INTS, false, 0, 0},  \
        {"pads", TN_ATTRIBUTE_INTS, false, 0, 0}, {"auto_pad", TN_ATTRIBUTE_STRING, false, 0, 0},  \
        {"ceil_mode", TN_ATTRIBUTE_INT, false, (ceil_mode_since), 0},                              \
        {"dilations", TN_ATTRIBUTE_INTS, false, (dilations_since), 0}

#endif
