/* The gradient with respect to w: the transposed patches of x times dy, a chunk of pixels at a
 * time. The patches are read where they lie, each pixel being a segment of one element. With one
 * filter per channel the sums run along the channels, and there is no product.
 *
 * The pixels are cut into parts with sums of their own, which are added at the end. The cut depends
 * on the shapes alone, so results do not change with the threads. */
#include "kernels/spread.h"
#include "ops/conv_algorithms.h"
#include "ops/padded_input.h"

#include <string.h>

enum {
    /* The first two are in pixels. */
    CHUNK = 128,
    MIN_PART = 384,
    MAX_PARTS = 16,
    MAX_PARTS_FLOATS = 1 << 19,
    TAPS_AT_ONCE = 9,
    ALIASING_CHANNELS = 64,
    LINE_FLOATS = 16,
    GRAIN = 16384
};

typedef struct gradient_state {
    tn_window window;
    int64_t pixel_count; /* of dy */
    int64_t parts;
    size_t sums_offset;

    /* For products. A task takes one slice of the output channels of one group, in one part. */
    tn_padded_input source;
    tn_index_map windows; /* from a pixel of dy to its window in the source */
    tn_index_map rows;    /* from a row of the result to its element of a window */
    int64_t first_row;    /* which those offsets count from */
    int64_t slices;
    int64_t slice_columns;
    int64_t staged_pixel; /* if not 0, each chunk of x is copied with its pixels this far apart */
    size_t buffers_offset;
    const float *x; /* during a run */
} gradient_state;

static tn_status prepare_products(tn_call *call, gradient_state *state) {
    const int64_t *filter = call->outputs[0].shape;
    /* A tile reads a little of many pixels, which must not all fall into the same cache sets. */
    int64_t gap = call->inputs[0].shape[1] % ALIASING_CHANNELS == 0 ? LINE_FLOATS : 0;
    TN_TRY(tn_padded_input_prepare(call, &state->window, gap, &state->source));
    int64_t taps = 0;
    state->windows = tn_padded_input_windows(&state->source);
    state->rows = tn_padded_input_segments(&state->source, false, &taps);
    if (((const tn_conv_params *)call->params)->flip) {
        state->first_row = tn_index_map_offset(&state->rows, taps - 1);
        for (int axis = 0; axis < TN_MAX_RANK; axis++) {
            state->rows.strides[axis] *= -1;
        }
    }
    tn_index_map_append(&state->rows, filter[1], 1);
    int64_t threads = (int64_t)call->threads->count;
    int64_t tasks = state->parts * tn_conv_groups(call);
    int64_t columns = filter[0] / tn_conv_groups(call);
    int64_t slices = tasks % threads == 0 || tasks >= 4 * threads ? 1 : threads;
    state->slice_columns =
        tn_round_up(tn_ceil_div(columns, slices), tn_select_tile_kernels()->panel_width);
    state->slices = tn_ceil_div(columns, state->slice_columns);
    state->staged_pixel = gap && taps == 1 && !state->source.copied ? filter[1] + gap : 0;
    state->buffers_offset =
        tn_reserve_floats(call, threads * CHUNK * (state->slice_columns + state->staged_pixel));
    return TN_OK;
}

tn_status tn_conv_filter_gradient_prepare(tn_call *call) {
    gradient_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_tensor_desc *dw = &call->outputs[0];
    tn_conv_set_tap_major(dw);
    tn_desc_set_channels_last(&call->inputs[1]);
    state->window = tn_conv_window(call);
    state->pixel_count = tn_desc_count(&call->inputs[1]) / dw->shape[0];
    int64_t most = tn_min(state->pixel_count / MIN_PART, MAX_PARTS_FLOATS / tn_desc_count(dw));
    state->parts = 1;
    while (2 * state->parts <= tn_min(most, MAX_PARTS)) {
        state->parts *= 2;
    }
    state->sums_offset = tn_reserve_floats(call, (state->parts - 1) * tn_desc_count(dw));
    if (!tn_conv_is_depthwise(call)) {
        return prepare_products(call, state);
    }
    tn_desc_set_channels_last(&call->inputs[0]);
    return TN_OK;
}

/* The first part sums into the result. */
static float *sums_of(const tn_call *call, int64_t part) {
    const gradient_state *state = call->state;
    return part == 0 ? call->outputs[0].data
                     : tn_workspace_floats(call, state->sums_offset) +
                           (part - 1) * tn_desc_count(&call->outputs[0]);
}

/* Sets all but the job's sums to what `count` pixels of one row of dy have for one tap. False if it
 * falls on padding for them all. */
static bool locate_tap(const tn_call *call, int64_t pixel, int64_t count, int64_t tap,
                       tn_channel_products *job) {
    const tn_window *window = &((const gradient_state *)call->state)->window;
    int64_t channels = call->outputs[0].shape[0];
    int64_t positions = tn_window_volume(window->output);
    int64_t stride = window->strides[2];
    int64_t start = pixel % window->output[2] * stride +
                    tap % window->kernel[2] * window->dilations[2] - window->pads_begin[2];
    int64_t skipped = tn_ceil_div(tn_max(-start, 0), stride);
    count = tn_min(count, tn_ceil_div(tn_max(window->input[2] - start, 0), stride)) - skipped;
    int64_t source = count > 0 ? tn_window_source(window, (pixel + skipped) % positions, tap) : -1;
    if (source >= 0) {
        source += pixel / positions * tn_window_volume(window->input);
        *job = (tn_channel_products){.a = (const float *)call->inputs[0].data + source * channels,
                                     .b = (const float *)call->inputs[1].data +
                                          (pixel + skipped) * channels,
                                     .a_stride = count > 1 ? stride * channels : 0,
                                     .count = count,
                                     .channels = channels};
    }
    return source >= 0;
}

static void sum_channels(void *argument, size_t part, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const gradient_state *state = call->state;
    bool flip = ((const tn_conv_params *)call->params)->flip;
    int64_t taps = tn_window_volume(state->window.kernel);
    int64_t width = state->window.output[2];
    float *sums = sums_of(call, (int64_t)part);
    memset(sums, 0, tn_desc_bytes(&call->outputs[0]));
    int64_t pixel = tn_part_start(state->pixel_count, state->parts, (int64_t)part);
    int64_t end = tn_part_start(state->pixel_count, state->parts, (int64_t)part + 1);
    while (pixel < end) {
        int64_t count = tn_min(tn_min(width - pixel % width, end - pixel), CHUNK);
        tn_channel_products jobs[TAPS_AT_ONCE];
        for (int64_t tap = 0, ready = 0; tap < taps; tap++) {
            if (locate_tap(call, pixel, count, tap, &jobs[ready])) {
                jobs[ready++].sums =
                    sums + (flip ? taps - 1 - tap : tap) * call->outputs[0].shape[0];
            }
            if (ready == TAPS_AT_ONCE || tap + 1 == taps) {
                tn_select_spread_kernels()->add_products(jobs, ready);
                ready = 0;
            }
        }
        pixel += count;
    }
}

static void locate_windows(const tn_index_map *windows, int64_t first, int64_t count,
                           int64_t *offsets) {
    int64_t line = windows->sizes[windows->rank - 1];
    for (int64_t i = 0; i < count;) {
        int64_t offset = tn_index_map_offset(windows, first + i);
        for (int64_t end = tn_min(count, i + line - (first + i) % line); i < end; i++) {
            offsets[i] = offset;
            offset += windows->strides[windows->rank - 1];
        }
    }
}

static void sum_products(void *argument, size_t task, size_t thread) {
    const tn_call *call = argument;
    const gradient_state *state = call->state;
    const tn_tensor_desc *dw = &call->outputs[0];
    int64_t groups = tn_conv_groups(call);
    int64_t within = (int64_t)task % state->slices * state->slice_columns;
    int64_t group = (int64_t)task / state->slices % groups;
    int64_t part = (int64_t)task / state->slices / groups;
    int64_t filters = dw->shape[0];
    int64_t column = group * (filters / groups) + within;
    float *packed = tn_workspace_floats(call, state->buffers_offset) +
                    (int64_t)thread * CHUNK * (state->slice_columns + state->staged_pixel);
    float *staged = packed + CHUNK * state->slice_columns;
    const float *x = state->x + state->first_row + group * dw->shape[1];
    int64_t offsets[CHUNK];
    tn_product product = {.batch = 1,
                          .rows = tn_desc_extent(dw, 1, dw->rank),
                          .columns = tn_min(state->slice_columns, filters / groups - within),
                          .a = state->staged_pixel ? staged : x,
                          .a_rows = state->rows,
                          .depth = 1,
                          .segment_offsets = offsets,
                          .b = packed,
                          .b_is_cached = true,
                          .c = sums_of(call, part) + column,
                          .c_row_stride = filters};
    int64_t end = tn_part_start(state->pixel_count, state->parts, part + 1);
    for (int64_t pixel = tn_part_start(state->pixel_count, state->parts, part); pixel < end;
         pixel += product.segments) {
        product.segments = tn_ceil_div(end - pixel, tn_ceil_div(end - pixel, CHUNK));
        locate_windows(&state->windows, pixel, product.segments, offsets);
        for (int64_t i = 0; state->staged_pixel && i < product.segments; i++) {
            memcpy(staged + i * state->staged_pixel, x + offsets[i],
                   (size_t)dw->shape[1] * sizeof(float));
            offsets[i] = i * state->staged_pixel;
        }
        const float *dy = (const float *)call->inputs[1].data + pixel * filters + column;
        tn_select_tile_kernels()->pack(
            packed, product.segments, 0,
            &(tn_pack_source){dy, product.segments, product.columns, filters, 1, 1.0F});
        tn_product_run(NULL, &product);
        product.residual = product.c;
    }
}

static void add_parts(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    float *restrict total = call->outputs[0].data;
    for (int64_t part = 1; part < ((const gradient_state *)call->state)->parts; part++) {
        const float *sums = sums_of(call, part);
        for (int64_t i = begin; i < end; i++) {
            total[i] += sums[i];
        }
    }
}

tn_status tn_conv_filter_gradient_run(const tn_call *call) {
    gradient_state *state = call->state;
    if (tn_conv_is_depthwise(call)) {
        tn_parallel_for(call->threads, (size_t)state->parts, sum_channels, (void *)call);
    } else {
        state->x = tn_padded_input_get(call, &state->source);
        tn_parallel_for(call->threads,
                        (size_t)(state->parts * tn_conv_groups(call) * state->slices), sum_products,
                        (void *)call);
    }
    if (state->parts > 1) {
        tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), GRAIN / state->parts,
                           add_parts, (void *)call);
    }
    return TN_OK;
}
