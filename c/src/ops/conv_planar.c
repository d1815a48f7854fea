/* A plain depthwise convolution of contiguous planes, which would take longer to transpose than to
 * convolve. Each output row is one blend of a padded copy of a band of input rows. */
#include "base/checked.h"
#include "kernels/blend.h"
#include "ops/conv_algorithms.h"
#include "ops/registry.h"
#include "ops/staged.h"

#include <string.h>

enum {
    HEIGHT = 1,
    WIDTH = 2,
    BAND_ELEMENTS = 4096,
    SHORTEST_ROW = 64,
    LONGEST_REACH = 32,
    MOST_TAPS = 49
};

typedef struct planar {
    tn_window window;
    int64_t pitch;
    int64_t band; /* in output rows */
    tn_per_thread padded;
} planar;

static int64_t reach(const tn_window *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilations[axis];
}

bool tn_conv_planar_usable(const tn_call *call) {
    if (!tn_node_is(call->node, "Conv") || !tn_conv_depthwise_usable(call)) {
        return false;
    }
    tn_window window = tn_conv_window(call);
    return window.strides[HEIGHT] == 1 && window.strides[WIDTH] == 1 &&
           reach(&window, HEIGHT) <= LONGEST_REACH && reach(&window, WIDTH) <= LONGEST_REACH &&
           tn_window_volume(window.kernel) <= MOST_TAPS;
}

bool tn_conv_planar_preferred(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return x->shape[x->rank - 1] >= SHORTEST_ROW && tn_desc_is_contiguous(x);
}

tn_status tn_conv_planar_prepare(tn_call *call) {
    planar *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_window *window = &state->window;
    state->window = tn_conv_window(call);
    state->pitch = window->output[WIDTH] + reach(window, WIDTH);
    state->band = tn_min(window->output[HEIGHT], tn_max(BAND_ELEMENTS / state->pitch, 8));
    state->padded = tn_reserve_per_thread(
        call, (state->band + reach(window, HEIGHT)) * state->pitch, sizeof(float));
    return TN_OK;
}

/* The padding beside the rows is already zero. */
static void copy_rows(const planar *state, float *padded, const float *x, int64_t first,
                      int64_t count) {
    const tn_window *window = &state->window;
    size_t bytes = (size_t)window->input[WIDTH] * sizeof(float);
    for (int64_t i = 0; i < count; i++) {
        float *to = padded + i * state->pitch + window->pads_begin[WIDTH];
        int64_t row = first + i - window->pads_begin[HEIGHT];
        if (row >= 0 && row < window->input[HEIGHT]) {
            memcpy(to, x + row * window->input[WIDTH], bytes);
        } else {
            memset(to, 0, bytes);
        }
    }
}

static void convolve_bands(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const planar *state = call->state;
    const tn_window *window = &state->window;
    const tn_blend_kernels *kernels = tn_select_blend_kernels();
    const float *bias = tn_call_input_data(call, TN_CONV_BIAS);
    int64_t bands = tn_ceil_div(window->output[HEIGHT], state->band);
    int64_t taps = tn_window_volume(window->kernel);
    tn_term terms[MOST_TAPS];
    tn_blend blend = {terms, (int64_t[]){0, taps}, 1, window->output[WIDTH], false};
    float *padded = tn_per_thread_data(call, state->padded, thread);
    memset(padded, 0, state->padded.bytes);
    for (int64_t index = begin; index < end; index++) {
        int64_t plane = index / bands;
        int64_t channel = plane % call->inputs[0].shape[1];
        int64_t first = index % bands * state->band;
        int64_t rows = tn_min(state->band, window->output[HEIGHT] - first);
        for (int64_t tap = 0; tap < taps; tap++) {
            terms[tap] =
                (tn_term){tap / window->kernel[WIDTH] * window->dilations[HEIGHT] * state->pitch +
                              tap % window->kernel[WIDTH] * window->dilations[WIDTH],
                          ((const float *)call->inputs[1].data)[channel * taps + tap]};
        }
        copy_rows(state, padded,
                  (const float *)call->inputs[0].data + plane * tn_window_volume(window->input),
                  first, rows + reach(window, HEIGHT));
        float *y = (float *)call->outputs[0].data +
                   (plane * window->output[HEIGHT] + first) * blend.length;
        for (int64_t row = 0; row < rows; row++) {
            kernels->blend(y + row * blend.length, padded + row * state->pitch, &blend);
        }
        float addend = bias ? bias[channel] : 0;
        for (int64_t i = 0; bias && i < rows * blend.length; i++) {
            y[i] += addend;
        }
    }
}

tn_status tn_conv_planar_run(const tn_call *call) {
    const planar *state = call->state;
    int64_t bands = tn_ceil_div(state->window.output[HEIGHT], state->band);
    tn_parallel_ranges(call->threads, tn_desc_extent(&call->outputs[0], 0, 2) * bands,
                       tn_ceil_div(BAND_ELEMENTS, state->band * state->pitch), convolve_bands,
                       (void *)call);
    return TN_OK;
}
