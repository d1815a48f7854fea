/* The Reduce operators, the global poolings, ArgMax, ArgMin and CumSum. */
#include "support/layouts.h"

#include <math.h>

#define RUN(node, ...) run_node((node), TENSORS(__VA_ARGS__)).at[0]

enum {
    SUM,
    MEAN,
    MAX,
    MIN,
    PROD,
    L1,
    L2,
    SUM_SQUARE,
    LOG_SUM,
    LOG_SUM_EXP,
    KINDS
};

static const char *const names[] = {
    "ReduceSum", "ReduceMean", "ReduceMax",       "ReduceMin",    "ReduceProd",
    "ReduceL1",  "ReduceL2",   "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"};

static double take_in(int kind, double so_far, double x) {
    switch (kind) {
    case MAX:
        return isnan(x) || x > so_far ? x : so_far;
    case MIN:
        return isnan(x) || x < so_far ? x : so_far;
    case PROD:
        return so_far * x;
    case L1:
        return so_far + fabs(x);
    case L2:
    case SUM_SQUARE:
        return so_far + x * x;
    case LOG_SUM_EXP:
        return so_far + exp(x);
    default:
        return so_far + x;
    }
}

static tn_tensor *expect(int kind, const tn_tensor *x, unsigned mask) {
    tn_tensor *y = zero_tensor(TN_F64, collapse_axes(shape_of(x), mask));
    double *values = y->desc.data;
    for (int64_t i = 0; i < element_count(y); i++) {
        values[i] = kind == MAX ? -INFINITY : kind == MIN ? INFINITY : (double)(kind == PROD);
    }
    for (int64_t i = 0; i < element_count(x); i++) {
        double *value = &values[broadcast_index(shape_of(y), shape_of(x), i)];
        *value = take_in(kind, *value, get_element(x, i));
    }
    for (int64_t i = 0; i < element_count(y); i++) {
        values[i] /= kind == MEAN ? (double)element_count(x) / (double)element_count(y) : 1;
        values[i] = kind == L2 ? sqrt(values[i]) : kind >= LOG_SUM ? log(values[i]) : values[i];
    }
    return y;
}

static void check_reduction(int kind, tn_tensor *x, unsigned mask, double tolerance) {
    int64_t axes[TN_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < x->desc.rank; axis++) {
        if (mask >> axis & 1) {
            axes[count++] = axis % 2 ? axis - x->desc.rank : axis;
        }
    }
    CHECK_ANY_LAYOUT(NODE(names[kind], ATTRIBUTES(INT("noop_with_empty_axes", 1)), .constants = 2),
                     TENSORS(x, i64_vector(axes, count)), TENSORS(expect(kind, x, mask)),
                     tolerance);
    release_tensors();
}

static void test_all_axes(void) {
    for (int kind = 0; kind < KINDS; kind++) {
        for (unsigned mask = 0; mask < 8; mask++) {
            check_reduction(kind, uniform_tensor(TN_F32, SHAPE(2, 69, 5), 0.9, 1.1), mask, 3e-6);
            check_reduction(kind, uniform_tensor(TN_F64, SHAPE(3, 4, 25), 0.5, 1.5), mask, 1e-14);
            check_reduction(kind, zero_tensor(TN_F32, SHAPE(2, 0, 3)), mask, 1e-6);
        }
    }
}

static void test_lengths(void) {
    const int kinds[] = {SUM, MAX, MIN, L1};
    for (int64_t length = 1; length < 70; length++) {
        tn_tensor *x = uniform_tensor(TN_F32, SHAPE(5, length), -2, length % 8 < 4 ? -1 : 1);
        set_element(x, random_int(0, length - 1), NAN);
        check_reduction(kinds[length % 4], x, 2, 1e-6);
    }
    /* These are cut into segments, and the first takes three rounds. */
    check_reduction(L2, random_tensor(SHAPE(16500, 3)), 1, 1e-6);
    check_reduction(MEAN, uniform_tensor(TN_F32, SHAPE(2, 70, 300), 0, 1), 4, 1e-6);
    check_reduction(MAX, random_tensor(SHAPE(3, 9000)), 3, 1e-6);
    tn_tensor *many = uniform_tensor(TN_F32, SHAPE(1000000), 1000, 1001);
    CHECK_CLOSE(RUN(NODE("ReduceMean"), many), expect(MEAN, many, 1), 1e-6);
}

static void test_forms(void) {
    tn_tensor *x = TENSOR(TN_F32, SHAPE(2, 1, 3), 1, 2, 3, 4, 5, 6);
    CHECK_ANY_LAYOUT(
        NODE("ReduceMean", ATTRIBUTES(INTS("axes", 0), INT("keepdims", 0)), .opset = 17),
        TENSORS(x), TENSORS(TENSOR(TN_F32, SHAPE(1, 3), 2.5, 3.5, 4.5)), 0);
    CHECK_EQUAL(RUN(NODE("ReduceSum", ATTRIBUTES(INT("keepdims", 0)), .opset = 7), x),
                F32_SCALAR(21));
    CHECK_EQUAL(RUN(NODE("ReduceSum", .opset = 13), x, I64_VECTOR(-1)),
                TENSOR(TN_F32, SHAPE(2, 1, 1), 6, 15));
    CHECK_EQUAL(RUN(NODE("ReduceL1"), F32_SCALAR(-2)), F32_SCALAR(2));
    CHECK_CLOSE(RUN(NODE("ReduceLogSumExp"), TENSOR(TN_F32, SHAPE(2), 1e4, 1e4)),
                TENSOR(TN_F64, SHAPE(1), 1e4 + log(2)), 1e-7);
    tn_tensor *image = random_tensor(SHAPE(2, 37, 7, 7));
    CHECK_ANY_LAYOUT(NODE("GlobalAveragePool"), TENSORS(image), TENSORS(expect(MEAN, image, 12)),
                     1e-6);
    CHECK_ANY_LAYOUT(NODE("GlobalMaxPool"), TENSORS(image), TENSORS(expect(MAX, image, 12)), 1e-9);
}

static void test_integers(void) {
    CHECK_EQUAL(RUN(NODE("ReduceSum"), I64_VECTOR(INT64_MAX - 3, 1, 1)), I64_VECTOR(INT64_MAX - 1));
    CHECK_EQUAL(RUN(NODE("ReduceProd"), I64_VECTOR(INT64_MAX, 2)), I64_VECTOR(-2));
    CHECK_EQUAL(RUN(NODE("ReduceMean"), I64_VECTOR(-4, -3)), I64_VECTOR(-3));
    CHECK_EQUAL(RUN(NODE("ReduceL2"), I64_VECTOR(-4, 3)), I64_VECTOR(5));
    CHECK_EQUAL(RUN(NODE("ReduceMax"), zero_tensor(TN_I64, SHAPE(0))), I64_VECTOR(INT64_MIN));
    CHECK_EQUAL(RUN(NODE("ReduceMax"), zero_tensor(TN_BOOL, SHAPE(0))),
                TENSOR(TN_BOOL, SHAPE(1), 0));
    CHECK_EQUAL(RUN(NODE("ReduceMin"), TENSOR(TN_BOOL, SHAPE(2), 1, 0)),
                TENSOR(TN_BOOL, SHAPE(1), 0));
}

static void check_arg(tn_tensor *x, int axis, bool smallest, bool last) {
    test_shape shape = shape_of(x);
    tn_tensor *extremes = expect(smallest ? MIN : MAX, x, 1U << axis);
    tn_tensor *y = zero_tensor(TN_I64, shape_of(extremes));
    for (int64_t n = 0; n < element_count(x); n++) {
        int64_t i = last ? n : element_count(x) - 1 - n;
        int64_t line = broadcast_index(shape_of(y), shape, i);
        if (get_element(x, i) == get_element(extremes, line) || isnan(get_element(x, i))) {
            set_element(y, line,
                        (double)broadcast_index(collapse_axes(shape, ~(1U << axis)), shape, i));
        }
    }
    CHECK_ANY_LAYOUT(NODE(smallest ? "ArgMin" : "ArgMax",
                          ATTRIBUTES(INT("axis", axis), INT("select_last_index", last))),
                     TENSORS(x), TENSORS(y), 0);
}

static void test_arg(tn_dtype dtype) {
    tn_tensor *x = zero_tensor(dtype, SHAPE(2, 19, 270));
    for (int64_t i = 0; i < element_count(x); i++) {
        set_element(x, i, i % 701 == 300 && dtype != TN_I8 ? NAN : (double)random_int(-40, 40));
    }
    for (int i = 0; i < 12; i++) {
        check_arg(x, i / 4, i & 1, i & 2);
    }
    release_tensors();
}

static void test_cumsum(void) {
    tn_tensor *x = TENSOR(TN_F32, SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
    tn_tensor *one = TENSOR(TN_I32, SCALAR, 1);
    CHECK_ANY_LAYOUT(NODE("CumSum"), TENSORS(x, one),
                     TENSORS(TENSOR(TN_F32, SHAPE(2, 3), 1, 3, 6, 4, 9, 15)), 0);
    CHECK_ANY_LAYOUT(NODE("CumSum", ATTRIBUTES(INT("exclusive", 1), INT("reverse", 1))),
                     TENSORS(x, one), TENSORS(TENSOR(TN_F32, SHAPE(2, 3), 5, 3, 0, 11, 6, 0)), 0);
    tn_tensor *terms = uniform_tensor(TN_I64, SHAPE(600, 2), -9, 9);
    tn_tensor *sums = zero_tensor(TN_I64, SHAPE(600, 2));
    for (int64_t i = 0; i < 1200; i++) {
        set_element(sums, i, get_element(terms, i) + (i < 2 ? 0 : get_element(sums, i - 2)));
    }
    CHECK_ANY_LAYOUT(NODE("CumSum"), TENSORS(terms, I64_VECTOR(-2)), TENSORS(sums), 0);
}

static void test_errors(void) {
    tn_tensor *x = random_tensor(SHAPE(2, 3));
    CHECK_STATUS(try_run_node(NODE("ReduceSum"), TENSORS(x, I64_VECTOR(2)), NULL),
                 TN_SHAPE_MISMATCH, "axis");
    CHECK_STATUS(try_run_node(NODE("CumSum"), TENSORS(x, I64_VECTOR(INT64_MIN)), NULL),
                 TN_SHAPE_MISMATCH, "axis");
    CHECK_STATUS(try_run_node(NODE("ReduceMax", .opset = 17), TENSORS(x, I64_VECTOR(0)), NULL),
                 TN_INVALID_MODEL, "attribute");
    CHECK_STATUS(try_run_node(NODE("ArgMax"), TENSORS(zero_tensor(TN_F32, SHAPE(0, 2))), NULL),
                 TN_SHAPE_MISMATCH, "empty");
}

int main(void) {
    test_all_axes();
    test_lengths();
    test_forms();
    test_integers();
    test_arg(TN_F32);
    test_arg(TN_F16);
    test_arg(TN_I8);
    test_cumsum();
    test_errors();
    release_tensors();
    return 0;
}
