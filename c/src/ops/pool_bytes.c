/* MaxPool of channels-last 8-bit integers, with no indices. */
#include "kernels/pool.h"
#include "ops/pool.h"
#include "ops/quantize.h"

/* The channels that a register holds on any CPU, which compilers vectorize the loops for. */
#define CHUNK 16
/* Results that are worth a task. */
#define GRAIN 8192

bool tn_pool_bytes_usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return tn_type_is_among(x->dtype, TN_BYTE_TYPES) && !tn_call_has_output(call, 1) &&
           tn_desc_count(x) > 0;
}

static inline void raise_chunk(uint8_t *restrict y, const uint8_t *restrict x, int64_t count,
                               uint8_t flip) {
    for (int64_t i = 0; i < count; i++) {
        const uint8_t old = y[i] ^ flip;
        const uint8_t given = x[i] ^ flip;
        y[i] = (given > old ? given : old) ^ flip;
    }
}

static void raise_pixel(uint8_t *y, const uint8_t *x, int64_t channels, uint8_t flip) {
    int64_t at = 0;
    for (; at + CHUNK <= channels; at += CHUNK) {
        raise_chunk(y + at, x + at, CHUNK, flip);
    }
    raise_chunk(y + at, x + at, channels - at, flip);
}

static void pool_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_window window = ((const tn_pooling *)call->state)->window;
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t channels = x->shape[1];
    const uint8_t flip = tn_quantization_of(x->dtype, 1, 0).flip;
    for (int64_t row = begin; row < end; row++) {
        const int64_t plane = row / window.output[1];
        const tn_taps planes = tn_window_taps(&window, 0, plane % window.output[0]);
        const tn_taps rows = tn_window_taps(&window, 1, row % window.output[1]);
        uint8_t *y = (uint8_t *)call->outputs[0].data + row * window.output[2] * channels;
        memset(y, flip, (size_t)(window.output[2] * channels));
        for (int64_t i = 0; i < planes.count * rows.count; i++) {
            const int64_t d = plane / window.output[0] * window.input[0] + planes.first +
                              i / rows.count * window.dilations[0];
            const int64_t h =
                d * window.input[1] + rows.first + i % rows.count * window.dilations[1];
            const uint8_t *source = (const uint8_t *)x->data + h * window.input[2] * channels;
            for (int64_t w = 0; w < window.output[2]; w++) {
                const tn_taps taps = tn_window_taps(&window, 2, w);
                for (int64_t tap = 0; tap < taps.count; tap++) {
                    raise_pixel(y + w * channels,
                                source + (taps.first + tap * window.dilations[2]) * channels,
                                channels, flip);
                }
            }
        }
    }
}

tn_status tn_pool_bytes_run(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    const int64_t row = y->shape[1] * y->shape[y->rank - 1];
    tn_parallel_ranges(call->threads, tn_desc_count(y) / row, tn_ceil_div(GRAIN, row), pool_rows,
                       (void *)call);
    return TN_OK;
}
