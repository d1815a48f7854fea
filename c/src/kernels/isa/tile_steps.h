/* The innermost loop of a tile, for a file that defines multiply_add. */
#ifndef TN_KERNELS_ISA_TILE_STEPS_H
#define TN_KERNELS_ISA_TILE_STEPS_H

#include "kernels/tile.h"
#include "simd/simd.h"

/* Six rows of this many vectors fill three quarters of the registers. */
#define VECTORS (TN_REGISTERS / 8)
#define PANEL_WIDTH ((int64_t)VECTORS * TN_LANES)
#define LINE_FLOATS 16

/* Which of a tile's registers are in use. All but `last_lanes` are constants. */
typedef struct extent {
    int rows;
    int vectors;
    int64_t last_lanes;
    bool partial;
} extent;

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum);

TN_ALWAYS_INLINE void accumulate(tn_vf sums[TN_TILE_ROWS][VECTORS], const float *const *a,
                                 int64_t k, const float *b, extent e) {
    tn_vf weights[VECTORS];
    TN_UNROLL(4)
    for (int64_t v = 0; v < e.vectors; v++) {
        weights[v] = tn_vf_load(b + v * TN_LANES);
    }
    TN_UNROLL(6)
    for (int r = 0; r < e.rows; r++) {
        tn_vf x = tn_vf_splat(a[r][k]);
        TN_UNROLL(4)
        for (int v = 0; v < e.vectors; v++) {
            sums[r][v] = multiply_add(x, weights[v], sums[r][v]);
        }
    }
}

/* How far one panel's product has come. */
typedef struct cursor {
    const float *b;
    uintptr_t ahead;
    bool prefetches_a; /* a constant */
    uintptr_t a_ahead;
} cursor;

/* Adds the products of `depth` elements of each row of a, from `offset` on. */
TN_ALWAYS_INLINE void accumulate_run(const tn_tile *tile, tn_vf sums[TN_TILE_ROWS][VECTORS],
                                     int64_t offset, int64_t depth, cursor *at, extent e) {
    const int64_t width = (int64_t)e.vectors * TN_LANES;
    const uintptr_t step = tile->prefetch_step;
    const float *a[TN_TILE_ROWS];
    TN_UNROLL(6)
    for (int r = 0; r < e.rows; r++) {
        a[r] = tile->a[r];
    }
    const int64_t last = offset + depth - 1;
    int64_t k = offset;
    while (k < last) {
        __builtin_prefetch((const void *)at->ahead, 0, 2);
        accumulate(sums, a, k, at->b, e);
        if (at->prefetches_a) {
            __builtin_prefetch((const void *)at->a_ahead, 0, 2);
            at->a_ahead += tile->next_a_step;
            TN_OPAQUE(at->a_ahead);
        }
        if (PANEL_WIDTH > LINE_FLOATS) {
            __builtin_prefetch((const void *)(at->ahead + step), 0, 2);
        }
        accumulate(sums, a, k + 1, at->b + width, e);
        at->ahead += 2 * step;
        at->b += 2 * width;
        k += 2;
        TN_OPAQUE(k);
        TN_OPAQUE(at->b);
        TN_OPAQUE(at->ahead);
    }
    if (k == last) {
        accumulate(sums, a, k, at->b, e);
        at->b += width;
    }
}

#endif
