/* A tile that skips the zeros of a, which after a Relu are about half of it. It takes one row at a
 * time across a strip of several panels, and so reads a vector of b for each multiplication. That
 * is as fast as the usual tile only while this piece of b stays in the L1 cache.
 *
 * It adds what the usual tile adds, in the same order, so with a finite b the results are equal. */
#ifndef TN_KERNELS_SPARSE_TILE_H
#define TN_KERNELS_SPARSE_TILE_H

#include "base/checked.h"
#include "kernels/tile.h"

#define TN_STRIP_VECTORS 8

/* A row's list is a count, and then the places of its words that are not zero. */
static inline int64_t tn_list_bytes(int64_t words) {
    return tn_round_up(words, 16) + 8;
}

/* The same piece of the depth, of several rows. */
typedef struct tn_sparse_piece {
    const float *a;
    const int64_t *row_offsets; /* readable for TN_ROWS_AHEAD more */
    int64_t rows;
    int64_t words; /* under 256 */
    uint8_t *lists;
} tn_sparse_piece;

#define TN_ROWS_AHEAD 2

typedef struct tn_sparse_tile {
    tn_sparse_piece piece;
    const float *b; /* the piece in the strip's first panel */
    int64_t panel_stride;
    /* Rows as wide as the strip. The products are added to `start` and stored in `totals`. */
    const float *start;
    int64_t start_stride;
    float *totals;
    const tn_tile *result; /* if not null, they go through its addend and activation to its c */
    uintptr_t next_b;      /* the piece to prefetch */
} tn_sparse_tile;

typedef struct tn_sparse_tile_kernels {
    void (*list)(const tn_sparse_piece *piece);
    void (*multiply_floats)(const tn_sparse_tile *tile);
    /* The piece is a block of kernels/integer_tile.h. */
    void (*multiply_integers)(const tn_sparse_tile *tile);
} tn_sparse_tile_kernels;

TN_DECLARE_VNNI_KERNELS(sparse_tile)

#endif
