/* Scalar conversions of f16 and bf16. Narrowing rounds once, to nearest even, whatever the
 * floating-point mode. NaN stays NaN. */
#ifndef TN_BASE_HALF_H
#define TN_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t tn_f32_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float tn_f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float tn_f16_to_f32(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    uint32_t magnitude = half & 0x7FFFU;
    if (magnitude < 0x0400U) {
        return tn_f32_from_bits(sign | tn_f32_to_bits((float)magnitude * 0x1p-24F));
    }
    uint32_t rebias = magnitude < 0x7C00U ? 127 - 15 : 255 - 31;
    return tn_f32_from_bits(sign | ((magnitude << 13) + (rebias << 23)));
}

static inline float tn_bf16_to_f32(uint16_t half) {
    return tn_f32_from_bits((uint32_t)half << 16);
}

/* value / 2^shift, rounded to nearest even. The shift is 1 to 31. */
static inline uint32_t tn_shift_to_nearest_even(uint32_t value, uint32_t shift) {
    return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

static inline uint16_t tn_f32_to_f16(float value) {
    uint32_t bits = tn_f32_to_bits(value);
    uint32_t magnitude = bits & 0x7FFFFFFFU;
    uint32_t exponent = magnitude >> 23;
    uint32_t half = 0;
    if (magnitude > 0x7F800000U) {
        half = 0x7E00U | ((magnitude >> 13) & 0x03FFU);
    } else if (exponent > 127 + 15) {
        half = 0x7C00U;
    } else if (exponent >= 127 - 14) {
        half = tn_shift_to_nearest_even(magnitude - ((127U - 15) << 23), 13);
    } else if (exponent >= 127 - 25) {
        half = tn_shift_to_nearest_even((magnitude & 0x007FFFFFU) | 0x00800000U, 126 - exponent);
    }
    return (uint16_t)(((bits >> 16) & 0x8000U) | half);
}

static inline uint16_t tn_f32_to_bf16(float value) {
    uint32_t bits = tn_f32_to_bits(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
        return (uint16_t)((bits >> 16) | 0x0040U);
    }
    return (uint16_t)tn_shift_to_nearest_even(bits, 16);
}

/* Of the two floats around an inexact value, the one whose last bit is set. Rounding that again,
 * to fewer bits, gives what rounding the value itself would. */
static inline float tn_f64_to_odd_f32(double value) {
    float near = (float)value;
    uint32_t bits = tn_f32_to_bits(near);
    if (near < value || near > value) {
        bits = (bits - (value > 0 ? near > value : near < value)) | 1;
    }
    return tn_f32_from_bits(bits);
}

static inline uint16_t tn_f64_to_f16(double value) {
    return tn_f32_to_f16(tn_f64_to_odd_f32(value));
}

static inline uint16_t tn_f64_to_bf16(double value) {
    return tn_f32_to_bf16(tn_f64_to_odd_f32(value));
}

#endif
