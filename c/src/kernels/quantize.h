/* Between float32 and 8-bit integers, and from the sums of an 8-bit product to its result. */
#ifndef TN_KERNELS_QUANTIZE_H
#define TN_KERNELS_QUANTIZE_H

#include "kernels/activation.h"
#include "kernels/dispatch.h"
#include "tenon/dtype.h"

/* Kernels see bytes as unsigned, or as signed for the right side of a product. Those of the other
 * kind have this bit inverted, which moves them and their zero point by 128. */
#define TN_SIGN_BIT 0x80

/* A byte stands for ((byte ^ flip) - zero) * scale. */
typedef struct tn_quantization {
    float scale;
    int32_t zero;
    uint8_t flip;
} tn_quantization;

/* For TN_U8 or TN_I8, and a zero point of that type. */
static inline tn_quantization tn_quantization_of(tn_dtype dtype, float scale, int32_t zero) {
    const uint8_t flip = dtype == TN_I8 ? TN_SIGN_BIT : 0;
    return (tn_quantization){scale, zero + flip, flip};
}

/* How sums become a result. All types but TN_I32 start from v = sum * scale + bias, in float32.
 *
 *   TN_F32        activation(v + residual)
 *   TN_U8, TN_I8  round(clip(v)) + zero; or, with an 8-bit residual, the same of the sum of it and
 *                 of v, once that has itself been quantized */
typedef struct tn_finish {
    tn_dtype dtype;
    void *y;
    const void *residual; /* laid out like y, or null */
    int64_t row_stride;
    const float *scales; /* one per channel, and readable for a vector beyond */
    const float *biases;
    tn_activation activation; /* for float32 */
    tn_quantization result;   /* its scale is not used */
    int32_t lowest;           /* its bound as an unsigned byte */
    float highest;            /* its bound before the zero point is added, at most 255 */
    /* It and any residual are unsigned, the bounds are its type's, and no value can pass 2^30. */
    bool is_plain;
    /* With an 8-bit residual. Both scales are in steps of the result. */
    tn_quantization inner;
    tn_quantization addend;
} tn_finish;

/* Rows of sums, padded to whole vectors, for the elements of y from `offset` on. */
typedef struct tn_finish_block {
    const int32_t *sums;
    int64_t stride;
    int64_t rows;
    int64_t columns;
    int64_t first_channel;
    int64_t offset;
} tn_finish_block;

/* The sum or the product of two operands, or one alone, as the bytes of a result. */
typedef struct tn_byte_map {
    tn_quantization operands[2];
    tn_quantization result;
    bool multiplies;
} tn_byte_map;

#define TN_MAX_BYTE_SUMS 256

typedef struct tn_quantize_kernels {
    /* Divides by the scale, rounds ties to even and saturates. NaN gives the lowest value. */
    void (*quantize)(uint8_t *y, const float *x, int64_t count, tn_quantization how);
    void (*dequantize)(float *y, const uint8_t *x, int64_t count, tn_quantization how);
    /* Widens the range from range[0] to range[1], which holds 0, to hold x. NaNs do not count. */
    void (*widen_range)(float range[2], const float *x, int64_t count);
    void (*finish)(const tn_finish *finish, const tn_finish_block *block);
    /* b may be null. */
    void (*map)(const tn_byte_map *how, uint8_t *y, const uint8_t *a, const uint8_t *b,
                int64_t count);
    /* Adds `length` bytes, with their bits flipped, to each of `count` sums. With a step of 1 they
     * are runs that follow each other, and otherwise adjacent columns. */
    void (*sum)(int64_t *sums, int64_t count, const uint8_t *x, int64_t length, int64_t step,
                uint8_t flip);
} tn_quantize_kernels;

TN_DECLARE_KERNELS(quantize)

#endif
