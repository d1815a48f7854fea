/* What an element-wise operator computes for each element. */
#ifndef TN_KERNELS_FORMULA_H
#define TN_KERNELS_FORMULA_H

#include "kernels/activation.h"

#include <stdbool.h>

/* Integers wrap, and dividing one by zero gives zero. A test gives 1 or 0. */
typedef enum tn_function {
    /* Of one operand. */
    TN_FUNCTION_ACTIVATION, /* of integers, only Relu */
    TN_FUNCTION_NEG,
    TN_FUNCTION_ABS,
    TN_FUNCTION_SIGN,
    TN_FUNCTION_SQUARE,
    TN_FUNCTION_CUBE,
    TN_FUNCTION_SQRT,
    TN_FUNCTION_RECIPROCAL,
    TN_FUNCTION_EXP,
    TN_FUNCTION_LOG,
    TN_FUNCTION_ERF,
    TN_FUNCTION_SIN,
    TN_FUNCTION_COS,
    TN_FUNCTION_TAN,
    TN_FUNCTION_ASIN,
    TN_FUNCTION_ACOS,
    TN_FUNCTION_ATAN,
    TN_FUNCTION_SINH,
    TN_FUNCTION_COSH,
    TN_FUNCTION_ASINH,
    TN_FUNCTION_ACOSH,
    TN_FUNCTION_ATANH,
    TN_FUNCTION_FLOOR,
    TN_FUNCTION_CEIL,
    TN_FUNCTION_ROUND,
    TN_FUNCTION_SOFTPLUS,
    TN_FUNCTION_ELU,
    TN_FUNCTION_SELU, /* beta times the last */
    TN_FUNCTION_CELU,
    TN_FUNCTION_MISH,
    TN_FUNCTION_SOFTSIGN,
    TN_FUNCTION_SHRINK, /* 0 within alpha of 0, and otherwise moved towards it by beta */
    TN_FUNCTION_THRESHOLDED_RELU,
    TN_FUNCTION_AFFINE,      /* alpha * x + beta */
    TN_FUNCTION_SCALED_TANH, /* alpha * tanh(beta * x) */
    TN_FUNCTION_NOT,
    TN_FUNCTION_BITWISE_NOT,
    TN_FUNCTION_IS_NAN,
    TN_FUNCTION_IS_INF,

    /* Of two. Sum, Min and Max apply theirs from left to right to any number of inputs. */
    TN_FUNCTION_ADD,
    TN_FUNCTION_SUB,
    TN_FUNCTION_MUL,
    TN_FUNCTION_DIV, /* integers round towards zero */
    TN_FUNCTION_POW,
    TN_FUNCTION_MOD,  /* with the divisor's sign */
    TN_FUNCTION_FMOD, /* with the dividend's */
    TN_FUNCTION_MIN,  /* NaN if either is, and so is the next */
    TN_FUNCTION_MAX,
    TN_FUNCTION_PRELU,
    TN_FUNCTION_EQUAL,
    TN_FUNCTION_LESS,
    TN_FUNCTION_LESS_OR_EQUAL,
    TN_FUNCTION_GREATER,
    TN_FUNCTION_GREATER_OR_EQUAL,
    TN_FUNCTION_SHIFT_LEFT, /* 0 for a shift by the type's width or more, and so is the next */
    TN_FUNCTION_SHIFT_RIGHT,
    TN_FUNCTION_AND,
    TN_FUNCTION_OR,
    TN_FUNCTION_XOR,
    TN_FUNCTION_BITWISE_AND,
    TN_FUNCTION_BITWISE_OR,
    TN_FUNCTION_BITWISE_XOR,

    /* Of the inputs of the ONNX operator of that name. No row kernel takes these. */
    TN_FUNCTION_MEAN,
    TN_FUNCTION_CLIP,
    TN_FUNCTION_WHERE
} tn_function;

typedef struct tn_formula {
    tn_function function;
    tn_activation activation; /* for TN_FUNCTION_ACTIVATION */
    float alpha;              /* these two for the functions from ELU to SCALED_TANH */
    float beta;
    bool detect_negative; /* these two for TN_FUNCTION_IS_INF */
    bool detect_positive;
} tn_formula;

static inline bool tn_function_is_unary(tn_function function) {
    return function < TN_FUNCTION_ADD;
}

/* Whether it is computed in its operands' own type, whichever that is. */
static inline bool tn_function_is_on_bits(tn_function function) {
    return function == TN_FUNCTION_NOT || function == TN_FUNCTION_BITWISE_NOT ||
           (function >= TN_FUNCTION_SHIFT_LEFT && function <= TN_FUNCTION_BITWISE_XOR);
}

#endif
