/* Convolution along one axis, as in models of sound, with about half the multiplications.
 *
 * A tile is four outputs that lie one dilation apart. A long filter is cut into pieces of four
 * taps, and the second piece reads what the first reads for the next tile along. So the input is
 * transformed once, and the pieces are the segments of one product at each point. */
#include "base/checked.h"
#include "kernels/line_winograd.h"
#include "ops/conv_algorithms.h"
#include "tensor/indexing.h"

#include <string.h>

enum {
    MIN_CHANNELS = 16,
    MOST_TAPS_IN_ONE_PIECE = TN_LINE_MAX_POINTS - TN_LINE_OUTPUTS + 1,
    /* In tiles. */
    MIN_CHUNK = 48,
    MAX_CHUNK = 96,
    MIN_THREAD_TILES = 16
};

/* The axes before the filter's make lines. Those after it are folded into it, as more dilation. */
typedef struct line_geometry {
    int64_t lengths[2]; /* of the input, which is side 0, and of the output */
    int64_t pad;
    int64_t dilation;
    int points;
    int64_t pieces;
    int64_t reach; /* how many tiles on the last piece reads */
    int64_t pitch; /* the tiles of a line, with those that are only read */
    int64_t tiles;
} line_geometry;

typedef struct line_state {
    line_geometry line;
    tn_line_transforms transforms;
    tn_packed_input weights;
    int64_t chunks;
    bool chunk_per_thread; /* otherwise the threads share each product */
    int64_t row_floats[2];
    int64_t point_stride[2];
    int64_t *piece_offsets;
    size_t buffers_offset;
    const float *zeros;
    const float *filters; /* during a run */
} line_state;

bool tn_conv_line_winograd_fits_filter(const tn_call *call) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    if (!tn_conv_is_plain_f32(call) || w->rank < 3 || params->group != 1 ||
        tn_min(w->shape[0], w->shape[1]) < MIN_CHANNELS) {
        return false;
    }
    int64_t longest = 0;
    for (int axis = 2; axis < w->rank; axis++) {
        longest = tn_max(longest, w->shape[axis]);
        if (params->window.strides[axis - 2] != 1) {
            return false;
        }
    }
    return longest >= 3 && longest == tn_desc_extent(w, 2, w->rank);
}

static int filter_axis(const tn_window *window) {
    return window->kernel[0] > 1 ? 0 : (window->kernel[1] > 1 ? 1 : 2);
}

bool tn_conv_line_winograd_usable(const tn_call *call) {
    if (!tn_conv_line_winograd_fits_filter(call) || !tn_conv_is_filled(call)) {
        return false;
    }
    const tn_window window = tn_conv_window(call);
    const int along = filter_axis(&window);
    /* The bounds keep the buffers in proportion to the tensors. */
    bool fits = window.dilations[along] <= window.output[along] &&
                (window.kernel[along] - 1) * window.dilations[along] / 4 <= window.input[along];
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        fits &= axis == along || (window.pads_begin[axis] == 0 && window.pads_end[axis] == 0);
    }
    return fits;
}

static line_geometry geometry_of(const tn_call *call) {
    const tn_window window = tn_conv_window(call);
    const int along = filter_axis(&window);
    const int64_t taps = window.kernel[along];
    const bool whole = taps <= MOST_TAPS_IN_ONE_PIECE;
    int64_t inner = 1;
    for (int axis = along + 1; axis < TN_WINDOW_RANK; axis++) {
        inner *= window.input[axis];
    }
    line_geometry line = {.lengths = {window.input[along] * inner, window.output[along] * inner},
                          .pad = window.pads_begin[along] * inner,
                          .dilation = window.dilations[along] * inner,
                          .points = (int)(whole ? taps : TN_LINE_OUTPUTS) + TN_LINE_OUTPUTS - 1,
                          .pieces = whole ? 1 : tn_ceil_div(taps, TN_LINE_OUTPUTS)};
    line.reach = (line.pieces - 1) * line.dilation;
    line.pitch =
        tn_winograd_tile_count(line.lengths[1], TN_LINE_OUTPUTS, line.dilation) + line.reach;
    const int64_t pixels = call->outputs[0].shape[0] * tn_window_volume(window.output);
    line.tiles = pixels / line.lengths[1] * line.pitch - line.reach;
    return line;
}

/* The larger the filters, the further away they are, and the more tiles must share a pass. */
static int64_t chunk_size(const tn_call *call) {
    const int64_t *filter = call->inputs[1].shape;
    return filter[0] * filter[1] >= (int64_t)128 * 128 ? MAX_CHUNK : MIN_CHUNK;
}

bool tn_conv_line_winograd_preferred(const tn_call *call) {
    const double TRANSFORM = 16; /* the time of transforming a value, in multiplications */
    const tn_tensor_desc *w = &call->inputs[1];
    const line_geometry line = geometry_of(call);
    const double tiles = (double)line.tiles;
    const double reads = 1 + (double)line.reach / (double)tn_min(chunk_size(call), line.tiles);
    const double cost =
        line.points * ((double)line.pieces * tn_conv_cost_per_weight(tiles) +
                       tiles * TRANSFORM * (reads / (double)w->shape[0] + 1 / (double)w->shape[1]));
    const double pixels = (double)tn_desc_count(&call->outputs[0]) / (double)w->shape[0];
    return call->constants && call->constants[1] &&
           cost < (double)tn_desc_extent(w, 2, w->rank) * tn_conv_cost_per_weight(pixels);
}

static int64_t matrix_floats(const tn_call *call, const line_geometry *line) {
    return tn_packed_size(line->pieces * call->inputs[1].shape[1], call->inputs[1].shape[0]);
}

/* Packs the first tap of each piece in place of the first point, and so on, and transforms them. */
static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    const line_state *state = call->state;
    const line_geometry *line = &state->line;
    const tn_tensor_desc w = tn_conv_filter(call);
    const int64_t floats = matrix_floats(call, line);
    const int64_t piece_taps = line->points - TN_LINE_OUTPUTS + 1;
    tn_winograd_tile all = {
        .size = line->points, .channels = floats, .points = destination, .point_stride = floats};
    memset(destination, 0, (size_t)(line->points * floats) * sizeof(float));
    tn_pack_source source = {NULL, w.shape[1], w.shape[0], w.strides[1], w.strides[0], 1.0F};
    for (int64_t tap = 0; tap < tn_desc_extent(&w, 2, w.rank); tap++) {
        source.data = (const float *)w.data + tn_desc_offset(&w, 2, w.rank, tap);
        tn_pack_matrix(call->threads, all.points + tap % piece_taps * floats,
                       line->pieces * source.rows, tap / piece_taps * source.rows, &source);
    }
    for (int i = 0; i < line->points; i++) {
        all.pixels[i] = i * floats;
    }
    tn_select_line_winograd_kernels()->input(&state->transforms.filter, &all, destination, NULL);
}

static int64_t buffer_floats(const line_state *state) {
    return state->line.points * (state->point_stride[0] + state->point_stride[1]);
}

static void cut_into_chunks(const tn_call *call, line_state *state) {
    const line_geometry *line = &state->line;
    const int64_t threads = (int64_t)call->threads->count;
    state->chunk_per_thread = line->tiles >= MIN_THREAD_TILES * threads;
    state->chunks = tn_round_up(tn_ceil_div(line->tiles, chunk_size(call)),
                                state->chunk_per_thread ? threads : 1);
    for (int side = 0; side < 2; side++) {
        const int64_t rows = tn_ceil_div(line->tiles, state->chunks) + (side ? 0 : line->reach);
        state->row_floats[side] = tn_round_up(call->inputs[1].shape[1 - side], 16);
        /* An odd number of cache lines, so that a tile's points fall into different cache sets. */
        state->point_stride[side] = (rows * state->row_floats[side] / 16 | 1) * 16;
    }
}

tn_status tn_conv_line_winograd_prepare(tn_call *call) {
    const line_geometry line = geometry_of(call);
    line_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    int64_t *offsets = tn_region_allocate(call->region, (size_t)line.pieces, sizeof *offsets);
    float *zeros =
        tn_region_allocate(call->region, (size_t)call->inputs[1].shape[1], sizeof *zeros);
    if (!state || !offsets || !zeros) {
        return TN_OUT_OF_MEMORY;
    }
    *state = (line_state){.line = line,
                          .transforms = tn_line_transforms_of(line.points),
                          .piece_offsets = offsets,
                          .zeros = zeros};
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    cut_into_chunks(call, state);
    for (int64_t piece = 0; piece < line.pieces; piece++) {
        offsets[piece] = piece * line.dilation * state->row_floats[0];
    }
    const int64_t buffers = state->chunk_per_thread ? (int64_t)call->threads->count : 1;
    state->buffers_offset = tn_reserve_floats(call, buffers * buffer_floats(state));
    const tn_packed_form form = {.format = "line winograd",
                                 .variant = tn_conv_filter_variant(call, 0),
                                 .floats = line.points * matrix_floats(call, &line),
                                 .fill = fill_weights};
    return tn_packed_input_prepare(call, 1, &form, &state->weights);
}

/* One side of a chunk. */
typedef struct chunk_side {
    const tn_call *call;
    int side;
    int64_t first_tile;
    float *buffer;
} chunk_side;

static void transform(const chunk_side *work, int64_t tiles) {
    const tn_call *call = work->call;
    const line_state *state = call->state;
    const line_geometry *line = &state->line;
    const tn_line_winograd_kernels *kernels = tn_select_line_winograd_kernels();
    const int side = work->side;
    const int64_t length = line->lengths[side];
    const tn_winograd_output output = tn_conv_winograd_output(call);
    tn_winograd_tile tile = {.size = line->points,
                             .channels = call->inputs[1].shape[1 - side],
                             .point_stride = state->point_stride[side]};
    for (int64_t index = 0; index < tiles; index++) {
        const int64_t within = (work->first_tile + index) % line->pitch;
        const int64_t line_start = (work->first_tile + index) / line->pitch * length;
        int64_t position = tn_winograd_tile_start(within, TN_LINE_OUTPUTS, line->dilation) -
                           (side ? 0 : line->pad);
        for (int i = 0; i < line->points; i++, position += line->dilation) {
            const bool inside = position >= 0 && position < length;
            tile.pixels[i] = inside ? (line_start + position) * tile.channels : -1;
        }
        tile.points = work->buffer + index * state->row_floats[side];
        if (side == 0) {
            kernels->input(&state->transforms.input, &tile, call->inputs[0].data, state->zeros);
        } else {
            kernels->output(&state->transforms.output, &tile, &output);
        }
    }
}

static void run_chunk(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const line_state *state = call->state;
    const line_geometry *line = &state->line;
    const int64_t first = tn_part_start(line->tiles, state->chunks, (int64_t)index);
    const int64_t tiles = tn_part_start(line->tiles, state->chunks, (int64_t)index + 1) - first;
    float *buffer =
        tn_workspace_floats(call, state->buffers_offset) + (int64_t)thread * buffer_floats(state);
    chunk_side input = {call, 0, first, buffer};
    chunk_side output = {call, 1, first, buffer + line->points * state->point_stride[0]};
    const tn_product product = {
        .batch = line->points,
        .rows = tiles,
        .columns = call->inputs[1].shape[0],
        .a = input.buffer,
        .a_batch = tn_index_map_linear(line->points, state->point_stride[0]),
        .a_rows = tn_index_map_linear(tiles, state->row_floats[0]),
        .depth = call->inputs[1].shape[1],
        .segments = line->pieces,
        .segment_offsets = state->piece_offsets,
        .b = state->filters,
        .b_batch = tn_index_map_linear(line->points, matrix_floats(call, line)),
        .c = output.buffer,
        .c_batch_stride = state->point_stride[1],
        .c_row_stride = state->row_floats[1]};
    transform(&input, tiles + line->reach);
    tn_product_run(state->chunk_per_thread ? NULL : call->threads, &product);
    transform(&output, tiles);
}

tn_status tn_conv_line_winograd_run(const tn_call *call) {
    line_state *state = call->state;
    state->filters = tn_packed_input_get(call, &state->weights);
    tn_parallel_for(state->chunk_per_thread ? call->threads : NULL, (size_t)state->chunks,
                    run_chunk, (void *)call);
    return TN_OK;
}
