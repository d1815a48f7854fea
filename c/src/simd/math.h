/* Elementary functions of vectors. All of them give NaN for NaN and their limit at an infinity, and
 * none turns a large argument into a denormal, which some CPUs are slow to compute with.
 *
 * The polynomials are minimax fits. tests/c/vector_math.c checks each stated bound. */
#ifndef TN_SIMD_MATH_H
#define TN_SIMD_MATH_H

#include "simd/simd.h"

/* The coefficients start with the constant term. */
TN_ALWAYS_INLINE tn_vf tn_vf_polynomial(tn_vf x, const float *coefficients, int degree) {
    tn_vf sum = tn_vf_splat(coefficients[degree]);
    TN_UNROLL(16)
    for (int i = degree - 1; i >= 0; i--) {
        sum = tn_vf_fma(sum, x, tn_vf_splat(coefficients[i]));
    }
    return sum;
}

/* exp(sign * x) = mantissa * scale, where sign * x is in [TN_EXP_LOWEST, TN_EXP_HIGHEST]. */
typedef struct tn_exp_parts {
    tn_vf mantissa;
    tn_vf scale;
} tn_exp_parts;

#define TN_EXP_LOWEST (-86.5F)
#define TN_EXP_HIGHEST 89.0F /* its exponential overflows */

/* Writes sign * x as n ln 2 + r, and gives 2 exp(r) and 2^(n - 1), so that n may reach 128. Unless
 * it is `precise` it takes ln 2 as one float, which adds an error that grows with n. */
TN_ALWAYS_INLINE tn_exp_parts tn_vf_exp_parts(tn_vf x, float sign, int precise) {
    /* The sum's lowest bits are the biased exponent of 2^(n - 1). */
    tn_vf shifter = tn_vf_splat(0x1.8p23F + 126.0F);
    tn_vf shifted = tn_vf_fma(x, tn_vf_splat(sign * 1.44269504F), shifter);
    tn_vf n = tn_vf_sub(shifted, shifter);
    tn_vf r = tn_vf_fma(n, tn_vf_splat(-sign * (precise ? 0.693359375F : 0.693147181F)), x);
    if (precise) {
        r = tn_vf_fma(n, tn_vf_splat(sign * 2.12194440e-4F), r);
    }
    const float coefficients[] = {2.0F,         sign * 1.9999994F,  0.99998295F, sign * 0.33335274F,
                                  0.083796285F, sign * 0.016580604F};
    return (tn_exp_parts){tn_vf_polynomial(r, coefficients, 5), tn_vf_shift_to_exponent(shifted)};
}

/* Relative error under 3e-7. Exactly 1 at 0, and exactly 0 below TN_EXP_LOWEST. */
static inline tn_vf tn_vf_exp(tn_vf x) {
    tn_exp_parts parts = tn_vf_exp_parts(tn_vf_min(tn_vf_splat(TN_EXP_HIGHEST), x), 1.0F, 1);
    return tn_vf_zero_if(tn_vf_less(x, tn_vf_splat(TN_EXP_LOWEST)),
                         tn_vf_mul(parts.mantissa, parts.scale));
}

/* The same for x <= 0, as in a softmax, in 12 operations. Absolute error under 2e-7, and relative
 * error under 5e-6. */
static inline tn_vf tn_vf_exp_nonpositive(tn_vf x) {
    tn_exp_parts parts = tn_vf_exp_parts(x, 1.0F, 0);
    return tn_vf_zero_if(tn_vf_less(x, tn_vf_splat(TN_EXP_LOWEST)),
                         tn_vf_mul(parts.mantissa, parts.scale));
}

/* factor * sigmoid(x), in 14 operations. Exactly 0 below TN_EXP_LOWEST, whatever the factor. */
static inline tn_vf tn_vf_times_sigmoid(tn_vf factor, tn_vf x) {
    tn_exp_parts parts = tn_vf_exp_parts(tn_vf_min(tn_vf_splat(-TN_EXP_LOWEST), x), -1.0F, 0);
    tn_vf divisor = tn_vf_fma(parts.mantissa, parts.scale, tn_vf_splat(1.0F));
    return tn_vf_zero_if(tn_vf_less(x, tn_vf_splat(TN_EXP_LOWEST)), tn_vf_div(factor, divisor));
}

/* Absolute error under 1.5e-7, and relative error under 5e-6 from TN_EXP_LOWEST up. */
static inline tn_vf tn_vf_sigmoid(tn_vf x) {
    return tn_vf_times_sigmoid(tn_vf_splat(1.0F), x);
}

/* x sigmoid(x), in 14 operations. Error under 1.5e-7, or 3e-7 of the
 * result.
 *
 * exp(-x) is 2^(n - 2) 2^(r + 2). The second is close to a ratio of polynomials, which shares the
 * sigmoid's division. Far below zero the divisor overflows, which makes the result 0. */
static inline tn_vf tn_vf_silu(tn_vf x) {
    const tn_vf shifter = tn_vf_splat(0x1.8p23F + 125.0F);
    const tn_vf finite = tn_vf_max(tn_vf_splat(TN_EXP_LOWEST), x);
    const tn_vf bounded = tn_vf_min(tn_vf_splat(-TN_EXP_LOWEST), finite);
    const tn_vf shifted = tn_vf_fma(bounded, tn_vf_splat(-1.44269504F), shifter);
    const tn_vf r = tn_vf_fma(bounded, tn_vf_splat(-1.44269504F), tn_vf_sub(shifter, shifted));
    const tn_vf above =
        tn_vf_fma(tn_vf_fma(tn_vf_add(r, tn_vf_splat(12.686404F)), r, tn_vf_splat(72.25725F)), r,
                  tn_vf_splat(172.33049F));
    const tn_vf below =
        tn_vf_fma(tn_vf_add(r, tn_vf_splat(-11.798295F)), r, tn_vf_splat(43.082623F));
    return tn_vf_mul(finite,
                     tn_vf_div(below, tn_vf_fma(above, tn_vf_shift_to_exponent(shifted), below)));
}

/* x P(x^2) / Q(x^2), for an odd function that has reached 1 at `limit`. */
TN_ALWAYS_INLINE tn_vf tn_vf_saturating_ratio(tn_vf x, float limit, const float *numerator,
                                              const float *denominator, int degree) {
    tn_vf bounded = tn_vf_clamp(x, -limit, limit);
    tn_vf square = tn_vf_mul(bounded, bounded);
    tn_vf above = tn_vf_mul(bounded, tn_vf_polynomial(square, numerator, degree));
    return tn_vf_clamp(tn_vf_div(above, tn_vf_polynomial(square, denominator, degree)), -1.0F,
                       1.0F);
}

/* Relative error under 5e-7. Never beyond 1 or -1, and exactly that for large arguments. */
static inline tn_vf tn_vf_tanh(tn_vf x) {
    const float numerator[] = {1.0F, 0.13383976F, 0.0034989906F, 2.0661173e-05F, 1.34197e-08F};
    const float denominator[] = {1.0F, 0.46717298F, 0.025890185F, 0.00032910294F, 7.804679e-07F};
    return tn_vf_saturating_ratio(x, 10.0F, numerator, denominator, 4);
}

/* As accurate as tanh, and saturating in the same way. */
static inline tn_vf tn_vf_erf(tn_vf x) {
    const float numerator[] = {1.1283792F,    0.19293562F,    0.05301951F,
                               0.0038564275F, 0.00028382387F, 1.989871e-06F};
    const float denominator[] = {1.0F,         0.5043176F,    0.115096375F,
                                 0.015153955F, 0.0011787608F, 3.741294e-05F};
    return tn_vf_saturating_ratio(x, 4.25F, numerator, denominator, 5);
}

/* x times the normal distribution function, in 16 operations. Error under 2.5e-7 max(1, x).
 *
 * That is max(x, 0) - |x| Q(|x|), where Q is the distribution's tail, and Q^(-1/8) is close to a
 * polynomial. Its eighth power overflows for large |x|, which makes the tail exactly 0. */
static inline tn_vf tn_vf_gelu(tn_vf x) {
    const float coefficients[] = {1.0905077F,   0.10876119F,     0.04882805F,
                                  0.009405458F, 0.0010246565F,   0.0001515805F,
                                  9.51868e-05F, -1.6100495e-05F, 3.0303645e-06F};
    tn_vf size = tn_vf_min(tn_vf_splat(100.0F), tn_vf_abs(x));
    tn_vf power = tn_vf_polynomial(size, coefficients, 8);
    power = tn_vf_mul(power, power);
    power = tn_vf_mul(power, power);
    power = tn_vf_mul(power, power);
    return tn_vf_sub(tn_vf_max(tn_vf_zero(), x), tn_vf_div(size, power));
}

/* x (1 + tanh(u)) / 2 = x sigmoid(2 u), where u = sqrt(2 / pi) (x + 0.044715 x^3), in 17
 * operations. Error under 2.5e-7 max(1, x). */
static inline tn_vf tn_vf_gelu_tanh(tn_vf x) {
    tn_vf slope = tn_vf_fma(tn_vf_mul(x, x), tn_vf_splat(0.0713548163F), tn_vf_splat(1.59576912F));
    return tn_vf_times_sigmoid(x, tn_vf_mul(x, slope));
}

#endif
