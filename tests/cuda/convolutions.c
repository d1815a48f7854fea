#include "support/gpu.h"

typedef struct convolution {
    test_shape x;
    test_shape w;
    int64_t stride;
    int64_t pad_begin;
    int64_t pad_end;
    int64_t dilation; /* 0 means 1 */
} convolution;

typedef struct variant {
    tn_dtype dtype;
    tn_precision precision;
    const char *algorithm;
    bool weights_vary;
} variant;

/* With a bias, a residual and a Relu, and once more bare. */
static void check(convolution conv, variant how) {
    size_t axes = (size_t)conv.x.rank - 2;
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pads[6];
    for (size_t i = 0; i < axes; i++) {
        strides[i] = conv.stride;
        dilations[i] = conv.dilation ? conv.dilation : 1;
        pads[i] = conv.pad_begin;
        pads[axes + i] = conv.pad_end;
    }
    test_node node = NODE("Conv",
                          ATTRIBUTES(ints_attribute("strides", strides, axes),
                                     ints_attribute("dilations", dilations, axes),
                                     ints_attribute("pads", pads, 2 * axes),
                                     INT("group", conv.x.sizes[1] / conv.w.sizes[1])),
                          .constants = how.weights_vary ? 0 : 2);
    double tolerance = how.precision == TN_PRECISION_FAST ? TF32_TOLERANCE : F32_TOLERANCE;
    tolerance = how.dtype == TN_F16 ? F16_TOLERANCE : tolerance;
    tn_tensor *x = uniform_tensor(how.dtype, conv.x, -1, 1);
    tn_tensor *w = uniform_tensor(how.dtype, conv.w, -1, 1);
    CHECK_GPU_NODE(node, TENSORS(x, w), .tolerance = tolerance, .precision = how.precision,
                   .algorithm = how.algorithm);

    test_shape result = shape_of(run_node(node, TENSORS(x, w)).at[0]);
    test_tensors inputs = TENSORS(x, uniform_tensor(how.dtype, result, -1, 1));
    tn_value *values[2];
    tn_graph *graph = graph_over(inputs, values);
    tn_value *bias = add_constant(graph, uniform_tensor(how.dtype, SHAPE(conv.w.sizes[0]), -1, 1));
    tn_value *y = add_node(graph, node, VALUES(values[0], add_constant(graph, w), bias));
    add_output(graph, "y", OP(graph, "Relu", OP(graph, "Add", y, values[1])));
    CHECK_GPU(graph, inputs, .tolerance = tolerance, .precision = how.precision, .steps = 1);
    release_tensors();
}

static void check_dense(variant how) {
    const convolution cases[] = {
        {SHAPE(2, 3, 37, 41), SHAPE(24, 3, 7, 7), 2, 3, 3, 0},
        {SHAPE(1, 3, 32, 48), SHAPE(40, 3, 16, 16), 16, 0, 0, 0},
        {SHAPE(2, 24, 9, 11), SHAPE(144, 24, 1, 1), 1, 0, 0, 0},
        {SHAPE(3, 64, 9, 10), SHAPE(32, 64, 1, 1), 2, 0, 0, 0},
        {SHAPE(1, 6, 5, 5), SHAPE(7, 6, 1, 1), 1, 1, 1, 0},
        {SHAPE(1, 128, 7, 7), SHAPE(64, 128, 3, 3), 1, 1, 1, 0},
        {SHAPE(2, 20, 14, 13), SHAPE(10, 20, 3, 2), 2, 0, 1, 2},
        {SHAPE(3, 8, 50), SHAPE(12, 8, 5), 1, 2, 2, 0},
        {SHAPE(5, 1, 1, 1), SHAPE(4, 1, 3, 3), 1, 1, 1, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        check(cases[i], how);
    }
}

static const char *algorithm_for_weights(void) {
    return open_gpu()->architecture == 90 ? "tensor cores" : "cuDNN";
}

static void test_exact(void) {
    check_dense((variant){TN_F32, TN_PRECISION_EXACT, algorithm_for_weights(), false});
}

static void test_fast(void) {
    check_dense((variant){TN_F32, TN_PRECISION_FAST, algorithm_for_weights(), false});
}

static void test_library_exact(void) {
    check_dense((variant){TN_F32, TN_PRECISION_EXACT, "cuDNN", true});
}

static void test_library_half(void) {
    check_dense((variant){TN_F16, TN_PRECISION_EXACT, "cuDNN", true});
}

static void test_real_half(void) {
    check_dense((variant){TN_F16, TN_PRECISION_EXACT, algorithm_for_weights(), false});
}

static void test_groups_and_volumes(void) {
    const convolution cases[] = {
        {SHAPE(2, 32, 9, 9), SHAPE(48, 8, 3, 3), 1, 1, 1, 0},
        {SHAPE(1, 6, 9, 8), SHAPE(12, 1, 3, 3), 2, 0, 1, 0},
        {SHAPE(1, 8, 12, 12), SHAPE(8, 1, 3, 3), 1, 2, 2, 2},
        {SHAPE(2, 4, 5, 6, 7), SHAPE(8, 4, 3, 2, 3), 1, 1, 1, 0},
    };
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        check(cases[i / 2],
              (variant){TN_F32, i % 2 ? TN_PRECISION_FAST : TN_PRECISION_EXACT, "cuDNN", false});
    }
}

/* cuDNN is promised aligned data, so this runs on the direct kernel. */
static void test_unaligned(void) {
    test_tensors inputs =
        TENSORS(random_tensor(SHAPE(2, 5, 5, 6)), random_tensor(SHAPE(4, 3, 2, 3)));
    tn_value *x[2];
    tn_graph *graph = graph_over(inputs, x);
    tn_value *second = sliced(graph, OP(graph, "Neg", x[0]), 0, 1, 2, 1);
    add_output(graph, "y",
               add_node(graph, NODE("Conv", ATTRIBUTES(INT("group", 2), INTS("pads", 1, 0, 0, 2))),
                        VALUES(transposed(graph, second, SHAPE(0, 3, 1, 2)), x[1])));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE);
}

static void test_depthwise(void) {
    const convolution cases[] = {
        {SHAPE(2, 16, 9, 11), SHAPE(16, 1, 3, 3), 1, 1, 1, 0},
        {SHAPE(1, 7, 10, 9), SHAPE(7, 1, 5, 5), 2, 1, 2, 0},
        {SHAPE(2, 8, 30), SHAPE(8, 1, 4), 1, 3, 0, 0},
        {SHAPE(4, 96, 57, 55), SHAPE(96, 1, 3, 3), 1, 1, 1, 0},
        {SHAPE(4, 96, 113, 109), SHAPE(96, 1, 3, 3), 2, 1, 1, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        check(cases[i], (variant){TN_F32, TN_PRECISION_EXACT, "depthwise", false});
    }
    check(cases[0], (variant){TN_F16, TN_PRECISION_EXACT, "depthwise", true});
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(exact), CASE(fast), CASE(library_exact),
                           CASE(library_half), CASE(real_half), CASE(groups_and_volumes),
                           CASE(unaligned), CASE(depthwise)));
}
