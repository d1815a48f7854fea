/* Convolution as one product per group. Each row of the left side is the channels-last pixels under
 * one position of the window, read where they lie, so there is no matrix of patches. */
#ifndef TN_OPS_CONV_PATCHES_H
#define TN_OPS_CONV_PATCHES_H

#include "kernels/product.h"
#include "ops/conv.h"
#include "ops/padded_input.h"

typedef struct tn_conv_patches {
    tn_product product;     /* its sizes and strides, for a channels-last result */
    tn_padded_input source; /* its left side */
} tn_conv_patches;

/* For `prepare`. Each group's packed matrix takes `group_floats`, and has the channels of each tap
 * in turn as its rows. */
tn_status tn_conv_patches_prepare(tn_call *call, int64_t group_floats, tn_conv_patches *state);

#endif
