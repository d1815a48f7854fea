/* The two 16-bit float formats, held in uint16_t. Narrowing rounds to nearest, ties to even. */
#ifndef TN_BASE_HALF_H
#define TN_BASE_HALF_H

#include <stdint.h>

typedef union tn_float_bits {
    float value;
    uint32_t bits;
} tn_float_bits;

static inline uint32_t tn_f32_to_bits(float value) {
    return (tn_float_bits){.value = value}.bits;
}

static inline float tn_f32_from_bits(uint32_t bits) {
    return (tn_float_bits){.bits = bits}.value;
}

static inline float tn_f16_to_f32(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    tn_float_bits subnormal = {.value = (float)(int32_t)magnitude * 0x1p-24F};
    /* The exponent's bias grows by 112. Infinity and NaN need twice that to reach all ones. */
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23);
    tn_float_bits result = {.bits = magnitude < 0x400U ? subnormal.bits : normal};
    result.bits |= (half & 0x8000U) << 16;
    return result.value;
}

static inline uint16_t tn_f32_to_f16(float value) {
    tn_float_bits number = {.value = value};
    uint32_t sign = (number.bits >> 16) & 0x8000U;
    number.bits &= 0x7FFFFFFFU;
    /* Floats next to 0.5 are 2^-24 apart, like the subnormals, so the addition rounds for us. */
    tn_float_bits shifted = {.value = number.value + 0.5F};
    uint32_t normal = (number.bits - (112U << 23) + 0xFFFU + ((number.bits >> 13) & 1U)) >> 13;
    uint32_t half = number.bits < 0x38800000U ? shifted.bits - 0x3F000000U : normal;
    half = half > 0x7C00U ? 0x7C00U : half;
    return (uint16_t)(sign | (number.bits > 0x7F800000U ? 0x7E00U : half));
}

static inline float tn_bf16_to_f32(uint16_t half) {
    tn_float_bits result = {.bits = (uint32_t)half << 16};
    return result.value;
}

static inline uint16_t tn_f32_to_bf16(float value) {
    tn_float_bits number = {.value = value};
    uint32_t rounded = number.bits + 0x7FFFU + ((number.bits >> 16) & 1U);
    uint32_t quiet_nan = number.bits | 0x400000U;
    return (uint16_t)(((number.bits & 0x7FFFFFFFU) > 0x7F800000U ? quiet_nan : rounded) >> 16);
}

#endif
