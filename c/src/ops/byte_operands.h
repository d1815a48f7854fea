/* Sets up the driver's product of 8-bit integers for a call's first two inputs, as a convolution
 * with a channels-last result or as a matrix product with a contiguous one. */
#ifndef TN_OPS_BYTE_OPERANDS_H
#define TN_OPS_BYTE_OPERANDS_H

#include "kernels/byte_product.h"
#include "ops/conv_patches.h"
#include "ops/packed_weights.h"

typedef struct tn_byte_plan {
    tn_conv_patches patches; /* a matrix product has no window, so its source is never copied */
    tn_packed_input weights;
} tn_byte_plan;

/* For `prepare`, and for `pack` if the second input is a weight of a valid shape. */
tn_status tn_byte_conv_weights(tn_call *call, tn_packed_input *weights);
tn_status tn_byte_matmul_weights(tn_call *call, tn_packed_input *weights);

/* For `prepare`. */
tn_status tn_byte_conv_prepare(tn_call *call, tn_byte_plan *plan);
tn_status tn_byte_matmul_prepare(tn_call *call, tn_byte_plan *plan);

/* For `run`. It sets the operands' a. */
void tn_byte_plan_run(const tn_call *call, tn_byte_plan *plan, tn_byte_operands operands);

#endif
