/* Winograd's F(2, 3) on int8. With the filter's transform doubled along each axis, every value is
 * an integer: the points fit int16, and the results are exactly four times the convolution's sums.
 */
#ifndef TN_KERNELS_INTEGER_WINOGRAD_H
#define TN_KERNELS_INTEGER_WINOGRAD_H

#include "kernels/winograd.h"

/* Up to here, four times a sum of nine products per channel fits an int32. */
#define TN_INTEGER_WINOGRAD_MAX_CHANNELS 3640

typedef struct tn_integer_winograd_kernels {
    /* Gives each point's channels as int16, and a zero after them. `zeros` has a pixel's worth. */
    void (*input)(const tn_winograd_tile *tile, const int8_t *x, const int8_t *zeros);
    /* Replaces the int32 channels of the first four points by the sums of the four outputs. */
    void (*output)(const tn_winograd_tile *tile);
    /* From the channels of nine taps in turn to those of each point. */
    void (*filter)(const int16_t *taps, int64_t channels, int16_t *points, int64_t point_stride);
} tn_integer_winograd_kernels;

TN_DECLARE_KERNELS(integer_winograd)

#endif
