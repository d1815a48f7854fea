/* Folding scales, shifts and padding into Conv, Gemm and MatMul. */
#include "support/rewrites.h"

#include <math.h>

#define IMAGE SHAPE(TN_UNKNOWN, 4, 6, 6)

/* Its result is [N, 4, 4, 4], so that a constant may vary along the wrong axis. */
static tn_value *conv(tn_graph *g, tn_value *x) {
    return OP(g, "Conv", x, add_weights(g, SHAPE(4, 4, 3, 3)));
}

static tn_value *batch_norm(tn_graph *g, tn_value *x) {
    tn_value *variance = add_constant(g, uniform_tensor(TN_F32, SHAPE(4), 0.1, 2));
    return add_node(g, NODE("BatchNormalization", ATTRIBUTES(FLOAT("epsilon", 0.1F))),
                    VALUES(x, add_weights(g, SHAPE(4)), add_weights(g, SHAPE(4)),
                           add_weights(g, SHAPE(4)), variance));
}

static void test_conv(void) {
    for (int opset = 7; opset <= 17; opset += 5) {
        tn_graph *g = new_graph(opset);
        CHECK_REWRITTEN(g, batch_norm(g, conv(g, add_f32_input(g, "x", IMAGE))), "Conv");
    }

    tn_graph *g = new_graph(17);
    tn_value *y = add_node(g, NODE("Conv", ATTRIBUTES(INT("group", 2), INTS("strides", 2))),
                           VALUES(add_f32_input(g, "x", SHAPE(2, 6, 9)),
                                  add_weights(g, SHAPE(4, 3, 3)), add_weights(g, SHAPE(4))));
    y = OP(g, "Mul", add_weights(g, SHAPE(4, 1)), batch_norm(g, y));
    y = OP(g, "Sub", OP(g, "Add", y, add_weights(g, SHAPE(1, 4, 1))), add_scalar(g, 2));
    CHECK_REWRITTEN(g, OP(g, "Div", y, add_scalar(g, 3)), "Conv");
}

static void test_conv_near_misses(void) {
    const test_shape shapes[] = {SHAPE(4),       SHAPE(4, 1),          SHAPE(3, 1, 1, 1),
                                 SHAPE(4, 4, 1), SHAPE(1, 1, 4, 1, 1), SHAPE(1, 1, 1, 1, 1)};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        tn_graph *g = new_graph(17);
        tn_value *y = conv(g, add_f32_input(g, "x", IMAGE));
        CHECK_REWRITTEN(g, OP(g, "Mul", y, add_weights(g, shapes[i])), "Conv Mul");
    }

    tn_graph *g = new_graph(17);
    tn_value *y = conv(g, add_f32_input(g, "x", IMAGE));
    add_output(g, "before", y);
    CHECK_REWRITTEN(g, batch_norm(g, y), "Conv BatchNormalization");

    g = new_graph(17);
    CHECK_REWRITTEN(g, OP(g, "Sub", add_scalar(g, 1), conv(g, add_f32_input(g, "x", IMAGE))),
                    "Conv Sub");

    g = new_graph(17);
    CHECK_REWRITTEN(g, OP(g, "Mul", add_scalar(g, INFINITY), conv(g, add_f32_input(g, "x", IMAGE))),
                    "Conv Mul");

    /* One channel, which the constant widens. */
    g = new_graph(17);
    y = OP(g, "Conv", add_f32_input(g, "x", IMAGE), add_weights(g, SHAPE(1, 4, 3, 3)));
    CHECK_REWRITTEN(g, OP(g, "Mul", y, add_weights(g, SHAPE(4, 1, 1))), "Conv Mul");

    g = new_graph(17);
    y = OP(g, "Conv", add_f32_input(g, "x", IMAGE), add_weights(g, SHAPE(4, 4, 3, 3)),
           add_f32_input(g, "bias", SHAPE(4)));
    CHECK_REWRITTEN(g, batch_norm(g, y), "Conv BatchNormalization");

    g = new_graph(17);
    y = OP(g, "MatMul", add_input(g, "x", TN_F64, SHAPE(2, 4)),
           add_constant(g, uniform_tensor(TN_F64, SHAPE(4, 4), -1, 1)));
    CHECK_REWRITTEN(g, OP(g, "Mul", y, add_constant(g, TENSOR(TN_F64, SCALAR, 2))), "MatMul Mul");
}

static void test_shared_weights(void) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(1, 4, 9, 9));
    tn_value *w = add_weights(g, SHAPE(4, 4, 3, 3));
    tn_value *y = batch_norm(g, OP(g, "Conv", batch_norm(g, OP(g, "Conv", x, w)), w));
    CHECK_REWRITTEN(g, OP(g, "Conv", y, w), "Conv Conv Conv");

    /* 100 readers of one megabyte. */
    g = new_graph(17);
    y = add_f32_input(g, "x", SHAPE(1, 512));
    w = add_weights(g, SHAPE(512, 512));
    for (int i = 0; i < 100; i++) {
        y = OP(g, "Mul", OP(g, "MatMul", y, w), add_scalar(g, 0.05));
    }
    add_output(g, "y", y);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(g, NULL, &model));
    CHECK(count_nodes(model, "Mul") > 0 && tn_model_weight_bytes(model) < 20 << 20);
    tn_model_release(model);
    tn_graph_release(g);
}

static void test_products(void) {
    for (int transposed = 0; transposed < 2; transposed++) {
        tn_graph *g = new_graph(17);
        tn_value *y =
            add_node(g, NODE("Gemm", ATTRIBUTES(INT("transB", transposed), FLOAT("alpha", 2))),
                     VALUES(add_f32_input(g, "x", SHAPE(3, 4)), add_weights(g, SHAPE(4, 4)),
                            add_weights(g, transposed ? SHAPE(1, 4) : SCALAR)));
        CHECK_REWRITTEN(g, batch_norm(g, y), "Gemm");
    }

    tn_graph *g = new_graph(17);
    tn_value *y = add_node(g, NODE("Gemm", ATTRIBUTES(FLOAT("beta", 2))),
                           VALUES(add_f32_input(g, "x", SHAPE(3, 4)), add_weights(g, SHAPE(4, 4)),
                                  add_weights(g, SHAPE(4))));
    CHECK_REWRITTEN(g, batch_norm(g, y), "Gemm BatchNormalization");

    g = new_graph(17);
    y = OP(g, "MatMul", add_f32_input(g, "x", SHAPE(2, 3, 5)), add_weights(g, SHAPE(5, 4)));
    y = OP(g, "Add", y, add_weights(g, SHAPE(4)));
    CHECK_REWRITTEN(g, OP(g, "Mul", y, add_weights(g, SHAPE(1, 1, 4))), "FusedMatMul");

    /* Axis 1 is not the columns. */
    g = new_graph(17);
    y = OP(g, "MatMul", add_f32_input(g, "x", SHAPE(2, 4, 5)), add_weights(g, SHAPE(5, 4)));
    CHECK_REWRITTEN(g, batch_norm(g, y), "MatMul BatchNormalization");

    /* The constant would give a vector another axis. */
    g = new_graph(17);
    y = OP(g, "MatMul", add_f32_input(g, "x", ANY_SHAPE), add_weights(g, SHAPE(5, 4)));
    CHECK_REWRITTEN_ON(g, OP(g, "Mul", y, add_weights(g, SHAPE(1, 4))),
                       TENSORS(random_tensor(SHAPE(5))), "MatMul Mul");
}

/* The end of a ConvNeXt block. */
static void check_layer_scale(test_shape scale, test_shape shortcut, const char *nodes) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(2, 4, 4, 5));
    tn_value *y = OP(g, "MatMul", x, add_weights(g, SHAPE(5, 4)));
    y = TRANSPOSE(g, OP(g, "Add", add_weights(g, SHAPE(4)), y), 0, 3, 1, 2);
    y = OP(g, "Mul", y, add_weights(g, scale));
    CHECK_REWRITTEN(g, OP(g, "Add", add_f32_input(g, "shortcut", shortcut), y), nodes);
}

static void test_transposes(void) {
    check_layer_scale(SHAPE(4, 1, 1), SHAPE(2, 4, 4, 4), "Transpose FusedMatMul Transpose");
    check_layer_scale(SHAPE(1, 4, 1, 1), SHAPE(2, 4, 4, 4), "Transpose FusedMatMul Transpose");
    check_layer_scale(SHAPE(4), SHAPE(2, 4, 4, 4), "... Mul Add");
    check_layer_scale(SHAPE(4, 1, 1), SHAPE(2, 1, 4, 4), "... -Mul Add");
    check_layer_scale(SHAPE(4, 1, 1), SHAPE(4, 4), "FusedMatMul Transpose Add");
    check_layer_scale(SHAPE(1, 1, 4, 1, 1), SHAPE(4), "FusedMatMul Transpose Mul Add");
}

static void check_pad(tn_tensor *pads, double value, const char *mode, const char *auto_pad,
                      const char *nodes) {
    tn_graph *g = new_graph(13);
    tn_value *x =
        add_node(g, NODE("Pad", ATTRIBUTES(STRING("mode", mode))),
                 VALUES(add_f32_input(g, "x", IMAGE), add_constant(g, pads), add_scalar(g, value)));
    const tn_attribute padding = auto_pad ? STRING("auto_pad", auto_pad) : INTS("pads", 1, 0, 0, 2);
    CHECK_REWRITTEN(g,
                    add_node(g, NODE("Conv", ATTRIBUTES(padding, INTS("strides", 2, 1))),
                             VALUES(x, add_weights(g, SHAPE(5, 4, 3, 3)))),
                    nodes);
}

static void test_pads(void) {
    check_pad(I64_VECTOR(0, 0, 1, 2, 0, 0, 3, 0), 0, "constant", NULL, "Conv");
    check_pad(I64_VECTOR(0, 0, 1, 2, 0, 0, 3, 0), 0, "constant", "VALID", "Conv");
    check_pad(I64_VECTOR(0, 0, 1, 2, 0, 0, 3, 0), 0, "constant", "SAME_UPPER", "Pad Conv");
    check_pad(I64_VECTOR(0, 0, 1, 2, 0, 0, 3, 0), 1, "constant", NULL, "Pad Conv");
    check_pad(I64_VECTOR(0, 0, 1, 2, 0, 0, 3, 0), 0, "edge", NULL, "Pad Conv");
    check_pad(I64_VECTOR(1, 0, 1, 2, 0, 0, 3, 0), 0, "constant", NULL, "Pad Conv");
    check_pad(I64_VECTOR(0, 0, -1, 2, 0, 0, 3, 0), 0, "constant", NULL, "Pad Conv");

    for (int value = 0; value < 2; value++) {
        tn_graph *g = new_graph(9);
        tn_value *x = add_node(g,
                               NODE("Pad", ATTRIBUTES(INTS("pads", 0, 0, 0, 1, 0, 0, 2, 1),
                                                      FLOAT("value", (float)value))),
                               VALUES(add_f32_input(g, "x", IMAGE)));
        CHECK_REWRITTEN(g, batch_norm(g, conv(g, x)), value ? "Pad Conv" : "Conv");
    }

    tn_graph *g = new_graph(18);
    tn_value *x = OP(g, "Pad", add_f32_input(g, "x", IMAGE), ADD_INTS(g, 1, 2, 3, 0), NULL,
                     ADD_INTS(g, -1, 2));
    CHECK_REWRITTEN(g, conv(g, x), "Conv");
}

int main(void) {
    test_conv();
    test_conv_near_misses();
    test_shared_weights();
    test_products();
    test_transposes();
    test_pads();
    return 0;
}
