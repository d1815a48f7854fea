/* The gradient with respect to w: the transpose of dy times the patches of x, summed over all the
 * pixels of dy. A chunk of pixels at a time, the patches are packed from where they lie. With one
 * filter per channel the sums run along the channels, and there is no product.
 *
 * The pixels are cut into parts with sums of their own, which are added at the end. The cut depends
 * on the shapes alone, so results do not change with the threads. */
#include "kernels/spread.h"
#include "ops/conv_algorithms.h"
#include "ops/packed_weights.h"
#include "ops/padded_input.h"
#include "tensor/relayout.h"

#include <string.h>

enum {
    CHUNK = 256, /* pixels */
    /* An odd number of cache lines, so that the rows of a transposed chunk do not share sets. */
    CHUNK_PITCH = CHUNK + 16,
    BLOCK_COLUMNS = 64,
    MAX_PARTS = 16,
    MIN_PART_PIXELS = 384,
    MAX_PARTS_FLOATS = 1 << 19,
    GRAIN = 16384
};

typedef struct gradient_state {
    tn_padded_input source;
    const float *x;      /* during a run */
    tn_index_map pixels; /* from a pixel of dy to its window in the source */
    int64_t pixel_count;
    /* A row of the result is `segments` runs of `run` floats, which are runs in the source too. */
    tn_index_map taps;
    int64_t segments;
    int64_t run;
    int64_t groups; /* 1 if it is depthwise */
    int64_t parts;
    int64_t slices; /* the tasks that share the blocks of columns of one part and group */
    int64_t buffer_floats;
    size_t sums_offset;
    size_t buffers_offset;
} gradient_state;

static int64_t block_count(const gradient_state *state) {
    return state->segments * tn_ceil_div(state->run, BLOCK_COLUMNS);
}

static tn_status prepare_source(tn_call *call, gradient_state *state) {
    tn_window window = tn_conv_window(call);
    TN_TRY(tn_padded_input_prepare(call, &window, &state->source));
    bool whole_rows = tn_conv_groups(call) == 1 && window.dilations[2] == 1 &&
                      !((const tn_conv_params *)call->params)->flip;
    state->pixels = tn_padded_input_windows(&state->source);
    state->taps = tn_padded_input_segments(&state->source, whole_rows, &state->segments);
    state->run = call->outputs[0].shape[tn_conv_is_depthwise(call) ? 0 : 1] *
                 (whole_rows ? window.kernel[2] : 1);
    return TN_OK;
}

tn_status tn_conv_filter_gradient_prepare(tn_call *call) {
    gradient_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_tensor_desc *dw = &call->outputs[0];
    int64_t threads = (int64_t)call->threads->count;
    state->pixel_count = tn_desc_count(&call->inputs[1]) / dw->shape[0];
    TN_TRY(prepare_source(call, state));
    tn_desc_set_channels_last(&call->inputs[1]);
    int64_t most =
        tn_min(state->pixel_count / MIN_PART_PIXELS, MAX_PARTS_FLOATS / tn_desc_count(dw));
    for (state->parts = 1; 2 * state->parts <= tn_min(most, MAX_PARTS);) {
        state->parts *= 2;
    }
    state->sums_offset = tn_reserve_floats(call, (state->parts - 1) * tn_desc_count(dw));
    state->groups = state->slices = 1;
    if (tn_conv_is_depthwise(call)) {
        tn_conv_set_tap_major(dw);
        return TN_OK;
    }
    tn_desc_set_channels_last(dw);
    state->groups = tn_conv_groups(call);
    int64_t tasks = state->parts * state->groups;
    if (tasks % threads != 0 && tasks < 4 * threads) {
        state->slices = tn_min(threads, block_count(state));
    }
    state->buffer_floats =
        dw->shape[0] / state->groups * CHUNK_PITCH + tn_packed_size(CHUNK, BLOCK_COLUMNS);
    state->buffers_offset = tn_reserve_floats(call, threads * state->buffer_floats);
    return TN_OK;
}

/* The first part sums into the result. */
static float *sums_of(const tn_call *call, int64_t part) {
    const gradient_state *state = call->state;
    return part == 0 ? call->outputs[0].data
                     : tn_workspace_floats(call, state->sums_offset) +
                           (part - 1) * tn_desc_count(&call->outputs[0]);
}

/* Where a segment of the result reads the source, from the start of a window. */
static int64_t segment_offset(const tn_call *call, int64_t segment) {
    const gradient_state *state = call->state;
    bool flip = ((const tn_conv_params *)call->params)->flip;
    return tn_index_map_offset(&state->taps, flip ? state->segments - 1 - segment : segment);
}

/* How many pixels from `pixel` on, and before `end`, have evenly spaced windows. */
static int64_t line_length(const tn_index_map *pixels, int64_t pixel, int64_t end) {
    int64_t line = pixels->sizes[pixels->rank - 1];
    return tn_min(line - pixel % line, end - pixel);
}

static void sum_channels(void *argument, size_t part, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const gradient_state *state = call->state;
    const tn_index_map *pixels = &state->pixels;
    float *sums = sums_of(call, (int64_t)part);
    memset(sums, 0, tn_desc_bytes(&call->outputs[0]));
    tn_channel_products job = {.a_stride = pixels->strides[pixels->rank - 1],
                               .channels = state->run};
    int64_t end = tn_part_start(state->pixel_count, state->parts, (int64_t)part + 1);
    for (int64_t pixel = tn_part_start(state->pixel_count, state->parts, (int64_t)part);
         pixel < end; pixel += job.count) {
        const float *window = state->x + tn_index_map_offset(pixels, pixel);
        job.count = tn_min(line_length(pixels, pixel, end), CHUNK);
        job.b = (const float *)call->inputs[1].data + pixel * job.channels;
        for (int64_t tap = 0; tap < state->segments; tap++) {
            job.sums = sums + tap * job.channels;
            job.a = window + segment_offset(call, tap);
            tn_select_spread_kernels()->add_products(&job);
        }
    }
}

/* The lines of one chunk of pixels. */
typedef struct chunk {
    int64_t count;
    int64_t lengths[CHUNK];
    const float *windows[CHUNK];
} chunk;

/* Gives the product the transpose of a chunk of one group of dy, and finds the chunk's windows. */
static void load_chunk(const tn_call *call, int64_t group, int64_t first, const tn_product *product,
                       chunk *lines) {
    const gradient_state *state = call->state;
    const tn_tensor_desc *dy = &call->inputs[1];
    tn_tensor_desc to = {.dtype = TN_F32,
                         .rank = 2,
                         .data = (float *)product->a,
                         .shape = {product->rows, product->depth},
                         .strides = {CHUNK_PITCH, 1}};
    tn_tensor_desc from = to;
    from.data = (float *)dy->data + first * dy->shape[1] + group * product->rows;
    from.strides[0] = 1;
    from.strides[1] = dy->shape[1];
    tn_relayout(NULL, &to, &from);
    const float *source = state->x + group * call->outputs[0].shape[1];
    lines->count = 0;
    for (int64_t pixel = first, end = first + product->depth; pixel < end;) {
        lines->windows[lines->count] = source + tn_index_map_offset(&state->pixels, pixel);
        pixel += lines->lengths[lines->count++] = line_length(&state->pixels, pixel, end);
    }
}

static void pack_patches(const gradient_state *state, const chunk *lines, int64_t offset,
                         const tn_product *product) {
    const tn_tile_kernels *tile = tn_select_tile_kernels();
    tn_pack_source source = {.columns = product->columns,
                             .row_stride = state->pixels.strides[state->pixels.rank - 1],
                             .column_stride = 1,
                             .scale = 1.0F};
    for (int64_t line = 0, row = 0; line < lines->count; line++, row += source.rows) {
        source.data = lines->windows[line] + offset;
        source.rows = lines->lengths[line];
        tile->pack((float *)product->b, product->depth, row, &source);
    }
}

static void sum_products(void *argument, size_t task, size_t thread) {
    const tn_call *call = argument;
    const gradient_state *state = call->state;
    int64_t slice = (int64_t)task % state->slices;
    int64_t group = (int64_t)task / state->slices % state->groups;
    int64_t part = (int64_t)task / state->slices / state->groups;
    int64_t begin = tn_part_start(state->pixel_count, state->parts, part);
    int64_t pixels = tn_part_start(state->pixel_count, state->parts, part + 1) - begin;
    int64_t chunks = tn_ceil_div(pixels, CHUNK);
    int64_t filters = call->outputs[0].shape[0] / state->groups;
    int64_t run_blocks = tn_ceil_div(state->run, BLOCK_COLUMNS);
    const float *buffer =
        tn_workspace_floats(call, state->buffers_offset) + (int64_t)thread * state->buffer_floats;
    tn_product product = {.batch = 1,
                          .rows = filters,
                          .a = buffer,
                          .a_rows = tn_index_map_linear(filters, CHUNK_PITCH),
                          .segments = 1,
                          .b = buffer + filters * CHUNK_PITCH,
                          .b_is_cached = true,
                          .c_row_stride = state->segments * state->run};
    float *sums = sums_of(call, part) + group * filters * product.c_row_stride;
    chunk lines;
    for (int64_t i = 0; i < chunks; i++) {
        int64_t first = tn_part_start(pixels, chunks, i);
        product.depth = tn_part_start(pixels, chunks, i + 1) - first;
        load_chunk(call, group, begin + first, &product, &lines);
        for (int64_t block = tn_part_start(block_count(state), state->slices, slice);
             block < tn_part_start(block_count(state), state->slices, slice + 1); block++) {
            int64_t column = block % run_blocks * BLOCK_COLUMNS;
            product.columns = tn_min(BLOCK_COLUMNS, state->run - column);
            product.c = sums + block / run_blocks * state->run + column;
            product.residual = i > 0 ? product.c : NULL;
            pack_patches(state, &lines, segment_offset(call, block / run_blocks) + column,
                         &product);
            tn_product_run(NULL, &product);
        }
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
    state->x = tn_padded_input_get(call, &state->source);
    tn_parallel_for(call->threads, (size_t)(state->parts * state->groups * state->slices),
                    tn_conv_is_depthwise(call) ? sum_channels : sum_products, (void *)call);
    if (state->parts > 1) {
        tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), GRAIN / state->parts,
                           add_parts, (void *)call);
    }
    return TN_OK;
}
