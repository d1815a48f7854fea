/* One step of linear attention on a strip of a head's state. The columns of a state do not depend
 * on each other, so a strip stays in the nearest cache for a whole sequence. */
#ifndef TN_KERNELS_LINEAR_ATTENTION_H
#define TN_KERNELS_LINEAR_ATTENTION_H

#include "kernels/dispatch.h"

#define TN_STRIP_COLUMNS 32

typedef struct tn_strip_step {
    float *strip; /* [depth, TN_STRIP_COLUMNS] */
    int64_t depth;
    int64_t columns; /* those that are in use */

    const float *key;
    const float *value;
    const float *decay; /* the factor of each row, at steps of decay_step */
    int64_t decay_step;
    const float *beta; /* the rate of the delta rule, or null without it */

    /* The queries that share the state follow each other. */
    int64_t queries;
    const float *query;
    float scale;
    float *y;
    int64_t y_stride;
} tn_strip_step;

typedef struct tn_linear_attention_kernels {
    void (*step)(const tn_strip_step *step);
} tn_linear_attention_kernels;

TN_DECLARE_KERNELS(linear_attention)

#endif
