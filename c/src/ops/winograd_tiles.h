/* What Winograd's algorithm for 3 x 3 filters does whatever the element type. */
#ifndef TN_OPS_WINOGRAD_TILES_H
#define TN_OPS_WINOGRAD_TILES_H

#include "ops/conv_algorithms.h"

#define TN_WINOGRAD_TAPS 9

/* The transforms of one element type. */
typedef struct tn_winograd_kind {
    tn_product_kind product;
    int64_t (*matrix_floats)(int64_t rows, int64_t columns);
    /* Fills one panel of the matrix of each point. */
    void (*filter)(const tn_tensor_desc *w, int size, int64_t column, float *packed);
    void (*input)(const tn_call *call, const tn_winograd_tile *tile);
    void (*output)(const tn_call *call, const tn_winograd_tile *tile);
} tn_winograd_kind;

/* A call's state starts with this. */
typedef struct tn_winograd_tiles {
    const tn_winograd_kind *kind;
    int size;
    int points;
    tn_window window;
    tn_packed_input weights;
    int64_t tile_columns;
    int64_t image_tiles;
    int64_t tiles;
    int64_t chunks;
    bool chunk_per_thread; /* otherwise all threads share each chunk */
    /* For the input and the output: the channels, padded; the floats from one point to the next. */
    int64_t row_floats[2];
    int64_t point_stride[2];
    size_t buffers_offset;
    void *padding; /* a pixel of the input, at first of zeros */
    tn_product product;
    int64_t scratch_floats; /* of the product, for each thread */
} tn_winograd_tiles;

/* It needs no shape but the filter's. */
bool tn_winograd_fits_filter(const tn_call *call);

/* The input channels of all the planes under a window. */
int64_t tn_winograd_depth(const tn_tensor_desc *w);

/* The time per pair of channels, in multiplications of the direct algorithm, for which size 1
 * stands. */
double tn_winograd_cost(const tn_call *call, int size);

/* For `prepare`. It gives the call a state of that many bytes, which tn_conv_winograd_run takes. */
tn_status tn_winograd_prepare(tn_call *call, const tn_winograd_kind *kind, int size,
                              size_t state_size);

#endif
