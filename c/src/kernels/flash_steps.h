/* What flash attention does for one query and one chunk of keys. */
#ifndef TN_KERNELS_FLASH_STEPS_H
#define TN_KERNELS_FLASH_STEPS_H

#include "kernels/dispatch.h"

#define TN_KEY_CHUNK 128

/* Keys or values. */
typedef struct tn_chunk {
    const float *rows;
    int64_t count;
    int64_t size;
    int64_t stride;
} tn_chunk;

/* Follows a query's weighted sum of values. Both sums are short of a factor exp(peak). */
typedef struct tn_running_softmax {
    float peak;
    float total;
} tn_running_softmax;

typedef struct tn_score_row {
    float *scores; /* with room for a whole chunk */
    int64_t count;
    int64_t begin; /* the keys that the query sees; there may be none */
    int64_t end;
    float softcap;
    const float *bias; /* a whole chunk, or null */
} tn_score_row;

typedef struct tn_flash_steps_kernels {
    void (*score)(float *scores, const float *query, const tn_chunk *keys);
    /* Turns scores into weights, and moves the sum, of `size` floats, to their scale. */
    void (*weigh)(const tn_score_row *row, float *sum, int64_t size);
    void (*add_values)(float *sum, const float *weights, const tn_chunk *values);
} tn_flash_steps_kernels;

TN_DECLARE_KERNELS(flash_steps)

#endif
