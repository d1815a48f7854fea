/* Winograd's transforms for 3 x 3 filters on channels-last images. A tile of `size` x `size`
 * outputs, where the size is 2 or 4, takes (size + 2)^2 products per pair of channels. */
#ifndef TN_KERNELS_WINOGRAD_H
#define TN_KERNELS_WINOGRAD_H

#include "kernels/activation.h"
#include "kernels/dispatch.h"

#define TN_WINOGRAD_MAX_POINTS 36

/* Along one axis. The outputs of a tile lie one dilation apart, so that many tiles interleave. */
static inline int64_t tn_winograd_tile_count(int64_t outputs, int size, int64_t dilation) {
    const int64_t rest = outputs % (size * dilation);
    return (outputs - rest) / size + (rest < dilation ? rest : dilation);
}

static inline int64_t tn_winograd_tile_start(int64_t tile, int size, int64_t dilation) {
    const int64_t phase = dilation == 1 ? 0 : tile % dilation;
    return (tile - phase) * size + phase;
}

/* One tile between an image and its transformed form. */
typedef struct tn_winograd_tile {
    int size;
    int64_t channels;
    /* The image's pixels, row by row: (size + 2)^2 of the input, or size^2 of the output, as
     * offsets from its start. A pixel outside the image has -1. */
    int64_t pixels[TN_WINOGRAD_MAX_POINTS];
    float *points;        /* the channels of the first point, padded to whole vectors */
    int64_t point_stride; /* from one point to the next */
} tn_winograd_tile;

typedef struct tn_winograd_output {
    float *y;
    const float *bias;     /* or null */
    const float *residual; /* laid out like y; or null */
    tn_activation activation;
} tn_winograd_output;

typedef struct tn_winograd_kernels {
    /* `zeros` has a pixel's worth. */
    void (*input)(const tn_winograd_tile *tile, const float *x, const float *zeros);
    void (*output)(const tn_winograd_tile *tile, const tn_winograd_output *output);
    /* Transforms `count` filters, a multiple of the lanes, from nine arrays of their taps to an
     * array per point. */
    void (*filter)(int size, int64_t count, const float *taps, int64_t tap_stride, float *points,
                   int64_t point_stride);
} tn_winograd_kernels;

TN_DECLARE_KERNELS(winograd)

#endif
