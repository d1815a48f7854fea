/* Resize sees its operands, in their order in memory, as rows of columns of `inner` elements. The
 * columns are the last axis that changes. An output row is made in two steps that stay in the
 * cache: the input rows under it are blended into one, and then that one's columns. */
#include "base/checked.h"
#include "kernels/pad.h"
#include "ops/resize_taps.h"
#include "ops/staged.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"
#include "tensor/transpose.h"

enum {
    PIECE_ELEMENTS = 8192,
    /* Where a column is one element, so many rows are transposed to fill the vectors. */
    BAND_ROWS = 32
};

typedef struct resized_axis {
    int64_t size; /* in the output */
    int64_t stride;
    tn_resize_taps taps; /* null terms if it is kept */
} resized_axis;

typedef struct resizing {
    int outer_count;
    resized_axis outer[TN_MAX_RANK];
    resized_axis columns;
    int64_t rows;
    int64_t inner;
    int64_t band;  /* the rows in a piece of work */
    int64_t width; /* and its columns */
    bool doubles;  /* each column, of four bytes, is taken twice */
    /* Each piece's input columns. Its terms count from the first. */
    int64_t *firsts;
    int64_t *spans;
    /* The positions on each axis that are not extrapolated. */
    int64_t inside[TN_MAX_RANK][2];
    tn_staged x;
    tn_staged y;
    tn_per_thread row_terms;
    tn_per_thread buffers[2];
} resizing;

static bool is_outside(const tn_call *call, const tn_resize_axis *axis, int64_t position) {
    double at = tn_resize_source(call->params, axis, position);
    return at < 0 || at > (double)(axis->input - 1);
}

static void find_inside(const tn_call *call, const tn_resize_axis *axis, int64_t inside[2]) {
    inside[0] = 0;
    inside[1] = axis->output;
    if (((const tn_resize_params *)call->params)->coordinates == TN_TF_CROP_AND_RESIZE) {
        while (inside[0] < inside[1] && is_outside(call, axis, inside[0])) {
            inside[0]++;
        }
        while (inside[0] < inside[1] && is_outside(call, axis, inside[1] - 1)) {
            inside[1]--;
        }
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

/* Sets all but the pieces. If no axis changes, the columns have no terms. */
static tn_status prepare_axes(tn_call *call) {
    resizing *state = call->state;
    tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc given = *x;
    tn_resize_axis axes[TN_MAX_RANK];
    int order[TN_MAX_RANK];
    tn_resize_call_axes(call, axes);
    tn_desc_memory_order(&given, order);
    int64_t input_stride = 1;
    int64_t output_stride = 1;
    state->rows = 1;
    state->inner = 1;
    for (int i = x->rank - 1; i >= 0; i--) {
        const tn_resize_axis *axis = &axes[order[i]];
        bool kept = tn_resize_keeps_axis(axis);
        resized_axis next = {.size = axis->output, .stride = input_stride};
        TN_TRY(kept ? TN_OK : tn_resize_taps_make(call, axis, input_stride, &next.taps));
        if (state->columns.taps.terms) {
            state->outer[state->outer_count] = next;
            state->outer_count += !kept || axis->output > 1;
            state->rows *= axis->output;
        } else {
            state->columns = next;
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

/* A piece of work, whose first element is `offset` into the output. */
typedef struct piece {
    int64_t row;
    int64_t rows;
    int64_t part; /* of the row */
    int64_t column;
    int64_t columns;
    int64_t offset;
} piece;

static int64_t count_parts(const resizing *state) {
    return tn_ceil_div(state->columns.size, state->width);
}

static piece piece_at(const resizing *state, int64_t index) {
    int64_t parts = count_parts(state);
    piece at = {.row = index / parts * state->band, .part = index % parts};
    at.rows = tn_min(state->band, state->rows - at.row);
    at.column = at.part * state->width;
    at.columns = tn_min(state->width, state->columns.size - at.column);
    at.offset = (at.row * state->columns.size + at.column) * state->inner;
    return at;
}

static void run_pieces(const tn_call *call, tn_range_function task) {
    const resizing *state = call->state;
    if (!state->columns.taps.terms) {
        tn_relayout(call->threads, &call->outputs[0], &call->inputs[0]);
        return;
    }
    tn_staged_load(call, state->x, &call->inputs[0]);
    tn_parallel_ranges(call->threads, tn_ceil_div(state->rows, state->band) * count_parts(state),
                       tn_ceil_div(PIECE_ELEMENTS, state->band * state->width * state->inner), task,
                       (void *)call);
    tn_staged_store(call, state->y, &call->outputs[0]);
    extrapolate(call);
}

/* The input rows under an output row: each combination of the outer axes' taps. */
static int64_t find_row_terms(const resizing *state, int64_t row, tn_term *terms) {
    int64_t count = 1;
    terms[0] = (tn_term){0, 1};
    for (const resized_axis *axis = state->outer; axis < state->outer + state->outer_count;
         axis++) {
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
    if (!state->columns.taps.terms) {
        return TN_OK;
    }
    state->x = state->y = tn_stage(call, &call->inputs[0], call->inputs[0].dtype);
    state->width = tn_min(state->columns.size, tn_ceil_div(PIECE_ELEMENTS, state->inner));
    state->band = tn_max(PIECE_ELEMENTS / (state->width * state->inner), 4);
    state->doubles = state->inner == 1 && tn_dtype_size(state->x.dtype) == sizeof(uint32_t) &&
                     state->columns.size % 2 == 0;
    for (int64_t i = 0; state->doubles && i < state->columns.size; i++) {
        state->doubles = state->columns.taps.terms[i].offset == i / 2;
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

static void double_columns(char *restrict y, const char *restrict x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(y + 8 * i, x + 4 * i, 4);
        memcpy(y + 8 * i + 4, x + 4 * i, 4);
    }
}

static void pick_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const resizing *state = call->state;
    int64_t size = (int64_t)tn_dtype_size(call->inputs[0].dtype);
    int64_t pitch = state->columns.size * state->inner * size;
    for (int64_t index = begin; index < end; index++) {
        piece at = piece_at(state, index);
        char *y = tn_desc_element(&call->outputs[0], at.offset);
        int64_t previous = -1;
        for (int64_t i = 0; i < at.rows; i++, y += pitch) {
            tn_term source;
            find_row_terms(state, at.row + i, &source);
            if (source.offset == previous) {
                memcpy(y, y - pitch, (size_t)(at.columns * state->inner * size));
            } else if (state->doubles) {
                double_columns(y, tn_desc_element(&call->inputs[0], source.offset + at.column / 2),
                               at.columns / 2);
            } else {
                pick_columns(y, tn_desc_element(&call->inputs[0], source.offset),
                             state->columns.taps.terms + at.column, at.columns, size, state->inner);
            }
            previous = source.offset;
        }
    }
}

static tn_status nearest_run(const tn_call *call) {
    run_pieces(call, pick_pieces);
    return TN_OK;
}

/* Finds the elements of an input row that each part reads, and gives the most. */
static int64_t localize_terms(resizing *state) {
    const tn_resize_taps *taps = &state->columns.taps;
    int64_t longest = 0;
    for (int64_t part = 0; part < count_parts(state); part++) {
        piece at = piece_at(state, part);
        tn_term *begin = taps->terms + taps->starts[at.column];
        tn_term *end = taps->terms + taps->starts[at.column + at.columns];
        int64_t low = begin->offset;
        int64_t high = low;
        for (const tn_term *term = begin; term < end; term++) {
            low = tn_min(low, term->offset);
            high = tn_max(high, term->offset);
        }
        for (tn_term *term = begin; term < end; term++) {
            term->offset = (term->offset - low) * state->band;
        }
        state->firsts[part] = low;
        state->spans[part] = high - low + state->inner;
        longest = tn_max(longest, state->spans[part]);
    }
    return longest;
}

static tn_status blend_prepare(tn_call *call) {
    resizing *state = call->state;
    TN_TRY(prepare_axes(call));
    if (!state->columns.taps.terms) {
        return TN_OK;
    }
    tn_dtype dtype = tn_blend_type(call->inputs[0].dtype);
    state->x = tn_stage(call, &call->inputs[0], dtype);
    state->y = tn_stage(call, &call->outputs[0], dtype);
    state->band = state->inner == 1 ? tn_min(state->rows, BAND_ROWS) : 1;
    int64_t length = state->band * state->inner;
    state->width = tn_min(state->columns.size, tn_ceil_div(PIECE_ELEMENTS, length));
    state->firsts =
        tn_region_allocate(call->region, 2 * (size_t)count_parts(state), sizeof(int64_t));
    if (!state->firsts) {
        return TN_OUT_OF_MEMORY;
    }
    state->spans = state->firsts + count_parts(state);
    int64_t room = tn_max(localize_terms(state), state->inner == 1 ? state->width : 0);
    int64_t row_terms = 1;
    for (int i = 0; i < state->outer_count; i++) {
        row_terms *= tn_max(state->outer[i].taps.most, 1);
    }
    state->row_terms = tn_reserve_per_thread(call, row_terms, sizeof(tn_term));
    for (int i = 0; i < (state->band > 1 ? 2 : 1); i++) {
        state->buffers[i] = tn_reserve_per_thread(call, room * state->band, tn_dtype_size(dtype));
    }
    return TN_OK;
}

static void blend_piece(const tn_call *call, piece at, size_t thread) {
    const resizing *state = call->state;
    tn_dtype dtype = state->x.dtype;
    int64_t size = (int64_t)tn_dtype_size(dtype);
    int64_t span = state->spans[at.part];
    const char *x = tn_staged_data(call, state->x, call->inputs) + state->firsts[at.part] * size;
    char *y = tn_staged_data(call, state->y, call->outputs) + at.offset * size;
    char *rows = tn_per_thread_data(call, state->buffers[0], thread);
    tn_term *terms = tn_per_thread_data(call, state->row_terms, thread);
    tn_blend across = {state->columns.taps.terms, state->columns.taps.starts + at.column,
                       at.columns, state->band * state->inner, false};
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
    tn_transpose(&(tn_transpose_block){y, rows, state->columns.size * size, at.rows * size, at.rows,
                                       at.columns},
                 size);
}

static void blend_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    for (int64_t index = begin; index < end; index++) {
        blend_piece(call, piece_at(call->state, index), thread);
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
