/* Measures and quantizes the right side of a product for kernels/integer_tile.h. */
#ifndef TN_KERNELS_INTEGER_COLUMNS_H
#define TN_KERNELS_INTEGER_COLUMNS_H

#include "kernels/integer_tile.h"

/* A panel of a packed float32 matrix. */
typedef struct tn_float_panel {
    const float *weights;
    int64_t width;
    tn_blocks blocks;
    float *norms;           /* of its columns */
    const float *unbalance; /* one over each row's balance */
} tn_float_panel;

/* Sums over the columns of a panel, once its rows are balanced. */
typedef struct tn_column_risks {
    float concentration; /* one over the number of rows that a column's energy is spread over */
    float noise;         /* the square of the relative error that its largest weights force */
} tn_column_risks;

typedef struct tn_integer_columns_kernels {
    /* Sets the norms, and adds to each row's `energy` the squares of the normalized columns. False
     * if a weight is not finite, or a column is too large or too small to scale. */
    bool (*normalize)(const tn_float_panel *panel, float *energy);
    tn_column_risks (*assess)(const tn_float_panel *panel);
    void (*quantize)(const tn_float_panel *panel, float *words);
} tn_integer_columns_kernels;

TN_DECLARE_VNNI_KERNELS(integer_columns)

#endif
