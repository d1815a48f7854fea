/* Iterate, the internal operator that Loop and Scan become. */
#ifndef TN_OPS_ITERATE_H
#define TN_OPS_ITERATE_H

#include "graph/graph.h"

/* How a tensor is cut into one slice per iteration, or put together from them. */
typedef struct tn_scan_axis {
    int64_t axis; /* may count from the end */
    bool reversed;
} tn_scan_axis;

/* The node's inputs are (limit?, condition?, carried..., sliced..., captured...), and the body's
 * (iteration, condition, carried..., sliced..., captured...). The body's outputs are (condition,
 * carried..., stacked...), and the node's (carried..., stacked...). A Scan has no limit, no
 * iteration number and no condition in any of these; a Loop has nothing sliced. */
typedef struct tn_iterate_params {
    bool is_loop;
    /* Of the iteration number and the condition: 1 where the body declares so, and otherwise 0. */
    int32_t counter_ranks[2];
    /* For a Scan: a last input says how many steps to take, and zeros stand for the others. */
    bool has_length;
    size_t carried;
    size_t sliced;
    const tn_scan_axis *input_axes;  /* one per sliced input */
    const tn_scan_axis *output_axes; /* one per stacked output */
    tn_graph *body;

    /* Set by the executor; see tn_run_body. The node's inputs and the body's outputs are on the
     * device that the body runs on. */
    void *compiled_body;
    tn_status (*run_body)(const tn_call *call, const tn_tensor_desc *inputs, tn_tensor **outputs);
} tn_iterate_params;

/* Where the carried values start among the inputs, and among the body's outputs. */
static inline size_t tn_first_carried_input(const tn_iterate_params *params) {
    return params->is_loop ? 2 : 0;
}

static inline size_t tn_first_carried_output(const tn_iterate_params *params) {
    return params->is_loop ? 1 : 0;
}

extern const tn_op *const tn_iterate_op;

/* What SequenceMap becomes. It has the same parameters. */
extern const tn_op *const tn_map_elements_op;

#endif
