/* Recognizing GELU, swish and their hard forms. */
#include "support/rewrites.h"

#include <math.h>

#define UNFUSED "... -Activation"

static tn_graph *g;
static tn_value *x;

static void begin(int opset) {
    g = new_graph(opset);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 50));
}

static void check(tn_value *y, const char *nodes) {
    CHECK_REWRITTEN_ON(g, y, TENSORS(uniform_tensor(TN_F32, SHAPE(3, 50), -5, 5)), nodes);
}

static tn_value *times(tn_value *value, double number) {
    return OP(g, "Mul", add_scalar(g, number), value);
}

static tn_value *over(tn_value *value, double number) {
    return OP(g, "Div", value, add_scalar(g, number));
}

static tn_value *plus(tn_value *value, double number) {
    return OP(g, "Add", value, add_scalar(g, number));
}

static tn_value *product(tn_value *a, tn_value *b) {
    return OP(g, "Mul", a, b);
}

static tn_value *clip(tn_value *value, double low, double high) {
    return OP(g, "Clip", value, add_scalar(g, low), add_scalar(g, high));
}

/* x * (1 + gate) / 2, grouped in one of four ways. */
static tn_value *finish_gelu(tn_value *gate, int grouping) {
    switch (grouping) {
    case 0:
        return times(product(x, plus(gate, 1)), 0.5);
    case 1:
        return product(times(x, 0.5), plus(gate, 1));
    case 2:
        return product(over(plus(gate, 1), 2), x);
    default:
        return product(x, plus(times(gate, 0.5), 0.5));
    }
}

static tn_value *tanh_gate(tn_value *cube, double coefficient) {
    return OP(g, "Tanh", times(OP(g, "Add", x, times(cube, coefficient)), 0.797885));
}

static void test_gelu(void) {
    for (int grouping = 0; grouping < 4; grouping++) {
        begin(13);
        check(finish_gelu(OP(g, "Erf", over(x, M_SQRT2)), grouping), "Activation");
        begin(9);
        check(finish_gelu(OP(g, "Erf", times(x, M_SQRT1_2)), grouping), "Activation");
        begin(13);
        check(finish_gelu(tanh_gate(OP(g, "Pow", x, add_scalar(g, 3)), 0.044715), grouping),
              "Activation");
        begin(13);
        check(finish_gelu(tanh_gate(product(x, product(x, x)), 0.044715), grouping), "Activation");
        begin(13);
        tn_value *inner = product(times(x, 0.7978845608), plus(product(times(x, 0.044715), x), 1));
        check(finish_gelu(OP(g, "Tanh", inner), grouping), "Activation");
    }

    /* x is itself arithmetic, and more follows. */
    begin(13);
    x = times(plus(x, 1), 2);
    check(times(finish_gelu(OP(g, "Erf", over(x, M_SQRT2)), 0), 3), "Add Mul Activation Mul");
}

static void test_gelu_near_misses(void) {
    begin(13);
    check(finish_gelu(OP(g, "Erf", over(x, 1.414)), 0), UNFUSED);
    begin(13);
    check(finish_gelu(OP(g, "Erf", OP(g, "Div", add_scalar(g, M_SQRT2), x)), 0), UNFUSED);
    begin(13);
    check(finish_gelu(OP(g, "Tanh", over(x, M_SQRT2)), 0), UNFUSED);
    begin(13);
    check(finish_gelu(tanh_gate(product(x, x), 0.044715), 0), UNFUSED);
    begin(13);
    check(finish_gelu(tanh_gate(product(x, product(x, x)), 0.045), 0), UNFUSED);
    begin(13);
    check(times(product(x, plus(OP(g, "Erf", over(x, M_SQRT2)), 2)), 0.5), UNFUSED);
    begin(13);
    check(finish_gelu(OP(g, "Erf", over(OP(g, "Neg", x), M_SQRT2)), 0), UNFUSED);

    /* The constant adds an axis. */
    begin(13);
    tn_value *root = add_constant(g, TENSOR(TN_F32, SHAPE(1, 1, 1), M_SQRT2));
    check(finish_gelu(OP(g, "Erf", OP(g, "Div", x, root)), 0), UNFUSED);

    begin(13);
    tn_value *gate = OP(g, "Erf", over(x, M_SQRT2));
    add_output(g, "gate", gate);
    check(finish_gelu(gate, 0), "... Erf");
}

static void test_swish(void) {
    begin(13);
    check(product(x, OP(g, "Sigmoid", x)), "Activation");
    begin(13);
    check(product(OP(g, "Sigmoid", times(x, 1.702)), x), "Activation");
    begin(13);
    check(product(x, OP(g, "Sigmoid", plus(x, 1))), UNFUSED);
    begin(13);
    check(product(OP(g, "Abs", x), OP(g, "Sigmoid", x)), UNFUSED);

    g = new_graph(13);
    x = add_input(g, "x", TN_F64, SHAPE(9));
    CHECK_REWRITTEN(g, product(x, OP(g, "Sigmoid", x)), UNFUSED);
}

static void test_hard_forms(void) {
    begin(13);
    check(product(x, OP(g, "HardSigmoid", x)), "Activation");
    begin(13);
    check(product(add_node(g, NODE("HardSigmoid", ATTRIBUTES(FLOAT("alpha", 0.3F))),
                           VALUES(plus(x, 1))),
                  x),
          "Activation");
    begin(13);
    check(over(product(x, clip(plus(x, 3), 0, 6)), 6), "Activation");
    begin(13);
    check(product(x, times(clip(plus(x, 3), 0, 6), 1.0 / 6)), "Activation");
    begin(13);
    check(over(clip(plus(x, 2), 0, 4), 4), "Activation");
    begin(9);
    tn_value *gate =
        add_node(g, NODE("Clip", ATTRIBUTES(FLOAT("min", 0), FLOAT("max", 6))), VALUES(plus(x, 3)));
    check(product(over(x, 6), gate), "Activation");

    begin(13);
    check(over(product(x, clip(plus(x, 3), 1, 6)), 6), UNFUSED);
    begin(13);
    check(over(product(x, clip(plus(x, 3), 0, 6)), 5), UNFUSED);
    begin(13);
    check(over(product(x, clip(plus(product(x, x), 3), 0, 6)), 6), UNFUSED);
}

int main(void) {
    test_gelu();
    test_gelu_near_misses();
    test_swish();
    test_hard_forms();
    return 0;
}
