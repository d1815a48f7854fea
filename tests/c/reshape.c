/* The views that select nothing: Reshape, Flatten, Squeeze, Unsqueeze, Transpose, Expand, Identity
 * and Dropout. */
#include "support/movement.h"

static void test_reshape(void) {
    test_node reshape = NODE("Reshape");
    test_node literal = NODE("Reshape", ATTRIBUTES(INT("allowzero", 1)));
    tn_tensor *x = COUNTING(2, 3, 4);
    CHECK_GIVES(NODE("Reshape", .opset = 7), TENSORS(x, I64_VECTOR(0, -1, 2)), COUNTING(2, 6, 2));
    CHECK_GIVES(reshape, TENSORS(COUNTING(1, 1), NO_INTS), F32_SCALAR(0));
    CHECK_GIVES(reshape, TENSORS(F32_SCALAR(0), I64_VECTOR(-1)), COUNTING(1));
    CHECK_GIVES(reshape, TENSORS(COUNTING(0, 3, 4), I64_VECTOR(0, -1)), COUNTING(0, 12));
    CHECK_GIVES(reshape, TENSORS(COUNTING(3, 0), I64_VECTOR(-1, 5)), COUNTING(0, 5));
    CHECK_GIVES(literal, TENSORS(COUNTING(3, 0), I64_VECTOR(0, 7)), COUNTING(0, 7));

    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(5, 5)), TN_SHAPE_MISMATCH, "[5, 5]");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(5, -1)), TN_SHAPE_MISMATCH, "the -1");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(-1, -1)), TN_SHAPE_MISMATCH, "one -1");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(-2, -12)), TN_SHAPE_MISMATCH, "negative");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(2, 3, 4, 0)), TN_SHAPE_MISMATCH, "copies");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(INT64_MAX, 4)), TN_SHAPE_MISMATCH, "too large");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(0, INT64_MAX)), TN_LIMIT_EXCEEDED, "");
    CHECK_REFUSES(reshape, TENSORS(x, I64_VECTOR(24, 1, 1, 1, 1, 1, 1, 1, 1)), TN_LIMIT_EXCEEDED,
                  "rank 9");
    CHECK_REFUSES(reshape, TENSORS(x, COUNTING(2)), TN_TYPE_MISMATCH, "expected i32 or i64");
    CHECK_REFUSES(literal, TENSORS(COUNTING(3, 0), I64_VECTOR(0, -1)), TN_SHAPE_MISMATCH, "the -1");
}

static void test_flatten(void) {
    tn_tensor *x = COUNTING(2, 3, 4);
    CHECK_GIVES(NODE("Flatten", .opset = 7), TENSORS(x), COUNTING(2, 12));
    CHECK_GIVES(NODE("Flatten", ATTRIBUTES(INT("axis", 3))), TENSORS(x), COUNTING(24, 1));
    CHECK_GIVES(NODE("Flatten", ATTRIBUTES(INT("axis", 0))), TENSORS(F32_SCALAR(0)),
                COUNTING(1, 1));
    CHECK_GIVES(NODE("Flatten"), TENSORS(COUNTING(0, 3, 4)), COUNTING(0, 12));
    CHECK_REFUSES(NODE("Flatten", ATTRIBUTES(INT("axis", 4))), TENSORS(x), TN_SHAPE_MISMATCH,
                  "axis 4");
}

static void test_squeeze_and_unsqueeze(void) {
    tn_tensor *x = COUNTING(1, 3, 1, 2);
    CHECK_GIVES(NODE("Squeeze", ATTRIBUTES(INTS("axes", -2)), .opset = 11), TENSORS(x),
                COUNTING(1, 3, 2));
    CHECK_GIVES(NODE("Squeeze", .opset = 7), TENSORS(x), COUNTING(3, 2));
    CHECK_GIVES(NODE("Squeeze"), TENSORS(x, NO_INTS), x);
    CHECK_GIVES(NODE("Squeeze"), TENSORS(COUNTING(1, 1)), F32_SCALAR(0));
    CHECK_REFUSES(NODE("Squeeze"), TENSORS(x, I64_VECTOR(1)), TN_SHAPE_MISMATCH, "size 3");
    CHECK_REFUSES(NODE("Squeeze"), TENSORS(x, I64_VECTOR(0, -4)), TN_INVALID_ARGUMENT, "twice");

    CHECK_GIVES(NODE("Unsqueeze", ATTRIBUTES(INTS("axes", 2, 0)), .opset = 7),
                TENSORS(COUNTING(3, 2)), x);
    CHECK_GIVES(NODE("Unsqueeze"), TENSORS(F32_SCALAR(0), TENSOR(TN_I64, SCALAR, -1)), COUNTING(1));
    CHECK_REFUSES(NODE("Unsqueeze"), TENSORS(x, I64_VECTOR(INT64_MIN)), TN_SHAPE_MISMATCH,
                  "out of range");
    CHECK_REFUSES(NODE("Unsqueeze"), TENSORS(x, I64_VECTOR(0, 1, 2, 3, 4)), TN_LIMIT_EXCEEDED,
                  "rank 9");
}

static void test_transpose(void) {
    tn_tensor *x = COUNTING(2, 3);
    CHECK_GIVES(NODE("Transpose"), TENSORS(x), TENSOR(TN_F32, SHAPE(3, 2), 0, 3, 1, 4, 2, 5));
    CHECK_GIVES(NODE("Transpose"), TENSORS(F32_SCALAR(4)), F32_SCALAR(4));
    CHECK_GIVES(NODE("Transpose", ATTRIBUTES(INTS("perm", 2, 0, 1))), TENSORS(COUNTING(2, 0, 3)),
                COUNTING(3, 2, 0));
    CHECK_REFUSES(NODE("Transpose", ATTRIBUTES(INTS("perm", 0, 0))), TENSORS(x),
                  TN_INVALID_ARGUMENT, "twice");
    CHECK_REFUSES(NODE("Transpose", ATTRIBUTES(INTS("perm", 0, 2))), TENSORS(x), TN_SHAPE_MISMATCH,
                  "axis 2");
    CHECK_REFUSES(NODE("Transpose", ATTRIBUTES(INTS("perm", 0))), TENSORS(x), TN_SHAPE_MISMATCH,
                  "rank 2");
}

static void test_expand(void) {
    test_node expand = NODE("Expand");
    tn_tensor *x = COUNTING(2, 1);
    CHECK_GIVES(expand, TENSORS(x, I64_VECTOR(3)), TENSOR(TN_F32, SHAPE(2, 3), 0, 0, 0, 1, 1, 1));
    CHECK_GIVES(expand, TENSORS(x, I64_VECTOR(2, 1, 1)),
                TENSOR(TN_F32, SHAPE(2, 2, 1), 0, 1, 0, 1));
    CHECK_GIVES(expand, TENSORS(x, NO_INTS), x);
    CHECK_GIVES(expand, TENSORS(x, I64_VECTOR(0)), COUNTING(2, 0));
    CHECK_REFUSES(expand, TENSORS(x, I64_VECTOR(3, 1)), TN_SHAPE_MISMATCH, "broadcast");
    CHECK_REFUSES(expand, TENSORS(x, I64_VECTOR(-1)), TN_INVALID_ARGUMENT, "is -1");
    CHECK_REFUSES(expand, TENSORS(x, I64_VECTOR(INT64_MAX)), TN_LIMIT_EXCEEDED, "");
}

static void test_identity_and_dropout(void) {
    tn_tensor *x = COUNTING(2, 1);
    tn_tensor *on = TENSOR(TN_BOOL, SCALAR, 1);
    CHECK_GIVES(NODE("Identity"), TENSORS(x), x);
    CHECK_GIVES(NODE("Dropout", ATTRIBUTES(FLOAT("ratio", 0.5F)), .opset = 7), TENSORS(x), x);
    CHECK_GIVES(NODE("Dropout", .opset = 7, .output_count = 2), TENSORS(x),
                TENSOR(TN_F32, SHAPE(2, 1), 1, 1));
    CHECK_GIVES(NODE("Dropout", .output_count = 2), TENSORS(x), TENSOR(TN_BOOL, SHAPE(2, 1), 1, 1));
    CHECK_GIVES(NODE("Dropout"), TENSORS(x, NULL, TENSOR(TN_BOOL, SCALAR, 0)), x);
    CHECK_GIVES(NODE("Dropout"), TENSORS(x, F32_SCALAR(0), on), x);
    CHECK_REFUSES(NODE("Dropout"), TENSORS(x, F32_SCALAR(0.5), on), TN_UNSUPPORTED, "training");
    CHECK_REFUSES(NODE("Dropout"), TENSORS(x, NULL, on), TN_UNSUPPORTED, "training");
}

static void test_partly_known_shapes(void) {
    const int64_t any = TN_UNKNOWN;
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(any, 1, 12));
    tn_value *pair = add_input(graph, "pair", TN_I64, SHAPE(2));
    tn_value *heads = add_constant(graph, I64_VECTOR(0, 3, -1));
    CHECK(has_shape(OP(graph, "Reshape", x, heads), SHAPE(any, 3, 4)));
    CHECK(has_shape(OP(graph, "Reshape", x, pair), SHAPE(any, any)));
    CHECK(has_shape(OP(graph, "Flatten", x), SHAPE(any, 12)));
    CHECK(has_shape(OP(graph, "Squeeze", x), ANY_SHAPE));
    CHECK(has_shape(OP(graph, "Squeeze", x, pair), SHAPE(any)));
    CHECK(has_shape(OP(graph, "Unsqueeze", x, pair), SHAPE(any, any, any, any, any)));
    CHECK(has_shape(OP(graph, "Expand", x, pair), SHAPE(any, any, 12)));
    tn_graph_release(graph);
}

int main(void) {
    test_reshape();
    test_flatten();
    test_squeeze_and_unsqueeze();
    test_transpose();
    test_expand();
    test_identity_and_dropout();
    test_partly_known_shapes();
    release_tensors();
    return 0;
}
