/* What a back end needs of Trilu. */
#ifndef TN_OPS_TRILU_H
#define TN_OPS_TRILU_H

#include "graph/op.h"

/* Trilu keeps the elements with column - row >= diagonal if `upper`, else those with <=. */
typedef struct tn_trilu_params {
    bool upper;
} tn_trilu_params;

/* For a call whose shapes have been inferred: the input k, clamped to the matrix. */
int64_t tn_trilu_diagonal(const tn_call *call);

#endif
