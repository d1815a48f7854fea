/* Pooling of channels-last float32. */
#ifndef TN_KERNELS_POOL_H
#define TN_KERNELS_POOL_H

#include "base/checked.h"
#include "base/parallel.h"
#include "kernels/dispatch.h"
#include "kernels/window.h"

/* Along one axis, the taps of one window that fall on the input. */
typedef struct tn_taps {
    int64_t first; /* its position in the input */
    int64_t count;
    int64_t padded_count; /* with those that fall on padding */
} tn_taps;

static inline tn_taps tn_window_taps(const tn_window *window, int axis, int64_t output) {
    int64_t start = output * window->strides[axis] - window->pads_begin[axis];
    int64_t kernel = window->kernel[axis];
    int64_t dilation = window->dilations[axis];
    int64_t room = window->input[axis] - start;
    if (start >= 0 && (kernel - 1) * dilation < room) {
        return (tn_taps){start, kernel, kernel};
    }
    int64_t before = tn_ceil_div(tn_max(-start, 0), dilation);
    int64_t count = tn_min(kernel, tn_ceil_div(tn_max(room, 0), dilation)) - before;
    int64_t padded =
        tn_min(kernel, tn_ceil_div(tn_max(room + window->pads_end[axis], 0), dilation));
    return count > 0 ? (tn_taps){start + before * dilation, count, padded}
                     : (tn_taps){0, 0, padded};
}

/* How many taps of the window come before those. */
static inline int64_t tn_taps_skipped(const tn_window *window, int axis, int64_t output,
                                      tn_taps taps) {
    int64_t distance = taps.first - (output * window->strides[axis] - window->pads_begin[axis]);
    return taps.count == 0 || distance == 0 ? 0 : distance / window->dilations[axis];
}

/* The taps on each axis, for an output position that is counted in row-major order. */
static inline void tn_window_all_taps(const tn_window *window, int64_t position,
                                      tn_taps taps[TN_WINDOW_RANK]) {
    for (int axis = TN_WINDOW_RANK - 1; axis >= 0; axis--) {
        taps[axis] = tn_window_taps(window, axis, position % window->output[axis]);
        position /= window->output[axis];
    }
}

/* The input position of one of those taps, both counted in row-major order, and its coordinates. */
static inline int64_t tn_taps_source(const tn_window *window, const tn_taps taps[TN_WINDOW_RANK],
                                     int64_t tap, int64_t at[TN_WINDOW_RANK]) {
    for (int axis = TN_WINDOW_RANK - 1; axis >= 0; axis--) {
        at[axis] = taps[axis].first + tap % taps[axis].count * window->dilations[axis];
        tap /= taps[axis].count;
    }
    return (at[0] * window->input[1] + at[1]) * window->input[2] + at[2];
}

/* What an average divides by; never zero. */
static inline double tn_taps_divisor(const tn_taps taps[TN_WINDOW_RANK], bool with_padding) {
    double count = 1;
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        count *= (double)(with_padding ? taps[axis].padded_count : taps[axis].count);
    }
    return count > 0 ? count : 1;
}

typedef struct tn_pooling {
    tn_window window;
    int64_t channels;
    bool average;
    bool undivided; /* an average that is left as a sum */
    bool count_include_pad;
    bool winners; /* in place of a maximum, the number of the first tap that has it */
} tn_pooling;

typedef struct tn_pool_kernels {
    /* Computes the output pixels from `begin` up to `end`, counted through the whole batch. */
    void (*pool)(const tn_pooling *pooling, float *y, const float *x, int64_t begin, int64_t end);
} tn_pool_kernels;

TN_DECLARE_KERNELS(pool)

/* Computes that many samples of y, which is not empty. */
void tn_pool_run(const tn_threads *threads, const tn_pooling *pooling, float *y, const float *x,
                 int64_t samples);

#endif
