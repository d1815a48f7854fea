/* 3 x 3 convolution with fewer multiplications. A chunk of tiles is transformed, multiplied by the
 * transformed filters at each point, and transformed back, while it is in the cache.
 *
 * The pixels of a tile lie one dilation apart.
 *
 * In three dimensions, each plane of the output is an image, whose input channels are those of all
 * the planes under its window. */
#include "base/checked.h"
#include "kernels/integer_product.h"
#include "kernels/integer_winograd.h"
#include "ops/conv_algorithms.h"
#include "ops/conv_int8.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"

#include <string.h>

#define MIN_CHANNELS 16
#define TAPS 9
/* In tiles. */
#define MIN_CHUNK 24
#define MAX_CHUNK 96
#define MIN_THREAD_TILES 16
/* Fewer multiplications than this take less time than passing the tiles between threads. */
#define MIN_SHARED_WORK (1 << 19)
/* Filters are transformed in pieces of this many input channels. */
#define FILTER_ROWS 8
#define MAX_PANEL_WIDTH 64

typedef struct winograd_state {
    int size;
    int points;
    tn_window window;
    tn_packed_input weights;
    int64_t tile_columns;
    int64_t image_tiles;
    int64_t tiles;
    int64_t chunks;
    bool chunk_per_thread; /* otherwise all threads share each chunk */
    /* For the input and the output: the channels, padded; the floats from one point to the next. */
    int64_t row_floats[2];
    int64_t point_stride[2];
    size_t buffers_offset;
    const void *zeros;
    const float *filters; /* during a run */
} winograd_state;

static bool is_int8(const tn_call *call) {
    return call->inputs[0].dtype == TN_I8;
}

static bool has_fitting_filter(const tn_call *call) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    bool fits = w->rank >= 4 && params->group == 1 && w->shape[0] >= MIN_CHANNELS &&
                w->shape[1] >= MIN_CHANNELS;
    for (int axis = w->rank - 4; fits && axis < w->rank - 2; axis++) {
        fits = w->shape[2 + axis] == 3 && params->window.strides[axis] == 1;
    }
    return fits;
}

bool tn_conv_winograd_usable(const tn_call *call) {
    return tn_conv_is_plain_f32(call) && has_fitting_filter(call);
}

bool tn_conv_winograd2_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return is_int8(call) ? w->rank == 4 && w->shape[1] <= TN_INTEGER_WINOGRAD_MAX_CHANNELS &&
                               has_fitting_filter(call)
                         : tn_conv_winograd_usable(call);
}

static int64_t plane_count(const tn_tensor_desc *desc) {
    return desc->rank == 5 ? desc->shape[2] : 1;
}

static int64_t depth_of(const tn_tensor_desc *w) {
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

/* The time per pair of channels, in multiplications. Size 1 stands for the direct algorithm. */
static double cost(const tn_call *call, int size) {
    const double TRANSFORM = 12; /* the time of transforming a value */
    const int64_t *filter = call->inputs[1].shape;
    double rows = (double)tile_count(call, size);
    double per_weight = tn_conv_cost_per_weight(rows);
    if (size > 1) {
        per_weight +=
            rows * TRANSFORM * (1.0 / (double)filter[0] + 1.0 / (double)depth_of(&call->inputs[1]));
    }
    /* A filter that is no weight is packed on every run, and is then in the cache. */
    if (!call->constants || !call->constants[1]) {
        per_weight += size > 1 ? TRANSFORM : 0;
    }
    return (size + 2) * (size + 2) * per_weight;
}

static bool is_cheapest(const tn_call *call, int size) {
    /* VNNI multiplies bytes at twice the rate of the 16-bit points. */
    const bool has_bytes = is_int8(call) && tn_cpu_isa() == TN_ISA_AVX512 && tn_cpu_has_vnni();
    return cost(call, size) * (has_bytes ? 2 : 1) < cost(call, 1) &&
           (is_int8(call) || cost(call, size) <= cost(call, 6 - size));
}

bool tn_conv_winograd4_preferred(const tn_call *call) {
    return is_cheapest(call, 4);
}

bool tn_conv_winograd2_preferred(const tn_call *call) {
    return is_cheapest(call, 2);
}

typedef struct filter_job {
    const tn_tensor_desc *w;
    int size;
    float *packed;
} filter_job;

/* Packs each tap of a piece of one panel, and transforms the taps into that piece of each point's
 * matrix. */
static void transform_panel(void *argument, size_t panel, size_t thread) {
    (void)thread;
    const filter_job *job = argument;
    const tn_tensor_desc *w = job->w;
    const tn_tile_kernels *tile = tn_select_tile_kernels();
    int64_t depth = depth_of(w);
    int64_t column = (int64_t)panel * tile->panel_width;
    tn_pack_source source = {.columns = tn_min(tile->panel_width, w->shape[0] - column),
                             .row_stride = w->strides[1],
                             .column_stride = w->strides[0],
                             .scale = 1.0F};
    int64_t width = tn_packed_size(1, source.columns);
    float taps[TAPS][FILTER_ROWS * MAX_PANEL_WIDTH];
    for (int64_t row = 0; row < depth; row += source.rows) {
        int64_t channel = row % w->shape[1];
        source.rows = tn_min(FILTER_ROWS, w->shape[1] - channel);
        for (int tap = 0; tap < TAPS; tap++) {
            source.data = (const float *)w->data + column * w->strides[0] +
                          channel * w->strides[1] +
                          tn_desc_offset(w, 2, w->rank, row / w->shape[1] * TAPS + tap);
            tile->pack(taps[tap], source.rows, 0, &source);
        }
        tn_select_winograd_kernels()->filter(
            job->size, source.rows * width, (const float *)taps, sizeof taps[0] / sizeof(float),
            job->packed + column * depth + row * width, tn_packed_size(depth, w->shape[0]));
    }
}

static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    tn_tensor_desc filter = tn_conv_filter(call);
    filter_job job = {&filter, ((const winograd_state *)call->state)->size, destination};
    int64_t panels = tn_ceil_div(job.w->shape[0], tn_select_tile_kernels()->panel_width);
    tn_parallel_for(call->threads, (size_t)panels, transform_panel, &job);
}

static int64_t matrix_floats(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return (is_int8(call) ? tn_integer_packed_size : tn_packed_size)(depth_of(w), w->shape[0]);
}

/* The packed matrices are followed by room for the points and the taps as int16. */
static void fill_int8_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    int64_t filters = call->inputs[1].shape[0];
    int64_t channels = call->inputs[1].shape[1];
    int64_t count = ((const winograd_state *)call->state)->points;
    int16_t *points = (int16_t *)((float *)destination + count * matrix_floats(call));
    int16_t *taps = points + count * filters * channels;
    tn_conv_int8_widen_filter(call, taps);
    for (int64_t i = 0; i < filters; i++) {
        tn_select_integer_winograd_kernels()->filter(taps + i * TAPS * channels, channels,
                                                     points + i * channels, filters * channels);
    }
    for (int64_t i = 0; i < count; i++) {
        tn_pack_integer_matrix((float *)destination + i * matrix_floats(call),
                               points + i * filters * channels, channels, filters);
    }
}

static int64_t buffer_floats(const winograd_state *state) {
    return state->points * (state->point_stride[0] + state->point_stride[1]);
}

static void cut_into_chunks(const tn_call *call, winograd_state *state) {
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
        int64_t earlier = side == 0 ? depth_of(&call->inputs[1]) - filter[1] : 0;
        state->row_floats[side] = tn_round_up(earlier, 16) + tn_round_up(filter[1 - side], 16);
        /* An odd number of cache lines, so that a tile's points fall into different cache sets. */
        state->point_stride[side] = (chunk * state->row_floats[side] / 16 | 1) * 16;
    }
}

static tn_status prepare(tn_call *call, int size) {
    const int64_t *filter = call->inputs[1].shape;
    winograd_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    const float *zeros = tn_region_allocate(call->region, (size_t)filter[1], sizeof(float));
    if (!state || !zeros) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_tensor_desc *y = &call->outputs[0];
    *state = (winograd_state){.size = size,
                              .points = (size + 2) * (size + 2),
                              .window = tn_conv_window(call),
                              .tile_columns = tiles_along(call, 1, size),
                              .image_tiles = tile_count(call, size) / y->shape[0] / plane_count(y),
                              .tiles = tile_count(call, size),
                              .zeros = zeros};
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    cut_into_chunks(call, state);
    int64_t buffers = state->chunk_per_thread ? (int64_t)call->threads->count : 1;
    state->buffers_offset = tn_reserve_floats(call, buffers * buffer_floats(state));
    tn_packed_form form = {"winograd",
                           tn_conv_filter_variant(call, size),
                           state->points * matrix_floats(call),
                           fill_weights,
                           0,
                           0};
    if (is_int8(call)) {
        form.floats += (state->points + TAPS) * filter[0] * filter[1] / 2 + 1;
        form.fill = fill_int8_weights;
    }
    return tn_packed_input_prepare(call, 1, &form, &state->weights);
}

tn_status tn_conv_winograd4_prepare(tn_call *call) {
    return prepare(call, 4);
}

tn_status tn_conv_winograd2_prepare(tn_call *call) {
    return prepare(call, 2);
}

typedef struct chunk {
    const tn_call *call;
    int64_t first_tile;
    float *buffers[2];
} chunk;

/* Locates tile `index` of a chunk in one plane of the input, which is side 0, or in the output. */
static void locate_tile(const chunk *work, int side, int64_t index, int64_t plane_tap,
                        tn_winograd_tile *tile) {
    const winograd_state *state = work->call->state;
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
    const winograd_state *state = work->call->state;
    for (int64_t index = begin; index < end; index++) {
        for (int64_t plane_tap = 0; plane_tap < state->window.kernel[0]; plane_tap++) {
            tn_winograd_tile tile;
            locate_tile(work, 0, index, plane_tap, &tile);
            const void *x = work->call->inputs[0].data;
            if (is_int8(work->call)) {
                tn_select_integer_winograd_kernels()->input(&tile, x, state->zeros);
            } else {
                tn_select_winograd_kernels()->input(&tile, x, state->zeros);
            }
        }
    }
}

static void finish_int8(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_requantization how = tn_conv_int8_requantization(call);
    tn_select_integer_winograd_kernels()->output(tile);
    for (int i = 0; i < tile->size * tile->size; i++) {
        if (tile->pixels[i] >= 0) {
            tn_conv_int8_finish(call, &how, tile->pixels[i], 0,
                                (const int32_t *)tile->points + i * tile->point_stride,
                                tile->channels);
        }
    }
}

tn_winograd_output tn_conv_winograd_output(const tn_call *call) {
    return (tn_winograd_output){call->outputs[0].data, tn_call_input_data(call, TN_CONV_BIAS),
                                tn_call_input_data(call, TN_CONV_RESIDUAL),
                                ((const tn_conv_params *)call->params)->activation};
}

static void transform_outputs(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const chunk *work = argument;
    const tn_call *call = work->call;
    const tn_winograd_output output = tn_conv_winograd_output(call);
    for (int64_t index = begin; index < end; index++) {
        tn_winograd_tile tile;
        locate_tile(work, 1, index, 0, &tile);
        if (is_int8(call)) {
            finish_int8(call, &tile);
        } else {
            tn_select_winograd_kernels()->output(&tile, &output);
        }
    }
}

static void run_chunk(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const winograd_state *state = call->state;
    const int64_t *filter = call->inputs[1].shape;
    double work_size =
        (double)state->tiles * state->points * (double)(depth_of(&call->inputs[1]) * filter[0]);
    const tn_threads *threads =
        state->chunk_per_thread || work_size < MIN_SHARED_WORK ? NULL : call->threads;
    float *buffer =
        tn_workspace_floats(call, state->buffers_offset) + (int64_t)thread * buffer_floats(state);
    chunk work = {call,
                  tn_part_start(state->tiles, state->chunks, (int64_t)index),
                  {buffer, buffer + state->points * state->point_stride[0]}};
    int64_t tiles =
        tn_part_start(state->tiles, state->chunks, (int64_t)index + 1) - work.first_tile;
    tn_product product = {.kind = is_int8(call) ? TN_PRODUCT_INT16 : TN_PRODUCT_FLOAT,
                          .batch = state->points,
                          .rows = tiles,
                          .columns = filter[0],
                          .a = work.buffers[0],
                          .a_batch = tn_index_map_linear(state->points, state->point_stride[0]),
                          .a_rows = tn_index_map_linear(tiles, state->row_floats[0]),
                          .depth = depth_of(&call->inputs[1]),
                          .segments = 1,
                          .b = state->filters,
                          .b_batch = tn_index_map_linear(state->points, matrix_floats(call)),
                          .c = work.buffers[1],
                          .c_batch_stride = state->point_stride[1],
                          .c_row_stride = state->row_floats[1]};
    tn_parallel_ranges(threads, tiles, 1, transform_inputs, &work);
    tn_product_run(threads, &product);
    tn_parallel_ranges(threads, tiles, 1, transform_outputs, &work);
}

tn_status tn_conv_winograd_run(const tn_call *call) {
    winograd_state *state = call->state;
    state->filters = tn_packed_input_get(call, &state->weights);
    tn_parallel_for(state->chunk_per_thread ? call->threads : NULL, (size_t)state->chunks,
                    run_chunk, (void *)call);
    return TN_OK;
}
