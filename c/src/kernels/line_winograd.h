/* Winograd's transforms along one axis. A tile of four outputs takes one product per pair of
 * channels at each of its points, of which there are three more than the filter has taps. */
#ifndef TN_KERNELS_LINE_WINOGRAD_H
#define TN_KERNELS_LINE_WINOGRAD_H

#include "kernels/winograd.h"

enum {
    TN_LINE_OUTPUTS = 4,
    TN_LINE_MAX_POINTS = 8
};

typedef struct tn_line_matrix {
    float at[TN_LINE_MAX_POINTS][TN_LINE_MAX_POINTS];
} tn_line_matrix;

/* Points from pixels, points from taps, and pixels from points. */
typedef struct tn_line_transforms {
    tn_line_matrix input;
    tn_line_matrix filter;
    tn_line_matrix output;
} tn_line_transforms;

/* For 6 to 8 points. */
tn_line_transforms tn_line_transforms_of(int points);

/* A tile's `size` is its number of points here. */
typedef struct tn_line_winograd_kernels {
    /* The pixels may be the points themselves. `zeros` has a pixel's worth. */
    void (*input)(const tn_line_matrix *matrix, const tn_winograd_tile *tile, const float *x,
                  const float *zeros);
    void (*output)(const tn_line_matrix *matrix, const tn_winograd_tile *tile,
                   const tn_winograd_output *output);
} tn_line_winograd_kernels;

TN_DECLARE_KERNELS(line_winograd)

#endif
