/* The vocabulary of simd.h in the compiler's vector extensions, for any CPU. */
#ifndef TN_SIMD_PORTABLE_H
#define TN_SIMD_PORTABLE_H

#include <stdint.h>
#include <string.h>

#define TN_LANES 4
#define TN_REGISTERS 16

typedef float tn_vf __attribute__((vector_size(16)));
typedef int32_t tn_vmask __attribute__((vector_size(16)));

static inline tn_vf tn_vf_zero(void) {
    return (tn_vf){0.0F, 0.0F, 0.0F, 0.0F};
}

static inline tn_vf tn_vf_splat(float value) {
    return (tn_vf){value, value, value, value};
}

static inline tn_vf tn_vf_load(const float *source) {
    tn_vf v;
    memcpy(&v, source, sizeof v);
    return v;
}

static inline void tn_vf_store(float *destination, tn_vf v) {
    memcpy(destination, &v, sizeof v);
}

static inline tn_vf tn_vf_add(tn_vf a, tn_vf b) {
    return a + b;
}

static inline tn_vf tn_vf_sub(tn_vf a, tn_vf b) {
    return a - b;
}

static inline tn_vf tn_vf_mul(tn_vf a, tn_vf b) {
    return a * b;
}

static inline tn_vf tn_vf_div(tn_vf a, tn_vf b) {
    return a / b;
}

static inline tn_vf tn_vf_sqrt(tn_vf v) {
    return (tn_vf){__builtin_sqrtf(v[0]), __builtin_sqrtf(v[1]), __builtin_sqrtf(v[2]),
                   __builtin_sqrtf(v[3])};
}

static inline tn_vf tn_vf_abs(tn_vf v) {
    return (tn_vf)((tn_vmask)v & INT32_MAX);
}

static inline tn_vf tn_vf_fma(tn_vf a, tn_vf b, tn_vf c) {
    return a * b + c;
}

static inline tn_vmask tn_vf_less(tn_vf a, tn_vf b) {
    return a < b;
}

static inline tn_vmask tn_vf_equal(tn_vf a, tn_vf b) {
    return a == b;
}

static inline tn_vf tn_vf_select(tn_vmask mask, tn_vf a, tn_vf b) {
    return (tn_vf)(((tn_vmask)a & mask) | ((tn_vmask)b & ~mask));
}

static inline tn_vf tn_vf_zero_if(tn_vmask mask, tn_vf v) {
    return (tn_vf)((tn_vmask)v & ~mask);
}

static inline tn_vf tn_vf_min(tn_vf a, tn_vf b) {
    return tn_vf_select(a < b, a, b);
}

static inline tn_vf tn_vf_max(tn_vf a, tn_vf b) {
    return tn_vf_select(a > b, a, b);
}

static inline tn_vf tn_vf_round(tn_vf v) {
    /* Adding 2^23 leaves no room for a fraction, and larger floats have none. */
    tn_vf limit = tn_vf_splat(0x1p23F);
    tn_vf size = tn_vf_abs(v);
    tn_vf rounded = tn_vf_select(size < limit, (size + limit) - limit, size);
    return (tn_vf)((tn_vmask)rounded | ((tn_vmask)v & INT32_MIN));
}

static inline tn_vf tn_vf_floor(tn_vf v) {
    tn_vf rounded = tn_vf_round(v);
    return tn_vf_select(v < rounded, rounded - 1.0F, rounded);
}

static inline tn_vf tn_vf_shift_to_exponent(tn_vf v) {
    typedef uint32_t bits __attribute__((vector_size(16)));
    return (tn_vf)((bits)v << 23);
}

static inline float tn_vf_sum(tn_vf v) {
    return (v[0] + v[2]) + (v[1] + v[3]);
}

static inline float tn_vf_largest(tn_vf v) {
    tn_vf pairs = tn_vf_max(v, (tn_vf){v[2], v[3], v[0], v[1]});
    return pairs[0] > pairs[1] ? pairs[0] : pairs[1];
}

static inline void tn_vf_transpose(tn_vf rows[TN_LANES]) {
    tn_vf a = rows[0];
    tn_vf b = rows[1];
    tn_vf c = rows[2];
    tn_vf d = rows[3];
    rows[0] = (tn_vf){a[0], b[0], c[0], d[0]};
    rows[1] = (tn_vf){a[1], b[1], c[1], d[1]};
    rows[2] = (tn_vf){a[2], b[2], c[2], d[2]};
    rows[3] = (tn_vf){a[3], b[3], c[3], d[3]};
}

#endif
