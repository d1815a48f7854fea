/* MatMul and Gemm in float32, against the float64 reference on the same values. */
#include "support/graphs.h"

static test_tensors cast_all(test_tensors inputs, tn_dtype dtype) {
    for (size_t i = 0; i < inputs.count; i++) {
        inputs.at[i] =
            run_node(NODE("Cast", ATTRIBUTES(INT("to", dtype))), TENSORS(inputs.at[i])).at[0];
    }
    return inputs;
}

static void check_node(test_node node, test_tensors inputs) {
    tn_tensor *expected = run_node(node, cast_all(inputs, TN_F64)).at[0];
    tn_tensor *first = NULL;
    for (size_t variant = 0; variant < 4; variant++) {
        node.constants = variant & 2;
        node.options = OPTIONS(.threads = 1 + 2 * (variant % 2));
        tn_tensor *actual = run_node(node, inputs).at[0];
        CHECK_CLOSE(actual, expected, 1e-5);
        first = variant % 2 ? first : actual;
        CHECK_EQUAL(actual, first);
    }
    release_tensors();
}

static void check_shapes(test_shape a, test_shape b) {
    check_node(NODE("MatMul"), TENSORS(random_tensor(a), random_tensor(b)));
}

static void test_around_the_tile(void) {
    static const int64_t columns[] = {1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 48, 63, 64, 65, 130};
    for (int64_t rows = 1; rows <= 13; rows++) {
        for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
            int64_t depth = random_int(2, 19);
            check_shapes(SHAPE(rows, depth), SHAPE(depth, columns[i]));
        }
    }
}

static void test_blocks(void) {
    check_shapes(SHAPE(7, 1700), SHAPE(1700, 150));
    check_shapes(SHAPE(700, 800), SHAPE(800, 5));
    check_shapes(SHAPE(100, 64), SHAPE(64, 500));
}

static void test_broadcasting(void) {
    check_shapes(SHAPE(5), SHAPE(5));
    check_shapes(SHAPE(5), SHAPE(2, 5, 3));
    check_shapes(SHAPE(2, 3, 5), SHAPE(5));
    check_shapes(SHAPE(2, 1, 3, 5), SHAPE(4, 5, 9));
    check_shapes(SHAPE(2, 3, 4, 5), SHAPE(2, 1, 5, 9));
    check_shapes(SHAPE(3, 0), SHAPE(0, 4));
    check_shapes(SHAPE(0, 3), SHAPE(3, 4));
}

static void test_gemm(void) {
    const test_shape biases[] = {SCALAR, SHAPE(19), SHAPE(1, 19), SHAPE(19, 1), SHAPE(19, 19)};
    for (int i = 0; i < 60; i++) {
        int transpose_a = i % 2;
        int transpose_b = i / 2 % 2;
        check_node(NODE("Gemm", ATTRIBUTES(INT("transA", transpose_a), INT("transB", transpose_b),
                                           FLOAT("alpha", i < 30 ? 1.0F : -0.5F),
                                           FLOAT("beta", (float)(i % 3)))),
                   TENSORS(random_tensor(transpose_a ? SHAPE(35, 19) : SHAPE(19, 35)),
                           random_tensor(transpose_b ? SHAPE(19, 35) : SHAPE(35, 19)),
                           random_tensor(biases[i % 5])));
    }
}

/* One weight that is packed two ways, and is also an output. */
static void test_shared_weight(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_tensor *weight = TENSOR(TN_F32, SHAPE(2, 2), 1, 2, 3, 4);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(1, 2));
    tn_value *w = add_constant(graph, weight);
    add_output(graph, "plain", OP(graph, "MatMul", x, w));
    add_output(graph, "transposed",
               add_node(graph, NODE("Gemm", ATTRIBUTES(INT("transB", 1))), VALUES(x, w)));
    add_output(graph, "w", w);
    test_tensors y = run_graph(graph, NULL, TENSORS(TENSOR(TN_F32, SHAPE(1, 2), 1, 10)));
    CHECK_EQUAL(y.at[0], TENSOR(TN_F32, SHAPE(1, 2), 31, 42));
    CHECK_EQUAL(y.at[1], TENSOR(TN_F32, SHAPE(1, 2), 21, 43));
    CHECK_EQUAL(y.at[2], weight);
    tn_graph_release(graph);
}

/* Small whole numbers have exact products in f32 too. */
static void test_integer_products(void) {
    const tn_dtype types[] = {TN_I32, TN_U32, TN_I64};
    test_node gemm = NODE("Gemm", ATTRIBUTES(INT("transB", 1)), .options = OPTIONS(.threads = 3));
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        test_tensors inputs = TENSORS(uniform_tensor(types[i], SHAPE(133, 270), 0, 9),
                                      uniform_tensor(types[i], SHAPE(19, 270), 0, 9),
                                      uniform_tensor(types[i], SHAPE(19), 0, 9));
        CHECK_CLOSE(run_node(gemm, inputs).at[0],
                    cast_all(run_node(gemm, cast_all(inputs, TN_F32)), types[i]).at[0], 0);
    }
}

static void test_integers_and_errors(void) {
    const int64_t large = ((int64_t)1 << 60) + 1;
    tn_tensor *y = run_node(NODE("MatMul"), TENSORS(I64_VECTOR(large, -2), I64_VECTOR(3, 4))).at[0];
    CHECK(*(const int64_t *)y->desc.data == 3 * large - 8);
    CHECK_STATUS(try_run_node(NODE("MatMul", .dynamic = true),
                              TENSORS(random_tensor(SHAPE(2, 3)), random_tensor(SHAPE(4, 5))),
                              NULL),
                 TN_SHAPE_MISMATCH, "3 columns, but the second has 4 rows");
}

int main(void) {
    test_around_the_tile();
    test_blocks();
    test_broadcasting();
    test_gemm();
    test_shared_weight();
    test_integer_products();
    test_integers_and_errors();
    release_tensors();
    return 0;
}
