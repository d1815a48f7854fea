/* The Reduce operators, and the global poolings, which are reductions too. */
#ifndef TN_OPS_REDUCE_H
#define TN_OPS_REDUCE_H

#include "graph/graph.h"

typedef enum tn_reduction {
    TN_REDUCE_SUM,
    TN_REDUCE_MEAN,
    TN_REDUCE_MAX, /* NaN if any element is, and so is the next */
    TN_REDUCE_MIN,
    TN_REDUCE_PROD,
    TN_REDUCE_L1,
    TN_REDUCE_L2,
    TN_REDUCE_SUM_SQUARE,
    TN_REDUCE_LOG_SUM,
    TN_REDUCE_LOG_SUM_EXP
} tn_reduction;

typedef struct tn_reduce_params {
    tn_reduction reduction;
    bool keepdims;
    bool noop_with_empty_axes;
    bool spatial; /* a global pooling: it reduces the axes from 2 on */
} tn_reduce_params;

/* For a call whose axes are known: bit i tells whether axis i is reduced. */
tn_status tn_reduce_axes(const tn_call *call, unsigned *mask);

/* The parameters of ArgMax and ArgMin. A NaN beats every number. */
typedef struct tn_arg_params {
    int64_t axis;
    bool keepdims;
    bool select_last_index;
    bool smallest;
} tn_arg_params;

typedef struct tn_cumsum_params {
    bool exclusive;
    bool reverse;
    bool multiplies; /* CumProd */
} tn_cumsum_params;

extern const tn_algorithm tn_reduce_algorithms[];

#endif
