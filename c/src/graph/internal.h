/* What the files of this folder share with each other. */
#ifndef TN_GRAPH_INTERNAL_H
#define TN_GRAPH_INTERNAL_H

#include "graph/graph.h"

/* A copy in the graph's region, or null with the error set. */
const char *tn_graph_text(tn_graph *graph, const char *text);

/* A value of unknown shape that is not yet in the graph, or null with the error set. `name` may be
 * null. */
tn_value *tn_value_new(tn_graph *graph, const char *name);

/* Enters new values, all or none, and makes up the names that they lack from `stem`. Null entries
 * are skipped. */
tn_status tn_graph_enter_values(tn_graph *graph, tn_value *const *values, size_t count,
                                const char *stem);

/* Fails unless the value belongs to the graph or to one around it. */
tn_status tn_graph_check_visible(const tn_graph *graph, const tn_value *value);

/* tn_node_infer for a node with no parts, without the prefix on its error. */
tn_status tn_node_infer_outputs(tn_node *node);

#endif
