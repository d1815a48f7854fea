/* Convolutions whose filter is not shared, as one ordinary convolution, or its gradient, for each
 * filter: a piece is a sample of BatchConvBias, or one group of one tile of LocalShare.
 *
 * The part of x under a tile, with its padding, is its patch. Patches overlap, so each tile's
 * gradient with respect to x goes to a patch of its own, and these are added up at the end. */
#include "base/checked.h"
#include "ops/conv_algorithms.h"
#include "ops/delegate.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

#define GRAIN 16384

typedef struct pieces_state {
    tn_conv_params params; /* of a piece */
    tn_window window;
    int64_t count;
    tn_delegate *delegates; /* one for each worker */
    tn_status *results;
    int64_t workers; /* if there is one, all threads share each piece */
    int64_t tile[2]; /* its height and width */
    tn_tensor_desc patch;
    size_t patches_offset;
} pieces_state;

static bool is_tiled(const tn_call *call) {
    return ((const tn_conv_params *)call->params)->sharing == TN_FILTER_PER_TILE;
}

bool tn_conv_pieces_usable(const tn_call *call) {
    return tn_conv_is_filled(call) &&
           (call->inputs[0].dtype == TN_F32 || call->inputs[0].dtype == TN_I8);
}

/* As tn_desc_narrow, also while there is no data. */
static void narrow(tn_tensor_desc *desc, int axis, int64_t index, int64_t length) {
    desc->shape[axis] = length;
    if (desc->data) {
        tn_desc_narrow(desc, axis, index * length, length);
    }
}

static tn_tensor_desc pick_axes(const tn_tensor_desc *w, const int axes[4]) {
    tn_tensor_desc filter = *w;
    filter.rank = 4;
    for (int axis = 0; axis < 4; axis++) {
        filter.shape[axis] = w->shape[axes[axis]];
        filter.strides[axis] = w->strides[axes[axis]];
    }
    return filter;
}

static tn_views sample_views(const tn_call *call, int64_t sample) {
    tn_views views = tn_views_of(call);
    for (size_t i = 0; i < TN_DELEGATE_OPERANDS; i++) {
        if (views.at[i].rank > 1) {
            narrow(&views.at[i], 0, sample, 1);
        }
    }
    views.at[1] = pick_axes(&views.at[1], (const int[]){1, 2, 3, 4});
    return views;
}

typedef struct place {
    int64_t group;
    int64_t tile[2];
} place;

static place place_of(const tn_call *call, int64_t piece) {
    const int64_t *filter = tn_conv_operands_of(call).w->shape;
    return (place){piece / filter[2] / filter[1],
                   {piece / filter[2] % filter[1], piece % filter[2]}};
}

static tn_tensor_desc patch_at(const tn_call *call, int64_t index) {
    const pieces_state *state = call->state;
    tn_tensor_desc patch = state->patch;
    patch.data = tn_workspace_floats(call, state->patches_offset) +
                 index * tn_round_up(tn_desc_count(&patch), 16);
    return patch;
}

static tn_views tile_views(const tn_call *call, int64_t piece, const tn_tensor_desc *patch) {
    const pieces_state *state = call->state;
    tn_conv_operands given = tn_conv_operands_of(call);
    place at = place_of(call, piece);
    tn_tensor_desc w = *given.w;
    tn_tensor_desc y = *given.y;
    narrow(&w, 0, at.group, 1);
    narrow(&y, 1, at.group, w.shape[6]);
    for (int axis = 0; axis < 2; axis++) {
        narrow(&w, 1 + axis, at.tile[axis], 1);
        narrow(&y, 2 + axis, at.tile[axis], state->tile[axis]);
    }
    tn_views views = {0};
    tn_conv_operands inner = tn_conv_operands_of(&(tn_call){
        .params = &state->params, .inputs = views.at, .outputs = &views.at[TN_DELEGATE_OUTPUT]});
    *inner.x = *patch;
    *inner.w = pick_axes(&w, (const int[]){6, 3, 4, 5});
    *inner.y = y;
    return views;
}

/* Where a tile's patch starts in x, on the height or the width. */
static int64_t patch_start(const pieces_state *state, int axis, int64_t tile) {
    return tile * state->tile[axis] * state->window.strides[1 + axis] -
           state->window.pads_begin[1 + axis];
}

/* Narrows x and a patch to what they have in common, or returns false if that is nothing. */
static bool intersect(const pieces_state *state, int axis, int64_t tile, tn_tensor_desc *x,
                      tn_tensor_desc *patch) {
    int64_t start = patch_start(state, axis, tile);
    int64_t first = tn_max(start, 0);
    int64_t length = tn_min(start + patch->shape[2 + axis], x->shape[2 + axis]) - first;
    if (length > 0) {
        tn_desc_narrow(x, 2 + axis, first, length);
        tn_desc_narrow(patch, 2 + axis, first - start, length);
    }
    return length > 0;
}

static void fill_patch(const tn_call *call, const tn_threads *threads, int64_t piece,
                       const tn_tensor_desc *patch) {
    place at = place_of(call, piece);
    tn_tensor_desc x = call->inputs[0];
    tn_tensor_desc inside = *patch;
    narrow(&x, 1, at.group, patch->shape[1]);
    bool meet = intersect(call->state, 0, at.tile[0], &x, &inside) &&
                intersect(call->state, 1, at.tile[1], &x, &inside);
    if (!meet || !tn_desc_same_shape(&inside, patch)) {
        memset(patch->data, 0, tn_desc_bytes(patch));
    }
    if (meet) {
        tn_relayout(threads, &inside, &x);
    }
}

static tn_status prepare_tiles(tn_call *call, pieces_state *state) {
    tn_conv_operands given = tn_conv_operands_of(call);
    const tn_window *window = &state->window;
    state->params.group = 1;
    state->params.window.auto_pad = TN_PAD_VALID;
    state->patch = *given.x;
    state->patch.data = NULL;
    state->patch.shape[1] = given.w->shape[3];
    for (int axis = 0; axis < 2; axis++) {
        state->params.window.pads_begin[axis] = state->params.window.pads_end[axis] = 0;
        state->tile[axis] = window->output[1 + axis] / given.w->shape[1 + axis];
        state->patch.shape[2 + axis] =
            (state->tile[axis] - 1) * window->strides[1 + axis] +
            (window->kernel[1 + axis] - 1) * window->dilations[1 + axis] + 1;
    }
    tn_tensor_desc all = state->patch;
    int64_t patches = state->params.role == TN_CONV_BACKWARD_DATA ? state->count : state->workers;
    all.shape[all.rank++] = patches;
    TN_TRY(tn_desc_check_shape(&all));
    tn_desc_set_channels_last(&state->patch);
    state->patches_offset =
        tn_reserve_floats(call, patches * tn_round_up(tn_desc_count(&state->patch), 16));
    return TN_OK;
}

tn_status tn_conv_pieces_prepare(tn_call *call) {
    static const tn_threads one_thread = {1, NULL};
    static const tn_algorithm *const algorithms[] = {
        [TN_CONV_FORWARD] = tn_conv_forward_algorithms,
        [TN_CONV_BACKWARD_DATA] = tn_conv_data_algorithms,
        [TN_CONV_BACKWARD_FILTER] = tn_conv_filter_algorithms};
    int64_t count = tn_desc_extent(tn_conv_operands_of(call).w, 0, is_tiled(call) ? 3 : 1);
    int64_t threads = (int64_t)call->threads->count;
    size_t workers = count % threads == 0 || count >= 4 * threads ? (size_t)threads : 1;
    pieces_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    tn_delegate *delegates = tn_region_allocate(call->region, workers, sizeof *delegates);
    tn_status *results = tn_region_allocate(call->region, workers, sizeof *results);
    if (!state || !delegates || !results) {
        return TN_OUT_OF_MEMORY;
    }
    *state = (pieces_state){.params = *(const tn_conv_params *)call->params,
                            .window = tn_conv_window(call),
                            .count = count,
                            .delegates = delegates,
                            .results = results,
                            .workers = (int64_t)workers};
    state->params.sharing = TN_FILTER_SHARED;
    if (state->params.role != TN_CONV_BACKWARD_FILTER) {
        tn_desc_set_channels_last(&call->outputs[0]);
    }
    TN_TRY(is_tiled(call) ? prepare_tiles(call, state) : TN_OK);
    tn_views views = is_tiled(call) ? tile_views(call, 0, &state->patch) : sample_views(call, 0);
    for (size_t i = 0; i < workers; i++) {
        tn_delegate_init(&delegates[i], call, &state->params, &views);
        delegates[i].call.threads = workers > 1 ? &one_thread : call->threads;
        TN_TRY(tn_delegate_prepare(&delegates[i], call, algorithms[state->params.role]));
        tn_delegate_reserve_copies(&delegates[i], call, &views);
    }
    return TN_OK;
}

static void run_piece(void *argument, size_t index, size_t worker) {
    const tn_call *call = argument;
    const pieces_state *state = call->state;
    tn_delegate *delegate = &state->delegates[worker];
    int64_t piece = (int64_t)index;
    bool writes_patch = state->params.role == TN_CONV_BACKWARD_DATA;
    tn_views views;
    if (is_tiled(call)) {
        tn_tensor_desc patch = patch_at(call, writes_patch ? piece : (int64_t)worker);
        if (!writes_patch) {
            fill_patch(call, delegate->call.threads, piece, &patch);
        }
        views = tile_views(call, piece, &patch);
    } else {
        views = sample_views(call, piece);
    }
    tn_status status = tn_delegate_run(delegate, call, &views);
    state->results[worker] = status == TN_OK ? state->results[worker] : status;
}

/* Adds one row of each patch of one row of tiles to a row of dx. */
static void add_patch_rows(const tn_call *call, int64_t first_piece, int64_t offset, float *dx) {
    const pieces_state *state = call->state;
    const int64_t *shape = call->outputs[0].shape;
    int64_t channels = state->patch.shape[1];
    bool joined = channels == shape[1];
    for (int64_t tile = 0; tile < call->inputs[0].shape[2]; tile++) {
        const float *row = (const float *)patch_at(call, first_piece + tile).data + offset;
        int64_t start = patch_start(state, 1, tile);
        int64_t end = tn_min(start + state->patch.shape[3], shape[3]);
        for (int64_t column = tn_max(start, 0); column < end; column = joined ? end : column + 1) {
            float *restrict to = dx + column * shape[1];
            const float *from = row + (column - start) * channels;
            for (int64_t i = 0, count = (joined ? end - column : 1) * channels; i < count; i++) {
                to[i] += from[i];
            }
        }
    }
}

static void add_patches(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const pieces_state *state = call->state;
    const int64_t *shape = call->outputs[0].shape;
    const int64_t *filter = call->inputs[0].shape;
    const int64_t *patch = state->patch.shape;
    for (int64_t row = begin; row < end; row++) {
        float *dx = (float *)call->outputs[0].data + row * shape[3] * shape[1];
        memset(dx, 0, (size_t)(shape[3] * shape[1]) * sizeof(float));
        for (int64_t tile = 0; tile < filter[1]; tile++) {
            int64_t within = row % shape[2] - patch_start(state, 0, tile);
            for (int64_t group = 0; within >= 0 && within < patch[2] && group < filter[0];
                 group++) {
                add_patch_rows(call, (group * filter[1] + tile) * filter[2],
                               (row / shape[2] * patch[2] + within) * patch[3] * patch[1],
                               dx + group * patch[1]);
            }
        }
    }
}

tn_status tn_conv_pieces_run(const tn_call *call) {
    const pieces_state *state = call->state;
    memset(state->results, 0, (size_t)state->workers * sizeof *state->results);
    tn_parallel_for(state->workers > 1 ? call->threads : NULL, (size_t)state->count, run_piece,
                    (void *)call);
    for (int64_t i = 0; i < state->workers; i++) {
        TN_TRY(state->results[i]);
    }
    if (state->params.role == TN_CONV_BACKWARD_DATA) {
        const int64_t *shape = call->outputs[0].shape;
        tn_parallel_ranges(call->threads, shape[0] * shape[2],
                           tn_ceil_div(GRAIN, shape[1] * shape[3]), add_patches, (void *)call);
    }
    return TN_OK;
}
