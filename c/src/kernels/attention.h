/* The step of attention between its two products. */
#ifndef TN_KERNELS_ATTENTION_H
#define TN_KERNELS_ATTENTION_H

#include "kernels/dispatch.h"

typedef struct tn_attention_rows {
    float *scores;
    int64_t rows;
    int64_t count;
    int64_t stride;    /* at least `count` rounded up to whole vectors; the rest is overwritten */
    const float *mask; /* or null */
    int64_t mask_stride;
    bool nan_to_zero;
} tn_attention_rows;

typedef struct tn_attention_kernels {
    /* Replaces each row by the softmax of it plus the mask, short of a factor per row. */
    void (*weigh)(const tn_attention_rows *rows, float *factors);
    /* Multiplies each row by its factor. */
    void (*scale)(float *y, int64_t rows, int64_t count, int64_t stride, const float *factors);
} tn_attention_kernels;

TN_DECLARE_KERNELS(attention)

#endif
