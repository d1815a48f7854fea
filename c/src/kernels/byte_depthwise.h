/* Depthwise convolution of channels-last 8-bit images, a patch of the output at a time. The input
 * under a patch is first widened to pairs of int16, each two neighbours along a row of the filter,
 * so that one multiplication serves two taps. */
#ifndef TN_KERNELS_BYTE_DEPTHWISE_H
#define TN_KERNELS_BYTE_DEPTHWISE_H

#include "base/checked.h"
#include "kernels/quantize.h"
#include "kernels/window.h"

/* The most that a patch has. */
#define TN_PATCH_ROWS 8
#define TN_PATCH_PIXELS 16
#define TN_PATCH_CHANNELS 32

/* There are at least this many channels, which fill any vector. */
#define TN_BYTE_DEPTHWISE_CHANNELS 16
/* The most pairs of taps in a filter, and the longest step of a window or within one. */
#define TN_BYTE_DEPTHWISE_PAIRS 128
#define TN_BYTE_DEPTHWISE_STEP 16

typedef struct tn_byte_depthwise {
    tn_window window; /* in two dimensions */
    int64_t channels;
    const uint8_t *x;
    tn_quantization x_bytes;
    const uint8_t *weights; /* the channels of each tap in turn */
    uint8_t weights_flip;   /* which makes them unsigned */
    /* One per channel, or null. The zero points are those of signed weights. */
    const int32_t *weight_zeros;
    const int32_t *bias;
} tn_byte_depthwise;

typedef struct tn_patch {
    int64_t image;
    int64_t top;
    int64_t rows;
    int64_t left;
    int64_t pixels;
    int64_t first_channel;
    int64_t channels;
} tn_patch;

/* The pairs under a patch. They start at every `step`-th pixel of the input. */
typedef struct tn_pair_grid {
    int64_t rows;
    int64_t columns;
    int64_t step;
} tn_pair_grid;

static inline tn_pair_grid tn_pair_grid_of(const tn_window *window, int64_t rows, int64_t pixels) {
    const int64_t step = window->strides[2] % 2 == 0 ? 2 : 1;
    const int64_t last =
        (pixels - 1) * window->strides[2] + (window->kernel[2] - 1) / 2 * 2 * window->dilations[2];
    return (tn_pair_grid){(rows - 1) * window->strides[1] +
                              (window->kernel[1] - 1) * window->dilations[1] + 1,
                          last / step + 1, step};
}

typedef struct tn_byte_depthwise_kernels {
    int64_t lanes;
    /* Gives each pixel of the patch TN_PATCH_CHANNELS sums. `pairs` has a vector for each of the
     * patch's grid. */
    void (*patch)(const tn_byte_depthwise *job, const tn_patch *patch, int32_t *sums, float *pairs);
} tn_byte_depthwise_kernels;

TN_DECLARE_VNNI_KERNELS(byte_depthwise)

#endif
