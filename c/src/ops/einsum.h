/* Einsum's equations. */
#ifndef TN_OPS_EINSUM_H
#define TN_OPS_EINSUM_H

#include "graph/graph.h"

#define TN_EINSUM_LABELS 128 /* a label is its ASCII character */

/* The labels of one operand, as a string in which one '.' stands for the ellipsis. It has room for
 * those of two operands. */
typedef struct tn_einsum_term {
    char labels[2 * TN_MAX_RANK + 4];
} tn_einsum_term;

typedef struct tn_einsum_params {
    const char *inputs; /* the equation's text; see tn_einsum_next_term */
    tn_einsum_term output;
} tn_einsum_params;

/* Reads the next input's term from a parsed equation, and moves past it. */
tn_einsum_term tn_einsum_next_term(const char **text);

/* The `expand` hook. It may use the internal operator Relabel, a view that is Einsum of one input
 * with no sum: a label that the input lacks is a new axis of size one, and one that the output
 * lacks must be such an axis. */
tn_status tn_einsum_expand(tn_graph *graph, const tn_node *node, tn_value **outputs);

#endif
