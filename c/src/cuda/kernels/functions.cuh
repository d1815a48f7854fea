/* The element-wise functions that C++ lacks, or defines otherwise than ONNX. */
#pragma once

#include "cuda/kernels/common.cuh"

template <typename T> constexpr bool is_float = is_same<wide<T>, f32> || is_same<T, f64>;

/* The value that a T would hold, as in tensor/convert.h. */
template <typename T, typename From> inline wide<T> convert(From x) {
    if constexpr (is_same<T, bool>) {
        return x != 0;
    } else if constexpr (!is_same<T, wide<T>> && !is_same<From, f32>) {
        /* Rounding to odd first makes the two roundings equal to one. */
        const f32 near = __double2float_rz(f64(x));
        return convert<T>(__uint_as_float(__float_as_uint(near) | (near != f64(x))));
    } else if constexpr (is_float<From> && !is_float<T>) {
        constexpr T lowest = T(-1) < T(1) ? T(u64(1) << (8 * sizeof(T) - 1)) : 0;
        constexpr T highest = T(~lowest);
        return x != x ? 0 : x <= From(lowest) ? lowest : x >= From(highest) ? highest : T(x);
    } else {
        return wide<T>(T(x));
    }
}

/* Never merged with an addition, so that a chain rounds as its nodes would. */
template <typename T> inline T product(T a, T b) {
    if constexpr (is_same<T, f32>) {
        return __fmul_rn(a, b);
    } else if constexpr (is_same<T, f64>) {
        return __dmul_rn(a, b);
    } else {
        return T(u64(a) * u64(b));
    }
}

template <typename T> constexpr bool is_minus_one(T x) {
    return T(-1) < T(1) && x == T(-1);
}

template <typename T> inline T quotient(T a, T b) {
    if constexpr (is_float<T>) {
        return a / b;
    } else {
        return b == 0 ? 0 : is_minus_one(b) ? T(0 - u64(a)) : a / b;
    }
}

/* With the sign of a. */
template <typename T> inline T residue(T a, T b) {
    if constexpr (is_float<T>) {
        return fmod(a, b);
    } else {
        return b == 0 || is_minus_one(b) ? 0 : a % b;
    }
}

/* With the sign of b. */
template <typename T> inline T modulo(T a, T b) {
    const T rest = residue(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T, typename Exponent> inline T power(T a, Exponent b) {
    if constexpr (is_same<T, Exponent>) {
        return b == 2 ? product(a, a) : pow(a, b);
    } else {
        return T(pow(f64(a), f64(b)));
    }
}

template <typename T> inline T magnitude(T x) {
    if constexpr (is_float<T>) {
        return fabs(x);
    } else {
        return x < 0 ? T(0 - u64(x)) : x;
    }
}

template <typename T> inline T softplus(T x) {
    return maximum(x, T(0)) + log1p(exp(-fabs(x)));
}

/* A number of x's size, or of 32 bits, that is larger the larger x is. NaN is the largest value,
 * and the two zeros are equal. */
template <typename T> inline auto order_of(T x) {
    if constexpr (is_same<T, f32>) {
        const u32 bits = __float_as_uint(x);
        return x != x ? ~0u : bits >> 31 ? 0 - bits : bits | 1u << 31;
    } else if constexpr (is_same<T, f64>) {
        const u64 bits = __double_as_longlong(x);
        return x != x ? ~0ull : bits >> 63 ? 0 - bits : bits | 1ull << 63;
    } else if constexpr (sizeof(T) == 8) {
        return u64(x) ^ u64(T(-1) < T(1)) << 63;
    } else {
        return u32(x) ^ u32(T(-1) < T(1)) << 31;
    }
}
