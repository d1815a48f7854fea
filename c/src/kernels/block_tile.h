/* The tiles on block weights. Their tile->format is a tn_block_operands.
 *
 * They read each row of a in a staged form, which has one entry for each step of a panel. An entry
 * ends with minus the sum of its elements, which the zero point multiplies. For a step of high
 * nibbles the entry counts 16 times, and that sum is zero. */
#ifndef TN_KERNELS_BLOCK_TILE_H
#define TN_KERNELS_BLOCK_TILE_H

#include "kernels/block_weights.h"
#include "kernels/tile.h"

enum {
    /* With one more, 16 registers would not hold the sums and the nibbles' mask. */
    TN_BYTE_TILE_ROWS = 5,
    /* The bytes, their scale and the sum. */
    TN_BYTE_ENTRY_WORDS = TN_STEP_DEPTH / 4 + 2,
    TN_FLOAT_ENTRY_WORDS = TN_STEP_DEPTH + 1
};

typedef struct tn_block_operands {
    tn_block_format weights;
    /* The bytes that stand for each element of a: 1, or 2, of which the second holds what the first
     * has lost, or 0 for a float. A staged row has all entries of one term before the next. */
    int64_t terms;
} tn_block_operands;

typedef struct tn_block_tile_kernels {
    int64_t panel_width;
    void (*stage)(float *entries, const float *row, const tn_block_operands *operands);
    void (*multiply_bytes[TN_BYTE_TILE_ROWS])(const tn_tile *tile); /* null where they do not pay */
    void (*multiply_floats)(const tn_tile *tile);                   /* one row */
    /* Writes the first `columns` of a panel, which are whole vectors, to rows `stride` apart. It
     * may add rows of padding, up to a whole word. */
    void (*dequantize)(float *rows, int64_t stride, int64_t columns, const float *panel,
                       const tn_block_format *format);
} tn_block_tile_kernels;

TN_DECLARE_VNNI_KERNELS(block_tile)

#endif
