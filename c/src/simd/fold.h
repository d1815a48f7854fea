/* Combines the lanes of each of TN_LANES vectors, and gives the results side by side. */
#ifndef TN_SIMD_FOLD_H
#define TN_SIMD_FOLD_H

#include "simd/simd.h"

/* The even or the odd parts of a and then of b. The parts are the floats within each four, or else
 * the fours. */
TN_ALWAYS_INLINE tn_vf tn_vf_every_other(tn_vf a, tn_vf b, int odd, int of_fours) {
#if defined(TN_SIMD_AVX512)
    if (of_fours) {
        return odd ? _mm512_shuffle_f32x4(a, b, 0xDD) : _mm512_shuffle_f32x4(a, b, 0x88);
    }
    return odd ? _mm512_shuffle_ps(a, b, 0xDD) : _mm512_shuffle_ps(a, b, 0x88);
#elif defined(TN_SIMD_AVX2)
    if (of_fours) {
        return odd ? _mm256_permute2f128_ps(a, b, 0x31) : _mm256_permute2f128_ps(a, b, 0x20);
    }
    return odd ? _mm256_shuffle_ps(a, b, 0xDD) : _mm256_shuffle_ps(a, b, 0x88);
#else
    (void)of_fours;
    return (tn_vf){a[odd], a[2 + odd], b[odd], b[2 + odd]};
#endif
}

/* It overwrites `rows`. */
TN_ALWAYS_INLINE tn_vf tn_vf_fold_each(tn_vf rows[TN_LANES], tn_vf (*combine)(tn_vf, tn_vf)) {
    TN_UNROLL(4)
    for (int64_t count = TN_LANES / 2; count > 0; count /= 2) {
        const int of_fours = count < TN_LANES / 4;
        TN_UNROLL(8)
        for (int64_t i = 0; i < count; i++) {
            rows[i] = combine(tn_vf_every_other(rows[2 * i], rows[2 * i + 1], 0, of_fours),
                              tn_vf_every_other(rows[2 * i], rows[2 * i + 1], 1, of_fours));
        }
    }
    return rows[0];
}

#endif
