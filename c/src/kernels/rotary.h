/* Rotary position embedding, on float32. */
#ifndef TN_KERNELS_ROTARY_H
#define TN_KERNELS_ROTARY_H

#include "kernels/dispatch.h"

/* The angles of one position. */
typedef struct tn_rotation {
    const float *cosines;
    const float *sines;
    int64_t pairs;
    bool interleaved; /* a pair is two neighbours, and not two elements that are `pairs` apart */
} tn_rotation;

typedef struct tn_rotary_kernels {
    /* Turns the pairs at the start of one head, in place. */
    void (*rotate)(float *head, const tn_rotation *rotation);
} tn_rotary_kernels;

TN_DECLARE_KERNELS(rotary)

#endif
