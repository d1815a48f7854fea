/* LRN. A piece of the input is squared into a buffer with zeros around its channels, in which the
 * sums over windows of channels are one blend. */
#include "kernels/blend.h"
#include "ops/lines.h"
#include "ops/staged.h"

#include <math.h>

#define PIECE_ELEMENTS 4096
#define FEWEST_COLUMNS 32

typedef struct lrn_params {
    int64_t size;
    float alpha;
    float beta;
    float bias;
} lrn_params;

static tn_status parse(const tn_node *node, void *memory) {
    lrn_params *params = memory;
    params->alpha = tn_node_float(node, "alpha", 1e-4F);
    params->beta = tn_node_float(node, "beta", 0.75F);
    params->bias = tn_node_float(node, "bias", 1);
    return tn_read_bounded(node, "size", 0, 1, INT32_MAX, &params->size);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 0, TN_FLOAT_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
    return tn_infer_same_shape(call);
}

typedef struct lrn {
    tn_lines lines;
    int64_t width;  /* the lines in a piece */
    int64_t before; /* the channels of a window before its own */
    int64_t starts[2];
    tn_term *terms;
    tn_staged x;
    tn_staged y;
    tn_per_thread squares;
    tn_per_thread sums;
} lrn;

static tn_status prepare(tn_call *call) {
    const lrn_params *params = call->params;
    lrn *state = call->state;
    tn_tensor_desc *x = &call->inputs[0];
    state->lines = tn_lines_prepare(x, 1U << 1);
    tn_desc_set_dense_like(&call->outputs[0], x);
    int64_t channels = state->lines.length;
    state->width = tn_min(state->lines.inner, tn_max(PIECE_ELEMENTS / channels, FEWEST_COLUMNS));
    state->before = tn_min((params->size - 1) / 2, channels - 1);
    int64_t taps = state->starts[1] = state->before + 1 + tn_min(params->size / 2, channels - 1);
    state->terms = tn_region_allocate(call->region, (size_t)taps, sizeof(tn_term));
    if (!state->terms) {
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t i = 0; i < taps; i++) {
        state->terms[i] = (tn_term){i * state->width, params->alpha / (double)params->size};
    }
    tn_dtype dtype = tn_blend_type(x->dtype);
    state->x = tn_stage(call, x, dtype);
    state->y = tn_stage(call, &call->outputs[0], dtype);
    state->squares =
        tn_reserve_per_thread(call, (channels + taps) * state->width, tn_dtype_size(dtype));
    state->sums = tn_reserve_per_thread(call, channels * state->width, tn_dtype_size(dtype));
    return TN_OK;
}

static void square(tn_dtype dtype, void *restrict y, const void *restrict x, int64_t count) {
    for (int64_t i = 0; i < count && dtype == TN_F32; i++) {
        ((float *)y)[i] = ((const float *)x)[i] * ((const float *)x)[i];
    }
    for (int64_t i = 0; i < count && dtype == TN_F64; i++) {
        ((double *)y)[i] = ((const double *)x)[i] * ((const double *)x)[i];
    }
}

static void divide_floats(lrn_params params, float *restrict y, const float *x, const float *sums,
                          int64_t count) {
    if (params.beta == 0.75F) {
        for (int64_t i = 0; i < count; i++) {
            float root = sqrtf(params.bias + sums[i]);
            y[i] = x[i] / (root * sqrtf(root));
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = x[i] * powf(params.bias + sums[i], -params.beta);
    }
}

static void divide_doubles(lrn_params params, double *y, const double *x, const double *sums,
                           int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = x[i] * pow(params.bias + sums[i], -params.beta);
    }
}

static void normalize_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const lrn_params *params = call->params;
    const lrn *state = call->state;
    tn_lines lines = state->lines;
    tn_dtype dtype = state->x.dtype;
    int64_t size = (int64_t)tn_dtype_size(dtype);
    int64_t parts = tn_ceil_div(lines.inner, state->width);
    char *squares = tn_per_thread_data(call, state->squares, thread);
    char *sums = tn_per_thread_data(call, state->sums, thread);
    tn_blend window = {state->terms, state->starts, 1, lines.length * state->width, false};
    /* A piece that has all the columns is one run in memory. */
    int64_t runs = parts == 1 ? 1 : lines.length;
    memset(squares, 0, state->squares.bytes);
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t column = piece % parts * state->width;
        int64_t count = parts == 1 ? window.length : tn_min(state->width, lines.inner - column);
        int64_t start = (piece / parts * lines.length * lines.inner + column) * size;
        const char *x = tn_staged_data(call, state->x, call->inputs) + start;
        char *y = tn_staged_data(call, state->y, call->outputs) + start;
        for (int64_t i = 0; i < runs; i++) {
            square(dtype, squares + (state->before + i) * state->width * size,
                   x + i * lines.inner * size, count);
        }
        tn_blend_run(dtype, sums, squares, &window);
        for (int64_t i = 0; i < runs; i++) {
            void *to = y + i * lines.inner * size;
            const void *from = x + i * lines.inner * size;
            const void *own = sums + i * state->width * size;
            if (dtype == TN_F32) {
                divide_floats(*params, to, from, own, count);
            } else {
                divide_doubles(*params, to, from, own, count);
            }
        }
    }
}

static tn_status run(const tn_call *call) {
    const lrn *state = call->state;
    tn_staged_load(call, state->x, call->inputs);
    tn_parallel_ranges(call->threads,
                       state->lines.outer * tn_ceil_div(state->lines.inner, state->width),
                       tn_ceil_div(PIECE_ELEMENTS, state->lines.length * state->width),
                       normalize_pieces, (void *)call);
    tn_staged_store(call, state->y, call->outputs);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "pieces",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(lrn),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"alpha", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"beta", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"bias", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"size", TN_ATTRIBUTE_INT, true, 0, 0},
    {0},
};

const tn_op tn_lrn_ops[] = {
    {.name = "LRN",
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .params_size = sizeof(lrn_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
