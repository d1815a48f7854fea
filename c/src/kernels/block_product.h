/* Products with block weights, which stay packed. They are cut into tasks like any other. */
#ifndef TN_KERNELS_BLOCK_PRODUCT_H
#define TN_KERNELS_BLOCK_PRODUCT_H

#include "kernels/block_tile.h"
#include "kernels/product.h"

typedef struct tn_block_product {
    /* Of float32, with one item, one segment, evenly spaced rows and no size of zero. Its b is the
     * block weights. */
    tn_product product;
    tn_block_operands operands;
} tn_block_product;

/* In floats. It does not depend on the product's pointers. */
int64_t tn_block_product_scratch_size(const tn_threads *threads, const tn_block_product *job);

/* The result is multiplied by that of `factor`, unless that is null. It has the same left side,
 * operands, sizes and scratch memory. */
void tn_block_product_run(const tn_threads *threads, const tn_block_product *job,
                          const tn_block_product *factor);

#endif
