/* What a back end needs of Concat. */
#ifndef TN_OPS_CONCAT_H
#define TN_OPS_CONCAT_H

#include "graph/op.h"

typedef struct tn_concat_params {
    int64_t axis; /* may be negative */
} tn_concat_params;

/* A `prepare` hook: makes the output channels-last if most of the input elements are. */
tn_status tn_concat_choose_layout(tn_call *call);

#endif
