/* An operator outside any graph: a node for the types at hand, and the call that was last prepared.
 */
#ifndef TN_EXEC_OPERATOR_H
#define TN_EXEC_OPERATOR_H

#include "exec/choice.h"
#include "tenon/handle.h"

struct tn_operator {
    tn_handle *handle;
    const tn_target *target;
    bool naive;
    tn_graph *definition; /* holds the attributes */
    tn_node form;         /* op, opset, attributes and output_count */
    char *pinned;         /* or null */
    size_t workspace_limit;

    tn_graph *graph; /* one node, or null */

    /* What `eager` was prepared for, if it has an algorithm. */
    tn_region region;
    tn_call call;
    const tn_tensor_desc *outputs;
    tn_eager eager;
};

/* Infers op->call for these checked operands, unless it is for their like already. */
tn_status tn_operator_infer(tn_operator *op, const tn_operands *operands);

/* The rest need an inferred call. */
const tn_algorithm *tn_operator_candidates(const tn_operator *op);
tn_choice tn_operator_problem(const tn_operator *op);

/* Chooses an algorithm and prepares op->eager, unless that has been done. */
tn_status tn_operator_prepare(tn_operator *op);

/* Drops the call and its preparation. */
void tn_operator_forget(tn_operator *op);

#endif
