/* A product whose right side is not packed. Each block of it is packed just before it is used, so
 * that the packed form never leaves the cache. */
#ifndef TN_KERNELS_STREAMED_PRODUCT_H
#define TN_KERNELS_STREAMED_PRODUCT_H

#include "kernels/product.h"

typedef struct tn_streamed_product {
    /* Of float32, with one segment and no size of zero. Its b and b_batch are not packed. */
    const tn_product *product;
    int64_t b_row_stride;
    int64_t b_column_stride;
    float scale; /* of b */

    /* The sizes of a block, which tn_streamed_product_plan sets. */
    int64_t depth;
    int64_t columns;
} tn_streamed_product;

/* Whether this beats packing all of b first. */
bool tn_streaming_pays(int64_t batch, int64_t rows, int64_t depth, int64_t columns);

/* Gives the floats of scratch memory that the product needs. */
int64_t tn_streamed_product_plan(const tn_threads *threads, tn_streamed_product *job);

void tn_streamed_product_run(const tn_threads *threads, const tn_streamed_product *job);

#endif
