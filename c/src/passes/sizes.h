/* Following sizes that are known only at run time.
 *
 * Each unknown size has a symbol. Symbols pass through the operators that keep sizes, and through
 * Shape into the small integer tensors from which exporters build new shapes. That shows which of
 * those tensors are constant after all, and which are equal to an earlier one. */
#ifndef TN_PASSES_SIZES_H
#define TN_PASSES_SIZES_H

#include "passes/optimizer.h"

/* It knows the values that the graph had when it was made, and lives in the optimizer's scratch. */
typedef struct tn_sizes {
    tn_optimizer *optimizer;
    struct tn_axis *axes;   /* TN_MAX_RANK per value */
    const int64_t **traced; /* per value: its elements, each a number or a symbol; or null */
} tn_sizes;

tn_status tn_sizes_init(tn_sizes *sizes, tn_optimizer *optimizer);

/* What was found out about a node's first output. At most one is set. */
typedef struct tn_traced {
    const int64_t *numbers; /* its elements */
    tn_value *equal;        /* an earlier value that always has the same elements */
} tn_traced;

/* Takes each node that stays in the graph, in order, after its shapes have been inferred. It adds
 * the sizes that it learns to the output's descriptor. */
tn_status tn_sizes_visit(tn_sizes *sizes, tn_node *node, tn_traced *traced);

#endif
