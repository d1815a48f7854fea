#include "kernels/strassen.h"

#include "kernels/integer_rows.h"

#include <string.h>

#define LINE_WORDS 16

/* The parts of the memory, in words. It starts with a block of a pair of panels. */
typedef struct layout {
    int64_t width; /* of a pair of panels */
    int64_t pairs;
    int64_t pair_words;
    int64_t bias_at;
    int64_t totals_at;
    int64_t rows_at;
} layout;

static layout lay_out(tn_blocks blocks, int64_t rows) {
    const tn_integer_tile_kernels *kernels = tn_usable_integer_tile_kernels();
    layout parts = {.width = 2 * kernels->panel_width,
                    .pairs = tn_ceil_div(rows, 2),
                    .pair_words = tn_pair_words(blocks, kernels->lanes),
                    .bias_at = TN_STRASSEN_PRODUCTS * (blocks.words / 2) * kernels->panel_width};
    parts.totals_at = parts.bias_at + parts.width;
    parts.rows_at = parts.totals_at + 2 * parts.pairs * parts.width;
    return parts;
}

int64_t tn_strassen_words(tn_blocks blocks, int64_t rows) {
    const layout parts = lay_out(blocks, rows);
    return parts.rows_at + blocks.count * parts.pairs * parts.pair_words;
}

void tn_strassen_take_rows(const tn_strassen_work *work, int64_t first, int64_t count,
                           const float *rows) {
    const layout parts = lay_out(work->blocks, work->rows);
    const int64_t words = tn_row_words(work->blocks, tn_usable_integer_tile_kernels()->lanes);
    for (int64_t row = 0; row < count; row += 2) {
        /* An odd last row is paired with itself. */
        tn_usable_strassen_tile_kernels()->combine_rows(
            work->memory + parts.rows_at + (first + row) / 2 * parts.pair_words,
            parts.pairs * parts.pair_words, rows + row * words,
            rows + tn_min(row + 1, count - 1) * words, work->blocks);
    }
}

static void prefetch_rows(const float *row, int64_t rows, int64_t columns, int64_t stride) {
    for (; row && rows > 0; rows--, row += stride) {
        for (int64_t i = 0; i < columns; i += LINE_WORDS) {
            __builtin_prefetch(row + i, 0, 2);
        }
    }
}

/* One block of a pair of panels, for which `strip` is set up. `next` is the block that follows. */
static void multiply_block(const tn_strassen_work *work, const layout *parts, tn_tile strip,
                           int64_t block, const float *next) {
    const tn_strassen_tile_kernels *kernels = tn_usable_strassen_tile_kernels();
    const bool is_last = block == work->blocks.count - 1;
    const int64_t tiles = tn_ceil_div(parts->pairs + 1, TN_TILE_ROWS);
    const int64_t taller = parts->pairs - tiles * TN_LEAST_PAIRS;
    const int64_t panel_width = parts->width / 2;
    tn_strassen_tile tile = {
        .blocks = work->blocks,
        .a = work->memory + parts->rows_at + block * parts->pairs * parts->pair_words,
        .panel = strip.b + block * (work->blocks.words + 1) * panel_width,
        .combinations = work->memory,
        .start_stride = block > 0 ? parts->width : 0,
        .totals = work->memory + parts->totals_at,
        .prefetch = (uintptr_t)next,
        .prefetch_gap = (uintptr_t)(panel_width * strip.b_rows) * sizeof(float),
        .prefetch_lines = tn_ceil_div((work->blocks.words + 1) * panel_width,
                                      tiles * TN_STRASSEN_PRODUCTS * LINE_WORDS)};
    const uintptr_t fetched =
        (uintptr_t)(tile.prefetch_lines * TN_STRASSEN_PRODUCTS * LINE_WORDS) * sizeof(float);
    for (int64_t i = 0, left = work->rows; i < tiles; i++) {
        tile.is_first = i == 0;
        tile.pairs = TN_LEAST_PAIRS + (i >= tiles - taller);
        tile.start = block > 0 ? tile.totals : work->memory + parts->bias_at;
        const int64_t rows = tn_min(2 * tile.pairs, left);
        if (is_last) {
            prefetch_rows(strip.c, rows, strip.columns, strip.c_stride);
            prefetch_rows(strip.addend, rows, strip.columns, strip.c_stride);
        }
        kernels->multiply(&tile);
        left -= rows;
        if (is_last) {
            kernels->finish(&strip, tile.totals, rows);
        }
        if (is_last && left > 0) {
            strip.c += rows * strip.c_stride;
            strip.addend = strip.addend ? strip.addend + rows * strip.c_stride : NULL;
        }
        tile.a += tile.pairs * parts->pair_words;
        tile.totals += 2 * tile.pairs * parts->width;
        tile.prefetch += fetched;
    }
}

void tn_strassen_multiply(const tn_strassen_work *work, const tn_product_task *task) {
    const layout parts = lay_out(work->blocks, work->rows);
    const tn_tile *whole = &task->tile;
    const int64_t block_words = (work->blocks.words + 1) * parts.width / 2;
    float *bias = memset(work->memory + parts.bias_at, 0, (size_t)parts.width * sizeof(float));
    for (int64_t column = 0; column < whole->columns; column += parts.width) {
        const tn_tile strip = tn_tile_columns(*whole, column, parts.width);
        if (strip.bias) {
            memcpy(bias, strip.bias, (size_t)strip.columns * sizeof(float));
        }
        const float *next_strip = column + parts.width < whole->columns
                                      ? strip.b + parts.width * whole->b_rows
                                      : task->next_b;
        for (int64_t block = 0; block < work->blocks.count; block++) {
            multiply_block(work, &parts, strip, block,
                           block + 1 < work->blocks.count ? strip.b + (block + 1) * block_words
                                                          : next_strip);
        }
    }
}
