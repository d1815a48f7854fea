/* The gradients of sliding windows, on channels-last float32. To spread is to add what each window
 * has for each of its taps to the input pixel under that tap. */
#ifndef TN_KERNELS_SPREAD_H
#define TN_KERNELS_SPREAD_H

#include "base/parallel.h"
#include "kernels/pool.h"

/* Taps are numbered in floats, which are exact up to here. */
#define TN_MAX_SPREAD_TAPS (1 << 24)

/* What a window has for one tap. */
typedef enum tn_spread_kind {
    TN_SPREAD_COLUMNS,  /* its own part of `source`: a pixel there is [groups, taps, channels] */
    TN_SPREAD_WEIGHTED, /* its pixel of `source` times `second`, which is [taps, channels] */
    TN_SPREAD_AVERAGE,  /* that pixel over the divisor of an average */
    TN_SPREAD_WINNERS   /* that pixel where its pixel of `second` has the tap's number */
} tn_spread_kind;

typedef struct tn_spread {
    tn_spread_kind kind;
    tn_window window;
    int64_t groups;   /* 1, except for columns */
    int64_t channels; /* in each group */
    bool count_include_pad;
    const float *source;
    const float *second;
    const float *bias; /* what each pixel of x starts from; null for zeros */
    float *x;
} tn_spread;

/* sums[c] += a[i * a_stride + c] * b[i * channels + c], for each i below `count`. */
typedef struct tn_channel_products {
    float *sums;
    const float *a;
    const float *b;
    int64_t a_stride;
    int64_t count;
    int64_t channels;
} tn_channel_products;

typedef struct tn_spread_kernels {
    /* Computes rows of x, counted through all the samples. */
    void (*rows)(const tn_spread *job, int64_t begin, int64_t end);
    /* The jobs have equally many channels, and take turns on each few of them. */
    void (*add_products)(const tn_channel_products *jobs, int64_t count);
} tn_spread_kernels;

TN_DECLARE_KERNELS(spread)

/* Computes that many samples of x, none of whose sizes is zero. */
void tn_spread_run(const tn_threads *threads, const tn_spread *job, int64_t samples);

#endif
