/* GridSample, on any number of spatial axes. All channels of a pixel are blended together. */
#include "ops/checks.h"
#include "ops/sampler.h"
#include "ops/staged.h"

enum {
    X,
    GRID
};

enum {
    BATCH_TERMS = 512,
    BATCH_PIXELS = 64,
    GRAIN = 8192
};

static tn_status parse(const tn_node *node, void *params) {
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const int taps[] = {2, 1, 4, 2, 4};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    int mode = 0;
    int padding = 0;
    TN_TRY(tn_read_choice(node, "mode", modes, &mode));
    TN_TRY(tn_read_choice(node, "padding_mode", paddings, &padding));
    *(tn_sampler *)params = (tn_sampler){taps[mode], (tn_sample_padding)padding,
                                         tn_node_int(node, "align_corners", 0) != 0};
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[X].dtype;
    return tn_require_type(call, GRID, TN_FLOAT_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[X];
    const tn_tensor_desc *grid = &call->inputs[GRID];
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_require_rank(call, X, 3, TN_MAX_RANK));
    TN_TRY(tn_require_rank(call, GRID, x->rank, x->rank));
    tn_tensor_desc expected = *grid;
    expected.shape[0] = x->shape[0];
    expected.shape[x->rank - 1] = x->rank - 2;
    TN_TRY(tn_require_shape("the grid", grid, &expected));
    tn_copy_shape(y, x);
    for (int axis = 2; axis < x->rank; axis++) {
        y->shape[axis] = grid->shape[axis - 1];
    }
    return TN_OK;
}

typedef struct sampling {
    tn_staged x;
    tn_staged grid;
    tn_staged y;
    int64_t pixel_terms; /* at most */
    int64_t batch;       /* the pixels that are blended at once */
    tn_per_thread terms;
} sampling;

static tn_status prepare(tn_call *call) {
    const tn_sampler *sampler = call->params;
    sampling *state = call->state;
    tn_tensor_desc *x = &call->inputs[X];
    tn_tensor_desc *grid = &call->inputs[GRID];
    tn_desc_set_channels_last(x);
    tn_desc_set_contiguous(grid);
    tn_desc_set_channels_last(&call->outputs[0]);
    tn_dtype dtype = sampler->taps == 1 ? x->dtype : tn_blend_type(x->dtype);
    state->x = tn_stage(call, x, dtype);
    state->grid = tn_stage(call, grid, tn_blend_type(grid->dtype));
    state->y = tn_stage(call, &call->outputs[0], dtype);
    state->pixel_terms = 1;
    for (int axis = 2; axis < x->rank; axis++) {
        state->pixel_terms *= sampler->taps;
    }
    state->batch = tn_min(tn_ceil_div(BATCH_TERMS, state->pixel_terms), BATCH_PIXELS);
    state->terms = tn_reserve_per_thread(call, state->batch * state->pixel_terms, sizeof(tn_term));
    return TN_OK;
}

/* From [-1, 1] to elements. It rounds as the grid's type does, which decides ties. */
static inline double unnormalize(const void *grid, tn_dtype dtype, int64_t index, int64_t size,
                                 bool align_corners) {
    double scaled = dtype == TN_F32
                        ? (((const float *)grid)[index] + 1) * (float)(size - align_corners)
                        : (((const double *)grid)[index] + 1) * (double)(size - align_corners);
    return (scaled - !align_corners) / 2;
}

/* The common case: a position between four pixels of an image. False if it is not that. */
static inline bool find_corners(const tn_tensor_desc *x, const double at[2], int64_t origin,
                                tn_term *terms) {
    if (!(at[0] > 0 && at[0] < (double)(x->shape[3] - 1) && at[1] > 0 &&
          at[1] < (double)(x->shape[2] - 1))) {
        return false;
    }
    int64_t column = (int64_t)at[0];
    int64_t row = (int64_t)at[1];
    double right = at[0] - (double)column;
    double down = at[1] - (double)row;
    origin += row * x->strides[2] + column * x->strides[3];
    terms[0] = (tn_term){origin, (1 - right) * (1 - down)};
    terms[1] = (tn_term){origin + x->strides[3], right * (1 - down)};
    terms[2] = (tn_term){origin + x->strides[2], (1 - right) * down};
    terms[3] = (tn_term){origin + x->strides[2] + x->strides[3], right * down};
    return right > 0 && down > 0;
}

static void find_terms(const tn_call *call, int64_t pixel, int64_t sample, int64_t count,
                       tn_term *terms, int64_t *starts) {
    const sampling *state = call->state;
    const tn_tensor_desc *x = &call->inputs[X];
    const void *grid = tn_staged_data(call, state->grid, &call->inputs[GRID]);
    tn_sampler sampler = *(const tn_sampler *)call->params;
    int axes = x->rank - 2;
    starts[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        tn_term *own = terms + starts[i];
        double at[TN_MAX_RANK];
        for (int entry = 0; entry < axes; entry++) {
            at[entry] = unnormalize(grid, state->grid.dtype, (pixel + i) * axes + entry,
                                    x->shape[axes + 1 - entry], sampler.align_corners);
        }
        if (sampler.taps == 2 && axes == 2 && find_corners(x, at, sample * x->strides[0], own)) {
            starts[i + 1] = starts[i] + 4;
            continue;
        }
        int64_t own_count = 1;
        *own = (tn_term){sample * x->strides[0], 1};
        for (int entry = 0; entry < axes; entry++) {
            int axis = axes + 1 - entry;
            tn_term along[TN_MAX_SAMPLE_TAPS];
            int64_t found =
                tn_sample_terms(sampler, at[entry], x->shape[axis], x->strides[axis], along);
            own_count = tn_multiply_terms(own, own_count, along, found);
        }
        starts[i + 1] = starts[i] + own_count;
    }
}

/* A pixel has one term or none. Copying keeps every bit of any type. */
static void copy_pixels(char *y, const char *x, const tn_blend *blend, size_t size) {
    size_t bytes = (size_t)blend->length * size;
    for (int64_t i = 0; i < blend->count; i++, y += bytes) {
        const tn_term *term = blend->terms + blend->starts[i];
        if (blend->starts[i] < blend->starts[i + 1] && term->weight == 1) {
            tn_copy_block(y, x + term->offset * (int64_t)size, bytes);
        } else {
            memset(y, 0, bytes);
        }
    }
}

static void sample_pixels(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const sampling *state = call->state;
    const tn_tensor_desc *output = &call->outputs[0];
    int taps = ((const tn_sampler *)call->params)->taps;
    int64_t pixels = tn_desc_extent(output, 2, output->rank);
    size_t size = tn_dtype_size(state->y.dtype);
    const char *x = tn_staged_data(call, state->x, &call->inputs[X]);
    tn_term *terms = tn_per_thread_data(call, state->terms, thread);
    int64_t starts[BATCH_PIXELS + 1];
    while (begin < end) {
        int64_t count = tn_min(tn_min(state->batch, end - begin), pixels - begin % pixels);
        find_terms(call, begin, begin / pixels, count, terms, starts);
        tn_blend blend = {terms, starts, count, output->shape[1], false};
        char *y = tn_staged_data(call, state->y, output) + begin * blend.length * (int64_t)size;
        if (taps == 1) {
            copy_pixels(y, x, &blend, size);
        } else {
            tn_blend_run(state->y.dtype, y, x, &blend);
        }
        begin += count;
    }
}

static tn_status run(const tn_call *call) {
    const sampling *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_staged_load(call, state->x, &call->inputs[X]);
    tn_staged_load(call, state->grid, &call->inputs[GRID]);
    tn_parallel_ranges(call->threads, tn_desc_count(y) / y->shape[1],
                       tn_ceil_div(GRAIN, y->shape[1] + 8 * state->pixel_terms), sample_pixels,
                       (void *)call);
    tn_staged_store(call, state->y, y);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "channels_last",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(sampling),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"align_corners", TN_ATTRIBUTE_INT, false, 0, 0},
    {"mode", TN_ATTRIBUTE_STRING, false, 0, 0},
    {"padding_mode", TN_ATTRIBUTE_STRING, false, 0, 0},
    {0},
};

const tn_op tn_grid_sample_ops[] = {
    {.name = "GridSample",
     .first_opset = 16,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes,
     .params_size = sizeof(tn_sampler),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
