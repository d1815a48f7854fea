/* What the algorithms of ConvBias on int8 share. */
#ifndef TN_OPS_CONV_INT8_H
#define TN_OPS_CONV_INT8_H

#include "kernels/requantize.h"
#include "ops/conv.h"

tn_requantization tn_conv_int8_requantization(const tn_call *call);

/* Writes `count` channels of y, from `channel` on, at the pixel that starts at offset `pixel`. */
void tn_conv_int8_finish(const tn_call *call, const tn_requantization *how, int64_t pixel,
                         int64_t channel, const int32_t *sums, int64_t count);

#endif
