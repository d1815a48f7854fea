#include "kernels/elementwise.h"

#include "kernels/isa/activate.h"
#include "simd/elementary.h"

typedef tn_vf (*unary_function)(tn_vf x, float alpha, float beta);
typedef tn_vf (*binary_function)(tn_vf a, tn_vf b);

TN_ALWAYS_INLINE void map_unary(unary_function function, float alpha, float beta,
                                tn_elementwise_rows rows) {
    for (int64_t row = 0; row < rows.rows; row++) {
        const float *x = rows.a.data + row * rows.a.stride;
        float *y = rows.y + row * rows.y_stride;
        int64_t i = 0;
        for (; i + TN_LANES <= rows.count; i += TN_LANES) {
            tn_vf_store(y + i, function(tn_vf_load(x + i), alpha, beta));
        }
        int64_t rest = rows.count - i;
        if (rest > 0) {
            tn_vf_store_partial(y + i, function(tn_vf_load_partial(x + i, rest), alpha, beta),
                                rest);
        }
    }
}

TN_ALWAYS_INLINE void map_binary_as(binary_function function, bool a_repeats, bool b_repeats,
                                    tn_elementwise_rows rows) {
    for (int64_t row = 0; row < rows.rows; row++) {
        const float *a = rows.a.data + row * rows.a.stride;
        const float *b = rows.b.data + row * rows.b.stride;
        float *y = rows.y + row * rows.y_stride;
        tn_vf repeated = tn_vf_splat(a_repeats ? *a : *b);
        int64_t i = 0;
        for (; i + TN_LANES <= rows.count; i += TN_LANES) {
            tn_vf left = a_repeats ? repeated : tn_vf_load(a + i);
            tn_vf right = b_repeats ? repeated : tn_vf_load(b + i);
            tn_vf_store(y + i, function(left, right));
        }
        int64_t rest = rows.count - i;
        if (rest > 0) {
            tn_vf left = a_repeats ? repeated : tn_vf_load_partial(a + i, rest);
            tn_vf right = b_repeats ? repeated : tn_vf_load_partial(b + i, rest);
            tn_vf_store_partial(y + i, function(left, right), rest);
        }
    }
}

TN_ALWAYS_INLINE void map_binary(binary_function function, tn_elementwise_rows rows) {
    if (rows.a.repeats) {
        map_binary_as(function, true, false, rows);
    } else if (rows.b.repeats) {
        map_binary_as(function, false, true, rows);
    } else {
        map_binary_as(function, false, false, rows);
    }
}

/* Each defines the kernel NAME_rows from an expression of x, alpha and beta, or of a and b. */
#define UNARY(name, expression)                                                                    \
    static inline tn_vf name##_vector(tn_vf x, float alpha, float beta) {                          \
        (void)alpha;                                                                               \
        (void)beta;                                                                                \
        return expression;                                                                         \
    }                                                                                              \
    static void name##_rows(const tn_formula *formula, const tn_elementwise_rows *rows) {          \
        map_unary(name##_vector, formula->alpha, formula->beta, *rows);                            \
    }

#define BINARY(name, expression)                                                                   \
    static inline tn_vf name##_vector(tn_vf a, tn_vf b) {                                          \
        return expression;                                                                         \
    }                                                                                              \
    static void name##_rows(const tn_formula *formula, const tn_elementwise_rows *rows) {          \
        (void)formula;                                                                             \
        map_binary(name##_vector, *rows);                                                          \
    }

static inline tn_vmask is_negative(tn_vf x) {
    return tn_vf_less(x, tn_vf_zero());
}

static inline tn_vf sign(tn_vf x) {
    tn_vf otherwise = tn_vf_select(tn_vf_less(tn_vf_zero(), x), tn_vf_splat(1.0F), x);
    return tn_vf_select(is_negative(x), tn_vf_splat(-1.0F), otherwise);
}

/* max(x, 0) + log(1 + e) for e = exp(-|x|), where log(1 + e) = 2 atanh(e / (2 + e)). */
static inline tn_vf softplus(tn_vf x) {
    const float series[] = {2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
    tn_vf e = tn_vf_exp(tn_vf_neg(tn_vf_abs(x)));
    tn_vf ratio = tn_vf_div(e, tn_vf_add(e, tn_vf_splat(2.0F)));
    tn_vf sum = tn_vf_polynomial(tn_vf_mul(ratio, ratio), series, 6);
    return tn_vf_fma(ratio, sum, tn_vf_max(tn_vf_zero(), x));
}

static inline tn_vf elu(tn_vf x, tn_vf exponent, float alpha) {
    return tn_vf_select(is_negative(x), tn_vf_mul(tn_vf_expm1(exponent), tn_vf_splat(alpha)), x);
}

static inline tn_vf softsign(tn_vf x) {
    tn_vf bounded = tn_vf_clamp(x, -1e9F, 1e9F);
    return tn_vf_div(bounded, tn_vf_add(tn_vf_splat(1.0F), tn_vf_abs(bounded)));
}

static inline tn_vf keep_if_above(tn_vf x, float threshold, tn_vf kept) {
    return tn_vf_select(tn_vf_less(tn_vf_splat(threshold), x), kept, tn_vf_zero());
}

static inline tn_vf shrink(tn_vf x, float limit, float bias) {
    return tn_vf_select(tn_vf_less(x, tn_vf_splat(-limit)), tn_vf_add(x, tn_vf_splat(bias)),
                        keep_if_above(x, limit, tn_vf_sub(x, tn_vf_splat(bias))));
}

/* tanh(softplus(x)) = n / (n + 2) for n = e (e + 2) and e = exp(x). From 20 on, it is 1. */
static inline tn_vf mish(tn_vf x) {
    tn_vf two = tn_vf_splat(2.0F);
    tn_vf e = tn_vf_exp(tn_vf_min(tn_vf_splat(20.0F), x));
    tn_vf n = tn_vf_mul(e, tn_vf_add(e, two));
    return tn_vf_mul(tn_vf_max(tn_vf_splat(-100.0F), x), tn_vf_div(n, tn_vf_add(n, two)));
}

UNARY(neg, tn_vf_neg(x))
UNARY(abs, tn_vf_abs(x))
UNARY(sign, sign(x))
UNARY(square, tn_vf_mul(x, x))
UNARY(cube, tn_vf_mul(tn_vf_mul(x, x), x))
UNARY(sqrt, tn_vf_sqrt(x))
UNARY(reciprocal, tn_vf_div(tn_vf_splat(1.0F), x))
UNARY(exp, tn_vf_exp(x))
UNARY(erf, tn_vf_erf(x))
UNARY(log, tn_vf_log(x))
UNARY(sin, tn_vf_sin(x))
UNARY(cos, tn_vf_cos(x))
UNARY(tan, tn_vf_tan(x))
UNARY(asin, tn_vf_asin(x))
UNARY(acos, tn_vf_acos(x))
UNARY(atan, tn_vf_atan(x))
UNARY(sinh, tn_vf_sinh(x))
UNARY(cosh, tn_vf_cosh(x))
UNARY(asinh, tn_vf_asinh(x))
UNARY(acosh, tn_vf_acosh(x))
UNARY(atanh, tn_vf_atanh(x))
UNARY(floor, tn_vf_floor(x))
UNARY(ceil, tn_vf_neg(tn_vf_floor(tn_vf_neg(x))))
UNARY(round, tn_vf_round(x))
UNARY(softplus, softplus(x))
UNARY(elu, elu(x, x, alpha))
UNARY(selu, tn_vf_mul(elu(x, x, alpha), tn_vf_splat(beta)))
UNARY(celu, elu(x, tn_vf_div(x, tn_vf_splat(alpha)), alpha))
UNARY(softsign, softsign(x))
UNARY(shrink, shrink(x, alpha, beta))
UNARY(thresholded_relu, keep_if_above(x, alpha, x))
UNARY(affine, tn_vf_fma(x, tn_vf_splat(alpha), tn_vf_splat(beta)))
UNARY(scaled_tanh, tn_vf_mul(tn_vf_tanh(tn_vf_mul(x, tn_vf_splat(beta))), tn_vf_splat(alpha)))
UNARY(mish, mish(x))

BINARY(add, tn_vf_add(a, b))
BINARY(sub, tn_vf_sub(a, b))
BINARY(mul, tn_vf_mul(a, b))
BINARY(div, tn_vf_div(a, b))
BINARY(min, tn_vf_minimum(a, b))
BINARY(max, tn_vf_maximum(a, b))
BINARY(prelu, tn_vf_select(is_negative(a), tn_vf_mul(a, b), a))

static void activation_rows(const tn_formula *formula, const tn_elementwise_rows *rows) {
    for (int64_t row = 0; row < rows->rows; row++) {
        tn_activate_rows(formula->activation, rows->y + row * rows->y_stride,
                         rows->a.data + row * rows->a.stride, 1, rows->count, 0);
    }
}

const tn_elementwise_kernels TN_ISA_KERNELS(elementwise) = {{
    [TN_FUNCTION_ACTIVATION] = activation_rows,
    [TN_FUNCTION_NEG] = neg_rows,
    [TN_FUNCTION_ABS] = abs_rows,
    [TN_FUNCTION_SIGN] = sign_rows,
    [TN_FUNCTION_SQUARE] = square_rows,
    [TN_FUNCTION_CUBE] = cube_rows,
    [TN_FUNCTION_SQRT] = sqrt_rows,
    [TN_FUNCTION_RECIPROCAL] = reciprocal_rows,
    [TN_FUNCTION_EXP] = exp_rows,
    [TN_FUNCTION_ERF] = erf_rows,
    [TN_FUNCTION_LOG] = log_rows,
    [TN_FUNCTION_SIN] = sin_rows,
    [TN_FUNCTION_COS] = cos_rows,
    [TN_FUNCTION_TAN] = tan_rows,
    [TN_FUNCTION_ASIN] = asin_rows,
    [TN_FUNCTION_ACOS] = acos_rows,
    [TN_FUNCTION_ATAN] = atan_rows,
    [TN_FUNCTION_SINH] = sinh_rows,
    [TN_FUNCTION_COSH] = cosh_rows,
    [TN_FUNCTION_ASINH] = asinh_rows,
    [TN_FUNCTION_ACOSH] = acosh_rows,
    [TN_FUNCTION_ATANH] = atanh_rows,
    [TN_FUNCTION_FLOOR] = floor_rows,
    [TN_FUNCTION_CEIL] = ceil_rows,
    [TN_FUNCTION_ROUND] = round_rows,
    [TN_FUNCTION_SOFTPLUS] = softplus_rows,
    [TN_FUNCTION_ELU] = elu_rows,
    [TN_FUNCTION_MISH] = mish_rows,
    [TN_FUNCTION_SELU] = selu_rows,
    [TN_FUNCTION_CELU] = celu_rows,
    [TN_FUNCTION_SOFTSIGN] = softsign_rows,
    [TN_FUNCTION_SHRINK] = shrink_rows,
    [TN_FUNCTION_THRESHOLDED_RELU] = thresholded_relu_rows,
    [TN_FUNCTION_AFFINE] = affine_rows,
    [TN_FUNCTION_SCALED_TANH] = scaled_tanh_rows,
    [TN_FUNCTION_ADD] = add_rows,
    [TN_FUNCTION_SUB] = sub_rows,
    [TN_FUNCTION_MUL] = mul_rows,
    [TN_FUNCTION_DIV] = div_rows,
    [TN_FUNCTION_MIN] = min_rows,
    [TN_FUNCTION_MAX] = max_rows,
    [TN_FUNCTION_PRELU] = prelu_rows,
}};
