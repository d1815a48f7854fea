#include "kernels/integer_winograd.h"

#include "base/checked.h"
#include "kernels/integer_weights.h"

#include <string.h>

/* Gives a row of words: one tap of a pair of channels, for each of `count` filters. */
static void gather_pairs(int16_t *pairs, const tn_tensor_desc *w, const uint8_t *first,
                         int64_t count, bool is_whole) {
    const int flip = w->dtype == TN_I8 ? TN_SIGN_BIT : 0;
    const int64_t stride = w->strides[0];
    const int64_t second = is_whole ? w->strides[1] : 0;
    for (int64_t i = 0; i < count; i++) {
        pairs[2 * i] = (int16_t)((first[i * stride] ^ flip) - TN_SIGN_BIT);
        pairs[2 * i + 1] =
            (int16_t)(((first[i * stride + second] ^ flip) - TN_SIGN_BIT) * is_whole);
    }
}

void tn_transform_byte_filter(const tn_tensor_desc *w, int size, int64_t column, float *packed) {
    const int64_t channels = w->shape[1];
    const int64_t count = tn_min(tn_select_tile_kernels()->panel_width, w->shape[0] - column);
    const int64_t width = tn_packed_size(1, count);
    const int64_t most = TN_INTEGER_FILTER_RUN / width / 2 * 2;
    int16_t taps[9][TN_INTEGER_FILTER_RUN];
    memset(taps, 0, sizeof taps);
    packed += column * tn_ceil_div(channels, 2);
    for (int64_t first = 0; first < channels; first += most) {
        const int64_t rows = tn_min(most, channels - first);
        for (int64_t row = 0; row < rows; row += 2) {
            const uint8_t *pair =
                (const uint8_t *)w->data + column * w->strides[0] + (first + row) * w->strides[1];
            for (int64_t tap = 0; tap < 9; tap++) {
                gather_pairs(taps[tap] + row * width, w,
                             pair + tap / 3 * w->strides[2] + tap % 3 * w->strides[3], count,
                             row + 1 < rows);
            }
        }
        tn_select_integer_winograd_kernels()->filter(size, tn_round_up(rows, 2) * width, taps[0],
                                                     packed + first / 2 * width,
                                                     tn_integer_packed_size(channels, w->shape[0]));
    }
}
