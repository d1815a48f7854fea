/* Fusing what follows a Conv or a matrix product, and merging products of one input. */
#include "support/rewrites.h"

#include <string.h>

static tn_graph *g;
static tn_value *x;

/* x is [3, 4, 4, 4], and every layer below keeps that shape. */
static void begin(void) {
    g = new_graph(20);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 4, 4, 4));
}

static tn_value *conv(tn_value *input) {
    return OP(g, "Conv", input, add_weights(g, SHAPE(4, 4, 1, 1)), add_weights(g, SHAPE(4)));
}

static tn_value *product(int64_t width) {
    return OP(g, "MatMul", x, add_weights(g, SHAPE(4, width)));
}

static tn_value *linear(int64_t width) {
    return OP(g, "Add", add_weights(g, SHAPE(width)), product(width));
}

static void test_layer(bool is_conv) {
    const char *fused = is_conv ? "FusedConv" : "FusedMatMul";
    static const char *const activations[] = {"Relu",      "LeakyRelu",   "Sigmoid", "Tanh",
                                              "HardSwish", "HardSigmoid", "Gelu"};
    for (size_t i = 0; i < sizeof activations / sizeof *activations; i++) {
        begin();
        CHECK_REWRITTEN(g, OP(g, activations[i], is_conv ? conv(x) : linear(4)), fused);
    }

    begin();
    tn_value *y = OP(g, "Add", x, is_conv ? conv(x) : linear(4));
    CHECK_REWRITTEN(g, OP(g, "Clip", y, add_scalar(g, -0.5), add_scalar(g, 0.25)), fused);

    begin();
    y = OP(g, "Sum", is_conv ? conv(x) : product(4), x);
    CHECK_REWRITTEN(g, OP(g, "Mul", y, OP(g, "Sigmoid", y)), fused);

    /* The order matters. */
    begin();
    CHECK_REWRITTEN(g, OP(g, "Add", OP(g, "Relu", is_conv ? conv(x) : linear(4)), x), "... Add");

    begin();
    y = is_conv ? conv(x) : linear(4);
    CHECK_REWRITTEN(g, OP(g, "Clip", y, add_f32_input(g, "low", SCALAR)), "... Clip");

    begin();
    y = is_conv ? conv(x) : linear(4);
    add_output(g, "before", y);
    CHECK_REWRITTEN(g, OP(g, "Relu", y), "... Relu");

    /* Fusing these sums would make a cycle. */
    begin();
    y = is_conv ? conv(x) : linear(4);
    CHECK_REWRITTEN(g, OP(g, "Add", y, OP(g, "Neg", y)), "... Add");
    begin();
    y = is_conv ? conv(x) : linear(4);
    CHECK_REWRITTEN(g, OP(g, "Add", y, y), "... Add");

    /* Only a run tells that the residual broadcasts, one way or the other. */
    const test_shape shapes[] = {SHAPE(3, 4, 4, 4), SHAPE(1, 4, 4, 4), SHAPE(4, 1), SCALAR,
                                 SHAPE(2, 1, 4, 4, 4)};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        begin();
        y = OP(g, "Add", is_conv ? conv(x) : linear(4), add_f32_input(g, "residual", ANY_SHAPE));
        const test_tensors inputs =
            TENSORS(random_tensor(SHAPE(i % 2 ? 1 : 3, 4, 4, 4)), random_tensor(shapes[i / 2]));
        CHECK_REWRITTEN_ON(g, OP(g, "Relu", y), inputs, fused);
    }

    begin();
    y = OP(g, "Add", is_conv ? conv(x) : linear(4), add_weights(g, SHAPE(1, 4, 4, 4)));
    CHECK_REWRITTEN(g, y, "... Add");
}

static void test_two_producers(void) {
    begin();
    tn_value *shortcut = conv(x);
    tn_value *inner = OP(g, "Relu", conv(x));
    add_output(g, "y", OP(g, "Relu", OP(g, "Add", shortcut, conv(inner))));
    tn_model *model = CHECK_OPTIMIZED(g, random_inputs(g, 2), 1e-5);
    tn_node_info first;
    CHECK(count_nodes(model, NULL) == 3 && count_nodes(model, "FusedConv") == 2);
    CHECK_OK(tn_graph_node(tn_model_graph(model), 0, &first, NULL));
    /* The shortcut stays plain and runs first. */
    tn_value_info input;
    tn_value_describe(first.inputs[0], &input);
    CHECK(strcmp(first.op_type, "Conv") == 0 && strcmp(input.name, "x") == 0);
    tn_model_release(model);
    tn_graph_release(g);
}

static void check_gemm(tn_attribute attribute, test_shape bias, const char *nodes) {
    g = new_graph(13);
    x = add_f32_input(g, "x", SHAPE(4, 4));
    tn_value *y = add_node(g, NODE("Gemm", ATTRIBUTES(attribute)),
                           VALUES(x, add_weights(g, SHAPE(4, 4)), add_weights(g, bias)));
    CHECK_REWRITTEN(g, OP(g, "Relu", OP(g, "Add", y, x)), nodes);
}

static void test_products(void) {
    check_gemm(INT("transB", 0), SHAPE(4), "FusedMatMul");
    check_gemm(INT("transB", 1), SHAPE(4), "FusedMatMul");
    check_gemm(INT("transA", 1), SHAPE(4), "Gemm Add Relu");
    check_gemm(FLOAT("alpha", 2), SHAPE(4), "Gemm Add Relu");
    check_gemm(FLOAT("beta", 2), SHAPE(4), "Gemm Add Relu");
    check_gemm(INT("transB", 1), SHAPE(4, 1), "Gemm Add Relu");

    begin();
    CHECK_REWRITTEN(g, OP(g, "Add", product(4), add_weights(g, SHAPE(4, 1))), "MatMul Add");
    begin();
    CHECK_REWRITTEN(g, OP(g, "Add", product(1), add_weights(g, SHAPE(4))), "MatMul Add");
    begin();
    CHECK_REWRITTEN(g, OP(g, "Relu", OP(g, "MatMul", x, add_weights(g, SHAPE(4, 4, 4)))),
                    "MatMul Relu");

    g = new_graph(13);
    x = add_f32_input(g, "x", SHAPE(4));
    CHECK_REWRITTEN(g, OP(g, "Relu", linear(7)), "FusedMatMul");

    g = new_graph(13);
    x = add_input(g, "x", TN_F64, SHAPE(2, 2));
    tn_value *w = add_constant(g, uniform_tensor(TN_F64, SHAPE(2, 2), -1, 1));
    CHECK_REWRITTEN(g, OP(g, "Relu", OP(g, "MatMul", x, w)), "MatMul Relu");
}

static void test_siblings(void) {
    begin();
    add_output(g, "q", linear(20));
    add_output(g, "k", product(33));
    CHECK_REWRITTEN(g, OP(g, "Neg", linear(1)), "FusedMatMul Split Neg");

    begin();
    CHECK_REWRITTEN(g, OP(g, "Mul", product(40), product(40)), "MatMul Split Mul");

    begin();
    CHECK_REWRITTEN(g, OP(g, "Mul", OP(g, "Relu", linear(40)), linear(40)),
                    "FusedMatMul FusedMatMul Mul");

    /* Something else reads one of the matrices. */
    begin();
    tn_value *w = add_weights(g, SHAPE(4, 40));
    add_output(g, "other", OP(g, "MatMul", OP(g, "Neg", x), w));
    add_output(g, "q", OP(g, "MatMul", x, w));
    CHECK_REWRITTEN(g, linear(40), "Neg MatMul FusedMatMul Split");

    /* The model keeps one copy of the weights. */
    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 192));
    for (int i = 0; i < 3; i++) {
        tn_value *y = OP(g, "MatMul", x, add_weights(g, SHAPE(192, 192)));
        add_output(g, NULL, OP(g, "Add", y, add_weights(g, SHAPE(192))));
    }
    tn_model *model = CHECK_OPTIMIZED(g, random_inputs(g, 5), 1e-5);
    CHECK(count_nodes(model, "Split") == 1);
    CHECK(tn_model_weight_bytes(model) < sizeof(float) * 192 * 192 * 4);
    tn_model_release(model);
    tn_graph_release(g);
}

int main(void) {
    test_layer(true);
    test_layer(false);
    test_two_producers();
    test_products();
    test_siblings();
    release_tensors();
    return 0;
}
