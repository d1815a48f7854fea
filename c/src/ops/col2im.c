/* Col2Im: adds blocks back into the image that they were cut from. */
#include "ops/checks.h"
#include "ops/staged.h"
#include "ops/window.h"

#include <inttypes.h>

enum {
    COLUMNS,
    IMAGE_SHAPE,
    BLOCK_SHAPE
};

#define GRAIN 16384

static tn_status parse(const tn_node *node, void *params) {
    return tn_window_parse(node, params);
}

/* Sets as much of the output's shape as the inputs tell, and the window if they tell all. */
static tn_status resolve(const tn_call *call, tn_tensor_desc *y, tn_window *window) {
    const tn_tensor_desc *x = &call->inputs[COLUMNS];
    tn_tensor_desc image;
    tn_tensor_desc block;
    TN_TRY(tn_require_rank(call, COLUMNS, 3, 3));
    TN_TRY(tn_read_shape(call, IMAGE_SHAPE, &image));
    TN_TRY(tn_read_shape(call, BLOCK_SHAPE, &block));
    if (image.rank == TN_UNKNOWN || block.rank == TN_UNKNOWN) {
        return TN_OK;
    }
    if (image.rank != block.rank) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "block_shape has %d entries; expected %d, as image_shape",
                       block.rank, image.rank);
    }
    TN_TRY(tn_set_rank(y, image.rank + 2));
    y->shape[0] = x->shape[0];
    memcpy(y->shape + 2, image.shape, (size_t)image.rank * sizeof *image.shape);
    TN_TRY(tn_desc_check_partial(y));
    TN_TRY(tn_window_resolve(call->params, y, block.shape, window));
    tn_tensor_desc blocks;
    tn_window_output_shape(window, y, 1, &blocks);
    if (!call->inputs[IMAGE_SHAPE].data || !call->inputs[BLOCK_SHAPE].data ||
        x->shape[1] == TN_UNKNOWN || x->shape[2] == TN_UNKNOWN) {
        return TN_OK;
    }
    int64_t taps = tn_known_extent(&block, 0, block.rank);
    int64_t count = tn_known_extent(&blocks, 2, blocks.rank);
    if (taps == TN_UNKNOWN || x->shape[1] % taps != 0 || x->shape[2] != count) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the input is %s; expected a multiple of %" PRId64 " rows of %" PRId64
                       " blocks",
                       tn_desc_format(x).text, taps, count);
    }
    y->shape[1] = x->shape[1] / taps;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    tn_window window;
    return resolve(call, &call->outputs[0], &window);
}

typedef struct folding {
    tn_window window;
    tn_staged x;
    tn_staged y;
} folding;

static tn_status prepare(tn_call *call) {
    folding *state = call->state;
    tn_tensor_desc y = call->outputs[0];
    tn_dtype dtype = !tn_dtype_is_float(y.dtype) ? TN_U64 : y.dtype == TN_F64 ? TN_F64 : TN_F32;
    state->x = tn_stage(call, &call->inputs[COLUMNS], dtype);
    state->y = tn_stage(call, &y, dtype);
    return resolve(call, &y, &state->window);
}

#define ADD_ROW(type)                                                                              \
    for (int64_t i = 0; i < count; i++) {                                                          \
        ((type *)y)[i * step] += ((const type *)x)[i];                                             \
    }

static void add_row(tn_dtype dtype, void *restrict y, int64_t step, const void *restrict x,
                    int64_t count) {
    if (dtype == TN_F32) {
        ADD_ROW(float)
    } else if (dtype == TN_F64) {
        ADD_ROW(double)
    } else {
        ADD_ROW(uint64_t)
    }
}

/* Adds one element of every block. */
static void add_tap(const folding *state, char *y, const char *x, int64_t tap) {
    const tn_window *window = &state->window;
    int64_t size = (int64_t)tn_dtype_size(state->y.dtype);
    int64_t shift[TN_WINDOW_RANK];
    int64_t first[TN_WINDOW_RANK]; /* the blocks in which it falls on the image */
    int64_t end[TN_WINDOW_RANK];
    for (int axis = TN_WINDOW_RANK - 1; axis >= 0; axis--) {
        int64_t stride = window->strides[axis];
        shift[axis] =
            tap % window->kernel[axis] * window->dilations[axis] - window->pads_begin[axis];
        first[axis] = tn_ceil_div(tn_max(-shift[axis], 0), stride);
        end[axis] = tn_min(window->output[axis],
                           tn_ceil_div(tn_max(window->input[axis] - shift[axis], 0), stride));
        tap /= window->kernel[axis];
    }
    for (int64_t d = first[0]; d < end[0] && first[2] < end[2]; d++) {
        for (int64_t h = first[1]; h < end[1]; h++) {
            int64_t row = (d * window->strides[0] + shift[0]) * window->input[1] +
                          h * window->strides[1] + shift[1];
            int64_t to = row * window->input[2] + first[2] * window->strides[2] + shift[2];
            int64_t from = (d * window->output[1] + h) * window->output[2] + first[2];
            add_row(state->y.dtype, y + to * size, window->strides[2], x + from * size,
                    end[2] - first[2]);
        }
    }
}

static void fold_planes(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const folding *state = call->state;
    int64_t size = (int64_t)tn_dtype_size(state->y.dtype);
    int64_t taps = tn_window_volume(state->window.kernel);
    int64_t plane_bytes = tn_window_volume(state->window.input) * size;
    int64_t tap_bytes = tn_window_volume(state->window.output) * size;
    const char *x = tn_staged_data(call, state->x, &call->inputs[COLUMNS]);
    for (int64_t plane = begin; plane < end; plane++) {
        char *y = tn_staged_data(call, state->y, &call->outputs[0]) + plane * plane_bytes;
        memset(y, 0, (size_t)plane_bytes);
        for (int64_t tap = 0; tap < taps; tap++) {
            add_tap(state, y, x + (plane * taps + tap) * tap_bytes, tap);
        }
    }
}

static tn_status run(const tn_call *call) {
    const folding *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_staged_load(call, state->x, &call->inputs[COLUMNS]);
    tn_parallel_ranges(call->threads, tn_desc_extent(y, 0, 2),
                       tn_ceil_div(GRAIN, tn_desc_extent(y, 2, y->rank)), fold_planes,
                       (void *)call);
    tn_staged_store(call, state->y, y);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "planes",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(folding),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"dilations", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"pads", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"strides", TN_ATTRIBUTE_INTS, false, 0, 0},
    {0},
};

const tn_op tn_col2im_ops[] = {
    {.name = "Col2Im",
     .first_opset = 18,
     .shape_inputs = 1U << IMAGE_SHAPE | 1U << BLOCK_SHAPE,
     .min_inputs = 3,
     .max_inputs = 3,
     .attributes = attributes,
     .params_size = sizeof(tn_window_params),
     .parse = parse,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
