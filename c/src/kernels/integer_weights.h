/* The right sides of the products that run on 16-bit integers. */
#ifndef TN_KERNELS_INTEGER_WEIGHTS_H
#define TN_KERNELS_INTEGER_WEIGHTS_H

#include "kernels/product.h"

/* How many times as fast this CPU multiplies by such a matrix quantized as in float32, or 1. */
double tn_quantizing_gain(int64_t rows, int64_t columns);

static inline bool tn_quantizing_pays(int64_t rows, int64_t columns) {
    return tn_quantizing_gain(rows, columns) > 1;
}

/* The words of a quantized matrix: one balance per row, and then the panels. */
int64_t tn_quantized_size(int64_t rows, int64_t columns);

/* A packed float32 matrix that is to be quantized. */
typedef struct tn_float_matrix {
    const float *packed;
    int64_t rows;
    int64_t columns;
    float *measures; /* of tn_weight_measures_size */
} tn_float_matrix;

int64_t tn_weight_measures_size(int64_t rows, int64_t columns);

/* Fills in the measures. A row's balance is the L2 norm that it would have if the columns were
 * normalized. The row is divided by it, and the left side multiplied.
 *
 * False if the product would be less accurate than `fast` promises: with weights that are not
 * finite or are extreme, or that are so sparse that a result depends on few of a block's elements.
 */
bool tn_measure_weights(const tn_threads *threads, const tn_float_matrix *matrix);

/* For a matrix that tn_measure_weights has passed. */
void tn_quantize_weights(const tn_threads *threads, const tn_float_matrix *matrix,
                         float *quantized);

/* One row of the product with a quantized matrix, from `first` on, in float64 and with no limit on
 * the values of `a`, or on those of `scales`, which multiply them if they are given. */
void tn_multiply_row_slowly(const float *a, const float *scales, const float *quantized,
                            int64_t rows, int64_t columns, int64_t first, int64_t count,
                            float *sums);

/* The words of a packed matrix of integers. */
int64_t tn_integer_packed_size(int64_t rows, int64_t columns);

#endif
