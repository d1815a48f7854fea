/* Execution masks. They are fixed when a node is added, and rewrites keep them. Whether a mask is
 * on is a fact about its token, and so belongs to a run. */
#ifndef TN_GRAPH_MASK_H
#define TN_GRAPH_MASK_H

#include "graph/graph.h"

/* A null mask is always on, and is the ancestor of all others. */
struct tn_mask {
    size_t id; /* from 1 */
    int depth; /* from 1 */
    tn_mask *parent;
    /* The mask is on if this value is present and, if it `is_flag`, true. Its producer is under
     * `parent`, so that it is absent whenever that is off. */
    tn_value *token;
    bool is_flag;
};

#define TN_MAX_MASK_DEPTH 1024

/* Puts a node's output under a new mask, of which it is the token. */
tn_status tn_mask_new(const tn_node *node, tn_value *token, bool is_flag);

/* Whether `inner` is `outer` or one of its descendants. */
bool tn_mask_within(const tn_mask *inner, const tn_mask *outer);

/* The deepest mask that both are within. */
tn_mask *tn_mask_common(tn_mask *a, tn_mask *b);

/* Makes node->mask the lower of itself and `mask`. It fails if they are unrelated. */
tn_status tn_node_lower_mask(tn_node *node, tn_mask *mask);

/* The mask of a value as a node of `graph` sees it. A node with subgraphs inherits the masks of
 * what they capture, so inside them those values have none. */
static inline tn_mask *tn_mask_in(const tn_graph *graph, const tn_value *value) {
    return value && value->graph == graph ? value->mask : NULL;
}

/* The default for tn_op.assign_masks: the node and its outputs get the lowest of node->mask and the
 * masks of all that it reads. */
tn_status tn_inherit_masks(tn_graph *graph, tn_node *node);

#endif
