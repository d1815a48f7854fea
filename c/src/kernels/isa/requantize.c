/* Plain loops, which the compiler vectorizes. */
#include "kernels/requantize.h"

#include "base/checked.h"

#include <math.h>

#define CHUNK 128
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

static void chunk(tn_requantization how, int8_t *restrict y, const int32_t *sums,
                  const int32_t *bias, const int8_t *z, int64_t count) {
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

static void row(const tn_requantization *how, int8_t *y, const int32_t *sums, const int32_t *bias,
                const int8_t *z, int64_t count) {
    for (int64_t at = 0; at < count; at += CHUNK) {
        chunk(*how, y + at, sums + at, bias ? bias + at : NULL, z ? z + at : NULL,
              tn_min(CHUNK, count - at));
    }
}

const tn_requantize_kernels TN_ISA_KERNELS(requantize) = {row};
