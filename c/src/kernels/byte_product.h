/* The driver's product of 8-bit integers, TN_PRODUCT_BYTES. Its int32 sums are exact, and wrap. */
#ifndef TN_KERNELS_BYTE_PRODUCT_H
#define TN_KERNELS_BYTE_PRODUCT_H

#include "kernels/product.h"

/* A block of the result. Its rows are padded to whole vectors. */
typedef struct tn_product_sums {
    int32_t *sums;
    int64_t stride;
    int64_t item;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;
} tn_product_sums;

/* The sums are bias + ((a ^ a_flip) - a_zero) . (b - b_zeros), where a is unsigned and b, as it was
 * packed, signed. */
struct tn_byte_operands {
    const uint8_t *a;
    uint8_t a_flip;
    int32_t a_zero;
    /* One per column, or null. Those of the next item are `item_stride` further on. */
    const int32_t *b_zeros;
    const int32_t *bias;
    int64_t item_stride;
    void (*take_sums)(const void *argument, const tn_product_sums *block);
    const void *argument;
};

/* A matrix to pack. Its rows are the items of one map, and its columns are a step apart. */
typedef struct tn_byte_matrix {
    const uint8_t *data;
    uint8_t flip;
    int64_t rows;
    int64_t columns;
    tn_index_map row_offsets;
    int64_t column_stride;
} tn_byte_matrix;

/* In 32-bit words. */
int64_t tn_byte_packed_size(int64_t rows, int64_t columns);

void tn_pack_byte_matrix(const tn_threads *threads, void *packed, const tn_byte_matrix *source);

/* Where the parts of a packed matrix start, in words. */
int64_t tn_byte_column_sums_offset(int64_t rows);
int64_t tn_byte_panels_offset(int64_t rows, int64_t columns);

/* tn_product_scratch_size and tn_product_run for this kind. */
int64_t tn_byte_product_scratch_size(const tn_threads *threads, const tn_product *product);
void tn_byte_product_run(const tn_threads *threads, const tn_product *product);

#endif
