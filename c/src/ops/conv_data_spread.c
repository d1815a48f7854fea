/* The gradient with respect to x, for any strides. One product per group gives what each pixel of
 * dy has for each tap, and these columns are then spread over x. With one filter per channel there
 * is no product, and the spreading multiplies. */
#include "kernels/spread.h"
#include "ops/conv_algorithms.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"

/* Samples share a product while their columns fit in this many floats, or have fewer rows than the
 * second number, so that they share the fetching of the filter. */
#define COLUMN_FLOATS 65536
#define MIN_ROWS 192
#define MAX_PANEL_WIDTH 64

typedef struct spread_state {
    tn_spread spread;
    tn_packed_input weights;
    const float *filter;   /* during a run */
    int64_t pixel_floats;  /* of the columns */
    int64_t samples;       /* in a chunk */
    bool chunk_per_thread; /* otherwise all threads share each chunk */
    size_t columns_offset;
} spread_state;

/* The filter of one group as a matrix: a row per output channel, the channels of each tap in turn.
 */
static tn_pack_source group_matrix(const tn_call *call, const tn_tensor_desc *w) {
    return (tn_pack_source){.rows = w->shape[0] / tn_conv_groups(call),
                            .columns = tn_desc_extent(w, 1, w->rank),
                            .row_stride = w->strides[0],
                            .column_stride = 1,
                            .scale = 1.0F};
}

typedef struct filter_job {
    tn_tensor_desc w;
    tn_pack_source matrix;
    float *packed;
} filter_job;

static void pack_panels(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const filter_job *job = argument;
    const tn_tensor_desc *w = &job->w;
    const tn_tile_kernels *tile = tn_select_tile_kernels();
    int64_t panels = tn_ceil_div(job->matrix.columns, tile->panel_width);
    for (int64_t index = begin; index < end; index++) {
        tn_pack_source part = job->matrix;
        int64_t first = index % panels * tile->panel_width;
        float *to = job->packed + index / panels * tn_packed_size(part.rows, part.columns) +
                    first * part.rows;
        const float *from = (const float *)w->data + index / panels * part.rows * part.row_stride;
        part.columns = tn_min(tile->panel_width, part.columns - first);
        int64_t offsets[MAX_PANEL_WIDTH] = {0};
        bool adjacent = true;
        for (int64_t i = 0; i < part.columns; i++) {
            offsets[i] = (first + i) % w->shape[1] * w->strides[1] +
                         tn_desc_offset(w, 2, w->rank, (first + i) / w->shape[1]);
            adjacent &= offsets[i] == offsets[0] + i;
        }
        if (adjacent) {
            part.data = from + offsets[0];
            tile->pack(to, part.rows, 0, &part);
            continue;
        }
        int64_t width = tn_packed_size(1, part.columns);
        for (int64_t row = 0; row < part.rows; row++) {
            for (int64_t i = 0; i < width; i++) {
                *to++ = i < part.columns ? from[row * part.row_stride + offsets[i]] : 0;
            }
        }
    }
}

void tn_conv_pack_columns(const tn_call *call, const tn_tensor_desc *w, float *packed) {
    filter_job job = {*w, group_matrix(call, w), packed};
    int64_t width = tn_select_tile_kernels()->panel_width;
    tn_parallel_ranges(call->threads, tn_conv_groups(call) * tn_ceil_div(job.matrix.columns, width),
                       tn_ceil_div(1 << 14, job.matrix.rows * width), pack_panels, &job);
}

static void fill_weights(void *destination, const void *call) {
    const tn_tensor_desc w = tn_conv_filter(call);
    tn_conv_pack_columns(call, &w, destination);
}

static int64_t chunk_floats(const spread_state *state) {
    int64_t pixels = state->samples * tn_window_volume(state->spread.window.output);
    return tn_round_up(pixels * state->pixel_floats, 16);
}

static tn_status prepare_columns(tn_call *call, spread_state *state) {
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_pack_source matrix = group_matrix(call, given.w);
    int64_t groups = tn_conv_groups(call);
    int64_t pixels = tn_window_volume(state->spread.window.output);
    int64_t batch = given.x->shape[0];
    int64_t threads = (int64_t)call->threads->count;
    state->spread.kind = TN_SPREAD_COLUMNS;
    state->spread.groups = groups;
    state->spread.channels = given.w->shape[1];
    state->pixel_floats = groups * matrix.columns;
    state->samples = tn_min(
        batch, tn_max(COLUMN_FLOATS / pixels / state->pixel_floats, tn_ceil_div(MIN_ROWS, pixels)));
    int64_t chunks = tn_ceil_div(batch, state->samples);
    state->samples = tn_ceil_div(batch, chunks);
    state->chunk_per_thread = chunks % threads == 0 || chunks >= 4 * threads;
    int64_t buffers = state->chunk_per_thread ? threads : 1;
    TN_TRY(tn_desc_check_shape(
        &(tn_tensor_desc){.dtype = TN_F32,
                          .rank = 4,
                          .shape = {buffers, state->samples, pixels, state->pixel_floats}}));
    state->columns_offset = tn_reserve_floats(call, buffers * chunk_floats(state));
    tn_packed_form form = {.format = "filter columns",
                           .variant = tn_conv_filter_variant(call, groups),
                           .floats = groups * tn_packed_size(matrix.rows, matrix.columns),
                           .fill = fill_weights};
    return tn_packed_input_prepare(call, (size_t)(given.w - call->inputs), &form, &state->weights);
}

tn_status tn_conv_data_spread_prepare(tn_call *call) {
    spread_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_operands given = tn_conv_operands_of(call);
    state->spread = (tn_spread){.kind = TN_SPREAD_WEIGHTED,
                                .window = tn_conv_window(call),
                                .groups = 1,
                                .channels = given.x->shape[1]};
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(given.y);
    return tn_conv_is_depthwise(call) ? tn_conv_prepare_tap_major(call, &state->weights)
                                      : prepare_columns(call, state);
}

static void run_chunk(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const spread_state *state = call->state;
    const tn_threads *threads = state->chunk_per_thread ? NULL : call->threads;
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_pack_source matrix = group_matrix(call, given.w);
    tn_spread spread = state->spread;
    int64_t first = (int64_t)index * state->samples;
    int64_t samples = tn_min(state->samples, given.x->shape[0] - first);
    int64_t rows = samples * tn_window_volume(spread.window.output);
    tn_product product = {
        .batch = spread.groups,
        .rows = rows,
        .columns = matrix.columns,
        .a = (const float *)given.y->data + first * tn_desc_extent(given.y, 1, given.y->rank),
        .a_batch = tn_index_map_linear(spread.groups, matrix.rows),
        .a_rows = tn_index_map_linear(rows, given.y->shape[1]),
        .depth = matrix.rows,
        .segments = 1,
        .b = state->filter,
        .b_batch = tn_index_map_linear(spread.groups, tn_packed_size(matrix.rows, matrix.columns)),
        .c = tn_workspace_floats(call, state->columns_offset) +
             (int64_t)thread * chunk_floats(state),
        .c_batch_stride = matrix.columns,
        .c_row_stride = state->pixel_floats};
    tn_product_run(threads, &product);
    spread.source = product.c;
    spread.x += first * tn_desc_extent(given.x, 1, given.x->rank);
    tn_spread_run(threads, &spread, samples);
}

tn_status tn_conv_data_spread_run(const tn_call *call) {
    spread_state *state = call->state;
    tn_conv_operands given = tn_conv_operands_of(call);
    state->filter = tn_packed_input_get(call, &state->weights);
    state->spread.bias = tn_conv_has_bias(call) ? call->inputs[TN_CONV_BIAS].data : NULL;
    state->spread.x = given.x->data;
    if (state->spread.kind == TN_SPREAD_WEIGHTED) {
        state->spread.source = given.y->data;
        state->spread.second = state->filter;
        tn_spread_run(call->threads, &state->spread, given.x->shape[0]);
    } else {
        tn_parallel_for(state->chunk_per_thread ? call->threads : NULL,
                        (size_t)tn_ceil_div(given.x->shape[0], state->samples), run_chunk,
                        (void *)call);
    }
    return TN_OK;
}
