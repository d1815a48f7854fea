/* The innermost part of the matrix product, and the packing of its right side. */
#ifndef TN_KERNELS_TILE_H
#define TN_KERNELS_TILE_H

#include "kernels/activation.h"
#include "kernels/dispatch.h"

#define TN_TILE_ROWS 6
/* The float tile takes this many rows across several panels at once. */
#define TN_FEW_ROWS 2

/* A packed matrix is a run of panels, each `panel_width` columns wide and stored row by row. The
 * last panel is only as wide as it must be to hold whole vectors, and is padded with zeros. */

/* A few rows of c = activation(bias + a . b + addend), across whole panels. */
typedef struct tn_tile {
    /* Each row of a is `segments` runs of `depth` elements, at these offsets from its pointer. */
    const float *a[TN_TILE_ROWS];
    const int64_t *segment_offsets;
    int64_t segments;
    int64_t depth;

    const float *b; /* the first panel */
    int64_t b_rows; /* of the whole packed matrix */
    int64_t b_first_row;
    int64_t columns;
    const void *format; /* of a and b, for a tile that takes several */

    float *c;
    int64_t c_stride;
    const float *bias;   /* or null */
    const float *addend; /* laid out like c, which it may be; or null */
    tn_activation activation;

    /* What to bring into the cache meanwhile, for each panel at the same offset as in b: it moves
     * on by `prefetch_step` bytes per row of b. It is never read, and need not be valid. */
    uintptr_t prefetch;
    uintptr_t prefetch_step;
    /* Likewise for the rows of a that come next, but per two rows of b, and in the float tile
     * alone. */
    uintptr_t next_a;
    uintptr_t next_a_step;
} tn_tile;

/* Rows of a matrix that go into a packed one, times `scale`. */
typedef struct tn_pack_source {
    const float *data;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
    float scale;
} tn_pack_source;

typedef struct tn_tile_kernels {
    int64_t lanes;
    int64_t panel_width;
    void (*multiply[TN_TILE_ROWS])(const tn_tile *tile); /* for one row, two rows and so on */
    /* Fills the rows from `first_row` on of a packed matrix that has `packed_rows`. */
    void (*pack)(float *packed, int64_t packed_rows, int64_t first_row,
                 const tn_pack_source *source);
} tn_tile_kernels;

TN_DECLARE_KERNELS(tile)

#endif
