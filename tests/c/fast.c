/* `fast` precision: each column of a product is as accurate as TF32, on awkward values too. */
#include "kernels/integer_weights.h"
#include "support/graphs.h"

#include <math.h>

#define PROMISE 3e-4
/* Enough for Strassen's tile on one thread, and too few on three. */
#define ROWS 61

typedef struct product {
    int64_t depth;
    int64_t columns;
    tn_tensor *a;
    tn_tensor *b;
} product;

static product random_product(int64_t depth, int64_t columns) {
    return (product){depth, columns, random_tensor(SHAPE(ROWS, depth)),
                     random_tensor(SHAPE(depth, columns))};
}

static float *floats(const tn_tensor *tensor) {
    return tensor->desc.data;
}

static double expected_at(const product *p, int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t k = 0; k < p->depth; k++) {
        sum += (double)floats(p->a)[row * p->depth + k] * floats(p->b)[k * p->columns + column];
    }
    return sum;
}

static tn_tensor *multiply(const product *p, tn_precision precision, size_t threads) {
    const tn_model_options *options = OPTIONS(.precision = precision, .threads = threads);
    return run_node(NODE("MatMul", .constants = 2, .options = options), TENSORS(p->a, p->b)).at[0];
}

/* Gives whether the product was quantized. Each row counts alike, whatever its magnitude. */
static bool check_product(product p) {
    tn_tensor *y = multiply(&p, TN_PRECISION_FAST, 1);
    CHECK_EQUAL(multiply(&p, TN_PRECISION_FAST, 3), y);
    double row_sizes[ROWS] = {0};
    for (int64_t i = 0; i < ROWS * p.columns; i++) {
        row_sizes[i / p.columns] = fmax(row_sizes[i / p.columns], fabs((double)floats(y)[i]));
    }
    for (int64_t column = 0; column < p.columns; column++) {
        double error = 0;
        double size = 0;
        for (int64_t row = 0; row < ROWS; row++) {
            double expected = expected_at(&p, row, column);
            double actual = floats(y)[row * p.columns + column];
            if (!isfinite(expected) || expected == 0) {
                CHECK(isnan(expected) ? isnan(actual) : actual == expected);
            } else {
                error += pow((actual - expected) / row_sizes[row], 2);
                size += pow(expected / row_sizes[row], 2);
            }
        }
        CHECK(error <= PROMISE * PROMISE * size);
    }
    tn_tensor *exact = multiply(&p, TN_PRECISION_EXACT, 1);
    bool differs = false;
    for (int64_t i = 0; i < ROWS * p.columns; i++) {
        differs |= islessgreater(floats(y)[i], floats(exact)[i]);
    }
    release_tensors();
    return differs;
}

static void scale_row(const tn_tensor *matrix, int64_t row, float factor) {
    for (int64_t i = 0; i < matrix->desc.shape[1]; i++) {
        floats(matrix)[row * matrix->desc.shape[1] + i] *= factor;
    }
}

static void scale_column(const tn_tensor *matrix, int64_t column, float factor) {
    for (int64_t i = 0; i < matrix->desc.shape[0]; i++) {
        floats(matrix)[i * matrix->desc.shape[1] + column] *= factor;
    }
}

static void test_sizes(bool quantizes) {
    static const int64_t depths[] = {17, 24, 48, 63, 191, 192, 193, 385, 1000, 96, 98, 193, 1000};
    static const int64_t columns[] = {150, 88, 33, 39, 17, 64, 70, 100, 300, 96, 128, 160, 224};
    for (size_t i = 0; i < sizeof depths / sizeof *depths; i++) {
        CHECK(check_product(random_product(depths[i], columns[i])) == quantizes);
    }
}

static void test_uneven_scales_and_outliers(bool quantizes) {
    product p = random_product(400, 40);
    for (int64_t k = 0; k < p.depth; k++) {
        float factor = powf(100, random_float());
        scale_column(p.a, k, factor);
        scale_row(p.b, k, 1 / factor);
    }
    for (int64_t column = 0; column < p.columns; column++) {
        scale_column(p.b, column, powf(1000, random_float()));
    }
    CHECK(check_product(p) == quantizes);

    p = random_product(400, 40);
    for (int64_t row = 0; row < ROWS; row++) {
        floats(p.a)[row * p.depth + random_int(0, p.depth - 1)] *= 1000;
    }
    CHECK(check_product(p) == quantizes);
}

/* Parallel vectors of the largest norm make the largest sums that a block can have. */
static void test_no_overflow(void) {
    product p = random_product(192, 96);
    for (int64_t i = 0; i < element_count(p.a); i++) {
        floats(p.a)[i] = i / p.depth % 2 ? 3.0F : -3.0F;
    }
    for (int64_t i = 0; i < element_count(p.b); i++) {
        floats(p.b)[i] = 0.7F;
    }
    check_product(p);
}

static void test_special_values(bool quantizes) {
    product p = random_product(300, 96);
    static const float factors[] = {0, 1e-30F, 1e-18F, 1e-12F, 1e12F, 1e18F, 1e30F};
    for (int64_t i = 0; i < 7; i++) {
        scale_row(p.a, 2 * i, factors[i]);
    }
    scale_row(p.b, 3, 0);
    scale_column(p.b, 5, 0);
    floats(p.b)[7 * p.columns + 1] = -1e-9F;
    floats(p.a)[20 * p.depth + 7] = INFINITY;
    floats(p.a)[21 * p.depth + 3] = -INFINITY;
    floats(p.a)[36 * p.depth + 299] = NAN;
    CHECK(check_product(p) == quantizes);
}

static void test_weights_that_stay_exact(void) {
    static const float factors[] = {INFINITY, NAN, 1e-30F, 1e30F};
    for (size_t i = 0; i < 4; i++) {
        product p = random_product(64, 64);
        scale_column(p.b, 9, factors[i]);
        CHECK(!check_product(p));
    }
    product peaked = random_product(1536, 192);
    for (int64_t i = 0; i < element_count(peaked.b); i++) {
        floats(peaked.b)[i] = i / peaked.columns % 96 == i % 96 ? 100 : floats(peaked.b)[i];
    }
    CHECK(!check_product(peaked));
    product selection = random_product(64, 64);
    for (int64_t i = 0; i < element_count(selection.b); i++) {
        floats(selection.b)[i] = (float)(i % 65 == 0);
    }
    scale_column(selection.a, 0, 1e-6F);
    CHECK(!check_product(selection));
}

static void test_fused_convolution(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, 20, 9, 9));
    tn_value *z = add_input(graph, "z", TN_F32, SHAPE(2, 70, 5, 5));
    test_node conv =
        NODE("Conv", ATTRIBUTES(INT("group", 2), INTS("strides", 2, 2), INTS("pads", 1, 1, 1, 1)));
    tn_value *y = add_node(graph, conv,
                           VALUES(x, add_constant(graph, random_tensor(SHAPE(70, 10, 3, 3))),
                                  add_constant(graph, random_tensor(SHAPE(70)))));
    add_output(graph, "y", OP(graph, "HardSwish", OP(graph, "Add", y, z)));
    test_tensors inputs = random_inputs(graph, 1);
    floats(inputs.at[0])[100] = NAN;
    tn_model_release(
        CHECK_COMPILED(graph, OPTIONS(.precision = TN_PRECISION_FAST), inputs, PROMISE));
    tn_graph_release(graph);
}

/* Few tiles, which all threads share, and enough for each thread to have its own. */
static void test_winograd(int64_t batch) {
    tn_graph *graph = new_graph(TEST_OPSET);
    add_output(graph, "y",
               add_node(graph, NODE("Conv", ATTRIBUTES(INTS("pads", 1, 1, 1, 1))),
                        VALUES(add_input(graph, "x", TN_F32, SHAPE(batch, 130, 6, 6)),
                               add_constant(graph, random_tensor(SHAPE(120, 130, 3, 3))))));
    const test_tensors inputs = random_inputs(graph, 1);
    const tn_model_options *options = OPTIONS(.precision = TN_PRECISION_FAST, .threads = 3);
    tn_model *model = CHECK_COMPILED(graph, options, inputs, PROMISE);
    CHECK_EQUAL(
        run_graph(graph, OPTIONS(.precision = TN_PRECISION_FAST, .threads = 1), inputs).at[0],
        run_model(model, inputs).at[0]);
    tn_model_release(model);
    tn_graph_release(graph);
}

/* Each of its taps has a matrix of its own. */
static void test_dilated_convolution(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    test_node conv = NODE("Conv", ATTRIBUTES(INTS("dilations", 6, 6), INTS("pads", 6, 6, 6, 6)));
    add_output(graph, "y",
               add_node(graph, conv,
                        VALUES(add_input(graph, "x", TN_F32, SHAPE(2, 50, 8, 9)),
                               add_constant(graph, random_tensor(SHAPE(40, 50, 3, 3))))));
    tn_model_release(CHECK_COMPILED(graph, OPTIONS(.precision = TN_PRECISION_FAST),
                                    random_inputs(graph, 1), PROMISE));
    tn_graph_release(graph);
}

int main(void) {
    bool quantizes = tn_quantizing_pays(192, 64);
    test_sizes(quantizes);
    test_uneven_scales_and_outliers(quantizes);
    test_no_overflow();
    test_special_values(quantizes);
    test_weights_that_stay_exact();
    test_fused_convolution();
    test_winograd(2);
    test_winograd(7);
    test_dilated_convolution();
    release_tensors();
    return 0;
}
