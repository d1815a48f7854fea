/* Resize sees its operands, in their order in memory, as rows of columns of `inner` elements. The
 * columns are the last axis that changes. An output row is made in two steps that stay in the
 * cache: the input rows under it are blended into one, and then that one's columns. The columns'
 * taps are found a part of a row at a time, so that a long signal needs no long table. */
#include "base/checked.h"
#include "kernels/pad.h"
#include "ops/resize_taps.h"
#include "ops/staged.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"
#include "tensor/transpose.h"

#include <math.h>

enum {
    PIECE_ELEMENTS = 8192,
    /* Where a column is one element, so many rows are transposed to fill the vectors. */
    BAND_ROWS = 32
};

typedef struct outer_axis {
    int64_t size; /* in the output */
    int64_t stride;
    tn_resize_taps taps; /* null terms if it is kept */
} outer_axis;

typedef struct resizing {
    int outer_count;
    outer_axis outer[TN_MAX_RANK];
    tn_resize_axis columns; /* with no output if no axis changes */
    int64_t rows;
    int64_t inner;
    int64_t row_taps; /* at most */
    int64_t band;     /* the rows in a piece of work */
    int64_t width;    /* and its columns */
    /* The positions on each axis that are not extrapolated. */
    int64_t inside[TN_MAX_RANK][2];
    tn_staged x;
    tn_staged y;
    tn_per_thread column_terms;
    tn_per_thread column_starts;
    tn_per_thread row_terms;
    tn_per_thread buffers[2];
} resizing;

/* The first position from which on a source is outside the input on one side, or else no longer is.
 * It bisects, since the output may yet be refused as too large. */
static int64_t find_crossing(const tn_call *call, const tn_resize_axis *axis, bool below,
                             bool leaves) {
    int64_t first = 0;
    for (int64_t end = axis->output; first < end;) {
        const int64_t middle = first + (end - first) / 2;
        const double at = tn_resize_source(call->params, axis, middle);
        if ((below ? at < 0 : at > (double)(axis->input - 1)) == leaves) {
            end = middle;
        } else {
            first = middle + 1;
        }
    }
    return first;
}

static void find_inside(const tn_call *call, const tn_resize_axis *axis, int64_t inside[2]) {
    inside[0] = 0;
    inside[1] = axis->output;
    if (((const tn_resize_params *)call->params)->coordinates == TN_TF_CROP_AND_RESIZE) {
        const bool rises = tn_resize_source(call->params, axis, 0) <=
                           tn_resize_source(call->params, axis, axis->output - 1);
        inside[0] = find_crossing(call, axis, rises, false);
        inside[1] = tn_max(inside[0], find_crossing(call, axis, !rises, true));
    }
}

static void extrapolate(const tn_call *call) {
    const resizing *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_scalar value;
    tn_convert(y->dtype, &value, TN_F32,
               &((const tn_resize_params *)call->params)->extrapolation_value, 1);
    for (int axis = 0; axis < y->rank; axis++) {
        const int64_t bounds[] = {0, state->inside[axis][0], state->inside[axis][1],
                                  y->shape[axis]};
        for (int side = 0; side < 4; side += 2) {
            if (bounds[side] < bounds[side + 1]) {
                tn_tensor_desc border = *y;
                tn_desc_narrow(&border, axis, bounds[side], bounds[side + 1] - bounds[side]);
                tn_fill(call->threads, &border, &value);
            }
        }
    }
}

static tn_status add_outer_axis(tn_call *call, const tn_resize_axis *axis, int64_t stride) {
    resizing *state = call->state;
    outer_axis *added = &state->outer[state->outer_count];
    *added = (outer_axis){.size = axis->output, .stride = stride};
    state->rows *= axis->output;
    if (tn_resize_keeps_axis(axis)) {
        state->outer_count += axis->output > 1;
        return TN_OK;
    }
    int64_t most = tn_resize_most_taps(call->params, axis);
    added->taps = (tn_resize_taps){
        tn_region_allocate(call->region, (size_t)axis->output, (size_t)most * sizeof(tn_term)),
        tn_region_allocate(call->region, (size_t)axis->output + 1, sizeof(int64_t))};
    if (!added->taps.terms || !added->taps.starts) {
        return TN_OUT_OF_MEMORY;
    }
    tn_resize_find_taps(call->params, axis, 0, axis->output, stride, added->taps);
    state->outer_count++;
    state->row_taps *= most;
    return TN_OK;
}

static tn_status prepare_axes(tn_call *call) {
    resizing *state = call->state;
    tn_tensor_desc *x = &call->inputs[0];
    tn_resize_axis axes[TN_MAX_RANK];
    int order[TN_MAX_RANK];
    tn_resize_call_axes(call, axes);
    tn_desc_memory_order(x, order);
    int64_t input_stride = 1;
    int64_t output_stride = 1;
    state->rows = state->inner = state->row_taps = 1;
    for (int i = x->rank - 1; i >= 0; i--) {
        const tn_resize_axis *axis = &axes[order[i]];
        if (state->columns.output) {
            TN_TRY(add_outer_axis(call, axis, input_stride));
        } else if (!tn_resize_keeps_axis(axis)) {
            state->columns = *axis;
            state->inner = input_stride;
        }
        find_inside(call, axis, state->inside[order[i]]);
        x->strides[order[i]] = input_stride;
        call->outputs[0].strides[order[i]] = output_stride;
        input_stride *= axis->input;
        output_stride *= axis->output;
    }
    return TN_OK;
}

/* Pieces are `width` columns wide, or less if the rows are. */
static void prepare_pieces(tn_call *call, tn_dtype dtype, int64_t width) {
    resizing *state = call->state;
    state->x = tn_stage(call, &call->inputs[0], dtype);
    state->y = tn_stage(call, &call->outputs[0], dtype);
    state->width = tn_min(state->columns.output, width);
    state->column_terms = tn_reserve_per_thread(
        call, state->width * tn_resize_most_taps(call->params, &state->columns), sizeof(tn_term));
    state->column_starts = tn_reserve_per_thread(call, state->width + 1, sizeof(int64_t));
}

/* A piece of work. Those with the same columns follow each other, and share their taps. */
typedef struct piece {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
    int64_t offset; /* of its first element in the output */
    tn_resize_taps taps;
} piece;

/* Moves on to a piece, and tells whether it has found new taps. `at` is zeroed at first. */
static bool enter_piece(const tn_call *call, int64_t index, size_t thread, piece *at) {
    const resizing *state = call->state;
    int64_t bands = tn_ceil_div(state->rows, state->band);
    at->row = index % bands * state->band;
    at->rows = tn_min(state->band, state->rows - at->row);
    at->column = index / bands * state->width;
    at->columns = tn_min(state->width, state->columns.output - at->column);
    at->offset = (at->row * state->columns.output + at->column) * state->inner;
    if (at->taps.terms && at->row > 0) {
        return false;
    }
    at->taps = (tn_resize_taps){tn_per_thread_data(call, state->column_terms, thread),
                                tn_per_thread_data(call, state->column_starts, thread)};
    tn_resize_find_taps(call->params, &state->columns, at->column, at->columns, state->inner,
                        at->taps);
    return true;
}

static void run_pieces(const tn_call *call, tn_range_function task) {
    const resizing *state = call->state;
    if (!state->columns.output) {
        tn_relayout(call->threads, &call->outputs[0], &call->inputs[0]);
        return;
    }
    int64_t parts = tn_ceil_div(state->columns.output, state->width);
    tn_staged_load(call, state->x, &call->inputs[0]);
    tn_parallel_ranges(call->threads, tn_ceil_div(state->rows, state->band) * parts,
                       tn_ceil_div(PIECE_ELEMENTS, state->band * state->width * state->inner), task,
                       (void *)call);
    tn_staged_store(call, state->y, &call->outputs[0]);
    extrapolate(call);
}

/* The input rows under an output row: each combination of the outer axes' taps. */
static int64_t find_row_terms(const resizing *state, int64_t row, tn_term *terms) {
    int64_t count = 1;
    terms[0] = (tn_term){0, 1};
    for (const outer_axis *axis = state->outer; axis < state->outer + state->outer_count; axis++) {
        int64_t position = row % axis->size;
        row /= axis->size;
        tn_term kept = {position * axis->stride, 1};
        const tn_term *taps = &kept;
        int64_t tap_count = 1;
        if (axis->taps.terms) {
            taps = axis->taps.terms + axis->taps.starts[position];
            tap_count = axis->taps.starts[position + 1] - axis->taps.starts[position];
        }
        count = tn_multiply_terms(terms, count, taps, tap_count);
    }
    return count;
}

static bool is_nearest(const tn_call *call) {
    return ((const tn_resize_params *)call->params)->mode == TN_RESIZE_NEAREST;
}

static tn_status nearest_prepare(tn_call *call) {
    resizing *state = call->state;
    TN_TRY(prepare_axes(call));
    if (state->columns.output) {
        prepare_pieces(call, call->inputs[0].dtype,
                       tn_ceil_div(PIECE_ELEMENTS, tn_max(state->inner, 4)));
        state->band = tn_max(PIECE_ELEMENTS / (state->width * state->inner), 4);
    }
    return TN_OK;
}

static inline __attribute__((always_inline)) void pick_sized(char *restrict y, const char *x,
                                                             const tn_term *terms, int64_t count,
                                                             int64_t element_size, int64_t bytes) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(y + i * bytes, x + terms[i].offset * element_size, (size_t)bytes);
    }
}

static void pick_columns(char *y, const char *x, const tn_term *terms, int64_t count,
                         int64_t element_size, int64_t inner) {
    switch (inner == 1 ? element_size : 0) {
    case 1:
        pick_sized(y, x, terms, count, 1, 1);
        break;
    case 2:
        pick_sized(y, x, terms, count, 2, 2);
        break;
    case 4:
        pick_sized(y, x, terms, count, 4, 4);
        break;
    case 8:
        pick_sized(y, x, terms, count, 8, 8);
        break;
    default:
        pick_sized(y, x, terms, count, element_size, inner * element_size);
    }
}

/* Whether each of some neighbouring elements is taken twice. */
static bool is_doubling(const tn_term *terms, int64_t count) {
    bool doubles = count % 2 == 0;
    for (int64_t i = 0; doubles && i < count; i++) {
        doubles = terms[i].offset == terms[0].offset + i / 2;
    }
    return doubles;
}

static void double_columns(char *restrict y, const char *restrict x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(y + 8 * i, x + 4 * i, 4);
        memcpy(y + 8 * i + 4, x + 4 * i, 4);
    }
}

static void pick_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const resizing *state = call->state;
    int64_t size = (int64_t)tn_dtype_size(call->inputs[0].dtype);
    int64_t pitch = state->columns.output * state->inner * size;
    piece at = {0};
    bool doubles = false;
    for (int64_t index = begin; index < end; index++) {
        if (enter_piece(call, index, thread, &at)) {
            doubles = size == 4 && state->inner == 1 && is_doubling(at.taps.terms, at.columns);
        }
        char *y = tn_desc_element(&call->outputs[0], at.offset);
        int64_t previous = -1;
        for (int64_t i = 0; i < at.rows; i++, y += pitch) {
            tn_term source;
            find_row_terms(state, at.row + i, &source);
            if (source.offset == previous) {
                memcpy(y, y - pitch, (size_t)(at.columns * state->inner * size));
            } else if (doubles) {
                double_columns(
                    y, tn_desc_element(&call->inputs[0], source.offset + at.taps.terms->offset),
                    at.columns / 2);
            } else {
                pick_columns(y, tn_desc_element(&call->inputs[0], source.offset), at.taps.terms,
                             at.columns, size, state->inner);
            }
            previous = source.offset;
        }
    }
}

static tn_status nearest_run(const tn_call *call) {
    run_pieces(call, pick_pieces);
    return TN_OK;
}

/* The most elements of an input row that a piece reads. Sources are evenly spaced. */
static int64_t longest_span(const tn_call *call) {
    const resizing *state = call->state;
    const tn_resize_axis *axis = &state->columns;
    if (((const tn_resize_params *)call->params)->coordinates == TN_TF_CROP_AND_RESIZE) {
        /* Far from the input, rounding spaces them unevenly. */
        return axis->input * state->inner;
    }
    double distance = fabs(tn_resize_source(call->params, axis, state->width - 1) -
                           tn_resize_source(call->params, axis, 0));
    double span = distance + (double)tn_resize_most_taps(call->params, axis) + 2;
    return (int64_t)fmin(span, (double)axis->input) * state->inner;
}

static tn_status blend_prepare(tn_call *call) {
    resizing *state = call->state;
    TN_TRY(prepare_axes(call));
    if (!state->columns.output) {
        return TN_OK;
    }
    tn_dtype dtype = tn_blend_type(call->inputs[0].dtype);
    state->band = state->inner == 1 ? tn_min(state->rows, BAND_ROWS) : 1;
    prepare_pieces(call, dtype, tn_ceil_div(PIECE_ELEMENTS, tn_max(state->band * state->inner, 4)));
    int64_t room = tn_max(longest_span(call), state->inner == 1 ? state->width : 0);
    state->row_terms = tn_reserve_per_thread(call, state->row_taps, sizeof(tn_term));
    for (int i = 0; i < (state->band > 1 ? 2 : 1); i++) {
        state->buffers[i] = tn_reserve_per_thread(call, room * state->band, tn_dtype_size(dtype));
    }
    return TN_OK;
}

static void blend_piece(const tn_call *call, piece at, tn_span read, size_t thread) {
    const resizing *state = call->state;
    tn_dtype dtype = state->x.dtype;
    int64_t size = (int64_t)tn_dtype_size(dtype);
    int64_t span = read.length;
    const char *x = tn_staged_data(call, state->x, call->inputs) + read.first * size;
    char *y = tn_staged_data(call, state->y, call->outputs) + at.offset * size;
    char *rows = tn_per_thread_data(call, state->buffers[0], thread);
    tn_term *terms = tn_per_thread_data(call, state->row_terms, thread);
    tn_blend across = {at.taps.terms, at.taps.starts, at.columns, state->band * state->inner,
                       false};
    for (int64_t i = 0; i < at.rows; i++) {
        const int64_t starts[] = {0, find_row_terms(state, at.row + i, terms)};
        if (state->band == 1 && starts[1] == 1 && terms->weight == 1) {
            tn_blend_run(dtype, y, x + terms->offset * size, &across);
            return;
        }
        tn_blend_run(dtype, rows + i * span * size, x, &(tn_blend){terms, starts, 1, span, false});
    }
    if (state->band == 1) {
        tn_blend_run(dtype, y, rows, &across);
        return;
    }
    char *columns = tn_per_thread_data(call, state->buffers[1], thread);
    across.length = at.rows;
    tn_transpose(
        &(tn_transpose_block){columns, rows, state->band * size, span * size, span, at.rows}, size);
    tn_blend_run(dtype, rows, columns, &across);
    tn_transpose(&(tn_transpose_block){y, rows, state->columns.output * size, at.rows * size,
                                       at.rows, at.columns},
                 size);
}

static void blend_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const resizing *state = call->state;
    piece at = {0};
    tn_span read = {0};
    for (int64_t index = begin; index < end; index++) {
        if (enter_piece(call, index, thread, &at)) {
            read = tn_localize_terms(at.taps.terms, at.taps.starts[at.columns], state->band);
            read.length += state->inner - 1;
        }
        blend_piece(call, at, read, thread);
    }
}

static bool is_blended(const tn_call *call) {
    return !is_nearest(call);
}

static tn_status blend_run(const tn_call *call) {
    run_pieces(call, blend_pieces);
    return TN_OK;
}

const tn_algorithm tn_resize_algorithms[] = {
    {.name = "nearest",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(resizing),
     .usable = is_nearest,
     .prepare = nearest_prepare,
     .run = nearest_run},
    {.name = "separable",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(resizing),
     .usable = is_blended,
     .prepare = blend_prepare,
     .run = blend_run},
    {0},
};
