/* The functions that a product or a convolution can apply to its result. */
#ifndef TN_KERNELS_ACTIVATION_H
#define TN_KERNELS_ACTIVATION_H

#include <stdbool.h>

typedef enum tn_activation_kind {
    TN_ACTIVATION_IDENTITY,
    TN_ACTIVATION_CLIP,       /* to [alpha, beta]; Relu is [0, infinity]. NaN stays NaN. */
    TN_ACTIVATION_LEAKY_RELU, /* with slope alpha */
    TN_ACTIVATION_SIGMOID,
    TN_ACTIVATION_HARD_SIGMOID, /* alpha * x + beta, clipped to [0, 1] */
    TN_ACTIVATION_HARD_SWISH,   /* x times the above */
    TN_ACTIVATION_SWISH,        /* x * sigmoid(alpha * x) */
    TN_ACTIVATION_TANH,
    TN_ACTIVATION_GELU,
    TN_ACTIVATION_GELU_TANH
} tn_activation_kind;

typedef struct tn_activation {
    tn_activation_kind kind;
    float alpha;
    float beta;
} tn_activation;

/* Kernels clip their sums in registers, and apply any other function in a second pass. */
static inline bool tn_activation_is_costly(tn_activation activation) {
    return activation.kind != TN_ACTIVATION_IDENTITY && activation.kind != TN_ACTIVATION_CLIP;
}

#endif
