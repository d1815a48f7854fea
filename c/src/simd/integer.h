/* Integer additions to the vocabulary of simd.h. They keep their lanes in a tn_vf, as one int32 or
 * as a pair of int16, so that integer and float kernels share their loads and stores.
 *
 *   dot(a, b, sum)        adds the dot product of each pair of pairs to the int32 in `sum`, which
 *                         may wrap. With AVX-512 the CPU must have VNNI
 *   from_int32(v)         converts to floats
 *   nonzero_lanes(v)      a bit for each lane, set unless all of its bits are 0
 *   store_int16(p, a, b)  stores 2 * TN_LANES floats in range, rounded to the nearest, in order */
#ifndef TN_SIMD_INTEGER_H
#define TN_SIMD_INTEGER_H

#include "simd/simd.h"

#include <string.h>

#if defined(TN_SIMD_AVX512)

static inline tn_vf tn_vf_dot(tn_vf a, tn_vf b, tn_vf sum) {
    /* Not the intrinsic, which would let the compiler use VNNI in the other kernels too. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

static inline tn_vf tn_vf_from_int32(tn_vf v) {
    return _mm512_cvtepi32_ps(_mm512_castps_si512(v));
}

static inline unsigned tn_vf_nonzero_lanes(tn_vf v) {
    return _mm512_test_epi32_mask(_mm512_castps_si512(v), _mm512_castps_si512(v));
}

static inline void tn_vf_store_int16(void *destination, tn_vf a, tn_vf b) {
    __m512i packed = _mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b));
    _mm512_storeu_si512(
        destination, _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed));
}

#elif defined(TN_SIMD_AVX2)

static inline tn_vf tn_vf_dot(tn_vf a, tn_vf b, tn_vf sum) {
    __m256i products = _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
    /* Not the intrinsic: compilers regroup integer sums, and then run out of registers. */
    tn_vf total;
    __asm__("vpaddd %2, %1, %0" : "=x"(total) : "x"(sum), "x"(products));
    return total;
}

static inline tn_vf tn_vf_from_int32(tn_vf v) {
    return _mm256_cvtepi32_ps(_mm256_castps_si256(v));
}

static inline unsigned tn_vf_nonzero_lanes(tn_vf v) {
    const __m256i zeros = _mm256_cmpeq_epi32(_mm256_castps_si256(v), _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(zeros)) ^ 0xFFU;
}

static inline void tn_vf_store_int16(void *destination, tn_vf a, tn_vf b) {
    __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b));
    _mm256_storeu_si256(destination, _mm256_permute4x64_epi64(packed, 0xD8));
}

#else

typedef int32_t tn_vi __attribute__((vector_size(16)));
typedef uint32_t tn_vu __attribute__((vector_size(16)));

static inline tn_vf tn_vf_dot(tn_vf a, tn_vf b, tn_vf sum) {
    tn_vi low = ((tn_vi)((tn_vu)a << 16) >> 16) * ((tn_vi)((tn_vu)b << 16) >> 16);
    tn_vi high = ((tn_vi)a >> 16) * ((tn_vi)b >> 16);
    return (tn_vf)((tn_vu)sum + (tn_vu)low + (tn_vu)high);
}

static inline tn_vf tn_vf_from_int32(tn_vf v) {
    return __builtin_convertvector((tn_vi)v, tn_vf);
}

static inline unsigned tn_vf_nonzero_lanes(tn_vf v) {
    const tn_vi bits = ((tn_vi)v != 0) & (tn_vi){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

static inline void tn_vf_store_int16(void *destination, tn_vf a, tn_vf b) {
    int16_t values[2 * TN_LANES];
    a = tn_vf_round(a);
    b = tn_vf_round(b);
    for (int i = 0; i < TN_LANES; i++) {
        values[i] = (int16_t)a[i];
        values[TN_LANES + i] = (int16_t)b[i];
    }
    memcpy(destination, values, sizeof values);
}

#endif

#endif
