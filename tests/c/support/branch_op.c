#include "branch_op.h"

#include "graph/graph.h"

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_F32;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    call->outputs[0].rank = 1;
    return TN_OK;
}

static const tn_op branch_op = {
    .name = "If",
    .min_inputs = 1,
    .max_inputs = 1,
    .flags = TN_OP_ANY_ATTRIBUTES,
    .infer_types = infer_types,
    .infer_shapes = infer_shapes,
};

tn_status try_add_branch(tn_graph *graph, tn_value *condition, tn_graph *then_branch,
                         tn_graph *else_branch, tn_value **output) {
    tn_node_info info = {
        .inputs = VALUES(condition),
        ATTRIBUTES(GRAPH("then_branch", then_branch), GRAPH("else_branch", else_branch)),
        .output_count = 1,
    };
    tn_node *node = NULL;
    TN_TRY(tn_graph_append(graph, &branch_op, tn_graph_opset(graph, ""), &info, NULL, &node));
    *output = node->outputs[0];
    return TN_OK;
}

tn_graph *new_subgraph(tn_graph *parent) {
    tn_graph *subgraph = NULL;
    CHECK_OK(tn_graph_create_subgraph(parent, NULL, &subgraph));
    return subgraph;
}
