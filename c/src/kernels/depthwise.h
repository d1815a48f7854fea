/* Two-dimensional convolution with one filter per channel, or with narrow groups, on channels-last
 * images. A vector holds neighbouring filters, whatever their groups. */
#ifndef TN_KERNELS_DEPTHWISE_H
#define TN_KERNELS_DEPTHWISE_H

#include "base/checked.h"
#include "kernels/activation.h"
#include "kernels/dispatch.h"
#include "kernels/window.h"

/* The outputs in a tile: as many as leave registers for a row of seven taps. */
#define TN_DEPTHWISE_PIXELS 7
#define TN_DEPTHWISE_ROWS 7

typedef struct tn_depthwise {
    tn_window window; /* its first axis has size 1 */
    int64_t channels; /* of y */
    int64_t x_channels;
    /* Of a group. Its filters are whole vectors; or they divide one, are no fewer than its inputs,
     * and x has a vector of channels. Both are 1 for one filter per channel. */
    int64_t group_inputs;
    int64_t group_filters;
    const float *x;
    int64_t ring_rows;    /* if not 0, x holds only that many rows, and row i is at i % ring_rows */
    const float *weights; /* [vector of filters, row, input, column], padded with zeros */
    const float *bias;    /* or null */
    const float *residual; /* laid out like y; or null */
    const float *zeros;    /* a pixel's worth */
    float *y;
    int64_t y_pixel; /* from one to the next */
    tn_activation activation;
    bool is_uncached; /* x and y are so large that prefetching pays */
} tn_depthwise;

/* The size of one thread's scratch memory, in floats. */
static inline int64_t tn_depthwise_scratch_size(const tn_depthwise *job) {
    return tn_window_volume(job->window.kernel) * TN_DEPTHWISE_ROWS * TN_DEPTHWISE_PIXELS *
           (int64_t)(sizeof(void *) / sizeof(float));
}

typedef struct tn_depthwise_kernels {
    int64_t lanes;
    /* Computes output rows, counted through all the images. */
    void (*rows)(const tn_depthwise *job, int64_t begin, int64_t end, const float **scratch);
} tn_depthwise_kernels;

TN_DECLARE_KERNELS(depthwise)

#endif
