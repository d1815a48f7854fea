/* Building graphs from operators' names. The public API, the ONNX reader and operators that expand
 * all add their nodes here. */
#ifndef TN_OPS_BUILDER_H
#define TN_OPS_BUILDER_H

#include "graph/graph.h"

/* A root graph, for tn_graph_destroy to free. */
tn_status tn_builder_create(const tn_graph_options *options, tn_graph **graph);

/* Whether a node of this graph can name that operator, in that version of its domain. */
bool tn_builder_supports(const tn_graph *graph, const char *domain, const char *op_type, int opset);

/* Adds a node in that version of its domain, and stores info->output_count values in `outputs`. A
 * Constant adds a constant value and no node. */
tn_status tn_builder_add_node(tn_graph *graph, int opset, const tn_node_info *info,
                              tn_value **outputs);

#endif
