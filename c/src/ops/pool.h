/* MaxPool and AveragePool. */
#ifndef TN_OPS_POOL_H
#define TN_OPS_POOL_H

#include "ops/window.h"

/* A maximum is NaN if any element of its window is. A window that holds only padding has the
 * maximum -infinity, at index -1, and the average 0. */
typedef struct tn_pool_params {
    tn_window_params window;
    bool average;
    bool count_include_pad;
    bool column_major; /* the order in which Indices counts the spatial axes */
} tn_pool_params;

#endif
