/* The geometry of a sliding window. */
#ifndef TN_KERNELS_WINDOW_H
#define TN_KERNELS_WINDOW_H

#include <stdint.h>

#define TN_WINDOW_RANK 3

/* Always depth, height and width: with fewer spatial axes, the leading ones have size 1. */
typedef struct tn_window {
    int64_t input[TN_WINDOW_RANK];
    int64_t output[TN_WINDOW_RANK];
    int64_t kernel[TN_WINDOW_RANK];
    int64_t strides[TN_WINDOW_RANK];
    int64_t dilations[TN_WINDOW_RANK];
    int64_t pads_begin[TN_WINDOW_RANK];
    int64_t pads_end[TN_WINDOW_RANK];
} tn_window;

#endif
