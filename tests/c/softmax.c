#include "support/layouts.h"

#include <math.h>

static void check_softmax(tn_tensor *x, int axis, int opset, double tolerance) {
    test_shape shape = shape_of(x);
    test_shape lines = collapse_axes(shape, opset < 13 ? ~0U << axis : 1U << axis);
    double *sums = zero_tensor(TN_F64, lines)->desc.data;
    for (int64_t i = 0; i < element_count(x); i++) {
        sums[broadcast_index(lines, shape, i)] += exp(get_element(x, i));
    }
    tn_tensor *y = zero_tensor(TN_F64, shape);
    tn_tensor *log_y = zero_tensor(TN_F64, shape);
    for (int64_t i = 0; i < element_count(x); i++) {
        set_element(y, i, exp(get_element(x, i)) / sums[broadcast_index(lines, shape, i)]);
        set_element(log_y, i, log(get_element(y, i)));
    }
    CHECK_ANY_LAYOUT(NODE("Softmax", ATTRIBUTES(INT("axis", axis)), .opset = opset), TENSORS(x),
                     TENSORS(y), tolerance);
    CHECK_ANY_LAYOUT(NODE("LogSoftmax", ATTRIBUTES(INT("axis", axis - shape.rank)), .opset = opset),
                     TENSORS(x), TENSORS(log_y), tolerance);
    release_tensors();
}

static void test_axes(void) {
    for (int i = 0; i < 6; i++) {
        int opset = i < 3 ? 11 : 13;
        check_softmax(uniform_tensor(TN_F32, SHAPE(3, 70, 45), -8, 8), i % 3, opset, 1e-6);
        check_softmax(uniform_tensor(TN_F64, SHAPE(3, 4, 5), -8, 8), i % 3, opset, 1e-14);
        check_softmax(uniform_tensor(TN_F16, SHAPE(3, 4, 5), -8, 8), i % 3, opset, 1e-3);
        check_softmax(zero_tensor(TN_F32, SHAPE(3, 0, 5)), i % 3, opset, 1e-6);
    }
    check_softmax(uniform_tensor(TN_F32, SHAPE(2, 20000), -3, 3), 1, 13, 1e-6);
}

/* Rows far from zero, with a mask, with a NaN, and all masked. */
static void test_extremes(void) {
    for (int64_t length = 1; length < 52; length++) {
        tn_tensor *x = uniform_tensor(TN_F32, SHAPE(5, length), -300, -295);
        set_element(x, random_int(0, length - 1), 300);
        set_element(x, 2 * length + random_int(0, length - 1), -INFINITY);
        set_element(x, 3 * length + random_int(0, length - 1), NAN);
        for (int64_t i = 4 * length; i < 5 * length; i++) {
            set_element(x, i, -INFINITY);
        }
        check_softmax(x, 1, 13, 1e-6);
    }
    tn_tensor *masked = TENSOR(TN_F32, SHAPE(1, 5), -3.4e38, 7, -1e4, 7, -81);
    CHECK_EQUAL(run_node(NODE("Softmax"), TENSORS(masked)).at[0],
                TENSOR(TN_F32, SHAPE(1, 5), 0, 0.5, 0, 0.5, 0));
}

static void test_defaults_and_errors(void) {
    tn_tensor *x = zero_tensor(TN_F32, SHAPE(1, 2, 2));
    CHECK(get_element(run_node(NODE("Softmax", .opset = 12), TENSORS(x)).at[0], 0) == 0.25);
    CHECK(get_element(run_node(NODE("Softmax", .opset = 13), TENSORS(x)).at[0], 0) == 0.5);
    CHECK_STATUS(try_run_node(NODE("Softmax", ATTRIBUTES(INT("axis", 3))), TENSORS(x), NULL),
                 TN_SHAPE_MISMATCH, "axis");
    CHECK_STATUS(try_run_node(NODE("Softmax"), TENSORS(I64_VECTOR(1)), NULL), TN_TYPE_MISMATCH,
                 "i64");
}

int main(void) {
    test_axes();
    test_extremes();
    test_defaults_and_errors();
    release_tensors();
    return 0;
}
