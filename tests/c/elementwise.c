#include "support/layouts.h"

#include <math.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define RUN(node, ...) run_node((node), TENSORS(__VA_ARGS__)).at[0]
#define VECTOR(dtype, ...) TENSOR((dtype), SHAPE(COUNT(((double[]){__VA_ARGS__}))), __VA_ARGS__)

static const struct {
    tn_dtype dtype;
    double tolerance;
} float_types[] = {{TN_F32, 1e-6}, {TN_F64, 1e-14}, {TN_F16, 1e-3}, {TN_BF16, 8e-3}};

/* Each is an operator, and its value for the inputs a and b. */
#define UNARY_FORMULAS(X)                                                                          \
    X(Neg, -a)                                                                                     \
    X(Abs, fabs(a))                                                                                \
    X(Sign, (a > 0) - (a < 0))                                                                     \
    X(Sqrt, sqrt(a))                                                                               \
    X(Reciprocal, 1 / a)                                                                           \
    X(Exp, exp(a))                                                                                 \
    X(Log, log(a))                                                                                 \
    X(Erf, erf(a))                                                                                 \
    X(Tanh, tanh(a))                                                                               \
    X(Sin, sin(a))                                                                                 \
    X(Cos, cos(a))                                                                                 \
    X(Floor, floor(a))                                                                             \
    X(Ceil, ceil(a))                                                                               \
    X(Round, rint(a))                                                                              \
    X(Sigmoid, 1 / (1 + exp(-a)))                                                                  \
    X(Relu, fmax(a, 0))                                                                            \
    X(LeakyRelu, a < 0 ? a * 0.01F : a)                                                            \
    X(HardSigmoid, fmin(1, fmax(0, a * 0.2F + 0.5)))                                               \
    X(HardSwish, fmin(1, fmax(0, a * (1.0F / 6) + 0.5)) * a)                                       \
    X(Gelu, (1 + erf(a / sqrt(2))) * a / 2)                                                        \
    X(Swish, a / (1 + exp(-a)))                                                                    \
    X(Softplus, log(1 + exp(a))) X(Elu, a < 0 ? exp(a) - 1 : a) X(Mish, tanh(log(1 + exp(a))) * a)
#define BINARY_FORMULAS(X)                                                                         \
    X(Add, a + b)                                                                                  \
    X(Sub, a - b)                                                                                  \
    X(Mul, (a) * (b))                                                                              \
    X(Div, a / b)                                                                                  \
    X(Pow, pow(a, b)) X(Min, fmin(a, b)) X(Max, fmax(a, b)) X(Sum, a + b) X(Mean, (a + b) / 2)
#define TESTS(X)                                                                                   \
    X(Equal, a == b)                                                                               \
    X(Less, a < b) X(LessOrEqual, a <= b) X(Greater, a > b) X(GreaterOrEqual, a >= b)

#define DEFINE(name, expression)                                                                   \
    static double exact_##name(double a, double b) {                                               \
        (void)b;                                                                                   \
        return expression;                                                                         \
    }
UNARY_FORMULAS(DEFINE)
BINARY_FORMULAS(DEFINE)
TESTS(DEFINE)

typedef struct formula {
    const char *name;
    double (*exact)(double a, double b);
} formula;

#define ENTRY(name, expression) {#name, exact_##name},
static const formula unary[] = {UNARY_FORMULAS(ENTRY)};
static const formula binary[] = {BINARY_FORMULAS(ENTRY)};
static const formula tests[] = {TESTS(ENTRY)};

static tn_tensor *expect(formula self, tn_dtype dtype, test_shape shape, const tn_tensor *a,
                         const tn_tensor *b) {
    tn_tensor *y = zero_tensor(dtype, shape);
    for (int64_t i = 0; i < element_count(y); i++) {
        set_element(y, i,
                    self.exact(get_element(a, broadcast_index(shape_of(a), shape, i)),
                               get_element(b, broadcast_index(shape_of(b), shape, i))));
    }
    return y;
}

static void test_unary(void) {
    for (size_t t = 0; t < COUNT(float_types); t++) {
        for (size_t i = 0; i < COUNT(unary); i++) {
            tn_tensor *x = uniform_tensor(float_types[t].dtype, SHAPE(2, 7, 23), -4, 4);
            CHECK_ANY_LAYOUT(NODE(unary[i].name), TENSORS(x),
                             TENSORS(expect(unary[i], TN_F64, shape_of(x), x, x)),
                             float_types[t].tolerance);
            CHECK(
                isnan(get_element(RUN(NODE(unary[i].name), VECTOR(float_types[t].dtype, NAN)), 0)));
            release_tensors();
        }
    }
}

static void test_binary(void) {
    for (size_t t = 0; t < COUNT(float_types); t++) {
        tn_tensor *a = uniform_tensor(float_types[t].dtype, SHAPE(2, 5, 37), 0.5, 3);
        tn_tensor *b = uniform_tensor(float_types[t].dtype, SHAPE(5, 37), 0.5, 3);
        for (size_t i = 0; i < COUNT(binary); i++) {
            CHECK_ANY_LAYOUT(NODE(binary[i].name), TENSORS(a, b),
                             TENSORS(expect(binary[i], TN_F64, shape_of(a), a, b)),
                             float_types[t].tolerance);
        }
    }
    const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_I8, TN_U16, TN_I32, TN_I64, TN_U64};
    for (size_t t = 0; t < COUNT(types); t++) {
        tn_tensor *a = uniform_tensor(types[t], SHAPE(3, 300), 0, 4);
        tn_tensor *b = VECTOR(types[t], 2);
        set_element(a, 0, 2);
        set_element(a, 1, t < 3 ? NAN : 0);
        for (size_t i = 0; i < COUNT(tests); i++) {
            CHECK_EQUAL(RUN(NODE(tests[i].name), a, b),
                        expect(tests[i], TN_BOOL, shape_of(a), a, b));
        }
    }
}

static void check_broadcast(tn_dtype dtype, test_shape shape, unsigned a_mask, unsigned b_mask) {
    tn_tensor *a = uniform_tensor(dtype, collapse_axes(shape, a_mask), -50, 50);
    tn_tensor *b = uniform_tensor(dtype, collapse_axes(shape, b_mask), -50, 50);
    formula sub = {"Sub", exact_Sub};
    CHECK_ANY_LAYOUT(NODE("Sub"), TENSORS(a, b),
                     TENSORS(expect(sub, dtype, collapse_axes(shape, a_mask & b_mask), a, b)), 0);
    release_tensors();
}

static void test_broadcasting(void) {
    for (unsigned masks = 0; masks < 64; masks++) {
        check_broadcast(TN_F32, SHAPE(3, 17, 9), masks / 8, masks % 8);
        check_broadcast(TN_I32, SHAPE(3, 4, 5), masks / 8, masks % 8);
    }
    for (int64_t size = 0; size < 35; size++) {
        check_broadcast(TN_F32, SHAPE(2, size), 0, (unsigned)size % 4);
    }
    check_broadcast(TN_F32, SHAPE(2, 19, 33, 35), 0, 0);
    check_broadcast(TN_F32, SHAPE(2, 19, 33, 35), 0, 13);
    check_broadcast(TN_I64, SHAPE(3, 7, 600), 4, 1);
}

static void test_integers(void) {
    tn_tensor *a = I64_VECTOR(7, -7, 7, -7, INT64_MIN, 5, INT64_MAX);
    tn_tensor *b = I64_VECTOR(2, 2, -2, -2, -1, 0, 1);
    CHECK_EQUAL(RUN(NODE("Div"), a, b), I64_VECTOR(3, -3, -3, 3, INT64_MIN, 0, INT64_MAX));
    CHECK_EQUAL(RUN(NODE("Mod"), a, b), I64_VECTOR(1, 1, -1, -1, 0, 0, 0));
    CHECK_EQUAL(RUN(NODE("Mod", ATTRIBUTES(INT("fmod", 1))), a, b),
                I64_VECTOR(1, -1, 1, -1, 0, 0, 0));
    CHECK_EQUAL(RUN(NODE("Add"), a, b), I64_VECTOR(9, -5, 5, -9, INT64_MAX, 5, INT64_MIN));
    CHECK_EQUAL(RUN(NODE("Min"), a, b), I64_VECTOR(2, -7, -2, -7, INT64_MIN, 0, 1));
    CHECK_EQUAL(RUN(NODE("Abs"), a), I64_VECTOR(7, 7, 7, 7, INT64_MIN, 5, INT64_MAX));
    CHECK_EQUAL(RUN(NODE("Sign"), b), I64_VECTOR(1, 1, -1, -1, -1, 0, 1));
    CHECK_EQUAL(RUN(NODE("Relu"), a), I64_VECTOR(7, 0, 7, 0, 0, 5, INT64_MAX));
    CHECK_EQUAL(RUN(NODE("Pow"), I64_VECTOR(3, -1, 2, 0, -2), I64_VECTOR(39, -3, -1, 0, 3)),
                I64_VECTOR(4052555153018976267, -1, 0, 1, -8));
    CHECK_EQUAL(RUN(NODE("Pow"), VECTOR(TN_I32, 9), VECTOR(TN_F32, 0.5)), VECTOR(TN_I32, 3));
    CHECK_EQUAL(RUN(NODE("Mul"), VECTOR(TN_U8, 200), VECTOR(TN_U8, 2)), VECTOR(TN_U8, 144));
    CHECK_EQUAL(RUN(NODE("Div"), VECTOR(TN_I32, INT32_MIN), VECTOR(TN_I32, -1)),
                VECTOR(TN_I32, INT32_MIN));
    CHECK_EQUAL(RUN(NODE("Max"), VECTOR(TN_U64, 0x1p63), VECTOR(TN_U64, 1)),
                VECTOR(TN_U64, 0x1p63));
    CHECK_EQUAL(RUN(NODE("Equal"), I64_VECTOR(INT64_MAX), I64_VECTOR(INT64_MAX - 1)),
                VECTOR(TN_BOOL, 0));
}

static void test_logic(void) {
    tn_tensor *a = VECTOR(TN_BOOL, 0, 0, 1, 1);
    tn_tensor *b = VECTOR(TN_BOOL, 0, 1, 0, 1);
    CHECK_EQUAL(RUN(NODE("And"), a, b), VECTOR(TN_BOOL, 0, 0, 0, 1));
    CHECK_EQUAL(RUN(NODE("Or"), a, b), VECTOR(TN_BOOL, 0, 1, 1, 1));
    CHECK_EQUAL(RUN(NODE("Xor"), a, b), VECTOR(TN_BOOL, 0, 1, 1, 0));
    CHECK_EQUAL(RUN(NODE("Not"), a), VECTOR(TN_BOOL, 1, 1, 0, 0));
    tn_tensor *x = VECTOR(TN_F32, 1, NAN, INFINITY, -INFINITY);
    CHECK_EQUAL(RUN(NODE("IsNaN"), x), VECTOR(TN_BOOL, 0, 1, 0, 0));
    CHECK_EQUAL(RUN(NODE("IsInf"), x), a);
    CHECK_EQUAL(RUN(NODE("IsInf", ATTRIBUTES(INT("detect_positive", 0))), x),
                VECTOR(TN_BOOL, 0, 0, 0, 1));
}

static void test_where(void) {
    const tn_dtype types[] = {TN_U8, TN_F16, TN_F32, TN_F64};
    test_shape shape = SHAPE(2, 3, 21);
    for (unsigned i = 0; i < 4 * COUNT(types); i++) {
        tn_tensor *condition = uniform_tensor(TN_BOOL, shape, 0, 2);
        tn_tensor *a = uniform_tensor(types[i / 4], i & 1 ? SCALAR : shape, 0, 100);
        tn_tensor *b = uniform_tensor(types[i / 4], i & 2 ? SHAPE(3, 1) : shape, 0, 100);
        tn_tensor *y = zero_tensor(types[i / 4], shape);
        for (int64_t j = 0; j < element_count(y); j++) {
            const tn_tensor *chosen = get_element(condition, j) != 0 ? a : b;
            set_element(y, j, get_element(chosen, broadcast_index(shape_of(chosen), shape, j)));
        }
        CHECK_ANY_LAYOUT(NODE("Where"), TENSORS(condition, a, b), TENSORS(y), 0);
    }
}

static void test_many_inputs(void) {
    tn_tensor *a = VECTOR(TN_F32, 1, NAN, 3);
    tn_tensor *b = F32_SCALAR(2);
    tn_tensor *c = TENSOR(TN_F32, SHAPE(2, 1), 0, 6);
    CHECK_EQUAL(RUN(NODE("Sum"), a, b, c), TENSOR(TN_F32, SHAPE(2, 3), 3, NAN, 5, 9, NAN, 11));
    CHECK_EQUAL(RUN(NODE("Mean"), b, b, a, c),
                TENSOR(TN_F32, SHAPE(2, 3), 1.25, NAN, 1.75, 2.75, NAN, 3.25));
    CHECK_EQUAL(RUN(NODE("Max"), a, b, c), TENSOR(TN_F32, SHAPE(2, 3), 2, NAN, 3, 6, NAN, 6));
    CHECK_EQUAL(RUN(NODE("Min"), c, b, a), TENSOR(TN_F32, SHAPE(2, 3), 0, NAN, 0, 1, NAN, 2));
    CHECK_EQUAL(RUN(NODE("Mean"), a), a);
}

/* Constant bounds and exponents take other paths than those given at run time. */
static void test_later_inputs(unsigned constants) {
    tn_tensor *x = VECTOR(TN_F32, -INFINITY, -2, 0.5, 3, NAN);
    test_node clip = NODE("Clip", .constants = constants);
    CHECK_EQUAL(RUN(clip, x, F32_SCALAR(-1), F32_SCALAR(1)), VECTOR(TN_F32, -1, -1, 0.5, 1, NAN));
    CHECK_EQUAL(RUN(clip, x, NULL, F32_SCALAR(1)), VECTOR(TN_F32, -INFINITY, -2, 0.5, 1, NAN));
    CHECK_EQUAL(RUN(clip, x, F32_SCALAR(2), F32_SCALAR(1)), VECTOR(TN_F32, 1, 1, 1, 1, NAN));
    CHECK_EQUAL(RUN(clip, x), x);
    CHECK_EQUAL(RUN(clip, I64_VECTOR(-5, INT64_MAX), I64_VECTOR(-3), I64_VECTOR(INT64_MAX - 1)),
                I64_VECTOR(-3, INT64_MAX - 1));
    test_node power = NODE("Pow", .constants = constants);
    CHECK_EQUAL(RUN(power, x, F32_SCALAR(2)), VECTOR(TN_F32, INFINITY, 4, 0.25, 9, NAN));
    CHECK_EQUAL(RUN(power, x, I64_VECTOR(3)), VECTOR(TN_F32, -INFINITY, -8, 0.125, 27, NAN));
    CHECK_EQUAL(RUN(NODE("PRelu", .constants = constants), x, F32_SCALAR(0.25)),
                VECTOR(TN_F32, -INFINITY, -0.5, 0.5, 3, NAN));
}

static void test_attributes(void) {
    tn_tensor *x = VECTOR(TN_F32, -2, 0, 3);
    CHECK_EQUAL(RUN(NODE("Clip", ATTRIBUTES(FLOAT("min", -1)), .opset = 7), x),
                VECTOR(TN_F32, -1, 0, 3));
    CHECK_EQUAL(RUN(NODE("LeakyRelu", ATTRIBUTES(FLOAT("alpha", 2))), x), VECTOR(TN_F32, -4, 0, 3));
    CHECK_EQUAL(RUN(NODE("HardSigmoid", ATTRIBUTES(FLOAT("alpha", 0.25F), FLOAT("beta", 0))), x),
                VECTOR(TN_F32, 0, 0, 0.75));
    CHECK_CLOSE(RUN(NODE("Elu", ATTRIBUTES(FLOAT("alpha", 3))), x),
                VECTOR(TN_F64, 3 * expm1(-2), 0, 3), 1e-6);
}

static void test_errors(void) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2, 3);
    CHECK_STATUS(try_run_node(NODE("PRelu", .opset = 6), TENSORS(x, x), NULL), TN_UNSUPPORTED,
                 "PRelu");
    CHECK_STATUS(try_run_node(NODE("Add"), TENSORS(x, I64_VECTOR(1)), NULL), TN_TYPE_MISMATCH,
                 "i64");
    CHECK_STATUS(try_run_node(NODE("Add", .dynamic = true), TENSORS(x, VECTOR(TN_F32, 1, 2)), NULL),
                 TN_SHAPE_MISMATCH, "Add");
    CHECK_STATUS(try_run_node(NODE("Sqrt"), TENSORS(I64_VECTOR(1)), NULL), TN_TYPE_MISMATCH, "i64");
    CHECK_STATUS(try_run_node(NODE("Mod"), TENSORS(x, x), NULL), TN_TYPE_MISMATCH, "fmod");
    CHECK_STATUS(try_run_node(NODE("Clip"), TENSORS(x, x), NULL), TN_SHAPE_MISMATCH, "Clip");
    CHECK_STATUS(try_run_node(NODE("PRelu"), TENSORS(F32_SCALAR(1), x), NULL), TN_SHAPE_MISMATCH,
                 "PRelu");
    CHECK_STATUS(try_run_node(NODE("Sum"), TENSORS(x, NULL, x), NULL), TN_INVALID_MODEL, "omitted");
    CHECK_STATUS(
        try_run_node(NODE("Gelu", ATTRIBUTES(STRING("approximate", "fast"))), TENSORS(x), NULL),
        TN_INVALID_MODEL, "none or tanh");
}

int main(void) {
    test_unary();
    test_binary();
    test_broadcasting();
    test_integers();
    test_logic();
    test_where();
    test_many_inputs();
    test_later_inputs(0);
    test_later_inputs(6);
    test_attributes();
    test_errors();
    release_tensors();
    return 0;
}
