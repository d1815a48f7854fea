/* How the driver cuts a product into tasks, whatever its element type. A task is a block of rows
 * times a block of columns. The task's block of b stays in the L2 cache while tiles of a pass
 * through L1, and meanwhile the next block of b is fetched, since weights mostly come from main
 * memory. */
#ifndef TN_KERNELS_BLOCKING_H
#define TN_KERNELS_BLOCKING_H

#include "kernels/product.h"

typedef struct tn_blocking {
    const tn_product *product;
    void (*const *multiply)(const tn_tile *tile);
    int64_t tile_rows; /* the most that `multiply` takes; 0 means TN_TILE_ROWS */
    int64_t panel_width;
    int64_t b_rows;   /* of a packed matrix, in 32-bit words */
    int64_t b_header; /* words before its first panel */

    /* Set by tn_blocking_cut. */
    int64_t tiles;
    int64_t panels;
    int64_t row_blocks;
    int64_t column_blocks;
    int64_t tasks;
} tn_blocking;

/* `pass_rows` of b are multiplied at a time. A block has at most `block_tiles` tiles of rows. */
void tn_blocking_cut(tn_blocking *plan, const tn_threads *threads, int64_t pass_rows,
                     int64_t block_tiles);

typedef struct tn_product_task {
    int64_t item;
    int64_t row_block; /* counted through the items */
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    /* Its b, b_rows, columns, c, c_stride, bias and addend are set for the first row. */
    tn_tile tile;
    const float *next_b; /* the block of the task after it */
} tn_product_task;

tn_product_task tn_blocking_task(const tn_blocking *plan, size_t index);

/* Some of a tile's columns. The first starts a panel. */
static inline tn_tile tn_tile_columns(tn_tile tile, int64_t first, int64_t count) {
    tile.b += first * tile.b_rows;
    tile.columns = count;
    tile.c += first;
    tile.bias = tile.bias ? tile.bias + first : NULL;
    tile.addend = tile.addend ? tile.addend + first : NULL;
    return tile;
}

/* Multiplies `rows` rows in tiles. Row i of a is at the offset that `a_rows` gives for first_row +
 * i. `tile` is set up for the first, and `next_b` is what to prefetch, or null. */
void tn_blocking_run_tiles(const tn_blocking *plan, tn_tile tile, const float *a,
                           const tn_index_map *a_rows, int64_t first_row, int64_t rows,
                           const float *next_b);

/* tn_product_scratch_size, for one thread, and tn_product_run for the kinds on 16-bit integers. */
int64_t tn_integer_product_thread_words(const tn_threads *threads, const tn_product *product);
void tn_integer_product_run(const tn_threads *threads, const tn_product *product);

#endif
