#include "kernels/integer_rows.h"

#include "simd/fold.h"
#include "simd/integer.h"

/* The elements that make a vector of words. */
#define STEP ((int64_t)2 * TN_LANES)
#define LINE_FLOATS 16
/* The rows that share a loop, and its loads of the balances. */
#define GROUP 4
/* Between these, a block's squares and its factor are normal floats. */
#define LEAST_SQUARES 1e-30F
#define MOST_SQUARES 1e34F

/* One block of a group of rows. */
typedef struct group {
    const float *x[GROUP];
    const float *balance;
    int64_t count;
} group;

TN_ALWAYS_INLINE group group_at(const tn_float_rows *rows, int64_t row, int64_t block) {
    const int64_t size = 2 * rows->blocks.words;
    const int64_t first = tn_min(block * size, rows->blocks.depth);
    group g = {.balance = rows->balance + first, .count = tn_min(size, rows->blocks.depth - first)};
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        g.x[i] = rows->x[row + i] + first;
    }
    return g;
}

TN_ALWAYS_INLINE void measure_vectors(const group *g, int64_t at, int64_t lanes, tn_vf *squares,
                                      tn_vf *largest) {
    const tn_vf balance = tn_vf_load_lanes(g->balance + at, lanes);
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        const tn_vf v = tn_vf_mul(tn_vf_load_lanes(g->x[i] + at, lanes), balance);
        squares[i] = tn_vf_fma(v, v, squares[i]);
        largest[i] = tn_vf_max(largest[i], tn_vf_abs(v));
    }
}

TN_ALWAYS_INLINE void measure_group(group g, tn_vf *all_squares, tn_vf *all_largest) {
    tn_vf squares[GROUP] = {0};
    tn_vf largest[GROUP] = {0};
    int64_t at = 0;
    for (; at + TN_LANES <= g.count; at += TN_LANES) {
        measure_vectors(&g, at, TN_LANES, squares, largest);
    }
    if (at < g.count) {
        measure_vectors(&g, at, (g.count - at) & (TN_LANES - 1), squares, largest);
    }
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        all_squares[i] = squares[i];
        all_largest[i] = largest[i];
    }
}

/* Makes a vector of words for each row, with zeros beyond the end of the block. */
TN_ALWAYS_INLINE void round_step(const group *g, int64_t at, bool whole, const tn_vf *scales,
                                 float *words, int64_t stride) {
    int64_t places[2];
    int64_t lanes[2];
    tn_vf balances[2];
    TN_UNROLL(2)
    for (int64_t v = 0; v < 2; v++) {
        places[v] = whole ? at + v * TN_LANES : tn_min(at + v * TN_LANES, g->count);
        lanes[v] = whole ? TN_LANES : tn_min(g->count - places[v], TN_LANES);
        balances[v] = tn_vf_load_lanes(g->balance + places[v], lanes[v]);
    }
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        const tn_vf low = tn_vf_mul(tn_vf_load_lanes(g->x[i] + places[0], lanes[0]), balances[0]);
        const tn_vf high = tn_vf_mul(tn_vf_load_lanes(g->x[i] + places[1], lanes[1]), balances[1]);
        tn_vf_store_int16(words + i * stride, tn_vf_mul(low, scales[i]),
                          tn_vf_mul(high, scales[i]));
    }
}

/* Meanwhile it fetches what lies `ahead` elements further. */
TN_ALWAYS_INLINE void round_group(group g, const float *scales, const float *factors, float *words,
                                  tn_blocks blocks, int64_t ahead) {
    const int64_t stride = tn_row_words(blocks, TN_LANES);
    tn_vf splats[GROUP];
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        splats[i] = tn_vf_splat(scales[i]);
    }
    float *word = words;
    int64_t at = 0;
    for (; at + STEP <= g.count; at += STEP, word += TN_LANES) {
        TN_UNROLL(8)
        for (int64_t i = 0; i < GROUP * tn_ceil_div(STEP, LINE_FLOATS); i++) {
            const int64_t next = ahead + at + i / GROUP * LINE_FLOATS;
            __builtin_prefetch(
                (const void *)((uintptr_t)g.x[i % GROUP] + (uintptr_t)next * sizeof(float)));
        }
        round_step(&g, at, true, splats, word, stride);
    }
    for (; at < 2 * blocks.words; at += STEP, word += TN_LANES) {
        round_step(&g, at, false, splats, word, stride);
    }
    TN_UNROLL(4)
    for (int64_t i = 0; i < GROUP; i++) {
        words[i * stride + blocks.words] = factors[i];
    }
}

/* One block of each row. Their scales are found side by side, since one alone would wait on its
 * sum, its square root and its division. Gives zero for the rows that fit. */
TN_ALWAYS_INLINE tn_vf quantize_blocks(const tn_float_rows *rows, int64_t block) {
    const tn_blocks blocks = rows->blocks;
    tn_vf squares[TN_LANES];
    tn_vf largest[TN_LANES];
    for (int64_t row = 0; row < TN_LANES; row += GROUP) {
        measure_group(row < rows->count ? group_at(rows, row, block) : (group){0}, squares + row,
                      largest + row);
    }
    const tn_vf row_squares = tn_vf_fold_each(squares, tn_vf_add);
    const tn_vf row_largest = tn_vf_fold_each(largest, tn_vf_max);
    const tn_vf by_norm = tn_vf_mul(tn_vf_sqrt(row_squares), tn_vf_splat(1 / TN_BLOCK_NORM));
    const tn_vf factor = tn_vf_max(tn_vf_mul(row_largest, tn_vf_splat(1 / rows->range)), by_norm);
    const tn_vmask is_zero = tn_vf_equal(factor, tn_vf_zero());
    float factors[TN_LANES];
    float scales[TN_LANES];
    tn_vf_store(factors, factor);
    tn_vf_store(scales, tn_vf_zero_if(is_zero, tn_vf_div(tn_vf_splat(1), factor)));
    const int64_t ahead =
        block + 1 < blocks.count ? 2 * blocks.words : rows->next_offset - 2 * block * blocks.words;
    for (int64_t row = 0; row < rows->count; row += GROUP) {
        round_group(group_at(rows, row, block), scales + row, factors + row,
                    rows->words + row * tn_row_words(blocks, TN_LANES) + block * (blocks.words + 1),
                    blocks, ahead);
    }
    const tn_vf too_small =
        tn_vf_zero_if(tn_vf_less(tn_vf_splat(LEAST_SQUARES), row_squares), row_largest);
    return tn_vf_select(tn_vf_less(row_squares, tn_vf_splat(MOST_SQUARES)), too_small,
                        tn_vf_splat(1));
}

static void quantize(const tn_float_rows *given) {
    const tn_float_rows *restrict rows = given;
    tn_vf misfits = tn_vf_zero();
    for (int64_t block = 0; block < rows->blocks.count; block++) {
        misfits = tn_vf_max(misfits, quantize_blocks(rows, block));
    }
    bool fits[TN_LANES];
    for (int64_t i = 0; i < TN_LANES; i++) {
        fits[i] = misfits[i] == 0;
    }
    memcpy(rows->fits, fits, sizeof fits);
}

const tn_integer_rows_kernels TN_ISA_KERNELS(integer_rows) = {quantize};
