/* The rewrites of quantized graphs. Scales are powers of two, so that the float operators are exact
 * and both graphs round alike. */
#include "support/rewrites.h"

#define CHANNELS 16

typedef struct grid {
    tn_dtype dtype;
    double scale;
    double zero;
} grid;

static const grid COARSE = {TN_U8, 1.0 / 16, 120};
static const grid FINE = {TN_I8, 1.0 / 64, -3};

static tn_value *convert(tn_graph *graph, const char *op_type, tn_value *x, grid to) {
    return OP(graph, op_type, x, add_scalar(graph, to.scale),
              add_constant(graph, TENSOR(to.dtype, SCALAR, to.zero)));
}

static tn_value *quantize(tn_graph *graph, tn_value *x, grid to) {
    return convert(graph, "QuantizeLinear", x, to);
}

static tn_value *rounded(tn_graph *graph, tn_value *x, grid to) {
    return convert(graph, "DequantizeLinear", quantize(graph, x, to), to);
}

static tn_value *add_bytes(tn_graph *graph, test_shape shape) {
    return add_constant(graph, uniform_tensor(TN_I8, shape, -128, 128));
}

static tn_value *add_scales(tn_graph *graph, test_shape shape) {
    tn_tensor *scales = zero_tensor(TN_F32, shape);
    for (int64_t i = 0; i < element_count(scales); i++) {
        set_element(scales, i, 1.0 / (double)(128 << random_int(0, 2)));
    }
    return add_constant(graph, scales);
}

static tn_value *weights(tn_graph *graph, test_shape shape, int64_t axis) {
    return add_node(graph, NODE("DequantizeLinear", ATTRIBUTES(INT("axis", axis))),
                    VALUES(add_bytes(graph, shape), add_scales(graph, SHAPE(shape.sizes[axis]))));
}

static tn_value *bias(tn_graph *graph) {
    return OP(graph, "DequantizeLinear",
              add_constant(graph, uniform_tensor(TN_I32, SHAPE(CHANNELS), -99, 99)),
              add_scalar(graph, 1.0 / 256));
}

static tn_value *conv(tn_graph *graph, tn_value *x, int64_t groups) {
    return add_node(
        graph, NODE("Conv", ATTRIBUTES(INT("group", groups), INTS("pads", 1, 1, 1, 1))),
        VALUES(x, weights(graph, SHAPE(CHANNELS, CHANNELS / groups, 3, 3), 0), bias(graph)));
}

static tn_value *image(tn_graph *graph, const char *name, int64_t side) {
    return rounded(graph, add_f32_input(graph, name, SHAPE(1, CHANNELS, side, side)), FINE);
}

static tn_value *clip(tn_graph *graph, tn_value *x) {
    return OP(graph, "Clip", x, add_scalar(graph, -0.3), add_scalar(graph, 1.1));
}

static void test_convolutions(int64_t groups) {
    tn_graph *graph = new_graph(21);
    tn_value *x = image(graph, "x", 4);
    tn_value *y = rounded(graph, clip(graph, conv(graph, x, groups)), FINE);
    y = OP(graph, "Add", x, rounded(graph, conv(graph, y, groups), COARSE));
    CHECK_REWRITTEN(graph, quantize(graph, OP(graph, "Relu", y), FINE),
                    "QuantizeLinear QuantizedConv QuantizedConv");

    /* Another node reads the residual, and a clip has a quantization on each side. */
    graph = new_graph(21);
    x = image(graph, "x", 4);
    add_output(graph, "other", OP(graph, "Neg", x));
    y = rounded(graph, OP(graph, "Add", rounded(graph, conv(graph, x, groups), FINE), x), COARSE);
    CHECK_REWRITTEN(graph, quantize(graph, clip(graph, y), COARSE),
                    "QuantizeLinear DequantizeLinear Neg QuantizedConv");

    /* The two have different grids. */
    graph = new_graph(21);
    y = rounded(graph, conv(graph, image(graph, "x", 4), groups), COARSE);
    CHECK_REWRITTEN(graph, quantize(graph, clip(graph, y), FINE), "... QuantizedConv QuantizedMap");

    /* The first rounding comes after a clip. */
    graph = new_graph(21);
    x = image(graph, "x", 4);
    y = OP(graph, "Add", x, rounded(graph, clip(graph, conv(graph, x, groups)), COARSE));
    CHECK_REWRITTEN(graph, quantize(graph, y, FINE), "... QuantizedConv QuantizedMap");

    /* A float residual, and a result that is not quantized. */
    graph = new_graph(21);
    x = image(graph, "x", 4);
    y = OP(graph, "Sigmoid", OP(graph, "Add", conv(graph, x, groups), x));
    CHECK_REWRITTEN(graph, y, "QuantizeLinear DequantizeLinear QuantizedConv");

    /* The residual turns out to broadcast, so the parts run. */
    graph = new_graph(21);
    y = rounded(graph, conv(graph, image(graph, "x", TN_UNKNOWN), groups), COARSE);
    y = quantize(graph, OP(graph, "Add", y, image(graph, "z", TN_UNKNOWN)), FINE);
    CHECK_REWRITTEN_ON(
        graph, y,
        TENSORS(random_tensor(SHAPE(1, CHANNELS, 3, 3)), random_tensor(SHAPE(1, CHANNELS, 1, 1))),
        "... QuantizedConv -Add");
}

static tn_value *matrix(tn_graph *graph) {
    return rounded(graph, add_f32_input(graph, "x", SHAPE(TN_UNKNOWN, CHANNELS)), COARSE);
}

static void test_matrix_products(void) {
    const test_shape square = SHAPE(CHANNELS, CHANNELS);
    tn_graph *graph = new_graph(21);
    tn_value *y =
        OP(graph, "MatMul", matrix(graph), TRANSPOSE(graph, weights(graph, square, 0), 1, 0));
    y = rounded(graph, OP(graph, "Add", bias(graph), y), FINE);
    y = add_node(graph, NODE("Gemm", ATTRIBUTES(INT("transB", 1))),
                 VALUES(y, weights(graph, square, 0), bias(graph)));
    y = add_node(graph, NODE("QuantizeLinear", ATTRIBUTES(INT("output_dtype", TN_I8))),
                 VALUES(y, add_scalar(graph, 0.125)));
    CHECK_REWRITTEN(graph, y, "QuantizeLinear QuantizedMatMul QuantizedMatMul");

    graph = new_graph(21);
    y = rounded(graph, add_f32_input(graph, "x", SHAPE(CHANNELS, 5)), COARSE);
    y = add_node(graph, NODE("Gemm", ATTRIBUTES(INT("transA", 1))),
                 VALUES(y, weights(graph, square, 1)));
    CHECK_REWRITTEN(graph, y, "QuantizeLinear QuantizedMatMul");

    /* Scales along the depth, a factor, and weights alone stay float products. */
    graph = new_graph(21);
    CHECK_REWRITTEN(graph, OP(graph, "MatMul", matrix(graph), weights(graph, square, 0)),
                    "QuantizeLinear DequantizeLinear MatMul");
    graph = new_graph(21);
    y = add_node(graph, NODE("Gemm", ATTRIBUTES(FLOAT("alpha", 2))),
                 VALUES(matrix(graph), weights(graph, square, 1)));
    CHECK_REWRITTEN(graph, y, "... -QuantizedMatMul");
    graph = new_graph(21);
    y = OP(graph, "MatMul", add_f32_input(graph, "x", square), weights(graph, square, 1));
    CHECK_REWRITTEN(graph, y, "MatMul");
}

/* What ONNX Runtime's dynamic quantization makes of a product with w. */
static tn_value *dynamic(tn_graph *graph, const char *op_type, tn_value *x, test_shape w,
                         test_shape scales) {
    tn_value *parts[3];
    CHECK_OK(
        try_add_node(graph, NODE("DynamicQuantizeLinear", .output_count = 3), VALUES(x), parts));
    tn_value *sums = OP(graph, op_type, parts[0], add_bytes(graph, w), parts[2]);
    return OP(graph, "Mul",
              add_node(graph, NODE("Cast", ATTRIBUTES(INT("to", TN_F32))), VALUES(sums)),
              OP(graph, "Mul", parts[1], add_scales(graph, scales)));
}

static void test_dynamic_products(void) {
    const test_shape square = SHAPE(CHANNELS, CHANNELS);
    tn_graph *graph = new_graph(21);
    tn_value *x = add_f32_input(graph, "x", SHAPE(2, TN_UNKNOWN, CHANNELS));
    tn_value *y = OP(graph, "Add", add_weights(graph, SHAPE(CHANNELS)),
                     dynamic(graph, "MatMulInteger", x, square, SHAPE(CHANNELS)));
    CHECK_REWRITTEN(graph, OP(graph, "Gelu", OP(graph, "Add", y, x)),
                    "DynamicQuantizeLinear QuantizedMatMul");

    graph = new_graph(21);
    y = dynamic(graph, "ConvInteger", add_f32_input(graph, "x", SHAPE(1, 3, 4, 4)),
                SHAPE(4, 3, 1, 1), SCALAR);
    CHECK_REWRITTEN(graph, OP(graph, "Add", y, add_weights(graph, SHAPE(1, 4, 1, 1))),
                    "DynamicQuantizeLinear QuantizedConv");

    /* These scales are along the width. */
    graph = new_graph(21);
    y = dynamic(graph, "ConvInteger", add_f32_input(graph, "x", SHAPE(1, 3, 4, 4)),
                SHAPE(4, 3, 1, 1), SHAPE(4));
    CHECK_REWRITTEN(graph, y, "DynamicQuantizeLinear QuantizedConv Cast Mul Mul");

    graph = new_graph(21);
    x = add_f32_input(graph, "x", SHAPE(1, 2, TN_UNKNOWN, CHANNELS));
    tn_value *keys =
        TRANSPOSE(graph, dynamic(graph, "MatMulInteger", x, square, SCALAR), 0, 1, 3, 2);
    y = OP(graph, "Softmax",
           OP(graph, "MatMul", dynamic(graph, "MatMulInteger", x, square, SCALAR), keys));
    CHECK_REWRITTEN(graph,
                    OP(graph, "MatMul", y, dynamic(graph, "MatMulInteger", x, square, SCALAR)),
                    "... DynamicQuantizeLinear FusedAttention -Cast -Mul");
}

static void test_movement(void) {
    const test_node pool =
        NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 3, 2), INTS("strides", 2, 1),
                                   INTS("dilations", 1, 2), INTS("pads", 1, 0, 1, 1)));
    for (int i = 0; i < 2; i++) {
        const grid both = i ? FINE : COARSE;
        tn_graph *graph = new_graph(21);
        tn_value *y = rounded(graph, add_f32_input(graph, "x", SHAPE(2, 19, 5, 4)), both);
        y = rounded(graph, rounded(graph, add_node(graph, pool, VALUES(y)), both), both);
        CHECK_REWRITTEN(graph, quantize(graph, OP(graph, "Flatten", y), both),
                        "QuantizeLinear MaxPool Flatten");
    }
    tn_graph *graph = new_graph(21);
    CHECK_REWRITTEN(graph,
                    quantize(graph, add_node(graph, pool, VALUES(image(graph, "x", 4))), COARSE),
                    "QuantizeLinear DequantizeLinear MaxPool QuantizeLinear");

    graph = new_graph(21);
    tn_value *table = convert(graph, "DequantizeLinear", add_bytes(graph, SHAPE(9, 4)), FINE);
    CHECK_REWRITTEN(graph, OP(graph, "Gather", table, add_input(graph, "rows", TN_I64, SHAPE(5))),
                    "Gather DequantizeLinear");
}

static void test_maps(void) {
    /* The second operand has the first's shape, or is repeated along either axis. */
    const test_shape seconds[] = {SHAPE(2, 5, 37), SHAPE(5, 1), SHAPE(37)};
    for (size_t i = 0; i < 6; i++) {
        tn_graph *graph = new_graph(21);
        tn_value *a = rounded(graph, add_f32_input(graph, "a", SHAPE(2, 5, 37)), FINE);
        tn_value *b = rounded(graph, add_f32_input(graph, "b", seconds[i / 2]), COARSE);
        CHECK_REWRITTEN(
            graph, quantize(graph, OP(graph, i % 2 ? "Add" : "Mul", a, b), i % 3 ? FINE : COARSE),
            "QuantizeLinear QuantizeLinear QuantizedMap");
    }
    const char *const unary[] = {"Sigmoid", "LeakyRelu", "HardSwish"};
    for (size_t i = 0; i < 3; i++) {
        tn_graph *graph = new_graph(21);
        CHECK_REWRITTEN(graph, quantize(graph, OP(graph, unary[i], image(graph, "x", 3)), COARSE),
                        "QuantizeLinear QuantizedMap");
    }
    for (int channels_last = 0; channels_last < 2; channels_last++) {
        tn_graph *graph = new_graph(21);
        tn_value *x =
            add_f32_input(graph, "x", channels_last ? SHAPE(2, 512, 3) : SHAPE(2, 3, 512));
        x = rounded(graph, OP(graph, "Abs", channels_last ? TRANSPOSE(graph, x, 0, 2, 1) : x),
                    FINE);
        CHECK_REWRITTEN(graph, quantize(graph, OP(graph, "GlobalAveragePool", x), FINE),
                        "... QuantizedGlobalAveragePool -DequantizeLinear");
    }
    tn_graph *graph = new_graph(21);
    tn_value *other = rounded(graph, add_f32_input(graph, "y", SHAPE(1, 2, 3, 3)), COARSE);
    tn_value *joined = add_node(graph, NODE("Concat", ATTRIBUTES(INT("axis", 1))),
                                VALUES(image(graph, "x", 3), other));
    CHECK_REWRITTEN(graph, quantize(graph, joined, FINE),
                    "QuantizeLinear QuantizeLinear QuantizedMap Concat");

    /* One operand is a float. */
    graph = new_graph(21);
    CHECK_REWRITTEN(
        graph,
        quantize(graph, OP(graph, "Add", image(graph, "x", 3), add_f32_input(graph, "y", SCALAR)),
                 FINE),
        "... Add -QuantizedMap");
}

int main(void) {
    test_maps();
    test_convolutions(1);
    test_convolutions(CHANNELS);
    test_matrix_products();
    test_dynamic_products();
    test_movement();
    return 0;
}
