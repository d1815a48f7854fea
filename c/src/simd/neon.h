/* The vocabulary of simd.h in NEON, for AArch64. */
#ifndef TN_SIMD_NEON_H
#define TN_SIMD_NEON_H

#include <arm_neon.h>
#include <stdint.h>

#define TN_LANES 4
#define TN_REGISTERS 32

typedef float32x4_t tn_vf;
typedef uint32x4_t tn_vmask;

static inline tn_vf tn_vf_zero(void) {
    return vdupq_n_f32(0.0F);
}

static inline tn_vf tn_vf_splat(float value) {
    return vdupq_n_f32(value);
}

static inline tn_vf tn_vf_load(const float *source) {
    return vld1q_f32(source);
}

static inline void tn_vf_store(float *destination, tn_vf v) {
    vst1q_f32(destination, v);
}

static inline tn_vf tn_vf_add(tn_vf a, tn_vf b) {
    return vaddq_f32(a, b);
}

static inline tn_vf tn_vf_sub(tn_vf a, tn_vf b) {
    return vsubq_f32(a, b);
}

static inline tn_vf tn_vf_mul(tn_vf a, tn_vf b) {
    return vmulq_f32(a, b);
}

static inline tn_vf tn_vf_div(tn_vf a, tn_vf b) {
    return vdivq_f32(a, b);
}

static inline tn_vf tn_vf_sqrt(tn_vf v) {
    return vsqrtq_f32(v);
}

static inline tn_vf tn_vf_abs(tn_vf v) {
    return vabsq_f32(v);
}

static inline tn_vf tn_vf_fma(tn_vf a, tn_vf b, tn_vf c) {
    return vfmaq_f32(c, a, b);
}

static inline tn_vmask tn_vf_less(tn_vf a, tn_vf b) {
    return vcltq_f32(a, b);
}

static inline tn_vmask tn_vf_equal(tn_vf a, tn_vf b) {
    return vceqq_f32(a, b);
}

static inline tn_vf tn_vf_select(tn_vmask mask, tn_vf a, tn_vf b) {
    return vbslq_f32(mask, a, b);
}

static inline tn_vf tn_vf_zero_if(tn_vmask mask, tn_vf v) {
    return vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(v), mask));
}

static inline tn_vf tn_vf_min(tn_vf a, tn_vf b) {
    return vminq_f32(a, b);
}

static inline tn_vf tn_vf_max(tn_vf a, tn_vf b) {
    return vmaxq_f32(a, b);
}

static inline tn_vf tn_vf_round(tn_vf v) {
    return vrndnq_f32(v);
}

static inline tn_vf tn_vf_floor(tn_vf v) {
    return vrndmq_f32(v);
}

static inline tn_vf tn_vf_shift_to_exponent(tn_vf v) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(v), 23));
}

static inline float tn_vf_sum(tn_vf v) {
    return vaddvq_f32(v);
}

static inline float tn_vf_largest(tn_vf v) {
    return vmaxvq_f32(v);
}

static inline void tn_vf_transpose(tn_vf rows[TN_LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

#endif
