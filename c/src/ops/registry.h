/* Finding operators by name. */
#ifndef TN_OPS_REGISTRY_H
#define TN_OPS_REGISTRY_H

#include "graph/graph.h"

/* Each line of families.inc names an array of descriptors that ends with a null name. */
#define TN_FAMILY(name) extern const tn_op tn_##name##_ops[];
#include "ops/families.inc"
#undef TN_FAMILY

/* The built-in operator, internal ones included, or null. A null or empty domain is ONNX's. */
const tn_op *tn_op_find(const char *domain, const char *name, int opset);

/* Whether a node is this operator of ONNX's own domain. A null node is none. */
bool tn_node_is(const tn_node *node, const char *name);

#endif
