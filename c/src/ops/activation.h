/* The operators that a product or a convolution can absorb. */
#ifndef TN_OPS_ACTIVATION_H
#define TN_OPS_ACTIVATION_H

#include "graph/graph.h"
#include "kernels/activation.h"

/* The internal operator Activation, whose parameters are a tn_activation. It takes float32. */
extern const tn_op *const tn_activation_op;

/* Whether the node applies an activation to its first input, which is float32, and if so which. A
 * Clip does if its bounds are constants. */
bool tn_node_activation(const tn_node *node, tn_activation *activation);

#endif
