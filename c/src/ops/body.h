/* What Loop, Scan and SequenceMap share: checking a body, and moving it into an internal node. */
#ifndef TN_OPS_BODY_H
#define TN_OPS_BODY_H

#include "ops/iterate.h"

#define TN_BODY_ATTRIBUTE {.name = "body", .type = TN_ATTRIBUTE_GRAPH, .required = true}

tn_status tn_check_body_counts(const tn_graph *body, size_t inputs, size_t outputs);

/* Fails unless ports[index], which is an "input" or an "output", has the type of `like`. */
tn_status tn_require_body_type(const char *what, size_t index, const tn_graph_port *ports,
                               const tn_value *like);

/* Fails if that output is a sequence or an optional. */
tn_status tn_require_body_tensor(const tn_graph *body, size_t output);

/* Makes params->body a graph of its own, and gives one value for each of its inputs: the last of
 * the node's, and then what it captures. There is room for one more. */
tn_status tn_extract_body(const tn_node *node, tn_iterate_params *params, tn_value ***inputs);

/* Appends a node of one of the two internal operators, and stores its outputs. */
tn_status tn_add_iteration(tn_graph *graph, tn_mask *mask, const tn_op *op,
                           const tn_node_info *info, const tn_iterate_params *params,
                           tn_value **outputs);

/* Runs the body of such a node. The outputs start null, and are the caller's to release in any
 * case. */
tn_status tn_run_body(const tn_call *call, const tn_tensor_desc *inputs, tn_tensor **outputs);

#endif
