/* Matrix products of the types that the float32 driver does not take. */
#ifndef TN_KERNELS_WIDE_PRODUCT_H
#define TN_KERNELS_WIDE_PRODUCT_H

#include "kernels/dispatch.h"
#include "tenon/dtype.h"

/* c += a . b, on f64, or on u32 or u64 with wrapping. Strides count elements. Each sum runs in the
 * order of the depth. */
typedef struct tn_wide_product {
    tn_dtype dtype;
    int64_t rows;
    int64_t columns;
    int64_t depth;
    const void *a;
    int64_t a_strides[2];
    const void *b;
    int64_t b_strides[2];
    void *c; /* contiguous */
} tn_wide_product;

typedef struct tn_wide_product_kernels {
    void (*multiply)(const tn_wide_product *product);
} tn_wide_product_kernels;

TN_DECLARE_KERNELS(wide_product)

#endif
