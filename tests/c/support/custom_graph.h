/* Graphs with custom operators, in the domain "test". */
#ifndef TESTS_CUSTOM_GRAPH_H
#define TESTS_CUSTOM_GRAPH_H

#include "graphs.h"

/* Fills in the operator's size, its domain and its name, which is "Custom". */
tn_custom_ops *custom_set(tn_custom_op op);

/* y = Neg(Custom(Neg(x))) for an f32 vector x, so that the runner's own memory is on both
 * sides of the operator. The node is named "mine", and has the attribute scale = 3. */
tn_graph *graph_around(tn_custom_ops *set);

/* That graph, compiled. The model alone then holds the operator. */
tn_model *model_around(tn_custom_op op);

/* An infer_shapes hook that gives every output the first input's shape. */
tn_status infer_same_shape(void *user, const tn_custom_node *node, const tn_tensor_desc *inputs,
                           tn_tensor_desc *outputs);

/* A run hook: output i is the first input times the attribute `scale`, plus i. */
tn_status run_scale(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                    tn_tensor *const *outputs);

#endif
