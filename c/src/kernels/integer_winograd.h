/* Winograd's F(2, 3) and F(4, 3) on bytes, with exact results. The filter's transform is scaled by
 * 2 or by 24 along each axis, so that every point is an integer, which fits an int16. The int32
 * results wrap, and are 4 or 576 = 64 * 9 times the convolution's sums. Multiplying by the inverse
 * of 9 takes that factor out, so only the power of two limits a sum. */
#ifndef TN_KERNELS_INTEGER_WINOGRAD_H
#define TN_KERNELS_INTEGER_WINOGRAD_H

#include "kernels/quantize.h"
#include "kernels/winograd.h"
#include "tenon/tensor.h"

/* Filters are transformed in runs of this many. */
#define TN_INTEGER_FILTER_RUN 512

static inline int tn_integer_winograd_shift(int size) {
    return size == 2 ? 2 : 6;
}

static inline int64_t tn_integer_winograd_largest_sum(int size) {
    return INT32_MAX >> tn_integer_winograd_shift(size);
}

typedef struct tn_integer_winograd_kernels {
    /* Gives each point's channels as int16, and a zero after them. `padding` is a pixel of zero
     * points. */
    void (*input)(const tn_winograd_tile *tile, const uint8_t *x, const uint8_t *padding,
                  tn_quantization how);
    /* Replaces the int32 channels of the first points by the sums of the outputs, row by row. The
     * bias may be null, and is otherwise readable in whole vectors. */
    void (*output)(const tn_winograd_tile *tile, const int32_t *bias);
    /* Transforms `count` filters, a multiple of twice the lanes, from a run for each of their nine
     * taps to an array per point. */
    void (*filter)(int size, int64_t count, const int16_t *taps, float *points,
                   int64_t point_stride);
} tn_integer_winograd_kernels;

TN_DECLARE_KERNELS(integer_winograd)

/* Fills the panel from `column` on of each point's packed matrix, from the filters of a 2-D
 * convolution. Unsigned weights have the zero point 128. */
void tn_transform_byte_filter(const tn_tensor_desc *w, int size, int64_t column, float *packed);

#endif
