/* Softmax and the normalizations, on float32. */
#ifndef TN_KERNELS_NORMALIZE_H
#define TN_KERNELS_NORMALIZE_H

#include "kernels/reduce.h"

/* What is subtracted from a row, and what it is then multiplied by. */
typedef struct tn_moments {
    float mean;
    float inverse_deviation;
} tn_moments;

typedef struct tn_normalize_kernels {
    /* y has the layout of x. */
    void (*softmax)(bool logarithm, float *y, const float *x, tn_line_block lines);

    /* Normalizes rows, and stores the moments of each. `scale` and `bias` are as long as a row, and
     * `bias` may be null. It reads all rows three times, so they should fit the cache. If they are
     * `uncentered`, their means count as zero. */
    void (*layer)(bool uncentered, float *y, const float *x, tn_line_block rows, const float *scale,
                  const float *bias, float epsilon, tn_moments *moments);

    /* y = (x - mean) * scale + bias, where those three have an element for each position in a
     * line. */
    void (*affine)(float *y, const float *x, tn_line_block lines, const float *mean,
                   const float *scale, const float *bias);

    /* Stores each line's mean, and the sum of its squared deviations from that. Columns are summed
     * in plain order, so they should be short. */
    void (*measure)(float *means, float *squares, const float *x, tn_line_block lines);

    /* Stores one result per line. */
    void (*log_sum_exp)(float *y, const float *x, tn_line_block lines);
} tn_normalize_kernels;

TN_DECLARE_KERNELS(normalize)

#endif
