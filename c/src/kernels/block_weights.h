/* A matrix of small integers, with a scale and a zero point for each block of each column, in the
 * one form that every product with it reads.
 *
 * It is a run of panels of columns, the last padded with zeros. A panel is rows of 32-bit
 * words, one per column. Each block has a row of scales, and then its steps. A step is the nibbles
 * of up to TN_STEP_DEPTH elements: byte i of a word has element i in its low half, and i + 4 in its
 * high half. With 8 bits, a step of low nibbles is followed by one of high nibbles, so that a
 * single kernel serves every width. The zero points, if any, end the panel. */
#ifndef TN_KERNELS_BLOCK_WEIGHTS_H
#define TN_KERNELS_BLOCK_WEIGHTS_H

#include "base/error.h"
#include "tenon/tensor.h"

enum {
    TN_STEP_DEPTH = 32,
    TN_WORD_DEPTH = 8
};

typedef enum tn_zero_points {
    TN_ZERO_POINTS_MIDDLE, /* none are stored: each is half the range */
    TN_ZERO_POINTS_BYTES,
    TN_ZERO_POINTS_FLOATS
} tn_zero_points;

typedef struct tn_block_format {
    int64_t depth;
    int64_t columns;
    int64_t block_size; /* a power of two, of 16 or more */
    int64_t bits;       /* 2, 4 or 8 */
    tn_zero_points zero_points;

    /* Set by tn_block_format_complete. */
    int64_t blocks;
    int64_t planes; /* nibbles in an element */
    int64_t block_steps;
    int64_t step_words;
    int64_t panel_width;
    int64_t block_rows;
    int64_t panel_rows;
} tn_block_format;

void tn_block_format_complete(tn_block_format *format);

static inline int64_t tn_block_step_depth(const tn_block_format *format) {
    return format->step_words * TN_WORD_DEPTH;
}

static inline float tn_block_middle(const tn_block_format *format) {
    return (float)(1 << (format->bits - 1));
}

/* Where a panel's zero points start, in words. They lie block by block. */
static inline int64_t tn_block_zero_points_at(const tn_block_format *format) {
    return format->blocks * format->block_rows * format->panel_width;
}

/* The contiguous inputs of MatMulNBits. */
typedef struct tn_block_source {
    const uint8_t *elements;
    const tn_tensor_desc *scales;
    const tn_tensor_desc *zero_points;
} tn_block_source;

int64_t tn_block_weights_words(const tn_block_format *format);

void tn_block_weights_pack(float *packed, const tn_block_format *format,
                           const tn_block_source *source);

/* Dequantizes `count` elements of one column, from `first` on. */
void tn_block_weights_read(float *values, const float *packed, const tn_block_format *format,
                           int64_t column, int64_t first, int64_t count);

/* Whether no row is far smaller than those near it. A huge value that met such a row would take all
 * the precision of its neighbours in a quantized left side, and add nothing to the result. */
bool tn_block_weights_are_balanced(const float *packed, const tn_block_format *format);

#endif
