#include "kernels/sparse.h"

#include "kernels/sparse_tile.h"

#include <string.h>

enum {
    /* A strip of this many rows of floats takes half of the L1 cache. */
    FLOAT_PIECE = 64,
    /* With fewer, bringing b into the L1 cache takes longer than the zeros would. */
    MIN_ROWS = 16,
    MIN_DEPTH = 32,
    MIN_WORK = 1 << 20,
    SAMPLES = 8,
    SAMPLE_FLOATS = 64
};

int64_t tn_sparse_strip_width(void) {
    return TN_STRIP_VECTORS * tn_select_tile_kernels()->lanes;
}

bool tn_sparse_takes_matrix(int64_t rows, int64_t columns) {
    /* The tile has been measured with AVX2 alone. */
    return tn_cpu_isa() == TN_ISA_AVX2 && rows >= MIN_DEPTH && columns >= tn_sparse_strip_width();
}

bool tn_may_skip_zeros(const tn_product *p) {
    return p->skips_zeros && p->rows >= MIN_ROWS && tn_sparse_takes_matrix(p->depth, p->columns) &&
           (double)p->batch * (double)p->rows * (double)p->columns *
                   (double)(p->segments * p->depth) >=
               MIN_WORK;
}

/* The share of a that is not zero, in a few runs from all over it. */
static double sample_density(const tn_product *p) {
    const int64_t length = tn_min(p->depth, SAMPLE_FLOATS);
    int nonzeros = 0;
    for (int64_t i = 0; i < SAMPLES; i++) {
        const float *run = p->a + tn_index_map_offset(&p->a_batch, p->batch * i / SAMPLES) +
                           tn_index_map_offset(&p->a_rows, p->rows * (2 * i + 1) / SAMPLES / 2) +
                           (p->segments > 1 ? p->segment_offsets[i % p->segments] : 0) +
                           (p->depth - length) * i / SAMPLES;
        for (int64_t k = 0; k < length; k++) {
            nonzeros += run[k] != 0;
        }
    }
    return nonzeros / (double)(SAMPLES * length);
}

bool tn_skipping_zeros_pays(const tn_product *p) {
    if (!tn_may_skip_zeros(p)) {
        return false;
    }
    const double density = sample_density(p);
    const bool pairs = p->kind == TN_PRODUCT_QUANTIZED;
    /* In steps of this tile, for each word of a: listing it, and a step of the usual tile. */
    const double listing = 0.12 * (double)tn_sparse_strip_width() / (double)p->columns;
    return (pairs ? density * (2 - density) : density) + listing < (pairs ? 0.85 : 0.67);
}

/* The parts of the memory, in words. It starts with the block of rows that is listed. */
typedef struct layout {
    int64_t bias_at;
    int64_t totals_at;
    int64_t offsets_at;
    int64_t lists_at;
} layout;

static layout lay_out(int64_t rows) {
    const int64_t offsets_at = 16 + (1 + rows) * tn_sparse_strip_width();
    return (layout){16, 16 + tn_sparse_strip_width(), offsets_at,
                    offsets_at + tn_round_up(2 * (rows + TN_ROWS_AHEAD), 16)};
}

int64_t tn_sparse_words(int64_t rows, int64_t segments, int64_t depth) {
    /* A pass may end in a short piece too, and has at least eight whole ones. */
    const int64_t pieces = segments * (tn_ceil_div(depth, FLOAT_PIECE) + depth / FLOAT_PIECE / 8);
    return lay_out(rows).lists_at +
           rows * pieces * tn_list_bytes(FLOAT_PIECE) / (int64_t)sizeof(float);
}

void tn_sparse_forget(float *memory) {
    *(int64_t *)memory = -1;
}

void tn_sparse_begin(tn_sparse_rows *rows, const tn_product_task *task) {
    int64_t *listed = (int64_t *)rows->memory;
    rows->are_listed = *listed == task->row_block;
    if (rows->are_listed) {
        return;
    }
    *listed = task->tile.columns >= tn_sparse_strip_width() ? task->row_block : -1;
    int64_t *offsets = (int64_t *)(rows->memory + lay_out(rows->count).offsets_at);
    tn_index_walk walk = tn_index_walk_from(rows->map, rows->first);
    for (int64_t r = 0; r < rows->count + TN_ROWS_AHEAD; r++) {
        offsets[r] = r < rows->count ? tn_index_walk_next(&walk) : offsets[r - rows->count];
    }
}

/* One strip, for which `strip` is set up. Gives the end of its lists. */
static uint8_t *multiply_strip(const tn_tile *strip, const tn_sparse_rows *rows,
                               tn_sparse_piece piece, bool lists, const float *next_b) {
    const tn_sparse_tile_kernels *kernels = tn_usable_sparse_tile_kernels();
    const int64_t width = tn_select_tile_kernels()->panel_width;
    const int64_t pieces = rows->are_integers ? 1 : tn_ceil_div(strip->depth, FLOAT_PIECE);
    tn_sparse_tile tile = {.piece = piece,
                           .b = strip->b + strip->b_first_row * width,
                           .panel_stride = strip->b_rows * width,
                           .start = rows->memory + lay_out(rows->count).bias_at,
                           .totals = rows->memory + lay_out(rows->count).totals_at};
    for (int64_t segment = 0; segment < strip->segments; segment++) {
        const float *a = piece.a + (rows->are_integers ? segment * (strip->depth + 1)
                                                       : strip->segment_offsets[segment]);
        for (int64_t i = 0; i < pieces; i++) {
            const bool is_last = segment == strip->segments - 1 && i == pieces - 1;
            tile.piece.a = a + i * FLOAT_PIECE;
            tile.piece.words = rows->are_integers
                                   ? strip->depth
                                   : tn_min(FLOAT_PIECE, strip->depth - i * FLOAT_PIECE);
            const float *following = tile.b + (tile.piece.words + rows->are_integers) * width;
            tile.next_b = (uintptr_t)(is_last ? next_b : following);
            tile.result = is_last ? strip : NULL;
            if (lists) {
                kernels->list(&tile.piece);
            }
            (rows->are_integers ? kernels->multiply_integers : kernels->multiply_floats)(&tile);
            tile.piece.lists += piece.rows * tn_list_bytes(tile.piece.words);
            tile.b = following;
            tile.start = tile.totals;
            tile.start_stride = strip->columns;
        }
    }
    return tile.piece.lists;
}

void tn_sparse_multiply(const tn_blocking *plan, tn_tile tile, tn_sparse_rows *rows, int64_t offset,
                        const float *next_b) {
    const int64_t width = tn_sparse_strip_width();
    const int64_t whole = tile.columns - tile.columns % width;
    const layout parts = lay_out(rows->count);
    uint8_t *lists = (uint8_t *)(rows->memory + parts.lists_at);
    const tn_sparse_piece piece = {.a = rows->a + offset,
                                   .row_offsets =
                                       (const int64_t *)(rows->memory + parts.offsets_at),
                                   .rows = rows->count,
                                   .lists = lists + rows->listed_bytes};
    float *bias = memset(rows->memory + parts.bias_at, 0, (size_t)width * sizeof(float));
    for (int64_t column = 0; column < whole; column += width) {
        const tn_tile strip = tn_tile_columns(tile, column, width);
        if (strip.bias) {
            memcpy(bias, strip.bias, (size_t)width * sizeof(float));
        }
        const float *next = column + width < tile.columns
                                ? strip.b + width * tile.b_rows +
                                      tile.b_first_row * tn_select_tile_kernels()->panel_width
                                : next_b;
        rows->listed_bytes =
            multiply_strip(&strip, rows, piece, column == 0 && !rows->are_listed, next) - lists;
    }
    if (whole < tile.columns) {
        tn_blocking_run_tiles(plan, tn_tile_columns(tile, whole, tile.columns - whole), piece.a,
                              rows->map, rows->first, rows->count, NULL);
    }
}
