/* The vocabulary of simd.h in AVX-512. */
#ifndef TN_SIMD_AVX512_H
#define TN_SIMD_AVX512_H

#include <immintrin.h>
#include <stdint.h>

#define TN_LANES 16
#define TN_REGISTERS 32

typedef __m512 tn_vf;
typedef __mmask16 tn_vmask;

static inline __mmask16 tn_first_lanes(int64_t count) {
    return (__mmask16)((1U << count) - 1U);
}

static inline tn_vf tn_vf_zero(void) {
    return _mm512_setzero_ps();
}

static inline tn_vf tn_vf_splat(float value) {
    return _mm512_set1_ps(value);
}

static inline tn_vf tn_vf_load(const float *source) {
    return _mm512_loadu_ps(source);
}

static inline void tn_vf_store(float *destination, tn_vf v) {
    _mm512_storeu_ps(destination, v);
}

static inline tn_vf tn_vf_load_partial(const float *source, int64_t count) {
    return _mm512_maskz_loadu_ps(tn_first_lanes(count), source);
}

static inline void tn_vf_store_partial(float *destination, tn_vf v, int64_t count) {
    _mm512_mask_storeu_ps(destination, tn_first_lanes(count), v);
}

static inline tn_vf tn_vf_add(tn_vf a, tn_vf b) {
    return _mm512_add_ps(a, b);
}

static inline tn_vf tn_vf_sub(tn_vf a, tn_vf b) {
    return _mm512_sub_ps(a, b);
}

static inline tn_vf tn_vf_mul(tn_vf a, tn_vf b) {
    return _mm512_mul_ps(a, b);
}

static inline tn_vf tn_vf_div(tn_vf a, tn_vf b) {
    return _mm512_div_ps(a, b);
}

static inline tn_vf tn_vf_sqrt(tn_vf v) {
    return _mm512_sqrt_ps(v);
}

static inline tn_vf tn_vf_abs(tn_vf v) {
    return _mm512_abs_ps(v);
}

static inline tn_vf tn_vf_fma(tn_vf a, tn_vf b, tn_vf c) {
    return _mm512_fmadd_ps(a, b, c);
}

static inline tn_vmask tn_vf_less(tn_vf a, tn_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

static inline tn_vmask tn_vf_equal(tn_vf a, tn_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

static inline tn_vf tn_vf_select(tn_vmask mask, tn_vf a, tn_vf b) {
    return _mm512_mask_blend_ps(mask, b, a);
}

static inline tn_vf tn_vf_zero_if(tn_vmask mask, tn_vf v) {
    return _mm512_mask_mov_ps(v, mask, _mm512_setzero_ps());
}

static inline tn_vf tn_vf_min(tn_vf a, tn_vf b) {
    return _mm512_min_ps(a, b);
}

static inline tn_vf tn_vf_max(tn_vf a, tn_vf b) {
    return _mm512_max_ps(a, b);
}

static inline tn_vf tn_vf_round(tn_vf v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline tn_vf tn_vf_floor(tn_vf v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

static inline tn_vf tn_vf_shift_to_exponent(tn_vf v) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(v), 23));
}

static inline float tn_vf_sum(tn_vf v) {
    return _mm512_reduce_add_ps(v);
}

static inline float tn_vf_largest(tn_vf v) {
    return _mm512_reduce_max_ps(v);
}

static inline void tn_vf_transpose(tn_vf rows[TN_LANES]) {
    /* First transpose each 4 x 4 block, then move the blocks. */
    tn_vf blocks[TN_LANES];
    TN_UNROLL(4)
    for (int i = 0; i < TN_LANES; i += 4) {
        tn_vf low01 = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        tn_vf high01 = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        tn_vf low23 = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        tn_vf high23 = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        blocks[i] = _mm512_shuffle_ps(low01, low23, 0x44);
        blocks[i + 1] = _mm512_shuffle_ps(low01, low23, 0xEE);
        blocks[i + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
        blocks[i + 3] = _mm512_shuffle_ps(high01, high23, 0xEE);
    }
    TN_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        tn_vf even01 = _mm512_shuffle_f32x4(blocks[i], blocks[i + 4], 0x88);
        tn_vf odd01 = _mm512_shuffle_f32x4(blocks[i], blocks[i + 4], 0xDD);
        tn_vf even23 = _mm512_shuffle_f32x4(blocks[i + 8], blocks[i + 12], 0x88);
        tn_vf odd23 = _mm512_shuffle_f32x4(blocks[i + 8], blocks[i + 12], 0xDD);
        rows[i] = _mm512_shuffle_f32x4(even01, even23, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd01, odd23, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even01, even23, 0xDD);
        rows[i + 12] = _mm512_shuffle_f32x4(odd01, odd23, 0xDD);
    }
}

#endif
