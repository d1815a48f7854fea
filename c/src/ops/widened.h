/* The algorithm for f16 and bf16 of any operator with one output and at most four inputs: it runs
 * the operator's default for float32 on widened copies, and rounds the result once. */
#ifndef TN_OPS_WIDENED_H
#define TN_OPS_WIDENED_H

#include "graph/op.h"

bool tn_widened_usable(const tn_call *call);
tn_status tn_widened_prepare(tn_call *call);
tn_status tn_widened_run(const tn_call *call);

#define TN_WIDENED_ALGORITHM                                                                       \
    {.name = "widened",                                                                            \
     .flags = TN_ALGORITHM_STRIDED,                                                                \
     .usable = tn_widened_usable,                                                                  \
     .prepare = tn_widened_prepare,                                                                \
     .run = tn_widened_run}

#endif
