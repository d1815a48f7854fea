#include "kernels/integer_tile.h"

#include "kernels/isa/tile_template.h"
#include "simd/integer.h"

#include <math.h>

/* The elements that make a vector of words. */
#define STEP ((int64_t)2 * TN_LANES)
/* Between these, a block's squares and its factor are normal floats. */
#define LEAST_SQUARES 1e-30F
#define MOST_SQUARES 1e34F

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum) {
    return tn_vf_dot(a, b, sum);
}

TN_ALWAYS_INLINE void multiply_panel(const tn_tile *tile, int64_t column, extent e) {
    tn_vf totals[TN_TILE_ROWS][VECTORS];
    cursor at = begin(tile, totals, column, e);
    const int64_t words = tile->depth;
    const bool raw = tile->segments == 0;
    for (int64_t block = 0; block < tile->segments + raw; block++) {
        /* The totals wait in memory, which leaves the registers to the sums. */
        __asm__("" : "+m"(totals));
        tn_vf sums[TN_TILE_ROWS][VECTORS];
        TN_UNROLL(24)
        for (int i = 0; i < e.rows * e.vectors; i++) {
            sums[i / e.vectors][i % e.vectors] = tn_vf_zero();
        }
        int64_t offset = block * (words + 1);
        accumulate_run(tile, sums, offset, words, &at, e);
        TN_UNROLL(6)
        for (int r = 0; r < e.rows; r++) {
            TN_UNROLL(4)
            for (int64_t v = 0; v < e.vectors; v++) {
                if (raw) {
                    totals[r][v] = sums[r][v];
                } else {
                    tn_vf sum =
                        tn_vf_mul(tn_vf_from_int32(sums[r][v]), tn_vf_load(at.b + v * TN_LANES));
                    totals[r][v] =
                        tn_vf_fma(sum, tn_vf_splat(tile->a[r][offset + words]), totals[r][v]);
                }
            }
        }
        at.b += raw ? 0 : (int64_t)e.vectors * TN_LANES;
    }
    finish(tile, totals, column, e);
}

/* The vector at `at` of a block of `count` elements, balanced, with zeros beyond its end. */
TN_ALWAYS_INLINE tn_vf balanced(const float *x, const float *balance, int64_t at, int64_t count,
                                bool whole) {
    if (whole) {
        return tn_vf_mul(tn_vf_load(x + at), tn_vf_load(balance + at));
    }
    at = tn_min(at, count);
    int64_t lanes = tn_min(count - at, TN_LANES);
    return tn_vf_mul(tn_vf_load_partial(x + at, lanes), tn_vf_load_partial(balance + at, lanes));
}

TN_ALWAYS_INLINE void measure(tn_vf v, tn_vf *squares, tn_vf *largest) {
    *squares = tn_vf_fma(v, v, *squares);
    *largest = tn_vf_max(*largest, tn_vf_abs(v));
}

TN_ALWAYS_INLINE void measure_block(const float *x, const float *balance, int64_t count,
                                    tn_vf *all_squares, tn_vf *all_largest) {
    const int64_t whole = count - count % STEP;
    tn_vf squares[2] = {tn_vf_zero(), tn_vf_zero()};
    tn_vf largest[2] = {tn_vf_zero(), tn_vf_zero()};
    for (int64_t at = 0; at < whole; at += STEP) {
        measure(balanced(x, balance, at, count, true), &squares[0], &largest[0]);
        measure(balanced(x, balance, at + TN_LANES, count, true), &squares[1], &largest[1]);
    }
    if (whole < count) {
        measure(balanced(x, balance, whole, count, false), &squares[0], &largest[0]);
        measure(balanced(x, balance, whole + TN_LANES, count, false), &squares[1], &largest[1]);
    }
    *all_squares = tn_vf_add(squares[0], squares[1]);
    *all_largest = tn_vf_max(largest[0], largest[1]);
}

TN_ALWAYS_INLINE void round_block(float *words, int64_t word_count, const float *x,
                                  const float *balance, int64_t count, tn_vf scale,
                                  uintptr_t ahead) {
    const int64_t whole = count - count % STEP;
    float *word = words;
    for (int64_t at = 0; at < whole; at += STEP, word += TN_LANES) {
        TN_UNROLL(2)
        for (int64_t line = 0; line < STEP; line += LINE_FLOATS) {
            __builtin_prefetch((const void *)(ahead + (uintptr_t)(at + line) * sizeof(float)));
        }
        tn_vf_store_int16(word, tn_vf_mul(balanced(x, balance, at, count, true), scale),
                          tn_vf_mul(balanced(x, balance, at + TN_LANES, count, true), scale));
    }
    for (int64_t at = whole; at < 2 * word_count; at += STEP) {
        float rest[TN_LANES];
        tn_vf_store_int16(rest, tn_vf_mul(balanced(x, balance, at, count, false), scale),
                          tn_vf_mul(balanced(x, balance, at + TN_LANES, count, false), scale));
        tn_vf_store_partial(words + at / 2, tn_vf_load(rest),
                            tn_min(word_count - at / 2, TN_LANES));
    }
}

/* One block of each row. Their scales are found side by side, since one alone would wait on its
 * sum, its square root and its division. */
static void quantize_blocks(const tn_float_rows *rows, int64_t block) {
    const tn_blocks blocks = rows->blocks;
    const int64_t first = tn_min(block * 2 * blocks.words, blocks.depth);
    const int64_t count = tn_min(2 * blocks.words, blocks.depth - first);
    const float *balance = rows->balance + first;
    const int64_t next = block + 1 < blocks.count ? first + count : rows->next_offset;
    tn_vf squares[TN_LANES];
    tn_vf largest[TN_LANES];
    for (int64_t i = 0; i < TN_LANES; i++) {
        squares[i] = largest[i] = tn_vf_zero();
        if (i < rows->count) {
            measure_block(rows->x[i] + first, balance, count, &squares[i], &largest[i]);
        }
    }
    tn_vf_transpose(squares);
    tn_vf_transpose(largest);
    TN_UNROLL(16)
    for (int64_t i = TN_LANES - 1; i > 0; i--) {
        squares[i / 2] = tn_vf_add(squares[i / 2], squares[i]);
        largest[i / 2] = tn_vf_max(largest[i / 2], largest[i]);
    }
    const tn_vf by_norm = tn_vf_mul(tn_vf_sqrt(squares[0]), tn_vf_splat(1 / TN_BLOCK_NORM));
    const tn_vf factor = tn_vf_max(by_norm, tn_vf_mul(largest[0], tn_vf_splat(1 / rows->range)));
    float sums[TN_LANES];
    float factors[TN_LANES];
    float scales[TN_LANES];
    tn_vf_store(sums, squares[0]);
    tn_vf_store(factors, factor);
    tn_vf_store(scales, tn_vf_zero_if(tn_vf_equal(factor, tn_vf_zero()),
                                      tn_vf_div(tn_vf_splat(1), factor)));
    for (int64_t i = 0; i < rows->count; i++) {
        if ((sums[i] > LEAST_SQUARES && sums[i] < MOST_SQUARES) ||
            (sums[i] == 0 && largest[0][i] == 0)) {
            float *words =
                rows->words + i * tn_quantized_words(blocks) + block * (blocks.words + 1);
            round_block(words, blocks.words, rows->x[i] + first, balance, count,
                        tn_vf_splat(scales[i]),
                        (uintptr_t)rows->x[i] + (uintptr_t)next * sizeof(float));
            words[blocks.words] = factors[i];
        } else {
            rows->fits[i] = false;
        }
    }
}

static void quantize_rows(const tn_float_rows *rows) {
    for (int64_t i = 0; i < rows->count; i++) {
        rows->fits[i] = true;
    }
    for (int64_t block = 0; block < rows->blocks.count; block++) {
        quantize_blocks(rows, block);
    }
}

static void activate_row(tn_activation activation, float *row, int64_t count) {
    activate(&(tn_tile){.c = row, .columns = count, .activation = activation}, 1);
}

const tn_integer_tile_kernels TN_ISA_KERNELS(integer_tile) = {
    .lanes = TN_LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = TILE_MULTIPLIERS,
    .quantize_rows = quantize_rows,
    .activate = activate_row,
};
