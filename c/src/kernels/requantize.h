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
    /* Whether float32 will mostly do, with these factors. */
    bool is_quick;
    float sum_factor;
    float z_factor;
} tn_requantization;

static inline tn_requantization tn_requantization_of(double x_scale, double w_scale, double z_scale,
                                                     double y_scale,
                                                     tn_activation_kind activation) {
    const double sum_factor = x_scale * w_scale / y_scale;
    const double z_factor = z_scale / y_scale;
    /* No term can then overflow, and one that underflows is far too small to matter. */
    const bool is_quick = sum_factor < 1e9 && z_factor < 1e9 &&
                          !tn_activation_is_costly((tn_activation){.kind = activation});
    return (tn_requantization){x_scale,
                               w_scale,
                               z_scale,
                               y_scale,
                               activation,
                               is_quick,
                               is_quick ? (float)sum_factor : 0,
                               is_quick ? (float)z_factor : 0};
}

typedef struct tn_requantize_kernels {
    /* `bias` and `z` may be null. */
    void (*row)(const tn_requantization *how, int8_t *y, const int32_t *sums, const int32_t *bias,
                const int8_t *z, int64_t count);
} tn_requantize_kernels;

TN_DECLARE_KERNELS(requantize)

#endif
