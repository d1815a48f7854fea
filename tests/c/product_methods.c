/* Strassen's tile and the one that skips zeros give the results of the plain tile, which a few rows
 * at a time take. */
#include "base/checked.h"
#include "support/graphs.h"

#include <math.h>
#include <string.h>

#define FEW_ROWS 12

static float *floats(const tn_tensor *tensor) {
    return tensor->desc.data;
}

static double tolerance(tn_precision precision) {
    return precision == TN_PRECISION_FAST ? 3e-4 : 1e-5;
}

/* Sets every 96th element of each row, or of each column, to this or its negative. The peaks of two
 * rows, or columns, meet in Strassen's sums and make them the largest. */
static tn_tensor *with_peaks(tn_tensor *matrix, int axis, float peak) {
    const int64_t columns = matrix->desc.shape[1];
    for (int64_t i = 0; i < element_count(matrix); i++) {
        const int64_t at[] = {i / columns, i % columns};
        if (at[axis] % 96 == at[!axis] / 2 % 96) {
            floats(matrix)[i] = random_float() < 0 ? -peak : peak;
        }
    }
    return matrix;
}

/* Three quarters of it become zeros, but for some whole runs of zeros and some with none. */
static tn_tensor *with_zeros(tn_tensor *tensor) {
    for (int64_t i = 0; i < element_count(tensor); i++) {
        const int64_t run = i / 400 % 23;
        if (run == 1 || (run != 2 && random_float() < 0.5F)) {
            floats(tensor)[i] = 0;
        }
    }
    return tensor;
}

static tn_tensor *rows_of(const tn_tensor *matrix, int64_t first, int64_t count) {
    const int64_t columns = matrix->desc.shape[1];
    tn_tensor *rows = random_tensor(SHAPE(count, columns));
    memcpy(floats(rows), floats(matrix) + first * columns,
           (size_t)(count * columns) * sizeof(float));
    return rows;
}

static void check_layer(tn_precision precision, tn_tensor *a, const tn_tensor *b,
                        const char *activation) {
    const int64_t rows = a->desc.shape[0];
    const int64_t columns = b->desc.shape[1];
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, a->desc.shape[1]));
    tn_value *z = add_input(graph, "z", TN_F32, SHAPE(TN_UNKNOWN, columns));
    tn_value *y = OP(graph, "Gemm", x, add_constant(graph, b),
                     add_constant(graph, random_tensor(SHAPE(columns))));
    add_output(graph, "y", OP(graph, activation, OP(graph, "Add", y, OP(graph, "Neg", z))));
    const test_tensors inputs = TENSORS(a, random_tensor(SHAPE(rows, columns)));
    tn_model *model = CHECK_COMPILED(graph, OPTIONS(.precision = precision, .threads = 1), inputs,
                                     tolerance(precision));
    const tn_tensor *all = run_model(model, inputs).at[0];
    CHECK_EQUAL(run_graph(graph, OPTIONS(.precision = precision, .threads = 3), inputs).at[0], all);
    for (int64_t first = 0; first < rows; first += FEW_ROWS) {
        const int64_t count = tn_min(FEW_ROWS, rows - first);
        const test_tensors some =
            TENSORS(rows_of(a, first, count), rows_of(inputs.at[1], first, count));
        CHECK_EQUAL(run_model(model, some).at[0], rows_of(all, first, count));
    }
    tn_model_release(model);
    tn_graph_release(graph);
    release_tensors();
}

static void test_strassen(int64_t rows, int64_t depth, const char *activation) {
    check_layer(TN_PRECISION_FAST, with_peaks(random_tensor(SHAPE(rows, depth)), 1, 30),
                with_peaks(random_tensor(SHAPE(depth, 384)), 0, 4), activation);
}

static void test_zeros(tn_precision precision) {
    static const struct {
        int64_t rows;
        int64_t depth;
        int64_t columns;
        const char *activation;
    } cases[] = {{16, 256, 256, "Relu"},
                 {433, 37, 70, "HardSwish"},
                 {50, 203, 330, "Identity"},
                 {31, 2500, 129, "Relu"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        check_layer(precision, with_zeros(random_tensor(SHAPE(cases[i].rows, cases[i].depth))),
                    random_tensor(SHAPE(cases[i].depth, cases[i].columns)), cases[i].activation);
    }
}

/* Zero times an infinity is NaN. */
static void test_zeros_and_special_values(tn_precision precision) {
    for (int side = 0; side < 2; side++) {
        const test_tensors operands =
            TENSORS(with_zeros(random_tensor(SHAPE(64, 128))), random_tensor(SHAPE(128, 128)));
        floats(operands.at[side])[0] = side ? INFINITY : NAN;
        const tn_model_options *options = OPTIONS(.precision = precision);
        const float *y =
            floats(run_node(NODE("MatMul", .constants = 2, .options = options), operands).at[0]);
        for (int64_t i = 0; i < element_count(operands.at[0]); i++) {
            const bool meets = side ? i % 128 == 0 : i < 128;
            CHECK(!isfinite(y[i]) == meets);
            CHECK(!meets || isnan(y[i]) == (!side || floats(operands.at[0])[i] == 0));
        }
    }
}

/* With a stride a row is several segments, and with none it goes through Winograd's tiles. A filter
 * that is no constant may not be finite, so its zeros are not skipped. */
static void test_zeros_in_convolution(tn_precision precision, int64_t stride, int64_t groups) {
    tn_tensor *x = with_zeros(with_zeros(random_tensor(SHAPE(1, 128, 8 * stride, 8 * stride))));
    const test_tensors operands = TENSORS(x, random_tensor(SHAPE(144, 128 / groups, 3, 3)));
    test_node conv = NODE("Conv", ATTRIBUTES(INTS("pads", 1, 1, 1, 1), INT("group", groups),
                                             INTS("strides", stride, stride)));
    const tn_tensor *expected = run_node(conv, operands).at[0];
    conv.constants = 2;
    conv.options = OPTIONS(.precision = precision, .threads = 1);
    const tn_tensor *y = run_node(conv, operands).at[0];
    CHECK_CLOSE(y, expected, tolerance(precision));
    conv.options = OPTIONS(.precision = precision, .threads = 3);
    CHECK_EQUAL(run_node(conv, operands).at[0], y);
}

int main(void) {
    test_strassen(55, 96, "Relu");
    test_strassen(119, 202, "HardSwish");
    test_strassen(601, 390, "Identity");
    for (int fast = 0; fast < 2; fast++) {
        const tn_precision precision = fast ? TN_PRECISION_FAST : TN_PRECISION_EXACT;
        test_zeros(precision);
        test_zeros_and_special_values(precision);
        test_zeros_in_convolution(precision, 1, 1);
        test_zeros_in_convolution(precision, 2, 1);
        test_zeros_in_convolution(precision, 2, 2);
    }
    release_tensors();
    return 0;
}
