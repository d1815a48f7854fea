/* One vocabulary of float32 vectors, for the instruction set that the file is compiled for.
 *
 *   tn_vf, tn_vmask     a vector of TN_LANES floats; the result of comparing two
 *   tn_vints            a vector of TN_LANES int32
 *   TN_REGISTERS        how many vectors the CPU holds
 *   zero, splat
 *   load, store         at any alignment
 *   load_partial(p, n), store_partial(p, v, n)
 *                       for 0 <= n <= TN_LANES. They touch n floats only; other lanes load as zero
 *   add, sub, mul, div, sqrt, abs
 *   fma(a, b, c)        a * b + c; the portable set rounds twice
 *   min(a, b), max(a, b)
 *                       NaN if b is; if only a is, either b or NaN. So put a bound first
 *   floor, round        the second to the nearest, and ties to even
 *   shift_to_exponent   moves each lane's lowest nine bits to its sign and exponent
 *   less, equal         false on NaN
 *   select(mask, a, b)  a where the mask is true, else b
 *   zero_if(mask, v)
 *   sum, largest        across the lanes; with a NaN among them, `largest` is unspecified
 *   permute(v, lanes)   each lane takes the one of v that `lanes`, a tn_vints, names;
 *                       where that is out of range, the result is unspecified
 *   transpose(rows)     of TN_LANES vectors, in place
 *
 * Each function's name starts with tn_vf_. */
#ifndef TN_SIMD_SIMD_H
#define TN_SIMD_SIMD_H

#include "base/unroll.h"

#include <stdint.h>

/* For helpers whose callers pass a constant that must fold away. */
#define TN_ALWAYS_INLINE static inline __attribute__((always_inline))

/* Hides an integer's or a pointer's value from the compiler, which would otherwise work out every
 * address in a loop ahead of time and keep them all on the stack. */
#define TN_OPAQUE(variable) __asm__("" : "+r"(variable))

#if defined(TN_SIMD_AVX512)
#include "simd/avx512.h"
#elif defined(TN_SIMD_AVX2)
#include "simd/avx2.h"
#elif defined(TN_SIMD_NEON)
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

/* The four-lane sets have no masked loads and stores. */
#if TN_LANES == 4
static inline tn_vf tn_vf_load_partial(const float *source, int64_t count) {
    if (count == TN_LANES) {
        return tn_vf_load(source);
    }
    return (tn_vf){count > 0 ? source[0] : 0.0F, count > 1 ? source[1] : 0.0F,
                   count > 2 ? source[2] : 0.0F, 0.0F};
}

static inline void tn_vf_store_partial(float *destination, tn_vf v, int64_t count) {
    if (count == TN_LANES) {
        tn_vf_store(destination, v);
        return;
    }
    if (count > 0) {
        destination[0] = v[0];
    }
    if (count > 1) {
        destination[1] = v[1];
    }
    if (count > 2) {
        destination[2] = v[2];
    }
}
#endif

typedef int32_t tn_vints __attribute__((vector_size(4 * TN_LANES)));

static inline tn_vf tn_vf_permute(tn_vf v, tn_vints lanes) {
#if defined(TN_SIMD_AVX512)
    return _mm512_permutexvar_ps((__m512i)lanes, v);
#elif defined(TN_SIMD_AVX2)
    return _mm256_permutevar8x32_ps(v, (__m256i)lanes);
#elif defined(TN_SIMD_NEON)
    return (tn_vf)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
#else
    return (tn_vf){v[lanes[0] & 3], v[lanes[1] & 3], v[lanes[2] & 3], v[lanes[3] & 3]};
#endif
}

/* A partial load that costs nothing extra where `lanes` is the constant TN_LANES. */
TN_ALWAYS_INLINE tn_vf tn_vf_load_lanes(const float *source, int64_t lanes) {
    return __builtin_constant_p(lanes) && lanes == TN_LANES ? tn_vf_load(source)
                                                            : tn_vf_load_partial(source, lanes);
}

static inline tn_vf tn_vf_neg(tn_vf v) {
    return tn_vf_sub(tn_vf_splat(-0.0F), v);
}

/* As load_partial, but the other lanes hold `padding`. */
static inline tn_vf tn_vf_load_padded(const float *source, int64_t count, tn_vf padding) {
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    tn_vmask loaded = tn_vf_less(tn_vf_load(lanes), tn_vf_splat((float)count));
    return tn_vf_select(loaded, tn_vf_load_partial(source, count), padding);
}

/* NaN stays NaN. If low > high, the result is high. */
static inline tn_vf tn_vf_clamp(tn_vf v, float low, float high) {
    return tn_vf_min(tn_vf_splat(high), tn_vf_max(tn_vf_splat(low), v));
}

/* The larger and the smaller of two, or NaN if either is. */
static inline tn_vf tn_vf_maximum(tn_vf a, tn_vf b) {
    return tn_vf_select(tn_vf_equal(a, a), tn_vf_max(a, b), a);
}

static inline tn_vf tn_vf_minimum(tn_vf a, tn_vf b) {
    return tn_vf_select(tn_vf_equal(a, a), tn_vf_min(a, b), a);
}

#endif
