/* If, Loop and Scan, with values captured from the graphs around them. */
#include "support/graphs.h"

static tn_graph *new_subgraph(tn_graph *parent) {
    tn_graph *subgraph = NULL;
    CHECK_OK(tn_graph_create_subgraph(parent, NULL, &subgraph));
    return subgraph;
}

static tn_value *add_if(tn_graph *graph, tn_value *condition, tn_graph *yes, tn_graph *no) {
    return add_node(graph,
                    NODE("If", ATTRIBUTES(GRAPH("then_branch", yes), GRAPH("else_branch", no))),
                    VALUES(condition));
}

static tn_tensor *flag(bool value) {
    return TENSOR(TN_BOOL, SCALAR, value);
}

static void test_rewrites_reach_branches(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, 4));
    tn_graph *branches[2];
    for (int b = 0; b < 2; b++) {
        tn_graph *branch = branches[b] = new_subgraph(graph);
        tn_value *y = OP(branch, "MatMul", x, add_constant(branch, random_tensor(SHAPE(4, 3 + b))));
        y = OP(branch, "Add", y, add_constant(branch, random_tensor(SHAPE(3 + b))));
        add_output(branch, NULL, y);
    }
    add_output(graph, "y", add_if(graph, condition, branches[0], branches[1]));
    for (int taken = 0; taken < 2; taken++) {
        test_tensors inputs = TENSORS(flag(taken), random_tensor(SHAPE(2, 4)));
        tn_model *model = CHECK_OPTIMIZED(graph, inputs, 1e-6);
        CHECK(count_nodes(model, "FusedMatMul") == 2 && count_nodes(model, "If") == 0);
        CHECK(run_model(model, inputs).at[0]->desc.shape[1] == 4 - taken);
        tn_model_release(model);
    }
    tn_graph_release(graph);
}

static void test_ill_shaped_branch(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(3));
    tn_graph *bad = new_subgraph(graph);
    tn_value *five = add_constant(bad, I64_VECTOR(5));
    tn_value *constant = OP(bad, "Reshape", add_constant(bad, random_tensor(SHAPE(2))), five);
    add_output(bad, NULL, OP(bad, "Add", OP(bad, "Reshape", x, five), constant));
    tn_graph *good = new_subgraph(graph);
    add_output(good, NULL, x);
    add_output(graph, "y", add_if(graph, condition, bad, good));
    tn_tensor *given = random_tensor(SHAPE(3));
    for (int optimize = 0; optimize < 2; optimize++) {
        const tn_model_options *options = OPTIONS(.no_optimize = !optimize);
        CHECK_EQUAL(run_graph(graph, options, TENSORS(flag(false), given)).at[0], given);
        CHECK_STATUS(try_run_graph(graph, options, TENSORS(flag(true), given), NULL),
                     TN_SHAPE_MISMATCH, "(Reshape)");
    }
    tn_graph_release(graph);
}

/* The condition follows from the shape of x alone, by way of a large product that is fused. */
static void test_condition_from_fused_node(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 1));
    tn_tensor *one = TENSOR(TN_F32, SHAPE(1, 1), 1);
    tn_value *ones = OP(graph, "Expand", add_constant(graph, one), OP(graph, "Shape", x));
    ones = OP(graph, "Relu", OP(graph, "MatMul", ones, add_constant(graph, one)));
    tn_value *is_long =
        OP(graph, "Greater", OP(graph, "ReduceSum", ones), add_constant(graph, F32_SCALAR(2000)));
    tn_graph *branches[2];
    for (int b = 0; b < 2; b++) {
        branches[b] = new_subgraph(graph);
        add_output(branches[b], NULL, add_constant(branches[b], F32_SCALAR(b)));
    }
    add_output(graph, "y", add_if(graph, is_long, branches[1], branches[0]));
    for (int64_t rows = 2000; rows <= 2001; rows++) {
        CHECK_EQUAL(run_graph(graph, NULL, TENSORS(zero_tensor(TN_F32, SHAPE(rows, 1)))).at[0],
                    F32_SCALAR(rows > 2000));
    }
    tn_graph_release(graph);
}

/* No element backs the weight's size, so nothing may take time in proportion to it. */
static void test_ill_shaped_weight(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(1, 1, 1));
    tn_graph *bad = new_subgraph(graph);
    tn_value *weight = add_constant(bad, zero_tensor(TN_F32, SHAPE((int64_t)1 << 40, 0, 1)));
    add_output(bad, NULL, OP(bad, "LSTM", x, weight, weight));
    tn_graph *good = new_subgraph(graph);
    add_output(good, NULL, x);
    add_output(graph, "y", add_if(graph, condition, bad, good));
    tn_tensor *given = random_tensor(SHAPE(1, 1, 1));
    CHECK_EQUAL(run_graph(graph, NULL, TENSORS(flag(false), given)).at[0], given);
    tn_graph_release(graph);
}

/* While total < bound: total = total * factor if the iteration is even, else total + 1. */
static tn_graph *loop_graph(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *trips = add_input(graph, "trips", TN_I64, SCALAR);
    tn_value *bound = add_input(graph, "bound", TN_F32, SCALAR);
    tn_value *factor = OP(graph, "Neg", add_input(graph, "negated", TN_F32, SCALAR));
    tn_value *one = add_constant(graph, F32_SCALAR(1));
    tn_graph *body = new_subgraph(graph);
    tn_value *iteration = add_input(body, "iteration", TN_I64, SCALAR);
    add_input(body, "condition", TN_BOOL, SCALAR);
    tn_value *total = add_input(body, "total", TN_F32, SCALAR);
    tn_graph *odd = new_subgraph(body);
    tn_graph *even = new_subgraph(body);
    add_output(odd, NULL, OP(odd, "Add", total, one));
    add_output(even, NULL, OP(even, "Mul", total, factor));
    tn_value *parity = OP(body, "Mod", iteration, add_constant(body, TENSOR(TN_I64, SCALAR, 2)));
    parity = add_node(body, NODE("Cast", ATTRIBUTES(INT("to", TN_BOOL))), VALUES(parity));
    total = add_if(body, parity, odd, even);
    add_output(body, NULL, OP(body, "Less", total, bound));
    add_output(body, NULL, total);
    add_output(body, NULL, total);
    tn_value *outputs[2];
    CHECK_OK(try_add_node(graph, NODE("Loop", ATTRIBUTES(GRAPH("body", body)), .output_count = 2),
                          VALUES(trips, add_constant(graph, flag(true)), one), outputs));
    add_output(graph, "last", outputs[0]);
    add_output(graph, "all", outputs[1]);
    return graph;
}

static void test_loop(void) {
    tn_graph *graph = loop_graph();
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    tn_tensor *negated = F32_SCALAR(-3);
    test_tensors y = run_model(model, TENSORS(TENSOR(TN_I64, SCALAR, 9), F32_SCALAR(20), negated));
    CHECK_EQUAL(y.at[0], F32_SCALAR(39));
    CHECK_EQUAL(y.at[1], TENSOR(TN_F32, SHAPE(5), 3, 4, 12, 13, 39));
    y = run_model(model, TENSORS(TENSOR(TN_I64, SCALAR, 2), F32_SCALAR(20), negated));
    CHECK_EQUAL(y.at[1], TENSOR(TN_F32, SHAPE(2), 3, 4));
    y = run_model(model, TENSORS(TENSOR(TN_I64, SCALAR, 0), F32_SCALAR(20), negated));
    CHECK_EQUAL(y.at[0], F32_SCALAR(1));
    CHECK_EQUAL(y.at[1], zero_tensor(TN_F32, SHAPE(0)));

    tn_binding endless[] = {{"trips", &TENSOR(TN_I64, SCALAR, 1e18)->desc},
                            {"bound", &F32_SCALAR(20)->desc},
                            {"negated", &F32_SCALAR(0)->desc}};
    tn_run_options options = {sizeof options, .timeout_ns = 1000000};
    CHECK_STATUS(tn_model_run(model, &options, endless, 3, NULL, 2, y.at), TN_DEADLINE_EXCEEDED,
                 "");
    tn_model_release(model);
}

static void test_loop_with_vector_counters(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_graph *body = new_subgraph(graph);
    tn_value *iteration = add_input(body, "iteration", TN_I64, SHAPE(1));
    tn_value *condition = add_input(body, "condition", TN_BOOL, SHAPE(1));
    add_output(body, NULL, condition);
    add_output(body, NULL, iteration);
    add_output(body, NULL, condition);
    tn_value *outputs[2];
    CHECK_OK(try_add_node(graph, NODE("Loop", ATTRIBUTES(GRAPH("body", body)), .output_count = 2),
                          VALUES(add_input(graph, "trips", TN_I64, SHAPE(1))), outputs));
    add_output(graph, "iterations", outputs[0]);
    add_output(graph, "conditions", outputs[1]);
    test_tensors y = run_graph(graph, NULL, TENSORS(I64_VECTOR(2)));
    CHECK_EQUAL(y.at[0], TENSOR(TN_I64, SHAPE(2, 1), 0, 1));
    CHECK_EQUAL(y.at[1], TENSOR(TN_BOOL, SHAPE(2, 1), 1, 1));
    tn_graph_release(graph);
}

/* Sums the columns of x from the right, and stacks the sums so that they line up with them. */
static void test_scan(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, TN_UNKNOWN));
    tn_graph *body = new_subgraph(graph);
    tn_value *sum = add_input(body, "sum", TN_F32, SHAPE(2));
    sum = OP(body, "Add", sum, add_input(body, "column", TN_F32, SHAPE(2)));
    add_output(body, NULL, sum);
    add_output(body, NULL, sum);
    tn_value *outputs[2];
    tn_value *zeros = add_constant(graph, zero_tensor(TN_F32, SHAPE(2)));
    test_node scan =
        NODE("Scan", .output_count = 2,
             ATTRIBUTES(GRAPH("body", body), INT("num_scan_inputs", 1), INTS("scan_input_axes", -1),
                        INTS("scan_input_directions", 1), INTS("scan_output_axes", 1),
                        INTS("scan_output_directions", 1)));
    CHECK_STATUS(try_add_node(graph, scan, VALUES(x), outputs), TN_INVALID_MODEL, "its body has 2");
    CHECK_OK(try_add_node(graph, scan, VALUES(zeros, x), outputs));
    add_output(graph, "total", outputs[0]);
    add_output(graph, "sums", outputs[1]);
    test_tensors y = run_graph(graph, NULL, TENSORS(TENSOR(TN_F32, SHAPE(2, 3), 1, 2, 3, 4, 5, 6)));
    CHECK_EQUAL(y.at[0], TENSOR(TN_F32, SHAPE(2), 6, 15));
    CHECK_EQUAL(y.at[1], TENSOR(TN_F32, SHAPE(2, 3), 6, 5, 3, 15, 11, 6));
    y = run_graph(graph, NULL, TENSORS(zero_tensor(TN_F32, SHAPE(2, 0))));
    CHECK_EQUAL(y.at[1], zero_tensor(TN_F32, SHAPE(2, 0)));
    tn_graph_release(graph);
}

int main(void) {
    test_rewrites_reach_branches();
    test_ill_shaped_branch();
    test_condition_from_fused_node();
    test_ill_shaped_weight();
    test_loop();
    test_loop_with_vector_counters();
    test_scan();
    release_tensors();
    return 0;
}
