/* Subgraphs, and the edits that rewrites make. */
#include "support/branch_op.h"

#include "ops/builder.h"
#include "ops/registry.h"

static tn_value *add_branch(tn_graph *graph, tn_value *condition, tn_graph *then_branch,
                            tn_value *otherwise) {
    tn_graph *else_branch = new_subgraph(graph);
    add_output(else_branch, NULL, otherwise);
    tn_value *output = NULL;
    CHECK_OK(try_add_branch(graph, condition, then_branch, else_branch, &output));
    return output;
}

static void test_subgraph_rules(void) {
    tn_graph *graph = new_graph(17);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_graph *first = new_subgraph(graph);
    tn_graph *second = new_subgraph(graph);
    tn_value *inner = OP(first, "Relu", x);
    add_output(first, NULL, inner);
    tn_value *y = NULL;

    CHECK_STATUS(try_add_node(graph, NODE("Relu"), VALUES(inner), NULL), TN_INVALID_ARGUMENT,
                 "another graph");
    CHECK_STATUS(tn_graph_add_output(second, NULL, inner), TN_INVALID_ARGUMENT, "another graph");
    CHECK_STATUS(tn_graph_add_constant(second, "x", &F32_SCALAR(1)->desc, &y), TN_INVALID_MODEL,
                 "'x' is taken");
    CHECK_STATUS(try_add_branch(graph, condition, first, second, &y), TN_INVALID_MODEL,
                 "no outputs");
    CHECK_STATUS(try_add_branch(graph, condition, first, first, &y), TN_INVALID_ARGUMENT, "unused");
    CHECK_STATUS(try_add_branch(graph, condition, first, graph, &y), TN_INVALID_ARGUMENT, "unused");
    CHECK_STATUS(tn_graph_verify(first), TN_INVALID_ARGUMENT, "is a subgraph");

    /* A branch may never run, so shapes that don't fit are left for the run to report. */
    tn_value *unfit = OP(second, "Add", x, add_constant(second, random_tensor(SHAPE(3))));
    CHECK(unfit->desc.rank == TN_UNKNOWN);
    add_output(second, NULL, unfit);
    CHECK_OK(try_add_branch(graph, condition, first, second, &y));
    CHECK_STATUS(try_add_branch(graph, condition, first, second, &y), TN_INVALID_ARGUMENT,
                 "unused");
    CHECK_STATUS(tn_graph_add_output(first, NULL, x), TN_INVALID_ARGUMENT, "can no longer change");

    tn_graph *deepest = graph;
    for (int depth = 0; depth < TN_MAX_GRAPH_DEPTH; depth++) {
        deepest = new_subgraph(deepest);
    }
    CHECK_STATUS(tn_graph_create_subgraph(deepest, NULL, &first), TN_LIMIT_EXCEEDED, "32 deep");
    tn_graph_release(graph);
}

/* Two levels down, a branch reads Neg(x), which nothing else does. */
static tn_graph *nested_branches(void) {
    tn_graph *graph = new_graph(17);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_value *captured = OP(graph, "Neg", x);
    tn_graph *outer = new_subgraph(graph);
    tn_graph *inner = new_subgraph(outer);
    OP(inner, "Exp", OP(graph, "Abs", x));
    add_output(inner, NULL, OP(inner, "Mul", captured, add_constant(inner, F32_SCALAR(2))));
    add_output(outer, NULL, add_branch(outer, condition, inner, x));
    add_output(graph, "y", add_branch(graph, condition, outer, x));
    return graph;
}

static void test_clone_and_captures(void) {
    tn_graph *original = nested_branches();
    tn_graph *graph = NULL;
    tn_tensor *bytes[2];
    CHECK_OK(tn_graph_clone(original, &graph));
    CHECK_OK(tn_graph_serialize(original, &bytes[0]));
    tn_graph_release(original);
    CHECK_OK(tn_graph_serialize(graph, &bytes[1]));
    CHECK_EQUAL(pool_tensor(bytes[1]), pool_tensor(bytes[0]));

    CHECK_OK(tn_graph_tidy(graph));
    CHECK(graph->node_count == 2 && tn_node_is(graph->nodes[0], "Neg"));
    tn_value *captured = graph->nodes[0]->outputs[0];
    CHECK(captured->use_count == 1 && !captured->consumers[0]);

    tn_node_info relu = {
        .op_type = "Relu", .inputs = VALUES(graph->inputs[1].value), .output_count = 1};
    CHECK_OK(tn_builder_add_node(graph, 17, &relu, &captured->replacement));
    CHECK_OK(tn_graph_tidy(graph));
    CHECK(graph->node_count == 2 && tn_node_is(graph->nodes[0], "Relu"));
    CHECK(graph->nodes[0]->outputs[0]->use_count == 1 && tn_node_is(graph->nodes[1], "If"));
    tn_graph_release(graph);
}

static void test_fuse_and_tidy(void) {
    static const tn_op fused_op = {.name = "Fused"};
    tn_graph *graph = new_graph(17);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_value *unread = add_constant(graph, F32_SCALAR(1));
    tn_value *read_by_part = add_constant(graph, F32_SCALAR(2));
    tn_value *copy = OP(graph, "Identity", x);
    tn_value *product = OP(graph, "Mul", copy, read_by_part);
    tn_value *result = OP(graph, "Relu", product);
    tn_value *y = OP(graph, "Add", result, result);
    OP(graph, "Sub", y, unread);
    add_output(graph, "y", y);

    tn_node *fused = NULL;
    CHECK_OK(tn_graph_fuse(graph, &fused_op, NULL, VALUES(copy),
                           ITEMS(tn_node *, product->producer, result->producer), &fused));
    copy->replacement = x;
    CHECK_OK(tn_graph_tidy(graph));
    CHECK(graph->node_count == 2 && graph->nodes[0] == fused && result->producer == fused);
    CHECK(fused->inputs[0] == x && fused->parts[0]->inputs[0] == x);
    CHECK(x->use_count == 1 && x->consumers[0] == fused && result->use_count == 2);
    CHECK(y->use_count == 1 && !y->consumers[0]);
    CHECK(read_by_part->constant && !unread->constant && graph->value_count == 5);
    for (size_t i = 0; i < graph->value_count; i++) {
        CHECK(graph->values[i]->id == i);
    }

    x->replacement = y;
    CHECK_STATUS(tn_graph_tidy(graph), TN_INVALID_MODEL, "cycle");
    tn_graph_release(graph);
}

/* It would overflow the stack if anything recursed along the chain, or hang if it were quadratic.
 */
static void test_long_chains(void) {
    const size_t length = 50000;
    tn_graph *graph = new_graph(17);
    tn_value *value = add_input(graph, "x", TN_F32, SHAPE(2));
    for (size_t i = 0; i < 2 * length; i++) {
        value = OP(graph, "Identity", value);
    }
    add_output(graph, "y", value);
    for (size_t i = 0; i < length; i++) {
        graph->nodes[i]->outputs[0]->replacement = graph->nodes[i]->inputs[0];
    }
    for (size_t i = 0; i < length; i++) {
        tn_node *node = graph->nodes[i];
        graph->nodes[i] = graph->nodes[2 * length - 1 - i];
        graph->nodes[i]->id = i;
        node->id = 2 * length - 1 - i;
        graph->nodes[node->id] = node;
    }
    CHECK_OK(tn_graph_tidy(graph));
    CHECK(graph->node_count == length && graph->nodes[0]->inputs[0] == graph->inputs[0].value);
    for (size_t i = 1; i < length; i++) {
        CHECK(graph->nodes[i]->inputs[0]->producer == graph->nodes[i - 1]);
    }
    tn_graph_release(graph);
}

int main(void) {
    test_subgraph_rules();
    test_clone_and_captures();
    test_fuse_and_tidy();
    test_long_chains();
    release_tensors();
    return 0;
}
