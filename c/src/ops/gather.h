/* What a back end needs of Gather, GatherElements and GatherND. */
#ifndef TN_OPS_GATHER_H
#define TN_OPS_GATHER_H

#include "graph/op.h"

typedef struct tn_gather_params {
    int64_t axis;       /* may be negative; not for GatherND */
    int64_t batch_dims; /* only for GatherND */
} tn_gather_params;

#endif
