/* Sets of custom operators. tenon/custom_op.h has the calls that retain and release them. */
#ifndef TN_OPS_CUSTOM_H
#define TN_OPS_CUSTOM_H

#include "graph/graph.h"
#include "tenon/custom_op.h"

/* The descriptor, which lives as long as the set, or null. The set may be null. */
const tn_op *tn_custom_ops_find(const tn_custom_ops *set, const char *domain, const char *name);

#endif
