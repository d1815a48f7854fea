/* The error bounds of simd/math.h and elementary.h, through the kernels of the instruction set
 * under test. */
#include "kernels/elementwise.h"
#include "simd/math.h"
#include "support/check.h"

#include <float.h>
#include <math.h>
#include <string.h>

#ifndef SPACING
#define SPACING 4099 /* between the bit patterns that are tried; 1 tries every float */
#endif

enum {
    BATCH = 1021
};

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double swish(double x) {
    return x == -INFINITY ? 0 : x * sigmoid(x);
}

static double gelu(double x) {
    return x == -INFINITY ? 0 : x * erfc(-x / sqrt(2)) / 2;
}

static double gelu_tanh(double x) {
    return x == -INFINITY ? 0 : x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}

/* musl's gives a number for some negative arguments. */
static double real_acosh(double x) {
    return x < 1 ? NAN : acosh(x);
}

static double softplus(double x) {
    return x > 100 ? x : log1p(exp(x));
}

static double mish(double x) {
    return x == -INFINITY ? 0 : x * tanh(softplus(x));
}

static double elu(double x) {
    return x < 0 ? expm1(x) : x;
}

/* The error is at most `absolute`, or `relative` times the result. */
typedef struct claim {
    const char *name;
    tn_formula formula;
    double (*exact)(double);
    double absolute;
    double relative;
} claim;

#define ACTIVATION(kind) {.function = TN_FUNCTION_ACTIVATION, .activation = {(kind), 1, 0}}

static const claim claims[] = {
    {"exp", {.function = TN_FUNCTION_EXP}, exp, 3e-38, 3e-7},
    {"erf", {.function = TN_FUNCTION_ERF}, erf, FLT_MIN, 5e-7},
    {"tanh", ACTIVATION(TN_ACTIVATION_TANH), tanh, FLT_MIN, 5e-7},
    {"sigmoid", ACTIVATION(TN_ACTIVATION_SIGMOID), sigmoid, 1.5e-7, 0},
    {"sigmoid", ACTIVATION(TN_ACTIVATION_SIGMOID), sigmoid, 3e-38, 5e-6},
    {"swish", ACTIVATION(TN_ACTIVATION_SWISH), swish, 1.5e-7, 3e-7},
    {"gelu", ACTIVATION(TN_ACTIVATION_GELU), gelu, 2.5e-7, 2.5e-7},
    {"gelu_tanh", ACTIVATION(TN_ACTIVATION_GELU_TANH), gelu_tanh, 2.5e-7, 2.5e-7},
    {"softplus", {.function = TN_FUNCTION_SOFTPLUS}, softplus, 3e-38, 5e-7},
    {"mish", {.function = TN_FUNCTION_MISH}, mish, 3e-36, 6e-7},
    {"elu", {.function = TN_FUNCTION_ELU, .alpha = 1}, elu, FLT_MIN, 6e-7},
    {"log", {.function = TN_FUNCTION_LOG}, log, FLT_MIN, 1e-6},
    {"sin", {.function = TN_FUNCTION_SIN}, sin, FLT_MIN, 1e-6},
    {"cos", {.function = TN_FUNCTION_COS}, cos, FLT_MIN, 1e-6},
    {"tan", {.function = TN_FUNCTION_TAN}, tan, FLT_MIN, 1e-6},
    {"asin", {.function = TN_FUNCTION_ASIN}, asin, FLT_MIN, 1e-6},
    {"acos", {.function = TN_FUNCTION_ACOS}, acos, FLT_MIN, 1e-6},
    {"atan", {.function = TN_FUNCTION_ATAN}, atan, FLT_MIN, 1e-6},
    {"sinh", {.function = TN_FUNCTION_SINH}, sinh, FLT_MIN, 1e-6},
    {"cosh", {.function = TN_FUNCTION_COSH}, cosh, FLT_MIN, 1e-6},
    {"asinh", {.function = TN_FUNCTION_ASINH}, asinh, FLT_MIN, 1e-6},
    {"acosh", {.function = TN_FUNCTION_ACOSH}, real_acosh, FLT_MIN, 1e-6},
    {"atanh", {.function = TN_FUNCTION_ATANH}, atanh, FLT_MIN, 1e-6},
    {"floor", {.function = TN_FUNCTION_FLOOR}, floor, 0, 0},
    {"ceil", {.function = TN_FUNCTION_CEIL}, ceil, 0, 0},
    {"round", {.function = TN_FUNCTION_ROUND}, nearbyint, 0, 0},
};

static void apply(tn_formula formula, float *y, const float *x, int64_t count) {
    tn_elementwise_rows rows = {.rows = 1, .count = count, .y = y, .a = {.data = x}};
    tn_select_elementwise_kernels()->by_function[formula.function](&formula, &rows);
}

static void check_claim(const claim *self, const float *x, int64_t count) {
    float y[BATCH];
    apply(self->formula, y, x, count);
    for (int64_t i = 0; i < count; i++) {
        double exact = self->exact(x[i]);
        bool close = isfinite(exact) &&
                     fabs(y[i] - exact) <= fmax(self->absolute, self->relative * fabs(exact));
        bool right = close || y[i] == (float)exact || (isnan(exact) && isnan(y[i]));
        if (!right || (fabsf(x[i]) > 1 && fpclassify(y[i]) == FP_SUBNORMAL)) {
            check_failed(__FILE__, __LINE__, "%s(%.9g) is %.9g, expected %.9g", self->name, x[i],
                         y[i], exact);
        }
    }
}

static void test_error_bounds(const claim *self) {
    const float edges[] = {0,        -0.0F,  INFINITY, -INFINITY, NAN,    FLT_MAX,
                           -FLT_MAX, 88.72F, 88.73F,   -86.5F,    -87.5F, -103,
                           -1e4F,    0.5F,   -0.5F,    1.5F,      2.5F,   8388607.5F};
    check_claim(self, edges, sizeof edges / sizeof *edges);
    float x[BATCH];
    for (uint64_t next = 0; next <= UINT32_MAX;) {
        for (int i = 0; i < BATCH; i++, next += SPACING) {
            uint32_t bits = (uint32_t)next;
            memcpy(&x[i], &bits, sizeof bits);
        }
        check_claim(self, x, BATCH);
    }
}

static float at(tn_formula formula, float x) {
    float y = 0;
    apply(formula, &y, &x, 1);
    return y;
}

static void test_exact_values(void) {
    tn_formula exponential = {.function = TN_FUNCTION_EXP};
    CHECK(at(exponential, 0) == 1);
    const float large[] = {100, 1e4F, 1e9F, FLT_MAX, INFINITY};
    for (size_t i = 0; i < sizeof large / sizeof *large; i++) {
        float x = large[i];
        CHECK(at(exponential, -x) == 0);
        CHECK(at((tn_formula){.function = TN_FUNCTION_ERF}, -x) == -1);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_TANH), x) == 1);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_SIGMOID), x) == 1);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_SIGMOID), -x) == 0);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_GELU), x) == x);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_GELU), -x) == 0);
        CHECK(at((tn_formula)ACTIVATION(TN_ACTIVATION_GELU_TANH), -x) == 0);
    }
}

/* No kernel shows this function alone, so it is tried in the set that this file is compiled for. */
static void test_exp_nonpositive(void) {
    for (int i = 0; i < 1000000; i++) {
        float x = (float)i * -1e-4F;
        double y = tn_vf_largest(tn_vf_exp_nonpositive(tn_vf_splat(x)));
        double exact = exp((double)x);
        CHECK(x < TN_EXP_LOWEST ? y == 0 : fabs(y - exact) <= fmin(2e-7, 5e-6 * exact));
    }
    CHECK(tn_vf_sum(tn_vf_exp_nonpositive(tn_vf_splat(-INFINITY))) == 0);
    CHECK(isnan(tn_vf_sum(tn_vf_exp_nonpositive(tn_vf_splat(NAN)))));
}

static void test_tails_touch_nothing_else(void) {
    float x[40];
    for (int i = 0; i < 40; i++) {
        x[i] = (float)i + 1;
    }
    for (int count = 0; count < 40; count++) {
        float y[40] = {0};
        apply((tn_formula){.function = TN_FUNCTION_RECIPROCAL}, y, x + 40 - count, count);
        for (int i = 0; i < 40; i++) {
            CHECK(y[i] == (i < count ? 1 / x[40 - count + i] : 0));
        }
    }
}

int main(void) {
    for (size_t i = 0; i < sizeof claims / sizeof *claims; i++) {
        test_error_bounds(&claims[i]);
    }
    test_exact_values();
    test_exp_nonpositive();
    test_tails_touch_nothing_else();
    return 0;
}
