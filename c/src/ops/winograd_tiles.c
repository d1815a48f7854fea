/* 3 x 3 convolution with fewer multiplications. A chunk of tiles is transformed, multiplied by the
 * transformed filters at each point, and transformed back, while it is in the cache.
 *
 * The pixels of a tile lie one dilation apart.
 *
 * In three dimensions, each plane of the output is an image, whose input channels are those of all
 * the planes under its window. */
#include "ops/winograd_tiles.h"

#include "base/checked.h"
#include "kernels/integer_weights.h"

#include <string.h>

#define MIN_CHANNELS 16
/* In `fast` precision, F(2, 3) has 1.7 times the error of a direct convolution, which keeps the
 * promise. F(4, 3) would not. */
#define QUANTIZED_SIZE 2
/* In tiles. */
#define MIN_CHUNK 24
#define MAX_CHUNK 96
#define MIN_THREAD_TILES 16
/* Fewer multiplications than this take less time than passing the tiles between threads. */
#define MIN_SHARED_WORK (1 << 19)

bool tn_winograd_fits_filter(const tn_call *call) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    bool fits = w->rank >= 4 && params->group == 1 && w->shape[0] >= MIN_CHANNELS &&
                w->shape[1] >= MIN_CHANNELS;
    for (int axis = w->rank - 4; fits && axis < w->rank - 2; axis++) {
        fits = w->shape[2 + axis] == 3 && params->window.strides[axis] == 1;
    }
    return fits;
}

static int64_t plane_count(const tn_tensor_desc *desc) {
    return desc->rank == 5 ? desc->shape[2] : 1;
}

int64_t tn_winograd_depth(const tn_tensor_desc *w) {
    return plane_count(w) * w->shape[1];
}

/* Along the last axis of the output, or the one before. */
static int64_t tiles_along(const tn_call *call, int from_end, int size) {
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_conv_params *params = call->params;
    return tn_winograd_tile_count(y->shape[y->rank - from_end], size,
                                  params->window.dilations[y->rank - 2 - from_end]);
}

static int64_t tile_count(const tn_call *call, int size) {
    const tn_tensor_desc *y = &call->outputs[0];
    return y->shape[0] * plane_count(y) * tiles_along(call, 2, size) * tiles_along(call, 1, size);
}

double tn_conv_cost_per_weight(double rows) {
    /* Fetching a weight from main memory takes as long as this many multiplications by it, and the
     * two overlap in part. One core of Intel's servers gets half the bandwidth of others. */
    const double FETCH =
        tn_cpu_isa() == TN_ISA_AVX512 && strcmp(tn_cpu_vendor(), "intel") == 0 ? 26 : 12;
    return rows > FETCH ? rows + FETCH / 2 : FETCH + rows / 2;
}

double tn_winograd_cost(const tn_call *call, int size) {
    const double TRANSFORM = 12; /* the time of transforming a value */
    const int64_t filters = call->inputs[1].shape[0];
    const int64_t depth = tn_winograd_depth(&call->inputs[1]);
    const bool is_weight = call->constants && call->constants[1];
    /* The time of a multiplication in float32. */
    const double slow =
        is_weight && call->precision == TN_PRECISION_FAST && call->inputs[0].dtype == TN_F32
            ? tn_quantizing_gain(depth, filters)
            : 1;
    double rows = (double)tile_count(call, size);
    double per_weight = tn_conv_cost_per_weight(rows) * (size > QUANTIZED_SIZE ? slow : 1);
    if (size > 1) {
        per_weight += slow * rows * TRANSFORM * (1.0 / (double)filters + 1.0 / (double)depth);
        /* A filter that is no weight is packed on every run, and is then in the cache. */
        per_weight += is_weight ? 0 : TRANSFORM;
    }
    return (size + 2) * (size + 2) * per_weight;
}

typedef struct filter_job {
    const tn_winograd_tiles *state;
    tn_tensor_desc w;
    float *packed;
} filter_job;

static void transform_panel(void *argument, size_t panel, size_t thread) {
    (void)thread;
    const filter_job *job = argument;
    job->state->kind->filter(&job->w, job->state->size,
                             (int64_t)panel * tn_select_tile_kernels()->panel_width, job->packed);
}

static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    filter_job job = {call->state, tn_conv_filter(call), destination};
    int64_t panels = tn_ceil_div(job.w.shape[0], tn_select_tile_kernels()->panel_width);
    tn_parallel_for(call->threads, (size_t)panels, transform_panel, &job);
}

static int64_t buffer_floats(const tn_winograd_tiles *state) {
    return state->points * (state->point_stride[0] + state->point_stride[1]);
}

static void cut_into_chunks(const tn_call *call, tn_winograd_tiles *state) {
    const int64_t *filter = call->inputs[1].shape;
    int64_t threads = (int64_t)call->threads->count;
    /* The larger the filters, the further away they are, and the more tiles must share a pass. */
    int64_t chunk = tn_min(MAX_CHUNK, tn_max(MIN_CHUNK, filter[0] * filter[1] / 256));
    state->chunks = tn_ceil_div(state->tiles, chunk);
    state->chunk_per_thread = threads > 1 && state->tiles >= MIN_THREAD_TILES * threads;
    if (state->chunk_per_thread) {
        state->chunks = tn_round_up(state->chunks, threads);
    }
    chunk = tn_ceil_div(state->tiles, state->chunks);
    for (int side = 0; side < 2; side++) {
        /* Each plane's channels are written in whole vectors. */
        int64_t earlier = side == 0 ? tn_winograd_depth(&call->inputs[1]) - filter[1] : 0;
        state->row_floats[side] = tn_round_up(earlier, 16) + tn_round_up(filter[1 - side], 16);
        /* An odd number of cache lines, so that a tile's points fall into different cache sets. */
        state->point_stride[side] = (chunk * state->row_floats[side] / 16 | 1) * 16;
    }
}

static tn_status prepare_product(tn_call *call, tn_winograd_tiles *state) {
    const int64_t columns = call->inputs[1].shape[0];
    const int64_t depth = tn_winograd_depth(&call->inputs[1]);
    const int64_t rows = tn_ceil_div(state->tiles, state->chunks);
    const int64_t matrix = state->kind->matrix_floats(depth, columns);
    state->product =
        (tn_product){.kind = state->kind->product,
                     .batch = state->points,
                     .rows = rows,
                     .columns = columns,
                     .a_batch = tn_index_map_linear(state->points, state->point_stride[0]),
                     .a_rows = tn_index_map_linear(rows, state->row_floats[0]),
                     .depth = depth,
                     .segments = 1,
                     .b_batch = tn_index_map_linear(state->points, matrix),
                     .c_batch_stride = state->point_stride[1],
                     .c_row_stride = state->row_floats[1],
                     .needs_full_range = true};
    const bool may_quantize =
        state->size == QUANTIZED_SIZE && state->kind->product == TN_PRODUCT_FLOAT;
    const tn_packed_form form = {"winograd",
                                 tn_conv_filter_variant(call, state->size),
                                 state->points * matrix,
                                 fill_weights,
                                 may_quantize ? depth : 0,
                                 columns};
    TN_TRY(tn_packed_input_prepare(call, 1, &form, &state->weights));
    state->product.skips_zeros = state->weights.is_finite;
    if (state->kind->product == TN_PRODUCT_FLOAT) {
        /* It reserves memory for each thread, which also serves those that work alone. */
        tn_packed_input_adapt(call, &state->weights, &state->product);
        state->scratch_floats =
            tn_product_scratch_size(call->threads, &state->product) / (int64_t)call->threads->count;
    }
    return TN_OK;
}

tn_status tn_winograd_prepare(tn_call *call, const tn_winograd_kind *kind, int size,
                              size_t state_size) {
    const int64_t *filter = call->inputs[1].shape;
    tn_winograd_tiles *state = call->state = tn_region_allocate(call->region, 1, state_size);
    void *padding = tn_region_allocate(call->region, (size_t)filter[1], sizeof(float));
    if (!state || !padding) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_tensor_desc *y = &call->outputs[0];
    *state =
        (tn_winograd_tiles){.kind = kind,
                            .size = size,
                            .points = (size + 2) * (size + 2),
                            .window = tn_conv_window(call),
                            .tile_columns = tiles_along(call, 1, size),
                            .image_tiles = tile_count(call, size) / y->shape[0] / plane_count(y),
                            .tiles = tile_count(call, size),
                            .padding = padding};
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    cut_into_chunks(call, state);
    int64_t buffers = state->chunk_per_thread ? (int64_t)call->threads->count : 1;
    state->buffers_offset = tn_reserve_floats(call, buffers * buffer_floats(state));
    return prepare_product(call, state);
}

typedef struct chunk {
    const tn_call *call;
    int64_t first_tile;
    float *buffers[2];
} chunk;

/* Locates tile `index` of a chunk in one plane of the input, which is side 0, or in the output. */
static void locate_tile(const chunk *work, int side, int64_t index, int64_t plane_tap,
                        tn_winograd_tile *tile) {
    const tn_winograd_tiles *state = work->call->state;
    const tn_window *window = &state->window;
    const int64_t *extent = side == 0 ? window->input : window->output;
    int span = side == 0 ? state->size + 2 : state->size;
    int64_t image = (work->first_tile + index) / state->image_tiles;
    int64_t within = (work->first_tile + index) % state->image_tiles;
    const int64_t *steps = window->dilations;
    int64_t top = tn_winograd_tile_start(within / state->tile_columns, state->size, steps[1]) -
                  (side ? 0 : window->pads_begin[1]);
    int64_t left = tn_winograd_tile_start(within % state->tile_columns, state->size, steps[2]) -
                   (side ? 0 : window->pads_begin[2]);
    int64_t channels = work->call->inputs[1].shape[1 - side];
    bool plane_inside = true;
    if (side == 0 && work->call->inputs[0].rank == 5) {
        int64_t plane = image % window->output[0] * window->strides[0] +
                        plane_tap * window->dilations[0] - window->pads_begin[0];
        plane_inside = plane >= 0 && plane < extent[0];
        image = image / window->output[0] * extent[0] + plane;
    }
    tile->size = state->size;
    tile->channels = channels;
    tile->points = work->buffers[side] + index * state->row_floats[side] + plane_tap * channels;
    tile->point_stride = state->point_stride[side];
    int64_t *pixel = tile->pixels;
    for (int64_t row = top; row < top + span * steps[1]; row += steps[1]) {
        bool row_inside = plane_inside && row >= 0 && row < extent[1];
        for (int64_t column = left; column < left + span * steps[2]; column += steps[2]) {
            *pixel++ = row_inside && column >= 0 && column < extent[2]
                           ? ((image * extent[1] + row) * extent[2] + column) * channels
                           : -1;
        }
    }
}

static void transform_inputs(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const chunk *work = argument;
    const tn_winograd_tiles *state = work->call->state;
    for (int64_t index = begin; index < end; index++) {
        for (int64_t plane_tap = 0; plane_tap < state->window.kernel[0]; plane_tap++) {
            tn_winograd_tile tile;
            locate_tile(work, 0, index, plane_tap, &tile);
            state->kind->input(work->call, &tile);
        }
    }
}

static void transform_outputs(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const chunk *work = argument;
    const tn_winograd_tiles *state = work->call->state;
    for (int64_t index = begin; index < end; index++) {
        tn_winograd_tile tile;
        locate_tile(work, 1, index, 0, &tile);
        state->kind->output(work->call, &tile);
    }
}

static void run_chunk(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const tn_winograd_tiles *state = call->state;
    const int64_t *filter = call->inputs[1].shape;
    double work_size = (double)state->tiles * state->points *
                       (double)(tn_winograd_depth(&call->inputs[1]) * filter[0]);
    const tn_threads *threads =
        state->chunk_per_thread || work_size < MIN_SHARED_WORK ? NULL : call->threads;
    float *buffer =
        tn_workspace_floats(call, state->buffers_offset) + (int64_t)thread * buffer_floats(state);
    chunk work = {call,
                  tn_part_start(state->tiles, state->chunks, (int64_t)index),
                  {buffer, buffer + state->points * state->point_stride[0]}};
    int64_t tiles =
        tn_part_start(state->tiles, state->chunks, (int64_t)index + 1) - work.first_tile;
    tn_product product = state->product;
    product.rows = tiles;
    product.a = work.buffers[0];
    product.c = work.buffers[1];
    if (state->scratch_floats) {
        product.scratch += (int64_t)thread * state->scratch_floats;
    }
    tn_parallel_ranges(threads, tiles, 1, transform_inputs, &work);
    tn_product_run(threads, &product);
    tn_parallel_ranges(threads, tiles, 1, transform_outputs, &work);
}

tn_status tn_conv_winograd_run(const tn_call *call) {
    tn_winograd_tiles *state = call->state;
    tn_packed_input_bind(call, &state->weights, &state->product);
    tn_parallel_for(state->chunk_per_thread ? call->threads : NULL, (size_t)state->chunks,
                    run_chunk, (void *)call);
    return TN_OK;
}
