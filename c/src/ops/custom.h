/* Sets of custom operators. tenon/custom_op.h has the calls that retain and release them. */
#ifndef TN_OPS_CUSTOM_H
#define TN_OPS_CUSTOM_H

#include "graph/graph.h"
#include "tenon/custom_op.h"

/* One operator of a set. The descriptor's `data` points back to it. */
typedef struct tn_custom_entry {
    tn_op op;
    tn_custom_op hooks; /* with its defaults filled in */
    struct tn_custom_entry *next;
} tn_custom_entry;

/* Makes the descriptor from the hooks. */
void tn_custom_entry_describe(tn_custom_entry *entry);

/* The descriptor, which lives as long as the set, or null. The set may be null. */
const tn_op *tn_custom_ops_find(const tn_custom_ops *set, const char *domain, const char *name);

#endif
