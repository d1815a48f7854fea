/* The right sides of the products that run on 16-bit integers. */
#ifndef TN_KERNELS_INTEGER_PRODUCT_H
#define TN_KERNELS_INTEGER_PRODUCT_H

#include "kernels/product.h"

/* How many times as fast this CPU multiplies by such a matrix quantized as in float32, or 1. */
double tn_quantizing_gain(int64_t rows, int64_t columns);

static inline bool tn_quantizing_pays(int64_t rows, int64_t columns) {
    return tn_quantizing_gain(rows, columns) > 1;
}

/* The words of a quantized matrix: one balance per row, and then the panels. */
int64_t tn_quantized_size(int64_t rows, int64_t columns);

/* Quantizes a packed float32 matrix, which it overwrites. Each row is first divided by its balance,
 * the L2 norm that it would have if the columns were normalized; the left side is multiplied by it.
 *
 * False if the product would be less accurate than `fast` promises: with weights that are not
 * finite or are extreme, or that are so sparse that a result depends on few of a block's elements.
 */
bool tn_quantize_matrix(float *quantized, float *packed, int64_t rows, int64_t columns);

/* One row of the product with a quantized matrix, from `first` on, in float64 and with no limit on
 * the values of `a`. */
void tn_multiply_row_slowly(const float *a, const float *quantized, int64_t rows, int64_t columns,
                            int64_t first, int64_t count, float *sums);

/* The words of a packed matrix of integers. */
int64_t tn_integer_packed_size(int64_t rows, int64_t columns);

#endif
