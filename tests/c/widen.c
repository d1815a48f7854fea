/* Running f16 and bf16 graphs in float32. */
#include "support/rewrites.h"

#include <math.h>

static tn_graph *g;

static tn_value *cast(tn_value *x, tn_dtype dtype) {
    return add_node(g, NODE("Cast", ATTRIBUTES(INT("to", dtype))), VALUES(x));
}

static tn_value *weights(tn_dtype dtype, test_shape shape) {
    return add_constant(g, uniform_tensor(dtype, shape, -1, 1));
}

static tn_value *number(tn_dtype dtype, double value) {
    return add_constant(g, TENSOR(dtype, SCALAR, value));
}

/* Releases the graph, and gives its model. */
static tn_model *compare(tn_value *y, double tolerance) {
    add_output(g, "y", y);
    tn_model *model = CHECK_OPTIMIZED(g, random_inputs(g, 3), tolerance);
    tn_graph_release(g);
    return model;
}

static tn_model *layer(tn_dtype dtype, double tolerance) {
    g = new_graph(20);
    tn_value *x = add_input(g, "x", dtype, SHAPE(1, 2, 5, 32));
    tn_value *q = OP(g, "MatMul", x, weights(dtype, SHAPE(32, 32)));
    tn_value *scores = OP(g, "MatMul", q, TRANSPOSE(g, x, 0, 1, 3, 2));
    scores = OP(g, "Div", scores, number(dtype, 8));
    tn_value *shares = cast(OP(g, "Softmax", cast(scores, TN_F32)), dtype);
    tn_value *y = OP(g, "MatMul", OP(g, "MatMul", shares, x), weights(dtype, SHAPE(32, 64)));
    y = OP(g, "Add", y, weights(dtype, SHAPE(64)));
    tn_value *gate = OP(g, "Erf", OP(g, "Div", y, number(dtype, sqrt(2))));
    y = OP(g, "Mul", y, OP(g, "Add", gate, number(dtype, 1)));
    return compare(OP(g, "Mul", y, number(dtype, 0.5)), tolerance);
}

static void test_fusions_and_weights(void) {
    tn_model *wide = layer(TN_F32, 1e-5);
    for (int i = 0; i < 2; i++) {
        tn_model *model = layer(i ? TN_BF16 : TN_F16, i ? 2e-2 : 2e-3);
        CHECK(count_nodes(model, "FusedAttention") == 1 && count_nodes(model, "Erf") == 0);
        CHECK(count_nodes(model, "Cast") <= 3);
        CHECK(tn_model_weight_bytes(model) == tn_model_weight_bytes(wide));
        tn_model_release(model);
    }
    tn_model_release(wide);
}

static void test_tables_and_lone_nodes_stay_narrow(void) {
    g = new_graph(20);
    tn_value *rows =
        OP(g, "Gather", weights(TN_F16, SHAPE(100, 8)), add_input(g, "ids", TN_I64, SHAPE(3)));
    tn_model *model = compare(OP(g, "Add", rows, rows), 0);
    CHECK(tn_model_weight_bytes(model) == 1600 && count_nodes(model, "Cast") == 0);
    tn_model_release(model);
}

/* 2047 + 0.75 is 2048 in f16, and 70000 is infinite. */
static void test_where_rounding_shows(void) {
    g = new_graph(20);
    tn_value *x = add_input(g, "x", TN_F32, SHAPE(2));
    tn_value *sum = OP(g, "Add", cast(x, TN_F16), number(TN_F16, 0.75));
    add_output(g, "round_trip", cast(cast(OP(g, "Neg", x), TN_F16), TN_F32));
    add_output(g, "floor", OP(g, "Floor", sum));
    add_output(g, "equal", OP(g, "Equal", sum, number(TN_F16, 2048)));
    add_output(g, "sum", sum);
    test_tensors y = run_graph(g, NULL, TENSORS(TENSOR(TN_F32, SHAPE(2), 2047, 70000)));
    CHECK_EQUAL(y.at[0], TENSOR(TN_F32, SHAPE(2), -2047, -INFINITY));
    CHECK_EQUAL(y.at[1], TENSOR(TN_F16, SHAPE(2), 2048, INFINITY));
    CHECK_EQUAL(y.at[2], TENSOR(TN_BOOL, SHAPE(2), 1, 0));
    CHECK_EQUAL(y.at[3], y.at[1]);
    tn_graph_release(g);
}

static void test_branches(void) {
    for (int flag = 0; flag < 2; flag++) {
        g = new_graph(20);
        tn_value *x = add_input(g, "x", TN_F16, SHAPE(4));
        tn_value *condition = add_input(g, "c", TN_BOOL, SCALAR);
        tn_graph *branches[2];
        for (int i = 0; i < 2; i++) {
            CHECK_OK(tn_graph_create_subgraph(g, NULL, &branches[i]));
            tn_value *w = add_constant(branches[i], uniform_tensor(TN_F16, SHAPE(4), -1, 1));
            add_output(branches[i], NULL, OP(branches[i], "Mul", x, w));
            add_output(branches[i], NULL, i ? w : OP(branches[i], "Tanh", x));
        }
        tn_value *y[2];
        CHECK_OK(try_add_node(
            g,
            NODE("If",
                 ATTRIBUTES(GRAPH("then_branch", branches[0]), GRAPH("else_branch", branches[1])),
                 .output_count = 2),
            VALUES(condition), y));
        add_output(g, "y", OP(g, "Add", y[0], y[1]));
        test_tensors inputs =
            TENSORS(uniform_tensor(TN_F16, SHAPE(4), -1, 1), TENSOR(TN_BOOL, SCALAR, flag));
        tn_model_release(CHECK_OPTIMIZED(g, inputs, 2e-3));
        tn_graph_release(g);
    }
}

int main(void) {
    test_fusions_and_weights();
    test_tables_and_lone_nodes_stay_narrow();
    test_where_rounding_shows();
    test_branches();
    release_tensors();
    return 0;
}
