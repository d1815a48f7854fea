/* Convolution as one product per group. Each row of the left side is the channels-last pixels under
 * one position of the window, read where they lie, so there is no matrix of patches. */
#ifndef TN_OPS_CONV_PATCHES_H
#define TN_OPS_CONV_PATCHES_H

#include "kernels/product.h"
#include "ops/conv.h"

typedef struct tn_conv_patches {
    tn_product product; /* its sizes and strides, for a channels-last result */
    tn_window window;
    bool padded;
    tn_tensor_desc source; /* what the product reads: x, or its padded copy in the workspace */
    size_t source_offset;
} tn_conv_patches;

/* For `prepare`. Each group's packed matrix takes `group_floats`, and has the channels of each tap
 * in turn as its rows. */
tn_status tn_conv_patches_prepare(tn_call *call, int64_t group_floats, tn_conv_patches *state);

/* For `run`: the left side. */
const void *tn_conv_patches_source(const tn_call *call, const tn_conv_patches *state);

#endif
