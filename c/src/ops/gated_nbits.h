/* The product of the results of two MatMulNBits of one input, each with its bias and activation, as
 * in a language model's gated feed-forward layer. */
#ifndef TN_OPS_GATED_NBITS_H
#define TN_OPS_GATED_NBITS_H

#include "ops/matmul_nbits.h"

/* It has this many inputs for each product in turn, which are those of a MatMulNBits. */
#define TN_GATED_INPUTS (TN_NBITS_BIAS + 1)

/* Its parameters are two tn_nbits_params that differ at most in their activations. It takes
 * float32, and zero points of one type. */
extern const tn_op *const tn_gated_nbits_op;

#endif
