/* Quantizes the left side of a product for kernels/integer_tile.h. */
#ifndef TN_KERNELS_INTEGER_ROWS_H
#define TN_KERNELS_INTEGER_ROWS_H

#include "kernels/integer_tile.h"

#define TN_MOST_LANES 16

/* Up to one row for each lane, to be multiplied by `balance` and quantized. */
typedef struct tn_float_rows {
    const float *x[TN_MOST_LANES]; /* one for every lane; those past `count` repeat a row */
    int64_t count;
    int64_t next_offset; /* from each to a row that is to be prefetched */
    const float *balance;
    tn_blocks blocks;
    float range; /* of the integers */
    /* These two have room for every lane's row. */
    float *words; /* tn_row_words apart */
    /* False for one that has a value that is not finite, or a block that is too large or too small
     * to scale. */
    bool *fits;
} tn_float_rows;

/* A quantized row is written in whole vectors. */
static inline int64_t tn_row_words(tn_blocks blocks, int64_t lanes) {
    return tn_quantized_words(blocks) + lanes;
}

typedef struct tn_integer_rows_kernels {
    void (*quantize)(const tn_float_rows *rows);
} tn_integer_rows_kernels;

TN_DECLARE_VNNI_KERNELS(integer_rows)

#endif
