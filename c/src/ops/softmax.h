/* Softmax and LogSoftmax. */
#ifndef TN_OPS_SOFTMAX_H
#define TN_OPS_SOFTMAX_H

#include "graph/graph.h"

typedef struct tn_softmax_params {
    int64_t axis;  /* as written: it may be negative */
    bool flattens; /* before opset 13, all the axes from `axis` on count as one */
    bool logarithm;
} tn_softmax_params;

/* Bit i tells whether axis i is normalized. It fails if the axis is out of range. */
tn_status tn_softmax_axes(const tn_softmax_params *params, int rank, unsigned *mask);

#endif
