/* MatMulNBits, and the forms of it that rewrites make. */
#ifndef TN_OPS_MATMUL_NBITS_H
#define TN_OPS_MATMUL_NBITS_H

#include "graph/op.h"
#include "kernels/block_product.h"

typedef struct tn_nbits_params {
    int64_t depth;
    int64_t columns;
    int64_t bits;
    int64_t block_size;
    bool allows_bytes; /* the left side may be rounded to 8 bits */
    tn_activation activation;
} tn_nbits_params;

enum {
    TN_NBITS_A,
    TN_NBITS_B,
    TN_NBITS_SCALES,
    TN_NBITS_ZERO_POINTS,
    TN_NBITS_GROUPS,
    TN_NBITS_BIAS,
    TN_NBITS_RESIDUAL /* of the fused form, which also applies the activation */
};

extern const tn_op *const tn_matmul_nbits_op;
extern const tn_op *const tn_fused_matmul_nbits_op;

/* Has the parameters of a MatMulNBits, and its inputs up to the zero points, but indices for A. It
 * gives those columns of the weights, from the same packed form. */
extern const tn_op *const tn_gather_nbits_op;

/* For `run`: the product of a MatMulNBits, with all its pointers. */
tn_block_product tn_nbits_product(const tn_call *call);

/* For `parse`: the attributes `bits` and `block_size`, which GatherBlockQuantized has too. */
tn_status tn_read_block_attributes(const tn_node *node, int64_t *bits, int64_t *block_size);

#endif
