/* Activations of vectors and of rows, for kernels to inline. */
#ifndef TN_KERNELS_ISA_ACTIVATE_H
#define TN_KERNELS_ISA_ACTIVATE_H

#include "kernels/activation.h"
#include "simd/math.h"

static inline tn_vf tn_vf_hard_sigmoid(tn_vf x, float alpha, float beta) {
    return tn_vf_clamp(tn_vf_fma(x, tn_vf_splat(alpha), tn_vf_splat(beta)), 0.0F, 1.0F);
}

/* The switch folds away where the kind is a constant. */
TN_ALWAYS_INLINE tn_vf tn_vf_activate(tn_vf x, tn_activation activation) {
    switch (activation.kind) {
    case TN_ACTIVATION_IDENTITY:
        break;
    case TN_ACTIVATION_CLIP:
        return tn_vf_clamp(x, activation.alpha, activation.beta);
    case TN_ACTIVATION_LEAKY_RELU:
        return tn_vf_select(tn_vf_less(x, tn_vf_zero()),
                            tn_vf_mul(x, tn_vf_splat(activation.alpha)), x);
    case TN_ACTIVATION_SIGMOID:
        return tn_vf_sigmoid(x);
    case TN_ACTIVATION_HARD_SIGMOID:
        return tn_vf_hard_sigmoid(x, activation.alpha, activation.beta);
    case TN_ACTIVATION_HARD_SWISH:
        return tn_vf_mul(x, tn_vf_hard_sigmoid(x, activation.alpha, activation.beta));
    case TN_ACTIVATION_SWISH:
        return activation.alpha == 1
                   ? tn_vf_silu(x)
                   : tn_vf_times_sigmoid(x, tn_vf_mul(x, tn_vf_splat(activation.alpha)));
    case TN_ACTIVATION_TANH:
        return tn_vf_tanh(x);
    case TN_ACTIVATION_GELU:
        return tn_vf_gelu(x);
    case TN_ACTIVATION_GELU_TANH:
        return tn_vf_gelu_tanh(x);
    }
    return x;
}

TN_ALWAYS_INLINE void tn_activate_rows_as(tn_activation_kind kind, tn_activation activation,
                                          float *y, const float *x, int64_t rows, int64_t count,
                                          int64_t stride) {
    activation.kind = kind;
    for (int64_t row = 0; row < rows; row++) {
        const float *source = x + row * stride;
        float *destination = y + row * stride;
        int64_t i = 0;
        const bool is_long = kind == TN_ACTIVATION_GELU || kind == TN_ACTIVATION_SWISH;
        for (; is_long && i + 2 * (int64_t)TN_LANES <= count; i += 2 * (int64_t)TN_LANES) {
            const tn_vf first = tn_vf_activate(tn_vf_load(source + i), activation);
            const tn_vf second = tn_vf_activate(tn_vf_load(source + i + TN_LANES), activation);
            tn_vf_store(destination + i, first);
            tn_vf_store(destination + i + TN_LANES, second);
        }
        for (; i + TN_LANES <= count; i += TN_LANES) {
            tn_vf_store(destination + i, tn_vf_activate(tn_vf_load(source + i), activation));
        }
        if (i < count) {
            tn_vf rest = tn_vf_load_partial(source + i, count - i);
            tn_vf_store_partial(destination + i, tn_vf_activate(rest, activation), count - i);
        }
    }
}

/* y = activation(x) on `rows` rows of `count` elements, `stride` elements apart in both. y may be
 * x. Each kind has a loop of its own. */
static inline void tn_activate_rows(tn_activation activation, float *y, const float *x,
                                    int64_t rows, int64_t count, int64_t stride) {
    switch (activation.kind) {
    case TN_ACTIVATION_IDENTITY:
        tn_activate_rows_as(TN_ACTIVATION_IDENTITY, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_CLIP:
        tn_activate_rows_as(TN_ACTIVATION_CLIP, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_LEAKY_RELU:
        tn_activate_rows_as(TN_ACTIVATION_LEAKY_RELU, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_SIGMOID:
        tn_activate_rows_as(TN_ACTIVATION_SIGMOID, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_HARD_SIGMOID:
        tn_activate_rows_as(TN_ACTIVATION_HARD_SIGMOID, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_HARD_SWISH:
        tn_activate_rows_as(TN_ACTIVATION_HARD_SWISH, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_SWISH:
        tn_activate_rows_as(TN_ACTIVATION_SWISH, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_TANH:
        tn_activate_rows_as(TN_ACTIVATION_TANH, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_GELU:
        tn_activate_rows_as(TN_ACTIVATION_GELU, activation, y, x, rows, count, stride);
        break;
    case TN_ACTIVATION_GELU_TANH:
        tn_activate_rows_as(TN_ACTIVATION_GELU_TANH, activation, y, x, rows, count, stride);
        break;
    }
}

#endif
