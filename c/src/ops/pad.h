/* What a back end needs of Pad. */
#ifndef TN_OPS_PAD_H
#define TN_OPS_PAD_H

#include "graph/op.h"
#include "kernels/pad.h"

enum {
    TN_PAD_VALUE_INPUT = 2
};

typedef struct tn_pad_params {
    tn_border border;
    float value; /* unless TN_PAD_VALUE_INPUT gives it */
} tn_pad_params;

/* The positions added on each axis. A negative number removes that many, before any are added. */
typedef struct tn_pad_amounts {
    int64_t before[TN_MAX_RANK];
    int64_t after[TN_MAX_RANK];
} tn_pad_amounts;

/* For a call whose shapes have been inferred. */
tn_pad_amounts tn_pad_call_amounts(const tn_call *call);

/* What negative pads leave of its input, with no size below zero, and where in the output that
 * starts. */
tn_tensor_desc tn_pad_kept_input(const tn_call *call, int64_t before[TN_MAX_RANK]);

#endif
