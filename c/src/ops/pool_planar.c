/* Pooling of float32 whose rows are contiguous, for input that would otherwise be transposed, or
 * that has too few channels to fill a vector. A stretch of an output row is two blends: of the
 * input rows under it, and then of that line with itself, shifted by each tap. */
#include "kernels/blend.h"
#include "kernels/pool.h"
#include "ops/pool.h"
#include "ops/staged.h"

#include <math.h>

enum {
    WIDTH = TN_WINDOW_RANK - 1,
    STRETCH = 2048,
    SHORTEST_ROW = 48,
    FEWEST_LAST_CHANNELS = 4,
    LARGEST_STRIDE = 4,
    GRAIN = 16384
};

typedef struct planar {
    tn_window window;
    tn_term *shifts;
    float *divisors; /* per output column, for an average */
    tn_per_thread terms;
    tn_per_thread line;
    tn_per_thread results;
} planar;

static int64_t line_length(const tn_window *window, int64_t outputs) {
    return (outputs - 1) * window->strides[WIDTH] +
           (window->kernel[WIDTH] - 1) * window->dilations[WIDTH] + 1;
}

bool tn_planar_pool_usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_window window;
    (void)tn_window_resolve(&((const tn_pool_params *)call->params)->window, x, NULL, &window);
    return x->dtype == TN_F32 && !tn_call_has_output(call, 1) && tn_desc_count(x) > 0 &&
           window.strides[WIDTH] <= LARGEST_STRIDE && line_length(&window, 1) <= STRETCH;
}

bool tn_planar_pool_preferred(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return x->shape[x->rank - 1] >= SHORTEST_ROW &&
           (x->strides[1] != 1 || x->shape[1] < FEWEST_LAST_CHANNELS);
}

tn_status tn_planar_pool_prepare(tn_call *call) {
    const tn_pool_params *params = call->params;
    planar *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_window *window = &state->window;
    TN_TRY(tn_window_resolve(&params->window, &call->inputs[0], NULL, &state->window));
    int64_t columns = params->average && !params->undivided ? window->output[WIDTH] : 0;
    state->shifts =
        tn_region_allocate(call->region, (size_t)window->kernel[WIDTH], sizeof(tn_term));
    state->divisors = tn_region_allocate(call->region, (size_t)columns, sizeof(float));
    if (!state->shifts || !state->divisors) {
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t i = 0; i < window->kernel[WIDTH]; i++) {
        state->shifts[i] = (tn_term){i * window->dilations[WIDTH], 1};
    }
    for (int64_t i = 0; i < columns; i++) {
        tn_taps taps = tn_window_taps(window, WIDTH, i);
        state->divisors[i] =
            (float)tn_max(params->count_include_pad ? taps.padded_count : taps.count, 1);
    }
    int64_t rows =
        tn_min(window->kernel[0], window->input[0]) * tn_min(window->kernel[1], window->input[1]);
    int64_t length = line_length(window, tn_min(window->output[WIDTH], STRETCH));
    state->terms = tn_reserve_per_thread(call, rows, sizeof(tn_term));
    state->line = tn_reserve_per_thread(call, length, sizeof(float));
    state->results = tn_reserve_per_thread(call, length + 1, sizeof(float));
    return TN_OK;
}

static void pick(float *restrict y, const float *restrict results, int64_t stride, int64_t count) {
    if (stride == 2) {
        for (int64_t i = 0; i < count; i++) {
            y[i] = results[2 * i];
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = results[stride * i];
    }
}

/* `rows` blends the input rows of x under the `count` outputs from `column` on. */
static void pool_stretch(const tn_call *call, size_t thread, float *y, const float *x,
                         tn_blend rows, int64_t column, int64_t count) {
    const planar *state = call->state;
    const tn_window *window = &state->window;
    const tn_blend_kernels *kernels = tn_select_blend_kernels();
    float *line = tn_per_thread_data(call, state->line, thread);
    int64_t stride = window->strides[WIDTH];
    int64_t start = column * stride - window->pads_begin[WIDTH];
    int64_t length = line_length(window, count);
    int64_t begin = tn_min(tn_max(-start, 0), length);
    int64_t end =
        rows.starts[1] ? tn_max(tn_min(window->input[WIDTH] - start, length), begin) : begin;
    float padding = rows.largest ? -INFINITY : 0;
    for (int64_t i = 0; i < begin; i++) {
        line[i] = padding;
    }
    for (int64_t i = end; i < length; i++) {
        line[i] = padding;
    }
    if (begin < end) {
        rows.length = end - begin;
        kernels->blend(line + begin, x + start + begin, &rows);
    }
    float *results = stride == 1 ? y : tn_per_thread_data(call, state->results, thread);
    kernels->blend(results, line,
                   &(tn_blend){state->shifts, (int64_t[]){0, window->kernel[WIDTH]}, 1,
                               (count - 1) * stride + 1, rows.largest});
    if (stride > 1) {
        pick(y, results, stride, count);
    }
}

static void pool_stretches(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const tn_pool_params *params = call->params;
    const planar *state = call->state;
    const tn_window *window = &state->window;
    tn_term *terms = tn_per_thread_data(call, state->terms, thread);
    int64_t width = window->output[WIDTH];
    int64_t parts = tn_ceil_div(width, STRETCH);
    for (int64_t index = begin; index < end; index++) {
        int64_t row = index / parts;
        int64_t slice = row / window->output[1];
        int64_t column = index % parts * STRETCH;
        int64_t count = tn_min(STRETCH, width - column);
        tn_taps taps[] = {tn_window_taps(window, 0, slice % window->output[0]),
                          tn_window_taps(window, 1, row % window->output[1]),
                          {0, 1, 1}};
        int64_t starts[] = {0, 0};
        for (int64_t d = 0; d < taps[0].count; d++) {
            for (int64_t h = 0; h < taps[1].count; h++) {
                int64_t source = (taps[0].first + d * window->dilations[0]) * window->input[1] +
                                 taps[1].first + h * window->dilations[1];
                terms[starts[1]++] = (tn_term){source * window->input[WIDTH], 1};
            }
        }
        const float *x = (const float *)call->inputs[0].data +
                         slice / window->output[0] * tn_window_volume(window->input);
        float *y = (float *)call->outputs[0].data + row * width + column;
        pool_stretch(call, thread, y, x, (tn_blend){terms, starts, 1, 0, !params->average}, column,
                     count);
        if (params->average && !params->undivided) {
            float divisor = (float)tn_taps_divisor(taps, params->count_include_pad);
            for (int64_t i = 0; i < count; i++) {
                y[i] /= divisor * state->divisors[column + i];
            }
        }
    }
}

tn_status tn_planar_pool_run(const tn_call *call) {
    int64_t width = ((const planar *)call->state)->window.output[WIDTH];
    int64_t rows = tn_desc_count(&call->outputs[0]) / width;
    tn_parallel_ranges(call->threads, rows * tn_ceil_div(width, STRETCH),
                       GRAIN / tn_min(width, STRETCH), pool_stretches, (void *)call);
    return TN_OK;
}
