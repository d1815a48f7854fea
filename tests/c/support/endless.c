#include "endless.h"

tn_model *endless_model(bool hoards, const tn_model_options *options) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SCALAR);
    tn_graph *body = NULL;
    CHECK_OK(tn_graph_create_subgraph(graph, "body", &body));
    add_input(body, "iteration", TN_I64, SCALAR);
    add_output(body, NULL, add_input(body, "condition", TN_BOOL, SCALAR));
    tn_value *next = OP(body, "Neg", add_input(body, "carried", TN_F32, SCALAR));
    add_output(body, NULL, next);
    if (hoards) {
        add_output(body, NULL, OP(body, "Expand", next, add_constant(body, I64_VECTOR(1000))));
    }
    tn_value *outputs[2];
    CHECK_OK(try_add_node(
        graph, NODE("Loop", ATTRIBUTES(GRAPH("body", body)), .output_count = 1 + hoards),
        VALUES(NULL, add_constant(graph, TENSOR(TN_BOOL, SCALAR, 1)), x), outputs));
    add_output(graph, "y", outputs[hoards]);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, options, &model));
    tn_graph_release(graph);
    return model;
}
