/* Plain loops, which the compiler makes into vectors of each instruction set's width. */
#include "kernels/typed.h"

#include "simd/simd.h"
#include "tensor/layout.h"

#include <math.h>
#include <string.h>

/* Each defines a kernel from an expression of a, or of a and b. */
#define UNARY(name, result, type, expression)                                                      \
    static void name(const tn_formula *formula, void *y, const void *first, const void *second,    \
                     int64_t count) {                                                              \
        const tn_formula given = *formula;                                                         \
        (void)given;                                                                               \
        (void)second;                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type a = ((const type *)first)[i];                                                     \
            ((result *)y)[i] = (result)(expression);                                               \
        }                                                                                          \
    }

#define BINARY(name, result, type, expression)                                                     \
    static void name(const tn_formula *formula, void *y, const void *first, const void *second,    \
                     int64_t count) {                                                              \
        (void)formula;                                                                             \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type a = ((const type *)first)[i];                                                     \
            type b = ((const type *)second)[i];                                                    \
            ((result *)y)[i] = (result)(expression);                                               \
        }                                                                                          \
    }

#define SWAPPED(name, other)                                                                       \
    static void name(const tn_formula *formula, void *y, const void *first, const void *second,    \
                     int64_t count) {                                                              \
        other(formula, y, second, first, count);                                                   \
    }

#define COMPARISONS(name, type)                                                                    \
    BINARY(name##_equal, uint8_t, type, a == b)                                                    \
    BINARY(name##_less, uint8_t, type, a < b)                                                      \
    BINARY(name##_less_or_equal, uint8_t, type, a <= b)                                            \
    SWAPPED(name##_greater, name##_less)                                                           \
    SWAPPED(name##_greater_or_equal, name##_less_or_equal)

#define COMPARISON_ENTRIES(name)                                                                   \
    [TN_FUNCTION_EQUAL] = name##_equal, [TN_FUNCTION_LESS] = name##_less,                          \
    [TN_FUNCTION_LESS_OR_EQUAL] = name##_less_or_equal, [TN_FUNCTION_GREATER] = name##_greater,    \
    [TN_FUNCTION_GREATER_OR_EQUAL] = name##_greater_or_equal

#define INTEGERS(name, type, wrapping)                                                             \
    COMPARISONS(name, type)                                                                        \
    UNARY(name##_neg, wrapping, wrapping, -a)                                                      \
    UNARY(name##_abs, wrapping, type, a < 0 ? -(wrapping)a : (wrapping)a)                          \
    BINARY(name##_add, wrapping, wrapping, a + b)                                                  \
    BINARY(name##_sub, wrapping, wrapping, a - b)                                                  \
    BINARY(name##_mul, wrapping, wrapping, a *b)                                                   \
    BINARY(name##_min, type, type, a < b ? a : b)                                                  \
    BINARY(name##_max, type, type, a > b ? a : b)                                                  \
    static const tn_typed_kernel name##_kernels[TN_FUNCTION_WHERE + 1] = {                         \
        COMPARISON_ENTRIES(name),       [TN_FUNCTION_NEG] = name##_neg,                            \
        [TN_FUNCTION_ABS] = name##_abs, [TN_FUNCTION_ADD] = name##_add,                            \
        [TN_FUNCTION_SUB] = name##_sub, [TN_FUNCTION_MUL] = name##_mul,                            \
        [TN_FUNCTION_MIN] = name##_min, [TN_FUNCTION_MAX] = name##_max};

INTEGERS(i32, int32_t, uint32_t)
INTEGERS(i64, int64_t, uint64_t)

/* fmodf. While the quotient is small, each step in double is exact. */
static inline float remainder_of(float a, float b) {
    double quotient = (double)a / b;
    if (!(fabs(quotient) < 0x1p26) || isinf(b)) {
        return fmodf(a, b);
    }
    return copysignf((float)(a - (double)(int32_t)quotient * b), a);
}

COMPARISONS(f32, float)
UNARY(f32_is_nan, uint8_t, float, isnan(a) != 0)
UNARY(f32_is_inf, uint8_t, float,
      ((a == INFINITY) & given.detect_positive) | ((a == -INFINITY) & given.detect_negative))
BINARY(f32_pow, float, float, powf(a, b))
BINARY(f32_fmod, float, float, remainder_of(a, b))

static const tn_typed_kernel f32_kernels[TN_FUNCTION_WHERE + 1] = {
    COMPARISON_ENTRIES(f32), [TN_FUNCTION_IS_NAN] = f32_is_nan, [TN_FUNCTION_IS_INF] = f32_is_inf,
    [TN_FUNCTION_POW] = f32_pow, [TN_FUNCTION_FMOD] = f32_fmod};

COMPARISONS(f64, double)

static const tn_typed_kernel f64_kernels[TN_FUNCTION_WHERE + 1] = {COMPARISON_ENTRIES(f64)};

static tn_typed_kernel find(tn_function function, tn_dtype dtype) {
    switch (dtype) {
    case TN_F32:
        return f32_kernels[function];
    case TN_F64:
        return f64_kernels[function];
    case TN_I32:
        return i32_kernels[function];
    case TN_I64:
        return i64_kernels[function];
    default:
        return NULL;
    }
}

#define SHIFTS(bits)                                                                               \
    BINARY(left_##bits, uint##bits##_t, uint##bits##_t, b < (bits) ? a << b : 0)                   \
    BINARY(right_##bits, uint##bits##_t, uint##bits##_t, b < (bits) ? a >> b : 0)

SHIFTS(8)
SHIFTS(16)
SHIFTS(32)
SHIFTS(64)

static tn_typed_kernel find_shift(tn_function function, tn_dtype dtype) {
    static const tn_typed_kernel by_size[][2] = {[1] = {left_8, right_8},
                                                 [2] = {left_16, right_16},
                                                 [4] = {left_32, right_32},
                                                 [8] = {left_64, right_64}};
    return by_size[tn_dtype_size(dtype)][function == TN_FUNCTION_SHIFT_RIGHT];
}

typedef double doubles __attribute__((vector_size(sizeof(tn_vf))));
typedef uint64_t words __attribute__((vector_size(sizeof(tn_vf))));

/* e / (e + 2) for e = exp(2 |x|) - 1 = 2^n (exp(r) - 1) + 2^n - 1. From 20 on, it is 1. */
static inline doubles tanh_of(doubles x) {
    const uint64_t sign = UINT64_C(1) << 63;
    /* Added to this, a small number is rounded to a whole one, which the low bits then hold. */
    const double shifter = 0x1.8p52;
    doubles size = (doubles)((words)x & ~sign);
    words large = (words)(size > 20);
    doubles twice =
        (doubles)(((words)(size + size) & ~large) | ((words)((doubles){0} + 40) & large));
    doubles shifted = twice * M_LOG2E + shifter;
    doubles n = shifted - shifter;
    doubles r = twice - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
    doubles series = {0};
    double factorial = 6227020800;
    TN_UNROLL(13)
    for (int i = 13; i > 0; factorial /= i--) {
        series = (series + 1 / factorial) * r;
    }
    doubles power = (doubles)(((words)shifted + 1023) << 52);
    doubles e = power * series + (power - 1);
    return (doubles)((words)(e / (e + 2)) | ((words)x & sign));
}

static void f64_tanh(double *y, const double *x, int64_t count) {
    const int64_t lanes = sizeof(doubles) / sizeof(double);
    doubles v = {0};
    for (; count >= lanes; count -= lanes, x += lanes, y += lanes) {
        memcpy(&v, x, sizeof v);
        v = tanh_of(v);
        memcpy(y, &v, sizeof v);
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = tanh_of((doubles){x[i]})[0];
    }
}

const tn_typed_kernels TN_ISA_KERNELS(typed) = {find, find_shift, f64_tanh};
