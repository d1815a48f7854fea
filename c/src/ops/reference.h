/* What the naive algorithms of products and convolutions share. They widen their inputs to f64, or
 * to u64 with wrapping arithmetic, and narrow the result once. */
#ifndef TN_OPS_REFERENCE_H
#define TN_OPS_REFERENCE_H

#include "graph/op.h"

#define TN_REFERENCE_INPUTS 4

typedef struct tn_widened {
    tn_call call; /* with the descriptors below */
    tn_tensor_desc inputs[TN_REFERENCE_INPUTS];
    tn_tensor_desc output;
} tn_widened;

/* A `prepare` hook. */
tn_status tn_reference_prepare(tn_call *call);

/* Fills the workspace with contiguous, widened copies of the inputs. */
void tn_reference_widen(const tn_call *call, tn_widened *wide);

/* The same with integers as f64 too, and with an output of zeros. */
void tn_reference_widen_to_doubles(const tn_call *call, tn_widened *wide);

void tn_reference_narrow(const tn_call *call, const tn_widened *wide);

#endif
