/* What the operators of conditional execution share. */
#ifndef TN_OPS_COND_H
#define TN_OPS_COND_H

#include "graph/mask.h"

/* Replaces `value` by a view that is present only while `mask` is on, unless that is null. Rewrites
 * may move a value out from under its mask, or fold it, but never the view. */
tn_status tn_add_guard(tn_mask *mask, const char *name, tn_value **value);

/* A `view` hook: the output is the first input. */
bool tn_view_same(tn_call *call, size_t output, int64_t *offset);

/* Reads the attribute `mode` as an index into `names`, which ends with null. The first is the
 * default. */
tn_status tn_parse_mode(const tn_node *node, const char *const *names, int *mode);

/* Lowers the node's mask to the nearest that is an ancestor of all its inputs' masks. */
tn_status tn_join_masks(const tn_graph *graph, tn_node *node);

/* Gives `result` what is sure of a shape that is that of either `result` or `other`. */
void tn_join_shape(tn_tensor_desc *result, const tn_tensor_desc *other);

/* Appends the one live value among `branches`, which are guarded, in place of `origin`'s output. */
tn_status tn_add_choice(const tn_node *origin, tn_value *const *branches, size_t count,
                        tn_value **chosen);

/* Whether the node merges branches of which exactly one must be live. */
bool tn_is_choice(const tn_node *node);

/* Whether the node is a CondPredicate each of whose tokens is on for one value of its first input
 * alone. */
bool tn_is_discrete_predicate(const tn_node *node);

#endif
