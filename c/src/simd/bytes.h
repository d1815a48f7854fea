/* 8-bit additions to the vocabulary of simd.h. As in simd/integer.h, a tn_vf holds the integers:
 * each lane is four bytes, or one int32. Sums wrap.
 *
 *   load_bytes(p), store_bytes(p, v)
 *                          4 * TN_LANES bytes, at any alignment
 *   splat_quad(p)          the four bytes at p, in every lane
 *   low_nibbles(v), high_nibbles(v)
 *                          of each byte, as a byte from 0 to 15
 *   sub_int32, xor
 *   max_bytes(a, b)        of unsigned bytes
 *   dot_bytes(u, s, sum)   adds to each int32 the products of four unsigned and four signed bytes
 *   dot_small_bytes(u, s, sum)
 *                          the same, faster with AVX2, if each pair of products sums to an int16
 *   dot_begin(), dot_more(u, s, chain), dot_total(chain)
 *                          the same for several steps, and faster still. Over all the steps, the
 *                          products of each pair of neighbours must sum to an int16: eight steps
 *                          of nibbles times any bytes do
 *   widen_bytes(p)         TN_LANES unsigned bytes, as int32
 *   bytes_to_halves(p)     2 * TN_LANES unsigned bytes, as int16
 *   pair_bytes(p, q)       TN_LANES unsigned bytes from each, as the halves of pairs of int16
 *   round_to_bytes(a, b, c, d, zero)
 *                          floats up to 2^30 in order, rounded half to even, plus a number from 0
 *                          to 255, and saturated to unsigned bytes. NaN gives 0
 *
 * With AVX-512 the dot products need VNNI; see TN_DECLARE_VNNI_KERNELS. */
#ifndef TN_SIMD_BYTES_H
#define TN_SIMD_BYTES_H

#include "simd/integer.h"

typedef uint16_t tn_vhalves __attribute__((vector_size(4 * TN_LANES)));
typedef uint32_t tn_vwords __attribute__((vector_size(4 * TN_LANES)));

static inline tn_vf tn_vf_load_bytes(const void *source) {
    tn_vf v;
    memcpy(&v, source, sizeof v);
    return v;
}

static inline void tn_vf_store_bytes(void *destination, tn_vf v) {
    memcpy(destination, &v, sizeof v);
}

static inline tn_vf tn_vf_splat_quad(const void *source) {
    uint32_t quad;
    memcpy(&quad, source, sizeof quad);
    return (tn_vf)((tn_vwords){0} + quad);
}

static inline tn_vf tn_vf_low_nibbles(tn_vf v) {
    return (tn_vf)((tn_vwords)v & 0x0F0F0F0FU);
}

static inline tn_vf tn_vf_high_nibbles(tn_vf v) {
    return tn_vf_low_nibbles((tn_vf)((tn_vwords)v >> 4));
}

static inline tn_vf tn_vf_sub_int32(tn_vf a, tn_vf b) {
    return (tn_vf)((tn_vwords)a - (tn_vwords)b);
}

static inline tn_vf tn_vf_xor(tn_vf a, tn_vf b) {
    return (tn_vf)((tn_vwords)a ^ (tn_vwords)b);
}

#if defined(TN_SIMD_AVX512)

static inline tn_vf tn_vf_dot_bytes(tn_vf u, tn_vf s, tn_vf sum) {
    /* Not the intrinsic, which would let the compiler use VNNI in the other kernels too. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
    return sum;
}

static inline tn_vf tn_vf_widen_bytes(const void *source) {
    return (tn_vf)_mm512_cvtepu8_epi32(_mm_loadu_si128(source));
}

static inline tn_vf tn_vf_bytes_to_halves(const void *source) {
    return (tn_vf)_mm512_cvtepu8_epi16(_mm256_loadu_si256(source));
}

static inline tn_vf tn_vf_max_bytes(tn_vf a, tn_vf b) {
    return (tn_vf)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

static inline tn_vf tn_vf_round_to_bytes(tn_vf a, tn_vf b, tn_vf c, tn_vf d, int32_t zero) {
    const __m512i zeros = _mm512_set1_epi16((int16_t)zero);
    __m512i first = _mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b));
    __m512i second = _mm512_packs_epi32(_mm512_cvtps_epi32(c), _mm512_cvtps_epi32(d));
    __m512i packed =
        _mm512_packus_epi16(_mm512_adds_epi16(first, zeros), _mm512_adds_epi16(second, zeros));
    return (tn_vf)_mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed);
}

#else

static inline tn_vf tn_vf_dot_bytes(tn_vf u, tn_vf s, tn_vf sum) {
    typedef int16_t signed_halves __attribute__((vector_size(4 * TN_LANES)));
    sum = tn_vf_dot((tn_vf)((tn_vhalves)u & 0xFF),
                    (tn_vf)((signed_halves)((tn_vhalves)s << 8) >> 8), sum);
    return tn_vf_dot((tn_vf)((tn_vhalves)u >> 8), (tn_vf)((signed_halves)s >> 8), sum);
}

#endif

#if defined(TN_SIMD_AVX2)

static inline tn_vf tn_vf_dot_more(tn_vf u, tn_vf s, tn_vf chain) {
    __m256i pairs = _mm256_maddubs_epi16((__m256i)u, (__m256i)s);
    if (__builtin_constant_p(((tn_vwords)chain)[0])) {
        return (tn_vf)_mm256_add_epi16((__m256i)chain, pairs);
    }
    /* Not the intrinsic: compilers regroup integer sums, and then run out of registers. */
    __asm__("vpaddw %1, %0, %0" : "+x"(chain) : "x"(pairs));
    return chain;
}

static inline tn_vf tn_vf_dot_total(tn_vf chain) {
    return (tn_vf)_mm256_madd_epi16((__m256i)chain, _mm256_set1_epi16(1));
}

static inline tn_vf tn_vf_dot_small_bytes(tn_vf u, tn_vf s, tn_vf sum) {
    return tn_vf_dot((tn_vf)_mm256_maddubs_epi16((__m256i)u, (__m256i)s),
                     (tn_vf)_mm256_set1_epi16(1), sum);
}

static inline tn_vf tn_vf_widen_bytes(const void *source) {
    return (tn_vf)_mm256_cvtepu8_epi32(_mm_loadu_si64(source));
}

static inline tn_vf tn_vf_bytes_to_halves(const void *source) {
    return (tn_vf)_mm256_cvtepu8_epi16(_mm_loadu_si128(source));
}

static inline tn_vf tn_vf_pair_bytes(const void *first, const void *second) {
    __m256i both = _mm256_blend_epi32(_mm256_broadcastq_epi64(_mm_loadu_si64(first)),
                                      _mm256_broadcastq_epi64(_mm_loadu_si64(second)), 0xCC);
    /* An index with its top bit set gives a zero. */
    return (tn_vf)_mm256_shuffle_epi8(
        both, (__m256i)((tn_vwords){0, 1, 2, 3, 4, 5, 6, 7} * 0x10001U + 0x80088000U));
}

static inline tn_vf tn_vf_max_bytes(tn_vf a, tn_vf b) {
    return (tn_vf)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

static inline tn_vf tn_vf_round_to_bytes(tn_vf a, tn_vf b, tn_vf c, tn_vf d, int32_t zero) {
    const __m256i zeros = _mm256_set1_epi16((int16_t)zero);
    __m256i first = _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b));
    __m256i second = _mm256_packs_epi32(_mm256_cvtps_epi32(c), _mm256_cvtps_epi32(d));
    if (!__builtin_constant_p(zero) || zero != 0) {
        first = _mm256_adds_epi16(first, zeros);
        second = _mm256_adds_epi16(second, zeros);
    }
    const __m256i packed = _mm256_packus_epi16(first, second);
    return (tn_vf)_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

#else

static inline tn_vf tn_vf_dot_more(tn_vf u, tn_vf s, tn_vf chain) {
    return tn_vf_dot_bytes(u, s, chain);
}

static inline tn_vf tn_vf_dot_total(tn_vf chain) {
    return chain;
}

static inline tn_vf tn_vf_dot_small_bytes(tn_vf u, tn_vf s, tn_vf sum) {
    return tn_vf_dot_bytes(u, s, sum);
}

#endif

static inline tn_vf tn_vf_dot_begin(void) {
    return (tn_vf)(tn_vwords){0};
}

#if TN_LANES == 4

static inline tn_vf tn_vf_widen_bytes(const void *source) {
    const uint8_t *bytes = source;
    return (tn_vf)(tn_vwords){bytes[0], bytes[1], bytes[2], bytes[3]};
}

static inline tn_vf tn_vf_bytes_to_halves(const void *source) {
    uint8_t __attribute__((vector_size(2 * TN_LANES))) bytes;
    memcpy(&bytes, source, sizeof bytes);
    return (tn_vf) __builtin_convertvector(bytes, tn_vhalves);
}

static inline tn_vf tn_vf_max_bytes(tn_vf a, tn_vf b) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    const bytes first = (bytes)((bytes)a > (bytes)b);
    return (tn_vf)(((bytes)a & first) | ((bytes)b & ~first));
}

static inline tn_vf tn_vf_round_to_bytes(tn_vf a, tn_vf b, tn_vf c, tn_vf d, int32_t zero) {
    const tn_vf vectors[] = {a, b, c, d};
    const tn_vf low = tn_vf_splat((float)-zero);
    int32_t values[4 * TN_LANES];
    uint8_t bytes[4 * TN_LANES];
    for (int64_t i = 0; i < 4; i++) {
        const tn_vf v = tn_vf_select(tn_vf_less(low, vectors[i]), vectors[i], low);
        tn_vf_store_bytes(values + i * TN_LANES,
                          (tn_vf) __builtin_convertvector(tn_vf_round(v), tn_vi));
    }
    for (int i = 0; i < 4 * TN_LANES; i++) {
        bytes[i] = (uint8_t)(values[i] + zero < UINT8_MAX ? values[i] + zero : UINT8_MAX);
    }
    return tn_vf_load_bytes(bytes);
}

#endif

#if !defined(TN_SIMD_AVX2)

static inline tn_vf tn_vf_pair_bytes(const void *first, const void *second) {
    return (tn_vf)((tn_vwords)tn_vf_widen_bytes(first) | (tn_vwords)tn_vf_widen_bytes(second)
                                                             << 16);
}

#endif

#endif
