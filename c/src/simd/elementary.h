/* Logarithms, and the circular and hyperbolic functions, of vectors. Each has a relative error
 * under 1e-6, which tests/c/vector_math.c checks, and C's result outside its domain and at an
 * infinity. The polynomials are Taylor's. */
#ifndef TN_SIMD_ELEMENTARY_H
#define TN_SIMD_ELEMENTARY_H

#include "simd/math.h"

#include <float.h>
#include <math.h>

/* Every tn_vf is a vector of the compiler's, so these need no form per instruction set. */
typedef uint32_t tn_vbits __attribute__((vector_size(sizeof(tn_vf))));
typedef int32_t tn_vwhole __attribute__((vector_size(sizeof(tn_vf))));
typedef double tn_vdouble __attribute__((vector_size(2 * sizeof(tn_vf))));

/* y, negated where the sign bit of x is set. */
static inline tn_vf tn_vf_flip_sign(tn_vf y, tn_vf x) {
    return (tn_vf)((tn_vbits)y ^ ((tn_vbits)x & 0x80000000U));
}

static inline tn_vmask tn_vf_below(tn_vf x, float bound) {
    return tn_vf_less(x, tn_vf_splat(bound));
}

static inline tn_vf tn_vf_expm1(tn_vf x) {
    const float series[] = {1.0F,       1.0F / 2,   1.0F / 6,    1.0F / 24,
                            1.0F / 120, 1.0F / 720, 1.0F / 5040, 1.0F / 40320};
    return tn_vf_select(tn_vf_below(tn_vf_abs(x), 0.6F), x * tn_vf_polynomial(x, series, 7),
                        tn_vf_exp(x) - 1.0F);
}

/* Writes x as m 2^e, with m within a factor of sqrt(2) of 1; log(m) = 2 atanh((m - 1) / (m + 1)).
 */
static inline tn_vf tn_vf_log(tn_vf x) {
    const float series[] = {2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
    tn_vmask tiny = tn_vf_below(x, FLT_MIN);
    tn_vbits bits = (tn_vbits)tn_vf_select(tiny, x * 0x1p23F, x);
    tn_vwhole exponent = (tn_vwhole)(bits - 0x3F3504F3U) >> 23;
    tn_vf m = (tn_vf)(bits - ((tn_vbits)exponent << 23));
    tn_vf e = __builtin_convertvector(exponent, tn_vf);
    e = tn_vf_select(tiny, e - 23.0F, e);
    tn_vf ratio = (m - 1.0F) / (m + 1.0F);
    tn_vf y = tn_vf_fma(ratio, tn_vf_polynomial(ratio * ratio, series, 4), e * (float)M_LN2);
    tn_vf undefined =
        tn_vf_select(tn_vf_equal(x, tn_vf_zero()), tn_vf_splat(-INFINITY), tn_vf_splat(NAN));
    return tn_vf_select(tn_vf_less(tn_vf_zero(), x), tn_vf_select(tn_vf_below(x, INFINITY), y, x),
                        undefined);
}

/* For x >= 0. What rounding took from 1 + x is given back by the derivative. */
static inline tn_vf tn_vf_log1p(tn_vf x) {
    tn_vf sum = x + 1.0F;
    tn_vf y = tn_vf_log(sum);
    return tn_vf_select(tn_vf_below(x, 1e6F), y + (x - (sum - 1.0F)) / sum, y);
}

/* log(1 + small) up to a size at which that is log(2 size), and before `small` overflows. */
static inline tn_vf tn_vf_log_of_twice(tn_vf size, tn_vf small) {
    tn_vmask near = tn_vf_below(size, 4096.0F);
    return tn_vf_log1p(tn_vf_select(near, small, size - 1.0F)) +
           tn_vf_zero_if(near, tn_vf_splat((float)M_LN2));
}

static inline tn_vf tn_vf_asinh(tn_vf x) {
    tn_vf size = tn_vf_abs(x);
    tn_vf small = size + x * x / (tn_vf_sqrt(x * x + 1.0F) + 1.0F);
    return tn_vf_flip_sign(tn_vf_log_of_twice(size, small), x);
}

static inline tn_vf tn_vf_acosh(tn_vf x) {
    tn_vf above = tn_vf_select(tn_vf_below(x, 1.0F), tn_vf_splat(NAN), x - 1.0F);
    return tn_vf_log_of_twice(x, above + tn_vf_sqrt(above * (x + 1.0F)));
}

static inline tn_vf tn_vf_atanh(tn_vf x) {
    tn_vf size =
        tn_vf_select(tn_vf_less(tn_vf_splat(1.0F), tn_vf_abs(x)), tn_vf_splat(NAN), tn_vf_abs(x));
    return tn_vf_flip_sign(tn_vf_log1p((size + size) / (1.0F - size)) * 0.5F, x);
}

/* exp(size) / 2, which is finite a little longer than exp(size). */
static inline tn_vf tn_vf_half_exp(tn_vf size) {
    tn_vmask near = tn_vf_below(size, 64.0F);
    return tn_vf_exp(tn_vf_select(near, size, size - 2.0F)) *
           tn_vf_select(near, tn_vf_splat(0.5F), tn_vf_splat((float)(M_E * M_E / 2)));
}

static inline tn_vf tn_vf_cosh(tn_vf x) {
    tn_vf half = tn_vf_half_exp(tn_vf_abs(x));
    return half + 0.25F / half;
}

static inline tn_vf tn_vf_sinh(tn_vf x) {
    const float series[] = {1.0F, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880};
    tn_vf half = tn_vf_half_exp(tn_vf_abs(x));
    return tn_vf_select(tn_vf_below(tn_vf_abs(x), 1.0F), x * tn_vf_polynomial(x * x, series, 4),
                        tn_vf_flip_sign(half - 0.25F / half, x));
}

/* atan(y / x) for y, x >= 0, from the nearest multiple of pi / 4. */
static inline tn_vf tn_vf_angle(tn_vf y, tn_vf x) {
    const float series[] = {1.0F,       -1.0F / 3, 1.0F / 5,   -1.0F / 7, 1.0F / 9,
                            -1.0F / 11, 1.0F / 13, -1.0F / 15, 1.0F / 17};
    const float tangent = (float)(M_SQRT2 - 1); /* of pi / 8 */
    tn_vmask flat = tn_vf_less(y, x * tangent);
    tn_vmask steep = tn_vf_less(x, y * tangent);
    tn_vf ratio = tn_vf_select(flat, y, tn_vf_select(steep, -x, y - x)) /
                  tn_vf_select(flat, x, tn_vf_select(steep, y, y + x));
    tn_vf base = tn_vf_select(steep, tn_vf_splat((float)M_PI_2), tn_vf_splat((float)M_PI_4));
    return tn_vf_fma(ratio, tn_vf_polynomial(ratio * ratio, series, 8), tn_vf_zero_if(flat, base));
}

static inline tn_vf tn_vf_atan(tn_vf x) {
    return tn_vf_flip_sign(tn_vf_angle(tn_vf_abs(x), tn_vf_splat(1.0F)), x);
}

static inline tn_vf tn_vf_other_leg(tn_vf x) {
    return tn_vf_sqrt((1.0F - x) * (1.0F + x));
}

static inline tn_vf tn_vf_asin(tn_vf x) {
    return tn_vf_flip_sign(tn_vf_angle(tn_vf_abs(x), tn_vf_other_leg(x)), x);
}

static inline tn_vf tn_vf_acos(tn_vf x) {
    tn_vf angle = tn_vf_angle(tn_vf_other_leg(x), tn_vf_abs(x));
    return tn_vf_select(tn_vf_below(x, 0.0F), (float)M_PI - angle, angle);
}

/* Up to here, 33 bits of pi / 2 times the number of quarter turns are exact in a double. */
#define TN_LARGEST_ANGLE 1e6F

typedef struct tn_vturn {
    tn_vf sine;
    tn_vf cosine;
} tn_vturn;

static inline tn_vturn tn_vf_turn(tn_vf x) {
    const float sine_series[] = {1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880};
    const float cosine_series[] = {1.0F,        -1.0F / 2,    1.0F / 24,
                                   -1.0F / 720, 1.0F / 40320, -1.0F / 3628800};
    /* The sum's lowest bits count the quarter turns. */
    tn_vf shifted = tn_vf_fma(x, tn_vf_splat((float)M_2_PI), tn_vf_splat(0x1.8p23F));
    tn_vdouble quarters = __builtin_convertvector(shifted - 0x1.8p23F, tn_vdouble);
    tn_vdouble rest = __builtin_convertvector(x, tn_vdouble) - quarters * 0x1.921fb544p0;
    tn_vf r = __builtin_convertvector(rest - quarters * 0x1.0b4611a626331p-34, tn_vf);
    tn_vf sine = r * tn_vf_polynomial(r * r, sine_series, 4);
    tn_vf cosine = tn_vf_polynomial(r * r, cosine_series, 5);
    tn_vbits turns = (tn_vbits)shifted;
    tn_vbits swap = ((tn_vbits)sine ^ (tn_vbits)cosine) & -(turns & 1U);
    return (tn_vturn){
        tn_vf_flip_sign((tn_vf)((tn_vbits)sine ^ swap), (tn_vf)(turns << 30)),
        tn_vf_flip_sign((tn_vf)((tn_vbits)cosine ^ swap), (tn_vf)((turns + 1U) << 30))};
}

/* Replaces y by function(x) in the lanes where x is too large an angle. */
static inline tn_vf tn_vf_mend_large(tn_vf y, tn_vf x, float (*function)(float)) {
    tn_vf size = tn_vf_abs(x);
    if (__builtin_expect(tn_vf_sum(size) < TN_LARGEST_ANGLE, 1)) {
        return y;
    }
    for (int lane = 0; lane < TN_LANES; lane++) {
        y[lane] = size[lane] < TN_LARGEST_ANGLE ? y[lane] : function(x[lane]);
    }
    return y;
}

static inline tn_vf tn_vf_sin(tn_vf x) {
    return tn_vf_mend_large(tn_vf_turn(x).sine, x, sinf);
}

static inline tn_vf tn_vf_cos(tn_vf x) {
    return tn_vf_mend_large(tn_vf_turn(x).cosine, x, cosf);
}

static inline tn_vf tn_vf_tan(tn_vf x) {
    tn_vturn turn = tn_vf_turn(x);
    return tn_vf_mend_large(turn.sine / turn.cosine, x, tanf);
}

#endif
