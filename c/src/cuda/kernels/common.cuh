/* What every kernel uses. A kernel's file lists the macros that the host defines for it. */
#pragma once

#include "cuda/kernels/arguments.h"

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

#define INFINITY __int_as_float(0x7f800000)
/* Registers are limited so that `blocks` fit on a multiprocessor. */
#define KERNEL(threads, blocks, arguments_type)                                                    \
    extern "C" __global__ void __launch_bounds__(threads, blocks)                                  \
        kernel(const __grid_constant__ arguments_type arguments)

struct f16 {
    u16 bits;
    f16() = default;
    explicit f16(f32 value) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
    explicit operator f32() const {
        f32 value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

struct bf16 {
    u16 bits;
    bf16() = default;
    explicit bf16(f32 value) {
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
    explicit operator f32() const {
        return __uint_as_float(u32(bits) << 16);
    }
};

template <typename A, typename B> constexpr bool is_same = false;
template <typename A> constexpr bool is_same<A, A> = true;

/* The type in which arithmetic on a T is done. */
template <typename T> struct widened {
    using type = T;
};
template <> struct widened<f16> {
    using type = f32;
};
template <> struct widened<bf16> {
    using type = f32;
};
template <typename T> using wide = typename widened<T>::type;

/* Neighbouring elements that move in one access. */
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) pack {
    T lanes[N];
    T &operator[](int lane) {
        return lanes[lane];
    }
    const T &operator[](int lane) const {
        return lanes[lane];
    }
};

template <typename T, int N> inline pack<wide<T>, N> load(const void *data, i64 offset) {
    const auto stored =
        *reinterpret_cast<const pack<T, N> *>(static_cast<const T *>(data) + offset);
    pack<wide<T>, N> values;
#pragma unroll
    for (int lane = 0; lane < N; lane++) {
        values[lane] = wide<T>(stored[lane]);
    }
    return values;
}

template <typename T, int N>
inline void store(void *data, i64 offset, const pack<wide<T>, N> &values) {
    pack<T, N> stored;
#pragma unroll
    for (int lane = 0; lane < N; lane++) {
        stored[lane] = T(values[lane]);
    }
    *reinterpret_cast<pack<T, N> *>(static_cast<T *>(data) + offset) = stored;
}

template <int N> inline void operator+=(pack<f32, N> &sum, const pack<f32, N> &term) {
#pragma unroll
    for (int lane = 0; lane < N; lane++) {
        sum[lane] += term[lane];
    }
}

/* Depends on all of a small value, and on each cache line of a kernel's arguments. */
template <typename T> inline u32 digest(const T &value) {
    u32 result = 0;
#pragma unroll
    for (int word = 0; word < sizeof(T) / 4; word += sizeof(T) > 128 ? 16 : 1) {
        result ^= reinterpret_cast<const u32 *>(&value)[word];
    }
    return result;
}

/* A kernel may start before the one in front of it has ended. Until it has called this, it may
 * touch no global memory but packed weights. Every thread calls it, so that a kernel's end implies
 * the end of all before it. Inputs are never `__restrict__`, which would let loads move above it.
 *
 * The values that it is given are worked out before the wait, where they cost nothing. The compiler
 * would put them after it, were it not for a harmless effect that depends on them. */
template <typename... Ready> inline void await_inputs(const Ready &...ready) {
#if __CUDA_ARCH__ >= 900
    if ((0 ^ ... ^ digest(ready)) == 0x9e3779b9) {
        __nanosleep(0);
    }
    __syncwarp();
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

inline i64 global_thread() {
    return i64(blockIdx.x) * blockDim.x + threadIdx.x;
}

/* Replaces a number that is not negative by its quotient, and returns the remainder. */
inline int divide(int &number, const tn_cuda_divisor &divisor) {
    const int quotient = (__umulhi(number, divisor.multiplier) + number) >> divisor.shift;
    const int remainder = number - quotient * int(divisor.value);
    number = quotient;
    return remainder;
}

inline i64 divide(i64 &number, const tn_cuda_divisor &divisor) {
    if ((number | divisor.value) >> 31 == 0) {
        int small = int(number);
        const int remainder = divide(small, divisor);
        number = small;
        return remainder;
    }
    const i64 remainder = number % divisor.value;
    number /= divisor.value;
    return remainder;
}

/* Where position `index` is in each of N operands. */
template <int N>
inline pack<i64, N> locate(i64 index, const tn_cuda_axes &axes, int rank,
                           const tn_cuda_operand *operands) {
    pack<i64, N> offsets = {};
    for (int axis = 0; axis < rank; axis++) {
        const i64 position = axis == rank - 1 ? index : divide(index, axes.sizes[axis]);
#pragma unroll
        for (int i = 0; i < N; i++) {
            offsets[i] += position * operands[i].strides[axis];
        }
    }
    return offsets;
}

/* These three keep a NaN. */
template <typename T> inline T maximum(T a, T b) {
    return a > b || a != a ? a : b;
}

template <typename T> inline T minimum(T a, T b) {
    return a < b || a != a ? a : b;
}

inline f32 clamp(f32 x, f32 low, f32 high) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
    return x;
}

inline f32 sigmoid(f32 x) {
    return 1.0f / (1.0f + expf(-x));
}

/* x times a factor that falls to zero, which is then also the limit at minus infinity. */
template <typename T> inline T gated(T x, T factor) {
    return (factor == 0 ? T(-0.0) : x) * factor;
}

template <int KIND> inline f32 activate(f32 x, f32 alpha, f32 beta) {
    switch (KIND) {
    case TN_ACTIVATION_CLIP:
        return clamp(x, alpha, beta);
    case TN_ACTIVATION_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case TN_ACTIVATION_SIGMOID:
        return sigmoid(x);
    case TN_ACTIVATION_HARD_SIGMOID:
        return clamp(alpha * x + beta, 0.0f, 1.0f);
    case TN_ACTIVATION_HARD_SWISH:
        return x * clamp(alpha * x + beta, 0.0f, 1.0f);
    case TN_ACTIVATION_SWISH:
        return gated(x, sigmoid(alpha * x));
    case TN_ACTIVATION_TANH:
        return tanhf(x);
    case TN_ACTIVATION_GELU:
        return gated(x, 0.5f + 0.5f * erff(x * 0.70710678f));
    case TN_ACTIVATION_GELU_TANH:
        return gated(x, sigmoid(1.59576912f * (x + 0.044715f * x * x * x)));
    default:
        return x;
    }
}

template <int KIND, int N>
inline pack<f32, N> activate(pack<f32, N> values, const tn_activation &activation) {
#pragma unroll
    for (int lane = 0; lane < N; lane++) {
        values[lane] = activate<KIND>(values[lane], activation.alpha, activation.beta);
    }
    return values;
}
