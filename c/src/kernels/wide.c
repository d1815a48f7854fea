#include "kernels/wide.h"

#include "base/checked.h"
#include "kernels/elementwise.h"
#include "kernels/typed.h"
#include "tensor/convert.h"
#include "tensor/layout.h"

#include <math.h>
#include <string.h>

tn_dtype tn_wide_type(tn_dtype dtype) {
    if (tn_dtype_is_float(dtype)) {
        return TN_F64;
    }
    return dtype == TN_U64 ? TN_U64 : TN_I64;
}

static double clip(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double softsign(double x) {
    return isinf(x) ? copysign(1, x) : x / (1 + fabs(x));
}

/* x times a gate that closes faster than x grows. */
static double gated(double x, double gate) {
    return gate == 0 ? 0 : x * gate;
}

static double activate(tn_activation activation, double x) {
    double alpha = activation.alpha;
    double beta = activation.beta;
    switch (activation.kind) {
    case TN_ACTIVATION_IDENTITY:
        break;
    case TN_ACTIVATION_CLIP:
        return clip(x, alpha, beta);
    case TN_ACTIVATION_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case TN_ACTIVATION_SIGMOID:
        return sigmoid(x);
    case TN_ACTIVATION_HARD_SIGMOID:
        return clip(alpha * x + beta, 0, 1);
    case TN_ACTIVATION_HARD_SWISH:
        return x * clip(alpha * x + beta, 0, 1);
    case TN_ACTIVATION_SWISH:
        return gated(x, sigmoid(alpha * x));
    case TN_ACTIVATION_TANH:
        return tanh(x);
    case TN_ACTIVATION_GELU:
        return gated(x, erfc(-x * M_SQRT1_2) / 2);
    case TN_ACTIVATION_GELU_TANH:
        return gated(x, sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    }
    return x;
}

/* Stores `expression` of each a[i] and b[i], and returns. */
#define MAP(expression)                                                                            \
    for (int64_t i = 0; i < count; i++) {                                                          \
        y[i] = (expression);                                                                       \
    }                                                                                              \
    return

static void apply_to_doubles(const tn_formula *formula, double *y, const double *a, const double *b,
                             int64_t count) {
    double alpha = formula->alpha;
    double beta = formula->beta;
    switch (formula->function) {
    case TN_FUNCTION_ACTIVATION:
        if (formula->activation.kind == TN_ACTIVATION_CLIP) {
            alpha = formula->activation.alpha;
            beta = formula->activation.beta;
            MAP(clip(a[i], alpha, beta));
        }
        if (formula->activation.kind == TN_ACTIVATION_TANH) {
            tn_select_typed_kernels()->tanh(y, a, count);
            return;
        }
        MAP(activate(formula->activation, a[i]));
    case TN_FUNCTION_NEG:
        MAP(-a[i]);
    case TN_FUNCTION_ABS:
        MAP(fabs(a[i]));
    case TN_FUNCTION_SIGN:
        MAP(fabs(a[i]) > 0 ? copysign(1, a[i]) : a[i]);
    case TN_FUNCTION_SQUARE:
        MAP(a[i] * a[i]);
    case TN_FUNCTION_CUBE:
        MAP(a[i] * a[i] * a[i]);
    case TN_FUNCTION_SQRT:
        MAP(sqrt(a[i]));
    case TN_FUNCTION_RECIPROCAL:
        MAP(1 / a[i]);
    case TN_FUNCTION_EXP:
        MAP(exp(a[i]));
    case TN_FUNCTION_LOG:
        MAP(log(a[i]));
    case TN_FUNCTION_ERF:
        MAP(erf(a[i]));
    case TN_FUNCTION_SIN:
        MAP(sin(a[i]));
    case TN_FUNCTION_COS:
        MAP(cos(a[i]));
    case TN_FUNCTION_TAN:
        MAP(tan(a[i]));
    case TN_FUNCTION_ASIN:
        MAP(asin(a[i]));
    case TN_FUNCTION_ACOS:
        MAP(acos(a[i]));
    case TN_FUNCTION_ATAN:
        MAP(atan(a[i]));
    case TN_FUNCTION_SINH:
        MAP(sinh(a[i]));
    case TN_FUNCTION_COSH:
        MAP(cosh(a[i]));
    case TN_FUNCTION_ASINH:
        MAP(asinh(a[i]));
    case TN_FUNCTION_ACOSH:
        /* musl gives a number for some negative arguments. */
        MAP(a[i] < 1 ? NAN : acosh(a[i]));
    case TN_FUNCTION_ATANH:
        MAP(atanh(a[i]));
    case TN_FUNCTION_FLOOR:
        MAP(floor(a[i]));
    case TN_FUNCTION_CEIL:
        MAP(ceil(a[i]));
    case TN_FUNCTION_ROUND:
        MAP(nearbyint(a[i]));
    case TN_FUNCTION_SOFTPLUS:
        MAP(softplus(a[i]));
    case TN_FUNCTION_ELU:
        MAP(a[i] < 0 ? alpha * expm1(a[i]) : a[i]);
    case TN_FUNCTION_MISH:
        MAP(gated(a[i], tanh(softplus(a[i]))));
    case TN_FUNCTION_SELU:
        MAP(beta * (a[i] < 0 ? alpha * expm1(a[i]) : a[i]));
    case TN_FUNCTION_CELU:
        MAP(a[i] < 0 ? alpha * expm1(a[i] / alpha) : a[i]);
    case TN_FUNCTION_SOFTSIGN:
        MAP(softsign(a[i]));
    case TN_FUNCTION_SHRINK:
        MAP(a[i] < -alpha ? a[i] + beta : a[i] > alpha ? a[i] - beta : 0);
    case TN_FUNCTION_THRESHOLDED_RELU:
        MAP(a[i] > alpha ? a[i] : 0);
    case TN_FUNCTION_AFFINE:
        MAP(alpha * a[i] + beta);
    case TN_FUNCTION_SCALED_TANH:
        MAP(alpha * tanh(beta * a[i]));
    case TN_FUNCTION_IS_NAN:
        MAP(isnan(a[i]) != 0);
    case TN_FUNCTION_IS_INF:
        MAP(isinf(a[i]) && (a[i] < 0 ? formula->detect_negative : formula->detect_positive));
    case TN_FUNCTION_ADD:
        MAP(a[i] + b[i]);
    case TN_FUNCTION_SUB:
        MAP(a[i] - b[i]);
    case TN_FUNCTION_MUL:
        MAP(a[i] * b[i]);
    case TN_FUNCTION_DIV:
        MAP(a[i] / b[i]);
    case TN_FUNCTION_POW:
        MAP(pow(a[i], b[i]));
    case TN_FUNCTION_FMOD:
        MAP(fmod(a[i], b[i]));
    case TN_FUNCTION_MIN:
        MAP(a[i] < b[i] || isnan(a[i]) ? a[i] : b[i]);
    case TN_FUNCTION_MAX:
        MAP(a[i] > b[i] || isnan(a[i]) ? a[i] : b[i]);
    case TN_FUNCTION_PRELU:
        MAP(a[i] < 0 ? a[i] * b[i] : a[i]);
    case TN_FUNCTION_EQUAL:
        MAP(a[i] == b[i]);
    case TN_FUNCTION_LESS:
        MAP(a[i] < b[i]);
    case TN_FUNCTION_LESS_OR_EQUAL:
        MAP(a[i] <= b[i]);
    case TN_FUNCTION_GREATER:
        MAP(a[i] > b[i]);
    case TN_FUNCTION_GREATER_OR_EQUAL:
        MAP(a[i] >= b[i]);
    default:
        return;
    }
}

/* Integers are held as uint64_t, whose arithmetic wraps. `sign` is the sign bit of a signed type,
 * and 0 for an unsigned one. */

static bool is_less(uint64_t a, uint64_t b, uint64_t sign) {
    return (a ^ sign) < (b ^ sign);
}

static uint64_t magnitude(uint64_t a, uint64_t sign) {
    return a & sign ? -a : a;
}

static uint64_t quotient(uint64_t a, uint64_t b, uint64_t sign) {
    uint64_t size = b == 0 ? 0 : magnitude(a, sign) / magnitude(b, sign);
    return (a ^ b) & sign ? -size : size;
}

static uint64_t truncated_remainder(uint64_t a, uint64_t b, uint64_t sign) {
    return b == 0 ? 0 : a - quotient(a, b, sign) * b;
}

static uint64_t floored_remainder(uint64_t a, uint64_t b, uint64_t sign) {
    uint64_t rest = truncated_remainder(a, b, sign);
    return rest != 0 && (rest ^ b) & sign ? rest + b : rest;
}

static uint64_t power(uint64_t base, uint64_t exponent, uint64_t sign) {
    if (exponent & sign && magnitude(base, sign) != 1) {
        return 0;
    }
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1) {
        result *= exponent & 1 ? base : 1;
        base *= base;
    }
    return result;
}

/* The bias is rounded so that the result is, towards zero. */
static uint64_t shrink(const tn_formula *formula, uint64_t a, uint64_t sign) {
    double x = sign ? (double)(int64_t)a : (double)a;
    if (!(x < -formula->alpha || x > formula->alpha)) {
        return 0;
    }
    double shift = x < -formula->alpha ? formula->beta : -formula->beta;
    shift = x + shift < 0 ? ceil(shift) : floor(shift);
    return fabs(shift) < 0x1p63 ? a + (uint64_t)(int64_t)shift : a;
}

static void apply_to_integers(const tn_formula *formula, uint64_t sign, uint64_t *y,
                              const uint64_t *a, const uint64_t *b, int64_t count) {
    switch (formula->function) {
    case TN_FUNCTION_SHRINK:
        MAP(shrink(formula, a[i], sign));
    case TN_FUNCTION_ACTIVATION:
        MAP(a[i] & sign ? 0 : a[i]);
    case TN_FUNCTION_NEG:
        MAP(-a[i]);
    case TN_FUNCTION_ABS:
        MAP(magnitude(a[i], sign));
    case TN_FUNCTION_SIGN:
        MAP(a[i] & sign ? UINT64_MAX : a[i] != 0);
    case TN_FUNCTION_SQUARE:
        MAP(a[i] * a[i]);
    case TN_FUNCTION_ADD:
        MAP(a[i] + b[i]);
    case TN_FUNCTION_SUB:
        MAP(a[i] - b[i]);
    case TN_FUNCTION_MUL:
        MAP(a[i] * b[i]);
    case TN_FUNCTION_DIV:
        MAP(quotient(a[i], b[i], sign));
    case TN_FUNCTION_POW:
        MAP(power(a[i], b[i], sign));
    case TN_FUNCTION_MOD:
        MAP(floored_remainder(a[i], b[i], sign));
    case TN_FUNCTION_FMOD:
        MAP(truncated_remainder(a[i], b[i], sign));
    case TN_FUNCTION_MIN:
        MAP(is_less(a[i], b[i], sign) ? a[i] : b[i]);
    case TN_FUNCTION_MAX:
        MAP(is_less(a[i], b[i], sign) ? b[i] : a[i]);
    case TN_FUNCTION_PRELU:
        MAP(a[i] & sign ? a[i] * b[i] : a[i]);
    case TN_FUNCTION_EQUAL:
        MAP(a[i] == b[i]);
    case TN_FUNCTION_LESS:
        MAP(is_less(a[i], b[i], sign));
    case TN_FUNCTION_LESS_OR_EQUAL:
        MAP(!is_less(b[i], a[i], sign));
    case TN_FUNCTION_GREATER:
        MAP(is_less(b[i], a[i], sign));
    case TN_FUNCTION_GREATER_OR_EQUAL:
        MAP(!is_less(a[i], b[i], sign));
    default:
        return;
    }
}

static void apply_to_bytes(tn_function function, uint8_t *y, const uint8_t *a, const uint8_t *b,
                           int64_t count) {
    switch (function) {
    case TN_FUNCTION_NOT:
        MAP(a[i] == 0);
    case TN_FUNCTION_AND:
        MAP((a[i] != 0) & (b[i] != 0));
    case TN_FUNCTION_OR:
        MAP((a[i] | b[i]) != 0);
    case TN_FUNCTION_XOR:
        MAP((a[i] != 0) ^ (b[i] != 0));
    case TN_FUNCTION_BITWISE_NOT:
        MAP((uint8_t)~a[i]);
    case TN_FUNCTION_BITWISE_AND:
        MAP(a[i] & b[i]);
    case TN_FUNCTION_BITWISE_OR:
        MAP(a[i] | b[i]);
    default:
        MAP(a[i] ^ b[i]);
    }
}

bool tn_wide_has_integer_form(tn_function function) {
    return function <= TN_FUNCTION_SQUARE || function == TN_FUNCTION_SHRINK ||
           !tn_function_is_unary(function);
}

void tn_wide_apply(const tn_formula *formula, tn_dtype wide, void *y, const void *a, const void *b,
                   int64_t count) {
    if (wide == TN_F32) {
        tn_elementwise_rows rows = {
            .rows = 1, .count = count, .y = y, .a = {.data = a}, .b = {.data = b}};
        tn_select_elementwise_kernels()->by_function[formula->function](formula, &rows);
    } else if (formula->function == TN_FUNCTION_SHIFT_LEFT ||
               formula->function == TN_FUNCTION_SHIFT_RIGHT) {
        tn_select_typed_kernels()->find_shift(formula->function, wide)(formula, y, a, b, count);
    } else if (tn_function_is_on_bits(formula->function)) {
        apply_to_bytes(formula->function, y, a, b, count * (int64_t)tn_dtype_size(wide));
    } else if (wide == TN_F64) {
        apply_to_doubles(formula, y, a, b, count);
    } else if (wide == TN_I64 &&
               (formula->function == TN_FUNCTION_MIN || formula->function == TN_FUNCTION_MAX)) {
        /* A branch on each comparison would be several times slower. */
        tn_select_typed_kernels()->find(formula->function, wide)(formula, y, a, b, count);
    } else {
        apply_to_integers(formula, wide == TN_I64 ? UINT64_C(1) << 63 : 0, y, a, b, count);
    }
}

static inline void copy_items(char *to, int64_t to_step, const char *from, int64_t from_step,
                              int64_t size, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
    }
}

static void copy_strided(void *to, int64_t to_step, const void *from, int64_t from_step,
                         int64_t size, int64_t count) {
    if (size == 1) {
        copy_items(to, to_step, from, from_step, 1, count);
    } else if (size == 2) {
        copy_items(to, to_step, from, from_step, 2, count);
    } else if (size == 4) {
        copy_items(to, to_step, from, from_step, 4, count);
    } else {
        copy_items(to, to_step, from, from_step, 8, count);
    }
}

void tn_widen(tn_dtype wide, void *array, tn_dtype dtype, const void *elements, int64_t step,
              int64_t count) {
    int64_t size = (int64_t)tn_dtype_size(dtype);
    if (step == 1) {
        tn_convert(wide, array, dtype, elements, count);
    } else if (wide == dtype) {
        copy_strided(array, 1, elements, step, size, count);
    } else {
        for (int64_t done = 0; done < count; done += TN_BLOCK) {
            tn_block packed;
            int64_t length = tn_min(TN_BLOCK, count - done);
            copy_strided(&packed, 1, (const char *)elements + done * step * size, step, size,
                         length);
            tn_convert(wide, (char *)array + (size_t)done * tn_dtype_size(wide), dtype, &packed,
                       length);
        }
    }
}

void tn_narrow(tn_dtype dtype, void *elements, int64_t step, tn_dtype wide, const void *array,
               int64_t count) {
    if (step == 1) {
        tn_convert(dtype, elements, wide, array, count);
        return;
    }
    int64_t size = (int64_t)tn_dtype_size(dtype);
    for (int64_t done = 0; done < count; done += TN_BLOCK) {
        tn_block packed;
        int64_t length = tn_min(TN_BLOCK, count - done);
        tn_convert(dtype, &packed, wide, (const char *)array + (size_t)done * tn_dtype_size(wide),
                   length);
        copy_strided((char *)elements + done * step * size, step, &packed, 1, size, length);
    }
}
