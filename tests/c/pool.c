/* MaxPool and AveragePool. */
#include "support/layouts.h"

#include <math.h>

typedef struct geometry {
    int rank;
    int64_t kernel[3];
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pads[6];
    bool ceil_mode;
} geometry;

enum {
    MAX,
    INDEX,
    AVERAGE,
    PADDED_AVERAGE,
    RESULTS
};

static test_shape output_shape(const geometry *g, test_shape shape) {
    for (int i = 0; i < g->rank; i++) {
        int64_t size = shape.sizes[i + 2];
        int64_t span = (g->kernel[i] - 1) * g->dilations[i] + 1;
        double steps =
            (double)(size + g->pads[i] + g->pads[i + g->rank] - span) / (double)g->strides[i];
        int64_t last = (int64_t)(g->ceil_mode ? ceil(steps) : floor(steps));
        shape.sizes[i + 2] = last + !(g->ceil_mode && last * g->strides[i] >= size + g->pads[i]);
    }
    return shape;
}

/* Tries every tap of the window of one output element. */
static void pool_one(const geometry *g, const tn_tensor *x, tn_tensor **results, int64_t output) {
    test_shape out = shape_of(results[MAX]);
    double values[RESULTS] = {-INFINITY, -1, 0, 0};
    int count = 0;
    int padded_count = 0;
    for (int64_t tap = 0; tap < g->kernel[0] * g->kernel[1] * g->kernel[2]; tap++) {
        int64_t rest = output;
        int64_t tap_rest = tap;
        int64_t index = 0;
        int64_t stride = 1;
        bool inside = true;
        bool within_padding = true;
        for (int i = g->rank - 1; i >= 0; i--) {
            int64_t size = x->desc.shape[i + 2];
            int64_t position = rest % out.sizes[i + 2] * g->strides[i] - g->pads[i] +
                               tap_rest % g->kernel[i] * g->dilations[i];
            inside = inside && position >= 0 && position < size;
            within_padding = within_padding && position < size + g->pads[i + g->rank];
            index += position * stride;
            stride *= size;
            rest /= out.sizes[i + 2];
            tap_rest /= g->kernel[i];
        }
        padded_count += within_padding;
        if (inside) {
            double value = get_element(x, rest * stride + index);
            if (value > values[MAX] || isnan(value)) {
                values[MAX] = value;
                values[INDEX] = (double)(rest * stride + index);
            }
            values[AVERAGE] += value;
            count++;
        }
    }
    values[PADDED_AVERAGE] = values[AVERAGE] / fmax(padded_count, 1);
    values[AVERAGE] /= fmax(count, 1);
    for (int i = 0; i < RESULTS; i++) {
        set_element(results[i], output, values[i]);
    }
}

static void check_pools(const geometry *g, tn_tensor *x) {
    test_shape shape = output_shape(g, shape_of(x));
    tn_dtype dtype = x->desc.dtype;
    tn_tensor *results[] = {zero_tensor(dtype, shape), zero_tensor(TN_I64, shape),
                            zero_tensor(TN_F64, shape), zero_tensor(TN_F64, shape)};
    for (int64_t i = 0; i < element_count(results[MAX]); i++) {
        pool_one(g, x, results, i);
    }
    size_t rank = (size_t)g->rank;
    tn_attribute attributes[] = {ints_attribute("kernel_shape", g->kernel, rank),
                                 ints_attribute("strides", g->strides, rank),
                                 ints_attribute("dilations", g->dilations, rank),
                                 ints_attribute("pads", g->pads, 2 * rank),
                                 INT("ceil_mode", g->ceil_mode),
                                 INT("count_include_pad", 1)};
    test_node largest = NODE("MaxPool", .attributes = attributes, .attribute_count = 5);
    CHECK_ANY_LAYOUT(largest, TENSORS(x), TENSORS(results[MAX]), 0);
    CHECK_ANY_LAYOUT(largest, TENSORS(x), TENSORS(results[MAX], results[INDEX]), 0);
    for (size_t padded = 0; dtype != TN_I8 && padded < 2; padded++) {
        CHECK_ANY_LAYOUT(
            NODE("AveragePool", .attributes = attributes, .attribute_count = 5 + padded),
            TENSORS(x), TENSORS(results[AVERAGE + padded]), 1e-6);
    }
    release_tensors();
}

static void test_random_windows(void) {
    const tn_dtype types[] = {TN_F32, TN_F32, TN_F64, TN_F32, TN_I8};
    const int64_t channels[] = {1, 3, 8, 16, 21, 67, 4};
    for (int trial = 0; trial < 60; trial++) {
        geometry g = {.rank = trial % 3 + 1, .kernel = {1, 1, 1}, .ceil_mode = random_int(0, 1)};
        test_shape shape = {g.rank + 2, {random_int(1, 2), g.rank == 3 ? 5 : channels[trial % 7]}};
        for (int i = 0; i < g.rank; i++) {
            g.kernel[i] = random_int(1, 3);
            g.strides[i] = random_int(1, 3);
            g.dilations[i] = random_int(1, 2);
            g.pads[i] = random_int(0, 2);
            g.pads[i + g.rank] = random_int(0, 2);
            shape.sizes[i + 2] = (g.kernel[i] - 1) * g.dilations[i] + random_int(1, 4);
        }
        tn_tensor *x = uniform_tensor(types[trial % 5], shape, -100, 50);
        set_element(x, random_int(0, element_count(x) - 1), x->desc.dtype == TN_I8 ? 0 : NAN);
        check_pools(&g, x);
    }
    check_pools(&(geometry){2, {3, 3, 1}, {2, 2}, {1, 1}, {1, 1, 1, 1}, false},
                random_tensor(SHAPE(2, 32, 23, 25)));
}

/* Long rows are pooled where they lie, a stretch at a time. */
static void test_long_rows(void) {
    const geometry windows[] = {{2, {3, 3, 1}, {1, 1}, {1, 2}, {1, 2, 3, 1}, false},
                                {2, {2, 2, 1}, {2, 2}, {1, 1}, {0, 3, 0, 0}, true},
                                {2, {1, 4, 1}, {1, 3}, {1, 1}, {0, 0, 0, 5}, true}};
    for (size_t i = 0; i < sizeof windows / sizeof *windows; i++) {
        tn_tensor *x = random_tensor(SHAPE(2, 2, 3, 51));
        set_element(x, 70, NAN);
        check_pools(&windows[i], x);
    }
    check_pools(&(geometry){3, {2, 2, 2}, {1, 1, 2}, {1, 1, 1}, {1, 0, 0, 0, 1, 1}, false},
                random_tensor(SHAPE(1, 2, 2, 2, 48)));
    check_pools(&(geometry){1, {3, 1, 1}, {1}, {1}, {1, 1}, false},
                random_tensor(SHAPE(1, 1, 2100)));
}

static void test_forms(void) {
    tn_tensor *x = TENSOR(TN_F32, SHAPE(1, 1, 2, 3), 1, 9, 3, 4, 5, 10);
    test_node column_major =
        NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 2, 2), INT("storage_order", 1)), .opset = 8,
             .output_count = 2);
    CHECK_EQUAL(run_node(column_major, TENSORS(x)).at[1], TENSOR(TN_I64, SHAPE(1, 1, 1, 2), 2, 5));
    test_node same =
        NODE("AveragePool",
             ATTRIBUTES(INTS("kernel_shape", 1, 2), STRING("auto_pad", "SAME_LOWER")), .opset = 7);
    CHECK_EQUAL(run_node(same, TENSORS(x)).at[0],
                TENSOR(TN_F32, SHAPE(1, 1, 2, 3), 1, 5, 6, 4, 4.5, 7.5));
    /* The work is bounded by the input, not by the window. */
    test_node huge = NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 1 << 30, 1 << 30),
                                                INTS("strides", 1 << 30, 1 << 30),
                                                STRING("auto_pad", "SAME_UPPER")));
    CHECK_EQUAL(run_node(huge, TENSORS(x)).at[0], TENSOR(TN_F32, SHAPE(1, 1, 1, 1), 10));
}

static void test_errors(void) {
    test_tensors x = TENSORS(random_tensor(SHAPE(1, 1, 4)));
    CHECK_STATUS(try_run_node(NODE("MaxPool"), x, NULL), TN_INVALID_MODEL, "kernel_shape");
    CHECK_STATUS(
        try_run_node(NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 2), INTS("strides", 0))), x,
                     NULL),
        TN_INVALID_MODEL, "strides");
    CHECK_STATUS(
        try_run_node(NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 2), INT("storage_order", 2))),
                     x, NULL),
        TN_INVALID_MODEL, "storage_order");
    CHECK_STATUS(try_run_node(NODE("AveragePool", ATTRIBUTES(INTS("kernel_shape", 2, 2))), x, NULL),
                 TN_SHAPE_MISMATCH, "spatial");
}

int main(void) {
    test_random_windows();
    test_long_rows();
    test_forms();
    test_errors();
    release_tensors();
    return 0;
}
