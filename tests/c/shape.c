/* The operators that read or make shapes: Shape, Size, ConstantOfShape and Range. */
#include "support/movement.h"

#include <math.h>

#define RANGE(dtype, start, limit, delta)                                                          \
    TENSORS(TENSOR(dtype, SCALAR, start), TENSOR(dtype, SCALAR, limit),                            \
            TENSOR(dtype, SCALAR, delta))

static void test_shape_and_size(void) {
    tn_tensor *x = COUNTING(2, 0, 4);
    CHECK_GIVES(NODE("Shape", .opset = 7), TENSORS(x), I64_VECTOR(2, 0, 4));
    CHECK_GIVES(NODE("Shape"), TENSORS(F32_SCALAR(1)), NO_INTS);
    CHECK_GIVES(NODE("Shape", ATTRIBUTES(INT("start", INT64_MIN), INT("end", -1))), TENSORS(x),
                I64_VECTOR(2, 0));
    CHECK_GIVES(NODE("Shape", ATTRIBUTES(INT("start", INT64_MAX), INT("end", 1))), TENSORS(x),
                NO_INTS);
    CHECK_GIVES(NODE("Size"), TENSORS(x), TENSOR(TN_I64, SCALAR, 0));
    CHECK_GIVES(NODE("Size"), TENSORS(F32_SCALAR(7)), TENSOR(TN_I64, SCALAR, 1));
}

static void test_constant_of_shape(void) {
    test_node zeros = NODE("ConstantOfShape");
    CHECK_GIVES(zeros, TENSORS(NO_INTS), F32_SCALAR(0));
    CHECK_GIVES(zeros, TENSORS(I64_VECTOR(3, 0)), COUNTING(3, 0));
    CHECK_GIVES(NODE("ConstantOfShape",
                     ATTRIBUTES(TENSOR_ATTRIBUTE("value", TENSOR(TN_BF16, SHAPE(1), -2)))),
                TENSORS(I64_VECTOR(1, 3)), TENSOR(TN_BF16, SHAPE(1, 3), -2, -2, -2));
    CHECK_REFUSES(zeros, TENSORS(I64_VECTOR(2, -1)), TN_INVALID_ARGUMENT, "is -1");
    CHECK_REFUSES(zeros, TENSORS(I64_VECTOR(1LL << 40, 1LL << 40)), TN_LIMIT_EXCEEDED, "");
    CHECK_REFUSES(NODE("ConstantOfShape", ATTRIBUTES(TENSOR_ATTRIBUTE("value", COUNTING(0)))),
                  TENSORS(I64_VECTOR(1)), TN_INVALID_MODEL, "single");
}

static void test_range(void) {
    test_node range = NODE("Range");
    tn_tensor *lowest = I64_VECTOR(INT64_MIN);
    tn_tensor *highest = I64_VECTOR(INT64_MAX);
    CHECK_GIVES(range, RANGE(TN_I16, 0, 300, 1), counting_tensor(TN_I16, SHAPE(300)));
    CHECK_GIVES(range, RANGE(TN_I32, 1, -4, -2), TENSOR(TN_I32, SHAPE(3), 1, -1, -3));
    CHECK_GIVES(range, RANGE(TN_I64, 4, 0, 1), NO_INTS);
    CHECK_GIVES(range, RANGE(TN_F64, 0, 1, 0.375), TENSOR(TN_F64, SHAPE(3), 0, 0.375, 0.75));
    CHECK_GIVES(range, RANGE(TN_F32, 0, -INFINITY, 1), COUNTING(0));
    const int64_t *wide = run_node(range, TENSORS(lowest, highest, highest)).at[0]->desc.data;
    CHECK(wide[0] == INT64_MIN && wide[1] == -1 && wide[2] == INT64_MAX - 1);
    CHECK_GIVES(range, TENSORS(highest, lowest, lowest), I64_VECTOR(INT64_MAX, -1));
    CHECK_REFUSES(range, TENSORS(lowest, highest, I64_VECTOR(1)), TN_LIMIT_EXCEEDED, "too large");
    CHECK_REFUSES(range, RANGE(TN_I32, 0, 4, 0), TN_INVALID_ARGUMENT, "delta is 0");
    CHECK_REFUSES(range, RANGE(TN_F32, NAN, 4, 1), TN_INVALID_ARGUMENT, "finite");
    CHECK_REFUSES(range, RANGE(TN_F32, 0, INFINITY, 1), TN_LIMIT_EXCEEDED, "too large");
    CHECK_REFUSES(range, TENSORS(lowest, NO_INTS, highest), TN_SHAPE_MISMATCH, "single");
    CHECK_REFUSES(range, TENSORS(lowest, F32_SCALAR(1), highest), TN_TYPE_MISMATCH, "f32");
}

int main(void) {
    test_shape_and_size();
    test_constant_of_shape();
    test_range();
    release_tensors();
    return 0;
}
