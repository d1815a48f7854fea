/* A node with subgraphs, for tests of the graph's structure. It is written as ONNX's If, but it
 * cannot run. */
#ifndef TESTS_BRANCH_OP_H
#define TESTS_BRANCH_OP_H

#include "graphs.h"

/* Its one output is an f32 vector. */
tn_status try_add_branch(tn_graph *graph, tn_value *condition, tn_graph *then_branch,
                         tn_graph *else_branch, tn_value **output);

tn_graph *new_subgraph(tn_graph *parent);

#endif
