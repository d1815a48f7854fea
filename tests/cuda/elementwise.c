#include "support/gpu.h"

#include <math.h>

static tn_tensor *special_values(void) {
    return TENSOR(TN_F32, SHAPE(12), 0, -0.0, 0.5, -0.5, 1.5, 2.5, -3, 7, NAN, INFINITY, -INFINITY,
                  1);
}

static void test_unary(void) {
    static const char *const names[] = {
        "Neg",         "Abs",       "Sign",  "Sqrt", "Reciprocal", "Exp",     "Log",
        "Erf",         "Sin",       "Cos",   "Ceil", "Floor",      "Round",   "Softplus",
        "Elu",         "IsNaN",     "IsInf", "Relu", "Tanh",       "Sigmoid", "LeakyRelu",
        "HardSigmoid", "HardSwish", "Mish",  "Gelu"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_GPU_NODE(NODE(names[i]), TENSORS(uniform_tensor(TN_F32, SHAPE(5, 300), -4, 4)),
                       .tolerance = F32_TOLERANCE);
        CHECK_GPU_NODE(NODE(names[i]), TENSORS(special_values()), .tolerance = F32_TOLERANCE);
    }
}

/* One chain, so that they take one kernel. Each function's range suits the next. */
static void test_rare_functions(void) {
    static const char *const names[] = {
        "Selu", "Celu", "Softsign", "Atanh", "Asinh", "Atan",  "Tan",    "Softsign",
        "Asin", "Sinh", "Softsign", "Acos",  "Cosh",  "Acosh", "Shrink", "ThresholdedRelu"};
    test_tensors inputs = TENSORS(uniform_tensor(TN_F64, SHAPE(300), -3, 3));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        x = OP(graph, names[i], x);
    }
    add_output(graph, "y", x);
    CHECK_GPU(graph, inputs, .tolerance = 1e-13, .steps = 1);
}

static void test_real_bits(void) {
    static const char *const names[] = {"BitwiseAnd", "BitwiseOr", "BitwiseXor"};
    static const tn_dtype types[] = {TN_U8, TN_U64};
    for (size_t i = 0; i < 2; i++) {
        test_tensors inputs = TENSORS(uniform_tensor(types[i], SHAPE(9, 40), 0, 255),
                                      uniform_tensor(types[i], SHAPE(40), 0, i ? 70 : 10));
        for (size_t j = 0; j < sizeof names / sizeof *names; j++) {
            CHECK_GPU_NODE(NODE(names[j]), inputs, .tolerance = 0);
        }
        CHECK_GPU_NODE(NODE("BitwiseNot"), TENSORS(inputs.at[0]), .tolerance = 0);
        CHECK_GPU_NODE(NODE("BitShift", ATTRIBUTES(STRING("direction", "LEFT"))), inputs,
                       .tolerance = 0);
        CHECK_GPU_NODE(NODE("BitShift", ATTRIBUTES(STRING("direction", "RIGHT"))), inputs,
                       .tolerance = 0);
    }
}

static void test_attributes(void) {
    tn_tensor *x = uniform_tensor(TN_F32, SHAPE(3, 40), -4, 4);
    CHECK_GPU_NODE(NODE("Gelu", ATTRIBUTES(STRING("approximate", "tanh"))), TENSORS(x),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Elu", ATTRIBUTES(FLOAT("alpha", 0.3F))), TENSORS(x),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("IsInf", ATTRIBUTES(INT("detect_negative", 0))), TENSORS(special_values()),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("Clip"), TENSORS(special_values(), F32_SCALAR(-1), F32_SCALAR(2)),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("Clip"), TENSORS(x, NULL, F32_SCALAR(2)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Clip", ATTRIBUTES(FLOAT("min", -1)), .opset = 10), TENSORS(x),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("Clip"),
                   TENSORS(uniform_tensor(TN_I32, SHAPE(9), -9, 9), TENSOR(TN_I32, SCALAR, 0)),
                   .tolerance = 0);
}

static void test_binary(void) {
    static const char *const names[] = {"Add",  "Sub",         "Mul",     "Div",
                                        "Min",  "Max",         "PRelu",   "Equal",
                                        "Less", "LessOrEqual", "Greater", "GreaterOrEqual"};
    tn_tensor *column = TENSOR(TN_F32, SHAPE(4, 1), 1.5, -2, NAN, 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_GPU_NODE(NODE(names[i]),
                       TENSORS(random_tensor(SHAPE(2, 4, 12)), i % 2 ? column : special_values()),
                       .tolerance = 0);
    }
    tn_tensor *x = uniform_tensor(TN_F32, SHAPE(4, 12), 0.1, 3);
    CHECK_GPU_NODE(NODE("Pow"), TENSORS(x, column), .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Pow"), TENSORS(x, TENSOR(TN_I64, SCALAR, 3)), .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Mod", ATTRIBUTES(INT("fmod", 1))), TENSORS(x, column), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Mean"), TENSORS(x, column, x), .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Sum"), TENSORS(x, column, x), .tolerance = F32_TOLERANCE);
}

static void test_types(void) {
    static const tn_dtype types[] = {TN_I8, TN_U16, TN_I32, TN_I64};
    static const char *const names[] = {"Sub", "Mul", "Div", "Mod"};
    for (size_t i = 0; i < 16; i++) {
        double low = types[i / 4] == TN_U16 ? 0 : -128;
        CHECK_GPU_NODE(NODE(names[i % 4]),
                       TENSORS(uniform_tensor(types[i / 4], SHAPE(50, 16), low, 128),
                               uniform_tensor(types[i / 4], SHAPE(50, 16), low / 32, 4)),
                       .tolerance = 0);
    }
    tn_tensor *flags = uniform_tensor(TN_BOOL, SHAPE(6, 8), 0, 2);
    tn_tensor *row = uniform_tensor(TN_BOOL, SHAPE(8), 0, 2);
    CHECK_GPU_NODE(NODE("And"), TENSORS(flags, row), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Or"), TENSORS(flags, row), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Xor"), TENSORS(flags, row), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Not"), TENSORS(flags), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Where"), TENSORS(flags, random_tensor(SHAPE(3, 1, 8)), F32_SCALAR(-1)),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("Exp"), TENSORS(uniform_tensor(TN_F64, SHAPE(33), -2, 2)),
                   .tolerance = 1e-15);
    CHECK_GPU_NODE(NODE("Sigmoid"), TENSORS(uniform_tensor(TN_F16, SHAPE(32), -2, 2)),
                   .tolerance = F16_TOLERANCE);
    CHECK_GPU_NODE(NODE("Add"),
                   TENSORS(uniform_tensor(TN_BF16, SHAPE(32), -2, 2),
                           uniform_tensor(TN_BF16, SHAPE(32), -2, 2)),
                   .tolerance = 0);
}

static void test_cast(void) {
    static const tn_dtype targets[] = {TN_BOOL, TN_U8, TN_I32, TN_I64, TN_F16, TN_BF16};
    const tn_tensor *sources[] = {
        TENSOR(TN_F32, SHAPE(8), 0, -0.7, 300.9, -200.5, NAN, INFINITY, -1e30, 65519.9),
        TENSOR(TN_F64, SHAPE(4), 1.0004882812500002, 1e300, -2.5, 1e-300),
        I64_VECTOR(0, -1, 257, INT64_MAX)};
    for (size_t i = 0; i < 18; i++) {
        tn_tensor *source = (tn_tensor *)sources[i / 6];
        if (source->desc.dtype != targets[i % 6]) {
            CHECK_GPU_NODE(NODE("Cast", ATTRIBUTES(INT("to", targets[i % 6]))), TENSORS(source),
                           .tolerance = 0);
        }
    }
}

static void test_strided_operands(void) {
    test_tensors inputs =
        TENSORS(random_tensor(SHAPE(3, 8, 5, 12)), random_tensor(SHAPE(3, 5, 13, 8)));
    tn_value *x[2];
    tn_graph *graph = graph_over(inputs, x);
    tn_value *turned = transposed(graph, x[0], SHAPE(0, 2, 3, 1));
    add_output(graph, "offset", OP(graph, "Add", turned, sliced(graph, x[1], 2, 1, 13, 1)));
    add_output(graph, "reversed", OP(graph, "Mul", sliced(graph, x[1], 2, 12, 0, -1), turned));
    add_output(graph, "unaligned", OP(graph, "Neg", sliced(graph, x[0], 3, 1, 9, 1)));
    CHECK_GPU(graph, inputs, .tolerance = 0);
}

static void test_chains(void) {
    for (int half = 0; half < 2; half++) {
        tn_dtype dtype = half ? TN_F16 : TN_F32;
        test_tensors inputs = TENSORS(uniform_tensor(dtype, SHAPE(7, 64), -2, 2),
                                      uniform_tensor(TN_I64, SHAPE(7, 1), 0, 2));
        tn_value *x[2];
        tn_graph *graph = graph_over(inputs, x);
        tn_value *row = add_constant(graph, uniform_tensor(dtype, SHAPE(64), 1, 2));
        tn_value *mask = add_node(graph, NODE("Cast", ATTRIBUTES(INT("to", dtype))), VALUES(x[1]));
        tn_value *shared = OP(graph, "Div", x[0], row);
        tn_value *left = OP(graph, "Mul", OP(graph, "Erf", shared), mask);
        add_output(graph, "y", OP(graph, "Where", OP(graph, "Less", shared, left), left, shared));
        CHECK_GPU(graph, inputs, .tolerance = half ? F16_TOLERANCE : F32_TOLERANCE, .steps = 1);
    }
}

static void test_chain_limits(void) {
    test_tensors inputs = TENSORS(random_tensor(SHAPE(40)));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    tn_value *seen = OP(graph, "Abs", x);
    add_output(graph, "seen", seen);
    add_output(graph, "y", OP(graph, "Neg", OP(graph, "Sqrt", seen)));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE, .steps = 2);

    /* More inputs than one kernel takes, then more nodes. Products round before they are added. */
    graph = graph_over(inputs, &x);
    tn_value *y = x;
    for (int i = 0; i < 60; i++) {
        y = OP(graph, i % 2 ? "Mul" : "Sub", y,
               i < 20 ? add_constant(graph, random_tensor(SHAPE(40))) : x);
    }
    add_output(graph, "y", y);
    CHECK_GPU(graph, inputs, .steps = 4);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(unary), CASE(rare_functions), CASE(real_bits),
                           CASE(attributes), CASE(binary), CASE(types), CASE(cast),
                           CASE(strided_operands), CASE(chains), CASE(chain_limits)));
}
