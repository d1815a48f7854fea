#include "kernels/integer_tile.h"

#include "kernels/isa/tile_template.h"
#include "simd/integer.h"

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum) {
    return tn_vf_dot(a, b, sum);
}

/* Unscales a block's sums, and adds them to rows that are `stride` apart. */
TN_ALWAYS_INLINE void add_block(const tn_tile *tile, tn_vf sums[TN_TILE_ROWS][VECTORS],
                                int64_t factor_at, const float *b_factors, const tn_vf *before,
                                int64_t stride, extent e) {
    tn_vf factors[VECTORS];
    TN_UNROLL(4)
    for (int64_t v = 0; v < e.vectors; v++) {
        factors[v] = tn_vf_load(b_factors + v * TN_LANES);
    }
    TN_UNROLL(6)
    for (int r = 0; r < e.rows; r++, before += stride) {
        TN_OPAQUE(before);
        const tn_vf factor = tn_vf_splat(tile->a[r][factor_at]);
        TN_UNROLL(4)
        for (int64_t v = 0; v < e.vectors; v++) {
            sums[r][v] =
                tn_vf_fma(tn_vf_mul(tn_vf_from_int32(sums[r][v]), factors[v]), factor, before[v]);
        }
    }
}

TN_ALWAYS_INLINE void multiply_panel(const tn_tile *tile, int64_t column, extent e) {
    tn_vf sums[TN_TILE_ROWS][VECTORS];
    cursor at = begin(tile, sums, column, e);
    /* The bias, and then the totals, wait in memory, which leaves the registers to the sums. */
    tn_vf totals[TN_TILE_ROWS * VECTORS];
    TN_UNROLL(4)
    for (int64_t v = 0; v < e.vectors; v++) {
        totals[v] = sums[0][v];
    }
    const int64_t words = tile->depth;
    for (int64_t left = tile->segments, offset = 0, stride = 0;; stride = VECTORS) {
        TN_UNROLL(24)
        for (int i = 0; i < e.rows * e.vectors; i++) {
            sums[i / e.vectors][i % e.vectors] = tn_vf_zero();
        }
        accumulate_run(tile, sums, offset, words, &at, e);
        if (left == 0) {
            break;
        }
        add_block(tile, sums, offset + words, at.b, totals, stride, e);
        if (--left == 0) {
            break;
        }
        TN_UNROLL(24)
        for (int i = 0; i < e.rows * e.vectors; i++) {
            totals[i / e.vectors * VECTORS + i % e.vectors] = sums[i / e.vectors][i % e.vectors];
        }
        offset += words + 1;
        at.b += (int64_t)e.vectors * TN_LANES;
    }
    finish(tile, sums, column, e);
}

static void activate_row(tn_activation activation, float *row, int64_t count) {
    activate(&(tn_tile){.c = row, .columns = count, .activation = activation}, 1);
}

const tn_integer_tile_kernels TN_ISA_KERNELS(integer_tile) = {
    .lanes = TN_LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = TILE_MULTIPLIERS,
    .activate = activate_row,
};
