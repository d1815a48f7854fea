/* Convolution, and the form of it that rewrites make. */
#ifndef TN_OPS_CONV_H
#define TN_OPS_CONV_H

#include "kernels/activation.h"
#include "ops/window.h"

/* The parameters of Conv and FusedConv. Both compute
 *
 *     activation(conv(x, w) + bias + residual)
 *
 * from the inputs (x, w, bias?, residual?). The residual has the result's shape. */
typedef struct tn_conv_params {
    tn_window_params window;
    int64_t group;
    tn_activation activation;
} tn_conv_params;

extern const tn_op *const tn_fused_conv_op;

/* The window of a call whose shapes have been inferred. */
tn_window tn_conv_window(const tn_call *call);

enum {
    TN_CONV_BIAS = 2,
    TN_CONV_RESIDUAL = 3
};

/* For `prepare`: makes the result and the residual channels-last, and the bias contiguous. */
void tn_conv_require_layouts(tn_call *call);

#endif
