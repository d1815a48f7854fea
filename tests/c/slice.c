/* Slice, Split and Concat. */
#include "support/movement.h"

#define VECTOR(...)                                                                                \
    TENSOR(TN_F32, SHAPE(sizeof((double[]){__VA_ARGS__}) / sizeof(double)), __VA_ARGS__)
#define BOUNDS(x, start, end, step)                                                                \
    TENSORS(x, I64_VECTOR(start), I64_VECTOR(end), NULL, I64_VECTOR(step))

static void test_slice_bounds(void) {
    test_node slice = NODE("Slice");
    tn_tensor *x = COUNTING(5);
    CHECK_GIVES(slice, BOUNDS(x, INT64_MIN, INT64_MAX, 2), VECTOR(0, 2, 4));
    CHECK_GIVES(slice, BOUNDS(x, INT64_MAX, INT64_MIN, -1), VECTOR(4, 3, 2, 1, 0));
    CHECK_GIVES(slice, BOUNDS(x, -1, 0, -3), VECTOR(4, 1));
    CHECK_GIVES(slice, BOUNDS(x, 1, INT64_MAX, INT64_MAX), VECTOR(1));
    CHECK_GIVES(slice, BOUNDS(x, 3, INT64_MIN, INT64_MIN), VECTOR(3));
    CHECK_GIVES(slice, BOUNDS(x, -9, -9, -1), VECTOR(0));
    CHECK_GIVES(slice, BOUNDS(x, 3, 2, 1), COUNTING(0));
    CHECK_GIVES(slice, BOUNDS(x, 2, 3, -1), COUNTING(0));
    CHECK_GIVES(slice, BOUNDS(COUNTING(0), -1, INT64_MIN, -1), COUNTING(0));
    CHECK_REFUSES(slice, BOUNDS(x, 0, 5, 0), TN_INVALID_ARGUMENT, "step");
}

static void test_slice_forms(void) {
    tn_tensor *x = COUNTING(3, 4);
    tn_tensor *corner = TENSOR(TN_F32, SHAPE(2, 2), 6, 7, 10, 11);
    CHECK_GIVES(NODE("Slice",
                     ATTRIBUTES(INTS("starts", 2, 1), INTS("ends", 99, 3), INTS("axes", 1, 0)),
                     .opset = 9),
                TENSORS(x), corner);
    CHECK_GIVES(NODE("Slice", .opset = 10),
                TENSORS(x, TENSOR(TN_I32, SHAPE(2), 1, -2), TENSOR(TN_I32, SHAPE(2), 3, 4)),
                corner);
    CHECK_GIVES(NODE("Slice"), TENSORS(F32_SCALAR(3), NO_INTS, NO_INTS), F32_SCALAR(3));
    tn_tensor *two = I64_VECTOR(1, 1);
    tn_tensor *three = I64_VECTOR(1, 1, 1);
    CHECK_REFUSES(NODE("Slice"), TENSORS(x, two, three), TN_SHAPE_MISMATCH, "one length");
    CHECK_REFUSES(NODE("Slice"), TENSORS(x, three, three), TN_SHAPE_MISMATCH, "axis 2");
    CHECK_REFUSES(NODE("Slice"), TENSORS(x, two, two, two), TN_INVALID_ARGUMENT, "twice");
}

static void test_split(void) {
    tn_tensor *x = COUNTING(2, 3);
    test_node halves = NODE("Split", .opset = 13, .output_count = 2);
    CHECK_GIVES(NODE("Split", ATTRIBUTES(INT("axis", -1), INTS("split", 1, 0, 2)), .opset = 11,
                     .output_count = 3),
                TENSORS(x), TENSOR(TN_F32, SHAPE(2, 2), 1, 2, 4, 5));
    CHECK_GIVES(NODE("Split", .opset = 7, .output_count = 2), TENSORS(x),
                TENSOR(TN_F32, SHAPE(1, 3), 3, 4, 5));
    CHECK_GIVES(NODE("Split", ATTRIBUTES(INT("num_outputs", 3)), .output_count = 3),
                TENSORS(COUNTING(7)), VECTOR(6));
    CHECK_GIVES(NODE("Split", ATTRIBUTES(INT("num_outputs", 4)), .output_count = 4),
                TENSORS(COUNTING(5)), COUNTING(0));
    CHECK_GIVES(halves, TENSORS(COUNTING(0)), COUNTING(0));
    CHECK_REFUSES(halves, TENSORS(COUNTING(5)), TN_SHAPE_MISMATCH, "multiple");
    CHECK_REFUSES(halves, TENSORS(x, I64_VECTOR(1, 2)), TN_SHAPE_MISMATCH, "adds up to 3");
    CHECK_REFUSES(halves, TENSORS(x, I64_VECTOR(3, -1)), TN_INVALID_ARGUMENT, "length -1");
    CHECK_REFUSES(halves, TENSORS(x, I64_VECTOR(INT64_MAX, 1)), TN_INVALID_ARGUMENT, "length");
    CHECK_REFUSES(halves, TENSORS(x, I64_VECTOR(2)), TN_SHAPE_MISMATCH, "one per output");
    CHECK_REFUSES(NODE("Split", ATTRIBUTES(INT("num_outputs", 0))), TENSORS(x), TN_INVALID_MODEL,
                  "num_outputs");
}

static void test_concat_at_random(void) {
    for (int round = 0; round < 100; round++) {
        test_shape shape = random_shape(1, 5, 1, 3);
        int64_t axis = random_int(0, shape.rank - 1);
        tn_dtype dtype = random_movable_type();
        test_tensors parts = {.count = (size_t)random_int(1, 4)};
        int64_t total = 0;
        for (size_t i = 0; i < parts.count; i++) {
            shape.sizes[axis] = random_int(0, 3);
            total += shape.sizes[axis];
            parts.at[i] = uniform_tensor(dtype, shape, 0, 250);
        }
        shape.sizes[axis] = total;
        tn_tensor *expected = zero_tensor(dtype, shape);
        for (int64_t i = 0; i < element_count(expected); i++) {
            int64_t position[TN_MAX_RANK];
            split_index(shape, i, position);
            tn_tensor **part = parts.at;
            for (; position[axis] >= shape_of(*part).sizes[axis]; part++) {
                position[axis] -= shape_of(*part).sizes[axis];
            }
            set_element(expected, i, get_element(*part, join_index(shape_of(*part), position)));
        }
        CHECK_GIVES(NODE("Concat", ATTRIBUTES(INT("axis", axis - shape.rank * random_int(0, 1)))),
                    parts, expected);
        release_tensors();
    }
}

static void test_concat_refusals(void) {
    test_node concat = NODE("Concat", ATTRIBUTES(INT("axis", 0)));
    tn_tensor *x = COUNTING(2, 3);
    CHECK_REFUSES(concat, TENSORS(x, COUNTING(2, 4)), TN_SHAPE_MISMATCH, "differ on axis 1");
    CHECK_REFUSES(concat, TENSORS(x, COUNTING(3)), TN_SHAPE_MISMATCH, "rank 1");
    CHECK_REFUSES(concat, TENSORS(x, zero_tensor(TN_I32, SHAPE(2, 3))), TN_TYPE_MISMATCH, "i32");
    CHECK_REFUSES(concat, TENSORS(x, NULL, x), TN_INVALID_MODEL, "omitted");
    CHECK_REFUSES(concat, TENSORS(F32_SCALAR(1)), TN_SHAPE_MISMATCH, "rank 0");
}

static void test_partly_known_shapes(void) {
    const int64_t any = TN_UNKNOWN;
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(any, 6, 4));
    tn_value *y = add_input(graph, "y", TN_F32, SHAPE(5, 1, any));
    tn_value *end = add_input(graph, "end", TN_I64, SHAPE(1));
    tn_value *one = add_constant(graph, I64_VECTOR(1));
    CHECK(has_shape(OP(graph, "Slice", x, one, end, one), SHAPE(any, any, 4)));
    CHECK(has_shape(OP(graph, "Slice", x, one, one, end), SHAPE(any, any, any)));
    CHECK(has_shape(add_node(graph, NODE("Concat", ATTRIBUTES(INT("axis", 1))), VALUES(x, y)),
                    SHAPE(5, 7, 4)));
    tn_graph_release(graph);
}

int main(void) {
    test_slice_bounds();
    test_slice_forms();
    test_split();
    test_concat_at_random();
    test_concat_refusals();
    test_partly_known_shapes();
    release_tensors();
    return 0;
}
