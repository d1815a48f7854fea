/* The one matrix-product driver, under MatMul, convolution and attention. */
#ifndef TN_KERNELS_PRODUCT_H
#define TN_KERNELS_PRODUCT_H

#include "base/parallel.h"
#include "kernels/index_map.h"
#include "kernels/tile.h"

typedef enum tn_product_kind {
    TN_PRODUCT_FLOAT,
    TN_PRODUCT_QUANTIZED, /* float32 in and out, with b from tn_quantize_weights */
    TN_PRODUCT_BYTES,     /* see kernels/byte_product.h */
    /* Exact sums of one segment, with no epilogue. Each float of a and of b stands for two int16,
     * of which `depth` counts the single ones, and each of c for an int32. It needs no scratch
     * memory. */
    TN_PRODUCT_INT16
} tn_product_kind;

typedef struct tn_byte_operands tn_byte_operands;

/* For each of `batch` items, c = activation(bias + a . b + residual). The order of each sum depends
 * only on `segments` and `depth`, so results do not change with the threads. */
typedef struct tn_product {
    tn_product_kind kind;
    int64_t batch;
    int64_t rows;
    int64_t columns;

    /* a is read where it lies. Each row is `segments` runs of `depth` elements, which is how a
     * convolution sees the pixels under its window. One segment needs no offsets. */
    const float *a;
    tn_index_map a_batch;
    tn_index_map a_rows;
    int64_t depth;
    int64_t segments;
    const int64_t *segment_offsets;
    const float *a_scales; /* one for each column of a quantized a; or null */

    const float *b; /* packed, with segments * depth rows */
    tn_index_map b_batch;
    int64_t
        b_first_column; /* a multiple of the panel width; the columns end with a panel, or with b */
    bool b_is_cached;   /* it was just written, so that prefetching would not help */

    float *c;
    int64_t c_batch_stride;
    int64_t c_row_stride;
    const float *bias;     /* one per column, for each item in turn; or null */
    const float *residual; /* laid out like c, which it may be; or null */
    tn_activation activation;
    bool skips_zeros;      /* of a, where that is faster. It takes a finite b, and scratch memory */
    bool needs_full_range; /* of int16, for a quantized a whose errors will be magnified */

    float *scratch; /* of tn_product_scratch_size, aligned to a cache line */

    /* TN_PRODUCT_BYTES has these in place of a, c, the bias, the residual and the activation. */
    const tn_byte_operands *bytes;
} tn_product;

/* In floats. It does not depend on the product's pointers, and serves fewer rows or columns too. */
int64_t tn_product_scratch_size(const tn_threads *threads, const tn_product *product);

/* `threads` may be null. */
void tn_product_run(const tn_threads *threads, const tn_product *product);

/* The floats that a packed matrix takes. */
int64_t tn_packed_size(int64_t rows, int64_t columns);

/* As tn_tile_kernels.pack, on several threads if it is large. */
void tn_pack_matrix(const tn_threads *threads, float *packed, int64_t packed_rows,
                    int64_t first_row, const tn_pack_source *source);

#endif
