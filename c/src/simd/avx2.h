/* The vocabulary of simd.h in AVX2 with FMA. */
#ifndef TN_SIMD_AVX2_H
#define TN_SIMD_AVX2_H

#include <immintrin.h>
#include <stdint.h>

#define TN_LANES 8
#define TN_REGISTERS 16

typedef __m256 tn_vf;
typedef __m256 tn_vmask;

static inline __m256i tn_first_lanes(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline tn_vf tn_vf_zero(void) {
    return _mm256_setzero_ps();
}

static inline tn_vf tn_vf_splat(float value) {
    return _mm256_set1_ps(value);
}

static inline tn_vf tn_vf_load(const float *source) {
    return _mm256_loadu_ps(source);
}

static inline void tn_vf_store(float *destination, tn_vf v) {
    _mm256_storeu_ps(destination, v);
}

static inline tn_vf tn_vf_load_partial(const float *source, int64_t count) {
    return _mm256_maskload_ps(source, tn_first_lanes(count));
}

static inline void tn_vf_store_partial(float *destination, tn_vf v, int64_t count) {
    /* A masked store takes tens of cycles on AMD's cores. */
    if (count == TN_LANES) {
        tn_vf_store(destination, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(destination, rest);
        rest = _mm256_extractf128_ps(v, 1);
        destination += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(destination, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        destination += 2;
    }
    if (count & 1) {
        _mm_store_ss(destination, rest);
    }
}

static inline tn_vf tn_vf_add(tn_vf a, tn_vf b) {
    return _mm256_add_ps(a, b);
}

static inline tn_vf tn_vf_sub(tn_vf a, tn_vf b) {
    return _mm256_sub_ps(a, b);
}

static inline tn_vf tn_vf_mul(tn_vf a, tn_vf b) {
    return _mm256_mul_ps(a, b);
}

static inline tn_vf tn_vf_div(tn_vf a, tn_vf b) {
    return _mm256_div_ps(a, b);
}

static inline tn_vf tn_vf_sqrt(tn_vf v) {
    return _mm256_sqrt_ps(v);
}

static inline tn_vf tn_vf_abs(tn_vf v) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), v);
}

static inline tn_vf tn_vf_fma(tn_vf a, tn_vf b, tn_vf c) {
    return _mm256_fmadd_ps(a, b, c);
}

static inline tn_vmask tn_vf_less(tn_vf a, tn_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

static inline tn_vmask tn_vf_equal(tn_vf a, tn_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

static inline tn_vf tn_vf_select(tn_vmask mask, tn_vf a, tn_vf b) {
    return _mm256_blendv_ps(b, a, mask);
}

static inline tn_vf tn_vf_zero_if(tn_vmask mask, tn_vf v) {
    return _mm256_andnot_ps(mask, v);
}

static inline tn_vf tn_vf_min(tn_vf a, tn_vf b) {
    return _mm256_min_ps(a, b);
}

static inline tn_vf tn_vf_max(tn_vf a, tn_vf b) {
    return _mm256_max_ps(a, b);
}

static inline tn_vf tn_vf_round(tn_vf v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline tn_vf tn_vf_floor(tn_vf v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

static inline tn_vf tn_vf_shift_to_exponent(tn_vf v) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(v), 23));
}

static inline float tn_vf_sum(tn_vf v) {
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 quarter = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(quarter, _mm_movehdup_ps(quarter)));
}

static inline float tn_vf_largest(tn_vf v) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 quarter = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(quarter, _mm_movehdup_ps(quarter)));
}

static inline void tn_vf_transpose(tn_vf rows[TN_LANES]) {
    /* First transpose each 4 x 4 block, then move the blocks. */
    tn_vf blocks[TN_LANES];
    TN_UNROLL(4)
    for (int i = 0; i < TN_LANES; i += 4) {
        tn_vf low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        tn_vf high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        tn_vf low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        tn_vf high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        blocks[i] = _mm256_shuffle_ps(low01, low23, 0x44);
        blocks[i + 1] = _mm256_shuffle_ps(low01, low23, 0xEE);
        blocks[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        blocks[i + 3] = _mm256_shuffle_ps(high01, high23, 0xEE);
    }
    TN_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x31);
    }
}

#endif
