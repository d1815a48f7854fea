/* A pointwise convolution and the depthwise one after it, as in an inverted residual block. */
#ifndef TN_OPS_CONV_CHAIN_H
#define TN_OPS_CONV_CHAIN_H

#include "ops/conv.h"

/* FusedConvChain takes (x, w, bias?, w, bias?), with constant float32 filters of rank 4. The first
 * is 1 x 1 with one group, and its window neither steps nor pads. */
typedef struct tn_conv_chain_params {
    tn_conv_params pointwise;
    tn_conv_params depthwise;
} tn_conv_chain_params;

extern const tn_op *const tn_conv_chain_op;

#endif
