#include "kernels/integer_tile.h"

#include "kernels/isa/tile_template.h"
#include "simd/integer.h"

#include <math.h>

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
#pragma GCC unroll 24
        for (int i = 0; i < e.rows * e.vectors; i++) {
            sums[i / e.vectors][i % e.vectors] = tn_vf_zero();
        }
        int64_t offset = block * (words + 1);
        accumulate_run(tile, sums, offset, words, &at, e);
#pragma GCC unroll 6
        for (int r = 0; r < e.rows; r++) {
#pragma GCC unroll 4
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

static bool quantize_block(float *words, int64_t word_count, const float *x, const float *balance,
                           int64_t count) {
    const int64_t step = 2 * (int64_t)TN_LANES;
    const int64_t whole = count - count % step;
    tn_vf squares[2] = {tn_vf_zero(), tn_vf_zero()};
    tn_vf largest[2] = {tn_vf_zero(), tn_vf_zero()};
    for (int64_t at = 0; at < whole; at += step) {
        measure(balanced(x, balance, at, count, true), &squares[0], &largest[0]);
        measure(balanced(x, balance, at + TN_LANES, count, true), &squares[1], &largest[1]);
    }
    if (whole < count) {
        measure(balanced(x, balance, whole, count, false), &squares[0], &largest[0]);
        measure(balanced(x, balance, whole + TN_LANES, count, false), &squares[1], &largest[1]);
    }
    float sum = tn_vf_sum(tn_vf_add(squares[0], squares[1]));
    float top = tn_vf_largest(tn_vf_max(largest[0], largest[1]));
    bool zero = sum == 0 && top == 0;
    if (!zero && !(sum > LEAST_SQUARES && sum < MOST_SQUARES)) {
        return false;
    }
    float by_norm = sqrtf(sum) * (1 / TN_BLOCK_NORM);
    float by_range = top * (1.0F / INT16_MAX);
    float factor = by_norm > by_range ? by_norm : by_range;
    tn_vf scale = tn_vf_splat(zero ? 0 : 1 / factor);
    for (int64_t at = 0; at < whole; at += step) {
        tn_vf_store_int16(words + at / 2, tn_vf_mul(balanced(x, balance, at, count, true), scale),
                          tn_vf_mul(balanced(x, balance, at + TN_LANES, count, true), scale));
    }
    for (int64_t at = whole; at < 2 * word_count; at += step) {
        tn_vf_store_int16(words + at / 2, tn_vf_mul(balanced(x, balance, at, count, false), scale),
                          tn_vf_mul(balanced(x, balance, at + TN_LANES, count, false), scale));
    }
    words[word_count] = factor;
    return true;
}

static bool quantize_row(float *words, const float *x, const float *balance,
                         const tn_blocks *blocks) {
    bool fits = true;
    for (int64_t block = 0; block < blocks->count; block++) {
        int64_t first = tn_min(block * 2 * blocks->words, blocks->depth);
        fits &= quantize_block(words + block * (blocks->words + 1), blocks->words, x + first,
                               balance + first, tn_min(2 * blocks->words, blocks->depth - first));
    }
    return fits;
}

static void activate_row(tn_activation activation, float *row, int64_t count) {
    activate(&(tn_tile){.c = row, .columns = count, .activation = activation}, 1);
}

const tn_integer_tile_kernels TN_ISA_KERNELS(integer_tile) = {
    .lanes = TN_LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = TILE_MULTIPLIERS,
    .quantize_row = quantize_row,
    .activate = activate_row,
};
