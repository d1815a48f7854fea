/* Turning the int32 sums of an int8 product back into int8. */
#ifndef TN_KERNELS_REQUANTIZE_H
#define TN_KERNELS_REQUANTIZE_H

#include "kernels/activation.h"
#include "kernels/dispatch.h"

/* y = activation((sum + bias) * x_scale * w_scale + z * z_scale) / y_scale, in float64, rounded
 * half to even and saturated. The activation is the identity, Relu, Sigmoid or HardSwish. */
typedef struct tn_requantization {
    double x_scale;
    double w_scale;
    double z_scale;
    double y_scale;
    tn_activation_kind activation;
} tn_requantization;

typedef struct tn_requantize_kernels {
    /* `bias` and `z` may be null. */
    void (*row)(const tn_requantization *how, int8_t *y, const int32_t *sums, const int32_t *bias,
                const int8_t *z, int64_t count);
} tn_requantize_kernels;

TN_DECLARE_KERNELS(requantize)

#endif
