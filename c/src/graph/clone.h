/* Copying a subgraph out of its place. */
#ifndef TN_GRAPH_CLONE_H
#define TN_GRAPH_CLONE_H

#include "graph/graph.h"

/* Appends the nodes of one of the graph's own subgraphs, which has no inputs, under `mask`, and
 * gives the values of its outputs. The subgraph's constants are gone afterwards. */
tn_status tn_graph_inline(tn_graph *graph, tn_graph *subgraph, tn_mask *mask, tn_value **outputs);

typedef struct tn_extracted {
    tn_graph *graph;     /* a root, which the old parent frees */
    tn_value **captures; /* what its inputs after the subgraph's own stand for */
    size_t capture_count;
} tn_extracted;

/* Makes a subgraph into a graph that can be compiled alone. Captured constants stay constants, and
 * other captured values become inputs. The subgraph's constants are gone afterwards. */
tn_status tn_graph_extract(tn_graph *subgraph, tn_extracted *extracted);

#endif
