/* DFT and STFT. The last axis of a signal has a real part, or a real and an imaginary one. */
#include "kernels/fft.h"
#include "kernels/wide.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"

#include <inttypes.h>

enum {
    SIGNAL = 0,
    DFT_LENGTH = 1,
    DFT_AXIS = 2,
    STFT_STEP = 1,
    STFT_WINDOW = 2,
    STFT_LENGTH = 3,

    GRAIN = 2048 /* the fewest elements that are worth waking a thread for */
};

typedef struct fourier_params {
    bool inverse;
    bool onesided;
} fourier_params;

/* One operand as lines along which the transforms run. */
typedef struct lines {
    tn_index_map starts;
    int64_t length;
    int64_t step;
    int64_t parts; /* 2 if it is complex */
    int64_t part_step;
} lines;

typedef struct fourier_state {
    tn_fft fft;
    int64_t count;
    lines x;
    lines y;
    bool windowed;
    size_t window_offset;
    size_t buffers_offset;
} fourier_state;

static tn_status parse(const tn_node *node, void *params) {
    *(fourier_params *)params = (fourier_params){
        .inverse = tn_node_int(node, "inverse", 0) != 0,
        .onesided = tn_node_int(node, "onesided", *(const bool *)node->op->data) != 0};
    return TN_OK;
}

static tn_status infer_dft_types(tn_call *call) {
    TN_TRY(tn_require_type(call, SIGNAL, TN_FLOAT_TYPES));
    return tn_infer_data_and_indices(call);
}

static tn_status infer_stft_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[SIGNAL].dtype;
    TN_TRY(tn_require_type(call, SIGNAL, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, STFT_STEP, TN_INDEX_TYPES));
    TN_TRY(tn_require_type(call, STFT_WINDOW, TN_TYPE(call->inputs[SIGNAL].dtype)));
    return tn_require_type(call, STFT_LENGTH, TN_INDEX_TYPES);
}

static tn_status check_parts(const fourier_params *params, int64_t parts) {
    if (parts == 0 || parts > 2) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the last axis has size %" PRId64 "; expected 1 (real) or 2 (complex)",
                       parts);
    }
    if (parts == 2 && params->onesided && !params->inverse) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the signal is complex; with 'onesided', expected real");
    }
    return TN_OK;
}

static int64_t count_bins(const fourier_params *params, int64_t length) {
    return params->onesided && !params->inverse && length != TN_UNKNOWN ? length / 2 + 1 : length;
}

/* Either may come out as TN_UNKNOWN. */
static tn_status read_dft(const tn_call *call, int *axis, int64_t *length) {
    const fourier_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[SIGNAL];
    int64_t given = call->opset < 20 ? tn_node_int(call->node, "axis", 1) : -2;
    *length = *axis = TN_UNKNOWN;
    if (tn_call_has_input(call, DFT_AXIS)) {
        TN_TRY(tn_require_scalar(call, DFT_AXIS));
        if (!call->inputs[DFT_AXIS].data) {
            return TN_OK;
        }
        given = tn_read_index(&call->inputs[DFT_AXIS], 0);
    }
    TN_TRY(tn_normalize_axis(given, x->rank, axis));
    if (*axis == x->rank - 1) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "axis %" PRId64 " holds the parts of a number; expected an earlier one",
                       given);
    }
    if (tn_call_has_input(call, DFT_LENGTH)) {
        return tn_read_size(call, DFT_LENGTH, "'dft_length'", 1, length);
    }
    if (x->shape[*axis] != TN_UNKNOWN) {
        *length = params->inverse && params->onesided ? 2 * (x->shape[*axis] - 1) : x->shape[*axis];
        if (*length < 1) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "axis %d is too short for a transform", *axis);
        }
    }
    return TN_OK;
}

static tn_status infer_dft(tn_call *call) {
    const fourier_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[SIGNAL];
    tn_tensor_desc *y = &call->outputs[0];
    int axis = 0;
    int64_t length = 0;
    TN_TRY(tn_require_rank(call, SIGNAL, 2, TN_MAX_RANK));
    TN_TRY(check_parts(params, x->shape[x->rank - 1]));
    TN_TRY(read_dft(call, &axis, &length));
    TN_TRY(tn_set_rank(y, x->rank));
    if (axis != TN_UNKNOWN) {
        tn_copy_shape(y, x);
        y->shape[axis] = count_bins(params, length);
    }
    y->shape[y->rank - 1] = params->inverse && params->onesided ? 1 : 2;
    return TN_OK;
}

static tn_status read_stft(const tn_call *call, int64_t *step, int64_t *length) {
    const tn_tensor_desc *window = &call->inputs[STFT_WINDOW];
    bool windowed = tn_call_has_input(call, STFT_WINDOW);
    TN_TRY(tn_read_size(call, STFT_STEP, "'frame_step'", 1, step));
    TN_TRY(tn_require_rank(call, STFT_WINDOW, 1, 1));
    *length = windowed ? window->shape[0] : call->inputs[SIGNAL].shape[1];
    if (tn_call_has_input(call, STFT_LENGTH)) {
        TN_TRY(tn_read_size(call, STFT_LENGTH, "'frame_length'", 1, length));
    }
    return windowed ? tn_require_shape("'window'", window,
                                       &(tn_tensor_desc){.rank = 1, .shape = {*length}})
                    : TN_OK;
}

/* PyTorch's exporter gives a real signal no last axis. */
static tn_status infer_stft(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[SIGNAL];
    tn_tensor_desc *y = &call->outputs[0];
    int64_t step = 0;
    int64_t length = 0;
    TN_TRY(tn_require_rank(call, SIGNAL, 2, 3));
    TN_TRY(check_parts(call->params, x->rank == 3 ? x->shape[2] : 1));
    TN_TRY(read_stft(call, &step, &length));
    int64_t samples = x->shape[1];
    if (length == 0 || (samples != TN_UNKNOWN && length > samples)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "a frame has %" PRId64 " samples; expected 1 up to the signal's length",
                       length);
    }
    bool known = samples != TN_UNKNOWN && length != TN_UNKNOWN && step != TN_UNKNOWN;
    y->rank = 4;
    y->shape[0] = x->shape[0];
    y->shape[1] = known ? (samples - length) / step + 1 : TN_UNKNOWN;
    y->shape[2] = count_bins(call->params, length);
    y->shape[3] = 2;
    return TN_OK;
}

static lines lines_along(const tn_tensor_desc *desc, int along) {
    int last = desc->rank - 1;
    lines result = {.length = desc->shape[along],
                    .step = desc->strides[along],
                    .parts = desc->shape[last],
                    .part_step = desc->strides[last]};
    for (int axis = 0; axis < last; axis++) {
        if (axis != along) {
            tn_index_map_append(&result.starts, desc->shape[axis], desc->strides[axis]);
        }
    }
    return result;
}

static tn_status prepare(tn_call *call, const tn_tensor_desc *x, int axis, int64_t length) {
    fourier_state *state = call->state;
    state->x = lines_along(x, axis);
    state->y = lines_along(&call->outputs[0], axis);
    state->count = tn_desc_count(&call->outputs[0]) / (state->y.length * state->y.parts);
    TN_TRY(tn_fft_init(&state->fft, length, call->region));
    size_t buffers = state->count > 1 ? call->threads->count : 1;
    state->buffers_offset =
        tn_reserve_bytes(call, buffers * 2 * (size_t)state->fft.size * sizeof(tn_complex));
    return TN_OK;
}

static tn_status prepare_dft(tn_call *call) {
    int axis = 0;
    int64_t length = 0;
    TN_TRY(read_dft(call, &axis, &length));
    return prepare(call, &call->inputs[SIGNAL], axis, length);
}

static tn_status prepare_stft(tn_call *call) {
    fourier_state *state = call->state;
    const tn_tensor_desc *x = &call->inputs[SIGNAL];
    int64_t step = 0;
    int64_t length = 0;
    TN_TRY(read_stft(call, &step, &length));
    state->windowed = tn_call_has_input(call, STFT_WINDOW);
    state->window_offset = tn_reserve_bytes(call, (size_t)length * sizeof(double));
    int64_t count = call->outputs[0].shape[1];
    tn_tensor_desc frames = {.rank = 4,
                             .shape = {x->shape[0], count, length, x->rank == 3 ? x->shape[2] : 1},
                             .strides = {x->strides[0], count > 1 ? step * x->strides[1] : 0,
                                         x->strides[1], x->rank == 3 ? x->strides[2] : 0}};
    return prepare(call, &frames, 2, length);
}

/* The inverse transform is the forward one between two conjugations. */
static void load_line(const tn_call *call, int64_t line, tn_complex *values) {
    const fourier_params *params = call->params;
    const fourier_state *state = call->state;
    const tn_tensor_desc *x = &call->inputs[SIGNAL];
    const double *window = (const double *)tn_workspace_floats(call, state->window_offset);
    int64_t length = state->fft.length;
    bool mirrored = params->inverse && params->onesided;
    int64_t count = tn_min(state->x.length, mirrored ? length / 2 + 1 : length);
    double *given = (double *)(values + state->fft.size);
    memset(values, 0, (size_t)length * sizeof(tn_complex));
    for (int64_t part = 0; count > 0 && part < state->x.parts; part++) {
        int64_t start = tn_index_map_offset(&state->x.starts, line) + part * state->x.part_step;
        double sign = part == 1 && params->inverse ? -1 : 1;
        tn_widen(TN_F64, given, x->dtype, tn_desc_element(x, start), state->x.step, count);
        for (int64_t i = 0; i < count; i++) {
            ((double *)values)[2 * i + part] = given[i] * (state->windowed ? window[i] : sign);
        }
    }
    for (int64_t i = 1; mirrored && 2 * i < length; i++) {
        values[length - i] = (tn_complex){values[i].re, -values[i].im};
    }
}

static void store_line(const tn_call *call, int64_t line, tn_complex *values) {
    const fourier_state *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    double length = (double)state->fft.length;
    if (((const fourier_params *)call->params)->inverse) {
        for (int64_t i = 0; i < state->y.length; i++) {
            values[i] = (tn_complex){values[i].re / length, -values[i].im / length};
        }
    }
    int64_t start = tn_index_map_offset(&state->y.starts, line);
    if (state->y.parts == 2 && state->y.step == 2) {
        tn_narrow(y->dtype, tn_desc_element(y, start), 1, TN_F64, values, 2 * state->y.length);
        return;
    }
    for (int64_t done = 0; done < state->y.length; done += TN_BLOCK) {
        int64_t count = tn_min(TN_BLOCK, state->y.length - done);
        for (int64_t part = 0; part < state->y.parts; part++) {
            double block[TN_BLOCK];
            tn_widen(TN_F64, block, TN_F64, (double *)(values + done) + part, 2, count);
            tn_narrow(y->dtype, tn_desc_element(y, start + done * state->y.step + part),
                      state->y.step, TN_F64, block, count);
        }
    }
}

static void transform_lines(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const fourier_state *state = call->state;
    tn_complex *buffer = (tn_complex *)tn_workspace_floats(call, state->buffers_offset) +
                         thread * 2 * (size_t)state->fft.size;
    for (int64_t line = begin; line < end; line++) {
        load_line(call, line, buffer);
        store_line(call, line, tn_fft_run(&state->fft, buffer));
    }
}

static tn_status run(const tn_call *call) {
    const fourier_state *state = call->state;
    if (state->windowed) {
        const tn_tensor_desc *window = &call->inputs[STFT_WINDOW];
        tn_widen(TN_F64, tn_workspace_floats(call, state->window_offset), window->dtype,
                 window->data, window->strides[0], window->shape[0]);
    }
    tn_parallel_ranges(call->threads, state->count, tn_ceil_div(GRAIN, state->fft.size),
                       transform_lines, (void *)call);
    return TN_OK;
}

/* STFT has only the last. */
static const tn_attribute_spec attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT, .last_opset = 19},
    {.name = "inverse", .type = TN_ATTRIBUTE_INT},
    {.name = "onesided", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define TRANSFORM(op_name, onesided, prepare_hook)                                                 \
    .name = (op_name), .data = &(const bool){onesided}, .params_size = sizeof(fourier_params),     \
    .parse = parse, .algorithms = (const tn_algorithm[]) {                                         \
        {.name = "fft",                                                                            \
         .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,                                       \
         .state_size = sizeof(fourier_state),                                                      \
         .prepare = (prepare_hook),                                                                \
         .run = run},                                                                              \
            {0}                                                                                    \
    }
#define DFT                                                                                        \
    TRANSFORM("DFT", false, prepare_dft), .min_inputs = 1,                                         \
        .shape_inputs = 1U << DFT_LENGTH | 1U << DFT_AXIS, .attributes = attributes,               \
        .infer_types = infer_dft_types, .infer_shapes = infer_dft

const tn_op tn_fourier_ops[] = {
    {DFT, .first_opset = 17, .last_opset = 19, .max_inputs = 2},
    {DFT, .first_opset = 20, .max_inputs = 3},
    {TRANSFORM("STFT", true, prepare_stft), .first_opset = 17, .min_inputs = 2, .max_inputs = 4,
     .shape_inputs = 1U << STFT_STEP | 1U << STFT_LENGTH, .attributes = attributes + 2,
     .infer_types = infer_stft_types, .infer_shapes = infer_stft},
    {0},
};
