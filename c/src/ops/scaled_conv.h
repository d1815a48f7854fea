/* A pointwise convolution of an input whose channels are scaled. */
#ifndef TN_OPS_SCALED_CONV_H
#define TN_OPS_SCALED_CONV_H

#include "ops/conv.h"

/* FusedScaledConv takes the parameters and the inputs of a FusedConv that passes
 * tn_is_pointwise_conv, and then the scales, [N, C, 1, 1]. */
#define TN_CONV_SCALES (TN_CONV_RESIDUAL + 1)

extern const tn_op *const tn_scaled_conv_op;

#endif
