/* One level of Strassen's algorithm on the blocks of kernels/integer_tile.h: two rows, two panels
 * and the two halves of a block take seven products of halves in place of eight.
 *
 * The integers are within TN_HALF_RANGE, so the sum of two fits an int16. The int32 sums may wrap,
 * but what they finally make is the dot product of two blocks, which fits. So the result is that of
 * the plain tile, bit for bit. */
#ifndef TN_KERNELS_STRASSEN_TILE_H
#define TN_KERNELS_STRASSEN_TILE_H

#include "kernels/integer_tile.h"

#define TN_STRASSEN_PRODUCTS 7
/* A tile takes this many pairs of rows, or one more. */
#define TN_LEAST_PAIRS (TN_TILE_ROWS - 1)

/* The room for half a block of a row. */
static inline int64_t tn_half_words(tn_blocks blocks, int64_t lanes) {
    return tn_round_up(blocks.words / 2, lanes);
}

/* A block of a pair of rows is their seven combinations, and then their two factors. */
static inline int64_t tn_pair_words(tn_blocks blocks, int64_t lanes) {
    return TN_STRASSEN_PRODUCTS * tn_half_words(blocks, lanes) + lanes;
}

/* One block of some pairs of rows, times the same block of a pair of panels. */
typedef struct tn_strassen_tile {
    tn_blocks blocks;
    int64_t pairs;
    const float *a;
    const float *panel; /* the block in the first; the second is the next panel of the matrix */
    /* Seven halves of a block of a panel. The first tile makes them, and has the least pairs. */
    float *combinations;
    bool is_first;
    /* Rows of two panels' width. The products are added to `start` and stored in `totals`. */
    const float *start;
    int64_t start_stride;
    float *totals;
    /* With each product, so many lines are fetched from here on, and as many a gap further. */
    uintptr_t prefetch;
    uintptr_t prefetch_gap;
    int64_t prefetch_lines;
} tn_strassen_tile;

typedef struct tn_strassen_tile_kernels {
    /* Of two quantized rows, which are readable for a vector beyond. The blocks of the pair are
     * `block_stride` words apart. */
    void (*combine_rows)(float *pair, int64_t block_stride, const float *upper, const float *lower,
                         tn_blocks blocks);
    void (*multiply)(const tn_strassen_tile *tile);
    /* Applies the addend and the activation of `tile` to rows of totals, and stores them in c. */
    void (*finish)(const tn_tile *tile, const float *totals, int64_t rows);
} tn_strassen_tile_kernels;

TN_DECLARE_VNNI_KERNELS(strassen_tile)

#endif
