#include "kernels/blend.h"

#include "simd/simd.h"

#include <math.h>

/* Blends `vectors` vectors of `lanes` elements each. */
TN_ALWAYS_INLINE void blend_vectors(bool largest, int64_t vectors, int64_t lanes, float *y,
                                    const float *x, const tn_term *term, const tn_term *end) {
    tn_vf start = tn_vf_splat(largest && term < end ? -INFINITY : 0.0F);
    tn_vf results[4] = {start, start, start, start};
    for (; term < end; term++) {
        tn_vf weight = tn_vf_splat((float)term->weight);
        TN_UNROLL(4)
        for (int64_t j = 0; j < vectors; j++) {
            tn_vf v = tn_vf_load_lanes(x + term->offset + j * TN_LANES, lanes);
            results[j] = largest ? tn_vf_maximum(results[j], tn_vf_mul(weight, v))
                                 : tn_vf_fma(weight, v, results[j]);
        }
    }
    TN_UNROLL(4)
    for (int64_t j = 0; j < vectors; j++) {
        tn_vf_store_partial(y + j * TN_LANES, results[j], lanes);
    }
}

TN_ALWAYS_INLINE void blend_as(bool largest, float *y, const float *x, tn_blend blend) {
    for (int64_t run = 0; run < blend.count; run++, y += blend.length) {
        const tn_term *first = blend.terms + blend.starts[run];
        const tn_term *end = blend.terms + blend.starts[run + 1];
        int64_t i = 0;
        for (; i + 4 * (int64_t)TN_LANES <= blend.length; i += 4 * (int64_t)TN_LANES) {
            blend_vectors(largest, 4, TN_LANES, y + i, x + i, first, end);
        }
        for (; i + TN_LANES <= blend.length; i += TN_LANES) {
            blend_vectors(largest, 1, TN_LANES, y + i, x + i, first, end);
        }
        if (i < blend.length) {
            blend_vectors(largest, 1, blend.length - i, y + i, x + i, first, end);
        }
    }
}

static void blend_floats(float *y, const float *x, const tn_blend *blend) {
    if (blend->largest) {
        blend_as(true, y, x, *blend);
    } else {
        blend_as(false, y, x, *blend);
    }
}

const tn_blend_kernels TN_ISA_KERNELS(blend) = {blend_floats};
