/* DeformConv. An internal operator samples the input under each tap of each window, and lays the
 * samples out as an image [N, C, windows, taps]. A plain convolution with a filter of one row then
 * does the rest. */
#include "ops/checks.h"
#include "ops/expansion.h"
#include "ops/sampler.h"
#include "ops/staged.h"
#include "ops/window.h"

#include <inttypes.h>

enum {
    X,
    FILTER,
    OFFSETS,
    BIAS,
    MASK,
    INPUTS
};

#define GRAIN 8192

typedef struct deform_params {
    tn_window_params window;
    int64_t groups;
    int64_t offset_groups;
} deform_params;

static tn_status parse(const tn_node *node, void *memory) {
    deform_params *params = memory;
    TN_TRY(tn_read_bounded(node, "group", 1, 1, INT32_MAX, &params->groups));
    TN_TRY(tn_read_bounded(node, "offset_group", 1, 1, INT32_MAX, &params->offset_groups));
    return tn_window_parse(node, &params->window);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[X].dtype;
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES));
    return tn_require_same_type(call, X, TN_VARIADIC);
}

static tn_status resolve(const tn_call *call, tn_window *window) {
    const tn_tensor_desc *x = &call->inputs[X];
    TN_TRY(tn_require_rank(call, FILTER, x->rank, x->rank));
    return tn_window_resolve(&((const deform_params *)call->params)->window, x,
                             call->inputs[FILTER].shape + 2, window);
}

/* An input that has `per_tap` channels for each tap of each group of offsets. */
static tn_status check_per_tap(const tn_call *call, const char *name, size_t input, int64_t per_tap,
                               tn_tensor_desc like) {
    const tn_tensor_desc *w = &call->inputs[FILTER];
    int64_t taps = tn_known_extent(w, 2, w->rank);
    if (taps == TN_UNKNOWN) {
        like.shape[1] = TN_UNKNOWN;
    } else if (!tn_i64_mul(taps, per_tap * ((const deform_params *)call->params)->offset_groups,
                           &like.shape[1])) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the filter has too many taps");
    }
    return tn_call_has_input(call, input) ? tn_require_shape(name, &call->inputs[input], &like)
                                          : TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const deform_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[X];
    const tn_tensor_desc *w = &call->inputs[FILTER];
    tn_tensor_desc *y = &call->outputs[0];
    tn_window window;
    TN_TRY(resolve(call, &window));
    if (x->shape[1] != TN_UNKNOWN && x->shape[1] % params->offset_groups != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "%" PRId64 " channels do not divide into %" PRId64 " groups of offsets",
                       x->shape[1], params->offset_groups);
    }
    tn_window_output_shape(&window, x, w->shape[0], y);
    TN_TRY(check_per_tap(call, "offset", OFFSETS, x->rank - 2, *y));
    return check_per_tap(call, "mask", MASK, 1, *y);
}

static tn_status infer_patches(tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[FILTER];
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(infer_shapes(call));
    y->shape[1] = call->inputs[X].shape[1];
    y->shape[2] = tn_known_extent(&call->inputs[OFFSETS], 2, y->rank);
    y->shape[3] = tn_known_extent(w, 2, w->rank);
    y->rank = 4;
    return TN_OK;
}

typedef struct deformation {
    tn_window window;
    tn_staged inputs[INPUTS];
    tn_staged y;
    tn_per_thread terms;
    tn_per_thread starts;
} deformation;

static tn_status prepare(tn_call *call) {
    deformation *state = call->state;
    tn_tensor_desc *y = &call->outputs[0];
    tn_dtype dtype = tn_blend_type(y->dtype);
    TN_TRY(resolve(call, &state->window));
    call->inputs[FILTER].dtype = TN_DTYPE_UNDEFINED;
    for (size_t i = 0; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            (i == X ? tn_desc_set_channels_last : tn_desc_set_contiguous)(&call->inputs[i]);
            state->inputs[i] = tn_stage(call, &call->inputs[i], dtype);
        }
    }
    tn_desc_set_channels_last(y);
    state->y = tn_stage(call, y, dtype);
    int64_t samples = y->shape[3] * ((const deform_params *)call->params)->offset_groups;
    state->terms = tn_reserve_per_thread(call, samples << TN_WINDOW_RANK, sizeof(tn_term));
    state->starts = tn_reserve_per_thread(call, samples + 1, sizeof(int64_t));
    return TN_OK;
}

static double read_real(tn_dtype dtype, const void *data, int64_t index) {
    return dtype == TN_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

/* The terms of each group of channels under each tap, for one window of one sample. */
static void find_terms(const tn_call *call, int64_t sample, int64_t position, tn_term *terms,
                       int64_t *starts) {
    const deformation *state = call->state;
    const tn_window *window = &state->window;
    const tn_tensor_desc *x = &call->inputs[X];
    const void *offsets = tn_staged_data(call, state->inputs[OFFSETS], &call->inputs[OFFSETS]);
    const void *mask = tn_call_has_input(call, MASK)
                           ? tn_staged_data(call, state->inputs[MASK], &call->inputs[MASK])
                           : NULL;
    int64_t groups = ((const deform_params *)call->params)->offset_groups;
    int64_t members = x->shape[1] / groups;
    int64_t windows = call->outputs[0].shape[2];
    int64_t taps = call->outputs[0].shape[3];
    int axes = x->rank - 2;
    int64_t corner[TN_WINDOW_RANK];
    int64_t tap_at[TN_WINDOW_RANK] = {0};
    for (int64_t i = TN_WINDOW_RANK - 1, rest = position; i >= 0; rest /= window->output[i--]) {
        corner[i] = rest % window->output[i] * window->strides[i] - window->pads_begin[i];
    }
    *starts = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        for (int64_t group = 0; group < groups; group++, starts++) {
            int64_t plane = (sample * groups + group) * taps + tap;
            tn_term *own = terms + *starts;
            int64_t count = 1;
            *own =
                (tn_term){sample * x->strides[0] + group * members,
                          mask ? read_real(state->y.dtype, mask, plane * windows + position) : 1};
            for (int axis = 0; axis < axes; axis++) {
                int i = TN_WINDOW_RANK - axes + axis;
                double at =
                    (double)(corner[i] + tap_at[i] * window->dilations[i]) +
                    read_real(state->y.dtype, offsets, (plane * axes + axis) * windows + position);
                tn_term along[TN_MAX_SAMPLE_TAPS];
                int64_t found = tn_sample_terms((tn_sampler){.taps = 2}, at, window->input[i],
                                                x->strides[2 + axis], along);
                count = tn_multiply_terms(own, count, along, found);
            }
            starts[1] = *starts + count;
        }
        for (int i = TN_WINDOW_RANK - 1; i >= 0 && ++tap_at[i] == window->kernel[i]; i--) {
            tap_at[i] = 0;
        }
    }
}

static void sample_windows(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const deformation *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    int64_t groups = ((const deform_params *)call->params)->offset_groups;
    int64_t pitch = y->shape[1] * y->shape[3] * (int64_t)tn_dtype_size(state->y.dtype);
    tn_term *terms = tn_per_thread_data(call, state->terms, thread);
    int64_t *starts = tn_per_thread_data(call, state->starts, thread);
    tn_blend blend = {terms, starts, y->shape[3] * groups, y->shape[1] / groups, false};
    for (int64_t i = begin; i < end; i++) {
        find_terms(call, i / y->shape[2], i % y->shape[2], terms, starts);
        tn_blend_run(state->y.dtype, tn_staged_data(call, state->y, y) + i * pitch,
                     tn_staged_data(call, state->inputs[X], &call->inputs[X]), &blend);
    }
}

static tn_status run(const tn_call *call) {
    const deformation *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    for (size_t i = 0; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            tn_staged_load(call, state->inputs[i], &call->inputs[i]);
        }
    }
    tn_parallel_ranges(call->threads, y->shape[0] * y->shape[2],
                       tn_ceil_div(GRAIN, y->shape[1] * y->shape[3]), sample_windows, (void *)call);
    tn_staged_store(call, state->y, y);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "channels_last",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(deformation),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_op patches_op = {.name = "DeformedPatches",
                                 .flags = TN_OP_INTERNAL | TN_OP_ANY_ATTRIBUTES,
                                 .min_inputs = BIAS,
                                 .max_inputs = INPUTS,
                                 .params_size = sizeof(deform_params),
                                 .parse = parse,
                                 .infer_shapes = infer_patches,
                                 .algorithms = algorithms};

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion *e = &(tn_expansion){graph, node, TN_OK};
    tn_value *inputs[] = {node->inputs[X], node->inputs[FILTER], node->inputs[OFFSETS], NULL,
                          tn_expansion_input(e, MASK)};
    tn_value *patches = tn_emit_internal(e, &patches_op, inputs, INPUTS);
    tn_value *row =
        TN_EMIT(e, "Reshape", inputs[FILTER], tn_emit_ints(e, (int64_t[]){0, 0, 1, -1}, 4));
    tn_attribute group = tn_int_attribute("group", ((const deform_params *)node->params)->groups);
    tn_value *y = TN_EMIT_WITH(e, "Conv", &group, patches, row, tn_expansion_input(e, BIAS));
    tn_attribute spatial = tn_int_attribute("start", 2);
    tn_value *shape = tn_emit_concat(e, 0, tn_emit_ints(e, (int64_t[]){0, 0}, 2),
                                     TN_EMIT_WITH(e, "Shape", &spatial, inputs[OFFSETS]));
    outputs[0] = TN_EMIT(e, "Reshape", y, shape);
    return e->status;
}

static const tn_attribute_spec attributes[] = {
    {"dilations", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"group", TN_ATTRIBUTE_INT, false, 0, 0},
    {"kernel_shape", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"offset_group", TN_ATTRIBUTE_INT, false, 0, 0},
    {"pads", TN_ATTRIBUTE_INTS, false, 0, 0},
    {"strides", TN_ATTRIBUTE_INTS, false, 0, 0},
    {0},
};

const tn_op tn_deform_conv_ops[] = {
    {.name = "DeformConv",
     .first_opset = 19,
     .min_inputs = BIAS,
     .max_inputs = INPUTS,
     .attributes = attributes,
     .params_size = sizeof(deform_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .expand = expand},
    {0},
};
