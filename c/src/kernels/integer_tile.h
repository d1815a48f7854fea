/* The tile on 16-bit integers. Its operands are 32-bit words, each two neighbours along the depth,
 * which it addresses as the float tile does its floats.
 *
 * A quantized row of a, or column of b, is blocks of words, each followed by the float that its
 * integers are to be multiplied by. No block's L2 norm passes TN_BLOCK_NORM by more than rounding,
 * so by the Cauchy-Schwarz inequality the dot product of two fits an int32. */
#ifndef TN_KERNELS_INTEGER_TILE_H
#define TN_KERNELS_INTEGER_TILE_H

#include "base/checked.h"
#include "kernels/tile.h"

#define TN_BLOCK_NORM 46000.0F
#define TN_HALF_RANGE (INT16_MAX / 2)
#define TN_MAX_BLOCK_DEPTH 192

/* How a depth is cut into blocks. The last is padded with zeros to the size of the others. */
typedef struct tn_blocks {
    int64_t depth;
    int64_t count;
    int64_t words; /* in each, without its factor; two halves */
} tn_blocks;

static inline tn_blocks tn_cut_blocks(int64_t depth) {
    int64_t count = tn_ceil_div(depth, TN_MAX_BLOCK_DEPTH);
    return (tn_blocks){depth, count, tn_round_up(tn_ceil_div(depth, 2 * count), 2)};
}

static inline int64_t tn_quantized_words(tn_blocks blocks) {
    return blocks.count * (blocks.words + 1);
}

/* The room that a quantized matrix gives its balances. */
static inline int64_t tn_balance_words(int64_t depth) {
    return tn_round_up(depth, 16);
}

typedef struct tn_integer_tile_kernels {
    int64_t lanes;
    int64_t panel_width;
    /* tile->depth counts the words of a block, and tile->segments the blocks. With no segments at
     * all there is one run of words with no factor, and c gets the int32 sums themselves. */
    void (*multiply[TN_TILE_ROWS])(const tn_tile *tile);
    void (*activate)(tn_activation activation, float *row, int64_t count);
} tn_integer_tile_kernels;

TN_DECLARE_VNNI_KERNELS(integer_tile)

#endif
