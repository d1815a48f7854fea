#include "kernels/requantize.h"

#include "base/checked.h"
#include "simd/bytes.h"

#include <math.h>

/* Four vectors of floats make one of bytes. */
#define CHUNK ((int64_t)4 * TN_LANES)
/* Of the sum of a value's terms' magnitudes: more than float32 can be off by. */
#define FLOAT_ERROR 0x1p-21F
/* Adding this to a small float64 rounds it to an integer. */
#define ROUNDER 0x1.8p52

static inline double bounded(double value, double low, double high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

static void activate(tn_activation_kind kind, double *values, int64_t count) {
    for (int64_t i = 0; kind == TN_ACTIVATION_CLIP && i < count; i++) {
        values[i] = values[i] > 0 ? values[i] : 0;
    }
    for (int64_t i = 0; kind == TN_ACTIVATION_HARD_SWISH && i < count; i++) {
        values[i] = values[i] * bounded(values[i] + 3, 0, 6) / 6;
    }
    for (int64_t i = 0; kind == TN_ACTIVATION_SIGMOID && i < count; i++) {
        values[i] = 1 / (1 + exp(-values[i]));
    }
}

/* Plain loops, which the compiler vectorizes. */
static void chunk(const tn_requantization *given, int8_t *restrict y, const int32_t *sums,
                  const int32_t *bias, const int8_t *z, int64_t count) {
    const tn_requantization how = *given;
    double values[CHUNK];
    for (int64_t i = 0; i < count; i++) {
        values[i] = ((double)sums[i] + (bias ? bias[i] : 0)) * how.x_scale * how.w_scale;
    }
    for (int64_t i = 0; z && i < count; i++) {
        values[i] += z[i] * how.z_scale;
    }
    activate(how.activation, values, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = bounded(values[i] / how.y_scale, INT8_MIN, INT8_MAX);
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = (int8_t)(int32_t)(values[i] + ROUNDER - ROUNDER);
    }
}

static tn_vf load_integers(const int32_t *integers, int64_t at) {
    return integers ? tn_vf_from_int32(tn_vf_load_bytes(integers + at)) : tn_vf_zero();
}

/* A whole chunk in float32, with at most Relu. False, with nothing stored, if a value is so near a
 * tie that float64 might round it the other way. */
static bool quick_chunk(const tn_requantization *how, int8_t *y, const int32_t *sums,
                        const int32_t *bias, const int8_t *z) {
    const tn_vf low = tn_vf_splat(how->activation == TN_ACTIVATION_CLIP ? 0 : INT8_MIN);
    tn_vf values[4];
    tn_vf worst = tn_vf_zero();
    TN_UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        const int64_t at = i * TN_LANES;
        tn_vf v = tn_vf_mul(load_integers(sums, at), tn_vf_splat(how->sum_factor));
        tn_vf size = tn_vf_abs(v);
        if (bias) {
            const tn_vf term = tn_vf_mul(load_integers(bias, at), tn_vf_splat(how->sum_factor));
            v = tn_vf_add(v, term);
            size = tn_vf_add(size, tn_vf_abs(term));
        }
        if (z) {
            const tn_vwords bytes = (tn_vwords)tn_vf_widen_bytes(z + at);
            const tn_vf term = tn_vf_mul(tn_vf_from_int32((tn_vf)((bytes ^ 0x80) - 0x80)),
                                         tn_vf_splat(how->z_factor));
            v = tn_vf_add(v, term);
            size = tn_vf_add(size, tn_vf_abs(term));
        }
        values[i] = tn_vf_min(tn_vf_splat(INT8_MAX), tn_vf_max(low, v));
        const tn_vf off = tn_vf_abs(tn_vf_sub(values[i], tn_vf_round(values[i])));
        worst = tn_vf_max(worst, tn_vf_fma(size, tn_vf_splat(FLOAT_ERROR), off));
    }
    if (tn_vf_largest(worst) >= 0.5F) {
        return false;
    }
    const tn_vf bytes = tn_vf_round_to_bytes(values[0], values[1], values[2], values[3], 0x80);
    tn_vf_store_bytes(y, (tn_vf)((tn_vwords)bytes ^ 0x80808080U));
    return true;
}

static void row(const tn_requantization *how, int8_t *y, const int32_t *sums, const int32_t *bias,
                const int8_t *z, int64_t count) {
    for (int64_t at = 0; at < count; at += CHUNK) {
        const int32_t *own_bias = bias ? bias + at : NULL;
        const int8_t *own_z = z ? z + at : NULL;
        if (!how->is_quick || count - at < CHUNK ||
            !quick_chunk(how, y + at, sums + at, own_bias, own_z)) {
            chunk(how, y + at, sums + at, own_bias, own_z, tn_min(CHUNK, count - at));
        }
    }
}

const tn_requantize_kernels TN_ISA_KERNELS(requantize) = {row};
