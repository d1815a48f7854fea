/* A graph cut into segments, each of which can be planned once its inputs are at hand. */
#ifndef TN_EXEC_PROGRAM_H
#define TN_EXEC_PROGRAM_H

#include "graph/mask.h"

#define TN_NONE SIZE_MAX

/* A value that a segment hands over: to the caller as a result, or else to later segments. */
typedef struct tn_export {
    const tn_value *value;
    size_t result; /* its place among the requested outputs, or TN_NONE */
} tn_export;

/* A segment ends after a node whose output shapes depend on data, and before a node whose output
 * shapes or mask depend on the contents of something that the segment computes. So a plan knows
 * which masks are on, and has no steps for the others. */
typedef struct tn_segment {
    const tn_node **nodes;
    size_t node_count;
    const tn_value **imports; /* graph inputs, and values of earlier segments */
    size_t import_count;
    tn_export *exports;
    size_t export_count;
} tn_segment;

typedef struct tn_value_role {
    size_t slot; /* where it waits between segments, or TN_NONE */
    bool needed;
    bool decides_shapes; /* its contents must be known when a segment that reads it is planned */
} tn_value_role;

typedef struct tn_program {
    tn_region region;
    size_t *outputs; /* the requested ones, as indices of the graph's */
    size_t output_count;
    tn_segment *segments;
    size_t segment_count;
    tn_value_role *roles; /* by value id */
    size_t slot_count;    /* graph input i has slot i */
} tn_program;

/* Fills a zeroed program with the nodes that these outputs need. Freeing its region frees it, also
 * after a failure. */
tn_status tn_program_build(tn_program *program, const tn_graph *graph, const size_t *outputs,
                           size_t output_count);

static inline bool tn_is_shape_input(const tn_node *node, size_t index) {
    return index < 32 && (node->op->shape_inputs >> index & 1);
}

static inline bool tn_has_data_dependent_shape(const tn_node *node) {
    return node && (node->op->flags & TN_OP_DATA_DEPENDENT_SHAPE);
}

/* Whether a node may run while planning, once what it reads is known. */
static inline bool tn_runs_early(const tn_node *node) {
    return !(node->op->flags & (TN_OP_IMPURE | TN_OP_DATA_DEPENDENT_SHAPE));
}

#endif
