/* The rewrites that compiling applies to a graph. */
#ifndef TN_PASSES_PASSES_H
#define TN_PASSES_PASSES_H

#include "graph/graph.h"

/* Expands the operators that are defined by others and, if `optimize`, folds and fuses. It leaves
 * the graph tidy. */
tn_status tn_run_passes(tn_graph *graph, bool optimize, bool on_host, const tn_threads *threads);

#endif
