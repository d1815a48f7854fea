#include "support/graphs.h"

#include <math.h>

static tn_tensor *non_zero(tn_tensor *x) {
    return run_node(NODE("NonZero"), TENSORS(x)).at[0];
}

static void test_each_axis_has_a_row(void) {
    tn_tensor *x = TENSOR(TN_F32, SHAPE(2, 3), 0, NAN, -0.0, 1e-40, 0, -2);
    CHECK_EQUAL(non_zero(x), TENSOR(TN_I64, SHAPE(2, 3), 0, 1, 1, 1, 0, 2));
}

static void test_long_inputs(void) {
    tn_tensor *x = zero_tensor(TN_I64, SHAPE(3, 1, 200));
    set_element(x, 255, 0x1p40);
    set_element(x, 256, -1);
    set_element(x, 599, 1);
    CHECK_EQUAL(non_zero(x), TENSOR(TN_I64, SHAPE(3, 3), 1, 1, 2, 0, 0, 0, 55, 56, 199));
}

static void test_empty_results(void) {
    CHECK_EQUAL(non_zero(zero_tensor(TN_BOOL, SHAPE(4))), zero_tensor(TN_I64, SHAPE(1, 0)));
    CHECK_EQUAL(non_zero(zero_tensor(TN_F16, SHAPE(4, 0))), zero_tensor(TN_I64, SHAPE(2, 0)));
    CHECK_EQUAL(non_zero(F32_SCALAR(3)), zero_tensor(TN_I64, SHAPE(0, 1)));
}

static void test_later_nodes_follow_the_count(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_U8, SHAPE(3));
    add_output(graph, "y", OP(graph, "Transpose", OP(graph, "NonZero", x)));
    tn_model *model;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    CHECK_EQUAL(run_model(model, TENSORS(TENSOR(TN_U8, SHAPE(3), 0, 7, 0))).at[0],
                TENSOR(TN_I64, SHAPE(1, 1), 1));
    CHECK_EQUAL(run_model(model, TENSORS(TENSOR(TN_U8, SHAPE(3), 5, 0, 5))).at[0],
                TENSOR(TN_I64, SHAPE(2, 1), 0, 2));
    tn_model_release(model);
    tn_graph_release(graph);
}

int main(void) {
    test_each_axis_has_a_row();
    test_long_inputs();
    test_empty_results();
    test_later_nodes_follow_the_count();
    return 0;
}
