/* Running one node at once on the host, for constant folding and shape computations. */
#ifndef TN_GRAPH_EVALUATE_H
#define TN_GRAPH_EVALUATE_H

#include "graph/graph.h"

/* Begins a call of `node` with these descriptors, one per input and output. */
tn_call tn_call_begin(const tn_node *node, tn_tensor_desc *inputs, tn_tensor_desc *outputs);

/* For inputs whose shapes are known: gives each output its type, its shape and contiguous strides,
 * on the host and with no data. The shapes stay unknown with TN_OP_DATA_DEPENDENT_SHAPE. */
tn_status tn_call_infer(tn_call *call);

/* tn_node_prefix_error with the shapes of the call. */
void tn_call_prefix_error(const tn_call *call);

bool tn_call_outputs_empty(const tn_call *call);

static inline bool tn_algorithm_is_usable(const tn_algorithm *algorithm, const tn_call *call) {
    return !algorithm->usable || algorithm->usable(call);
}

/* How little a usable algorithm deserves to be the default: 0 if it is preferred, and most if it is
 * naive or not reproducible. */
int tn_algorithm_rank(const tn_algorithm *algorithm, const tn_call *call);

/* The default of a list, which may be null: the first usable one of the lowest rank, or null. */
const tn_algorithm *tn_call_select(const tn_call *call, const tn_algorithm *algorithms);

/* The same from the operator's own list, with an error if there is none. */
tn_status tn_call_select_for_host(const tn_call *call, const tn_algorithm **algorithm);

/* Gives the call its zeroed state, from call->region, and lets the algorithm prepare. The inputs
 * then have the strides that it needs. Its `release` is owed if call->state is not null. */
tn_status tn_call_prepare(tn_call *call, const tn_algorithm *algorithm);

/* Computes an inferred call whose inputs and outputs have host data, with any strides. It takes
 * views too, but not TN_OP_DATA_DEPENDENT_SHAPE. Temporary memory comes from `scratch`. */
tn_status tn_call_evaluate(const tn_call *given, tn_region *scratch);

#endif
