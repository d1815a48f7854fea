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

static inline int64_t tn_window_volume(const int64_t sizes[TN_WINDOW_RANK]) {
    return sizes[0] * sizes[1] * sizes[2];
}

/* The input position that a tap of the window at an output position reads, or -1 in the padding.
 * All three are counted in row-major order. */
static inline int64_t tn_window_source(const tn_window *window, int64_t position, int64_t tap) {
    int64_t source = 0;
    int64_t step = 1;
    for (int axis = TN_WINDOW_RANK - 1; axis >= 0; axis--) {
        int64_t at = position % window->output[axis] * window->strides[axis] +
                     tap % window->kernel[axis] * window->dilations[axis] -
                     window->pads_begin[axis];
        if (at < 0 || at >= window->input[axis]) {
            return -1;
        }
        source += at * step;
        step *= window->input[axis];
        position /= window->output[axis];
        tap /= window->kernel[axis];
    }
    return source;
}

#endif
