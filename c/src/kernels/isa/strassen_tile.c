/* With rows a1 and a2, panels b1 and b2, and halves l and h, the products are:
 *
 *   0  (a1l + a2h)(b1l - b2h)     4  (a1l + a1h) b2h
 *   1  (a2l + a2h) b1l            5  (a2l - a1l)(b1l - b2l)
 *   2  a1l (b2l - b2h)            6  (a1h - a2h)(b1h - b2h)
 *   3  a2h (b1h - b1l)
 *
 * These are Strassen's with b2 negated, so that one loop makes every combination of b. */
#include "kernels/strassen_tile.h"

#include "kernels/isa/activate.h"
#include "kernels/isa/tile_steps.h"
#include "simd/bytes.h"

#define LINE_BYTES 64

TN_ALWAYS_INLINE tn_vhalves load_halves(const float *source) {
    return (tn_vhalves)tn_vf_load(source);
}

static void combine_rows(float *pair, int64_t block_stride, const float *upper, const float *lower,
                         tn_blocks blocks) {
    const int64_t half = blocks.words / 2;
    const int64_t room = tn_half_words(blocks, TN_LANES);
    for (int64_t block = 0; block < blocks.count; block++) {
        for (int64_t k = 0; k < half; k += TN_LANES) {
            const tn_vhalves a1l = load_halves(upper + k);
            const tn_vhalves a1h = load_halves(upper + half + k);
            const tn_vhalves a2l = load_halves(lower + k);
            const tn_vhalves a2h = load_halves(lower + half + k);
            const tn_vhalves combined[] = {a1l + a2h, a2l + a2h, a1l,      a2h,
                                           a1l + a1h, a2l - a1l, a1h - a2h};
            TN_UNROLL(7)
            for (int64_t i = 0; i < TN_STRASSEN_PRODUCTS; i++) {
                tn_vf_store(pair + i * room + k, (tn_vf)combined[i]);
            }
        }
        pair[TN_STRASSEN_PRODUCTS * room] = upper[blocks.words];
        pair[TN_STRASSEN_PRODUCTS * room + 1] = lower[blocks.words];
        pair += block_stride;
        upper += blocks.words + 1;
        lower += blocks.words + 1;
    }
}

typedef tn_vwords tile_sums[TN_TILE_ROWS][VECTORS];

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum) {
    return tn_vf_dot(a, b, sum);
}

/* Makes a combination of b while it multiplies by it, which hides the time of the stores. */
TN_ALWAYS_INLINE void combine_and_accumulate(const tn_strassen_tile *tile, int64_t product,
                                             tn_vf sums[TN_TILE_ROWS][VECTORS],
                                             const float *const *a, int64_t offset, extent e) {
    enum {
        B1L,
        B1H,
        B2L,
        B2H,
        NONE
    };
    static const uint8_t terms[TN_STRASSEN_PRODUCTS][2] = {
        {B1L, B2H}, {B1L, NONE}, {B2L, B2H}, {B1H, B1L}, {B2H, NONE}, {B1L, B2L}, {B1H, B2H}};
    static const float zeros[TN_MAX_BLOCK_DEPTH / 4 * PANEL_WIDTH] = {0};
    const int64_t size = tile->blocks.words / 2 * PANEL_WIDTH;
    const float *second = tile->panel + tn_quantized_words(tile->blocks) * PANEL_WIDTH;
    const float *const halves[] = {tile->panel, tile->panel + size, second, second + size, zeros};
    const float *plus = halves[terms[product][0]];
    const float *minus = halves[terms[product][1]];
    float *b = tile->combinations + product * size;
    for (int64_t at = 0, k = offset; at < size; at += PANEL_WIDTH, k++) {
        TN_OPAQUE(at);
        TN_OPAQUE(k);
        float combined[PANEL_WIDTH];
        TN_UNROLL(4)
        for (int64_t v = 0; v < PANEL_WIDTH; v += TN_LANES) {
            const tn_vf one = (tn_vf)(load_halves(plus + at + v) - load_halves(minus + at + v));
            tn_vf_store(combined + v, one);
            tn_vf_store(b + at + v, one);
        }
        accumulate(sums, a, k, combined, e);
    }
}

TN_ALWAYS_INLINE void multiply_halves(const tn_strassen_tile *tile, tile_sums *products, int pairs,
                                      bool combines) {
    const extent e = {.rows = pairs, .vectors = VECTORS};
    const int64_t half = tile->blocks.words / 2;
    const int64_t room = tn_half_words(tile->blocks, TN_LANES);
    const int64_t pair_words = tn_pair_words(tile->blocks, TN_LANES);
    /* The next tile's rows follow these, and have a word for each step and row, and a few more. */
    tn_tile rows = {.prefetch_step = TN_TILE_ROWS * sizeof(float) + 1};
    TN_UNROLL(6)
    for (int r = 0; r < pairs; r++) {
        rows.a[r] = tile->a + r * pair_words;
        TN_OPAQUE(rows.a[r]);
    }
    cursor at = {.b = tile->combinations, .ahead = (uintptr_t)(tile->a + pairs * pair_words)};
    uintptr_t ahead = tile->prefetch;
    for (int64_t i = 0; i < TN_STRASSEN_PRODUCTS; i++) {
        for (int64_t left = tile->prefetch_lines; left > 0; left--, ahead += LINE_BYTES) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            __builtin_prefetch((const void *)(ahead + tile->prefetch_gap), 0, 2);
        }
        tn_vf sums[TN_TILE_ROWS][VECTORS];
        TN_UNROLL(24)
        for (int j = 0; j < pairs * VECTORS; j++) {
            sums[j / VECTORS][j % VECTORS] = tn_vf_zero();
        }
        if (combines) {
            combine_and_accumulate(tile, i, sums, rows.a, i * room, e);
        } else {
            accumulate_run(&rows, sums, i * room, half, &at, e);
        }
        TN_UNROLL(24)
        for (int j = 0; j < pairs * VECTORS; j++) {
            products[i][j / VECTORS][j % VECTORS] = (tn_vwords)sums[j / VECTORS][j % VECTORS];
        }
    }
}

/* Makes the four sums of each pair of rows and of vectors, and adds them to the totals. */
TN_ALWAYS_INLINE void add_products(tn_strassen_tile tile, tile_sums *m) {
    const int64_t pair_words = tn_pair_words(tile.blocks, TN_LANES);
    const float *a_factors = tile.a + pair_words - TN_LANES;
    tn_vf b_factors[2 * VECTORS];
    TN_UNROLL(8)
    for (int64_t v = 0; v < (int64_t)2 * VECTORS; v++) {
        b_factors[v] = tn_vf_load(
            tile.panel +
            (v / VECTORS * tn_quantized_words(tile.blocks) + tile.blocks.words) * PANEL_WIDTH +
            v % VECTORS * TN_LANES);
    }
    for (int64_t r = 0; r < tile.pairs; r++) {
        const tn_vf factors[2] = {tn_vf_splat(a_factors[0]), tn_vf_splat(a_factors[1])};
        TN_UNROLL(4)
        for (int64_t v = 0; v < VECTORS; v++) {
            const tn_vwords sums[2][2] = {
                {m[0][r][v] + m[3][r][v] + m[4][r][v] + m[6][r][v], m[2][r][v] + m[4][r][v]},
                {m[1][r][v] + m[3][r][v], m[1][r][v] - m[0][r][v] + m[2][r][v] - m[5][r][v]}};
            TN_UNROLL(4)
            for (int64_t i = 0; i < 4; i++) {
                const int64_t row = i / 2;
                const int64_t vector = i % 2 * VECTORS + v;
                const tn_vf sum =
                    tn_vf_mul(tn_vf_from_int32((tn_vf)sums[row][i % 2]), b_factors[vector]);
                const tn_vf start =
                    tn_vf_load(tile.start + row * tile.start_stride + vector * TN_LANES);
                tn_vf_store(tile.totals + row * 2 * PANEL_WIDTH + vector * TN_LANES,
                            tn_vf_fma(sum, factors[row], start));
            }
        }
        a_factors += pair_words;
        tile.start += 2 * tile.start_stride;
        tile.totals += 4 * PANEL_WIDTH;
    }
}

static void multiply(const tn_strassen_tile *tile) {
    tile_sums products[TN_STRASSEN_PRODUCTS];
    if (tile->is_first) {
        multiply_halves(tile, products, TN_LEAST_PAIRS, true);
    } else if (tile->pairs == TN_TILE_ROWS) {
        multiply_halves(tile, products, TN_TILE_ROWS, false);
    } else {
        multiply_halves(tile, products, TN_LEAST_PAIRS, false);
    }
    add_products(*tile, products);
}

static void finish(const tn_tile *given, const float *totals, int64_t rows) {
    const tn_tile tile = *given;
    const bool clips = tile.activation.kind == TN_ACTIVATION_CLIP;
    for (int64_t r = 0; r < rows; r++, totals += 2 * PANEL_WIDTH) {
        TN_UNROLL(8)
        for (int64_t column = 0; column < 2 * PANEL_WIDTH; column += TN_LANES) {
            const int64_t at = r * tile.c_stride + column;
            tn_vf sum = tn_vf_load(totals + column);
            sum = tile.addend ? tn_vf_add(sum, tn_vf_load(tile.addend + at)) : sum;
            sum = clips ? tn_vf_clamp(sum, tile.activation.alpha, tile.activation.beta) : sum;
            tn_vf_store(tile.c + at, sum);
        }
    }
    if (tn_activation_is_costly(tile.activation)) {
        tn_activate_rows(tile.activation, tile.c, tile.c, rows, 2 * PANEL_WIDTH, tile.c_stride);
    }
}

const tn_strassen_tile_kernels TN_ISA_KERNELS(strassen_tile) = {combine_rows, multiply, finish};
