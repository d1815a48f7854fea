/* Softmax, LogSoftmax, and the layer, batch and group normalizations. */
#include "ops/normalization.h"

#include "cuda/algorithms.h"
#include "cuda/lines.h"
#include "cuda/map.h"
#include "ops/checks.h"
#include "ops/softmax.h"

enum {
    WARP = 32,
    MOST_THREADS = 1024,
    MOST_HELD = 4,
    LONGEST_ROW = 1 << 30
};

static tn_status launch_rows(const tn_call *call, tn_cuda_source *source,
                             tn_cuda_rows_arguments arguments, int64_t length) {
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    const tn_tensor_desc *y = &call->outputs[0];
    arguments.x = call->inputs[0].data;
    arguments.y = y->data;
    arguments.length = (int)length;
    arguments.rows = tn_desc_count(y) / length;
    size_t bytes = 4 * tn_dtype_size(y->dtype);
    bool has_lanes = length % 4 == 0 && tn_cuda_is_aligned(arguments.x, bytes) &&
                     tn_cuda_is_aligned(arguments.y, bytes) &&
                     tn_cuda_is_aligned(arguments.scale, bytes) &&
                     tn_cuda_is_aligned(arguments.bias, bytes);
    int64_t packs = has_lanes ? length / 4 : length;
    /* Few rows get more threads each, so that they still spread over the GPU. */
    int64_t share = arguments.rows < (int64_t)4 * queue->device->multiprocessors ? 1 : 4;
    int team = WARP;
    while (team < MOST_THREADS && team * share < packs) {
        team *= 2;
    }
    int64_t held = tn_ceil_div(packs, team);
    int threads = team == WARP ? 4 * WARP : team;
    tn_cuda_define_text(source, "TYPE", tn_dtype_name(y->dtype));
    tn_cuda_define(source, "LANES", has_lanes ? 4 : 1);
    tn_cuda_define(source, "TEAM", team);
    tn_cuda_define(source, "THREADS", threads);
    tn_cuda_define(source, "HELD", held <= MOST_HELD ? (int)held : 0);
    tn_cuda_grid grid = {.blocks = tn_ceil_div(arguments.rows, threads / team), .threads = threads};
    return tn_cuda_launch(queue, source, "rows.cu", grid, &arguments);
}

static unsigned softmax_axes(const tn_call *call) {
    unsigned mask = 0;
    (void)tn_softmax_axes(call->params, call->inputs[0].rank, &mask); /* inference checked it */
    return mask;
}

static int64_t softmax_length(const tn_call *call) {
    unsigned mask = softmax_axes(call);
    int64_t length = 1;
    for (int axis = 0; axis < call->inputs[0].rank; axis++) {
        length *= mask >> axis & 1 ? call->inputs[0].shape[axis] : 1;
    }
    return length;
}

static bool softmax_usable(const tn_call *call) {
    return tn_computes_in_f32(call->inputs[0].dtype) && softmax_length(call) <= LONGEST_ROW;
}

/* Both tensors get the input's memory order, but with the normalized axes innermost. */
static tn_status prepare_softmax(tn_call *call) {
    tn_tensor_desc *x = &call->inputs[0];
    unsigned mask = softmax_axes(call);
    int order[TN_MAX_RANK];
    tn_desc_memory_order(x, order);
    int64_t inner = 1;
    int64_t outer = softmax_length(call);
    for (int position = x->rank - 1; position >= 0; position--) {
        int axis = order[position];
        int64_t *stride = mask >> axis & 1 ? &inner : &outer;
        x->strides[axis] = call->outputs[0].strides[axis] = *stride;
        *stride *= x->shape[axis];
    }
    return TN_OK;
}

static tn_status run_softmax(const tn_call *call) {
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define(&source, "SOFTMAX", true);
    tn_cuda_define(&source, "LOGARITHM", ((const tn_softmax_params *)call->params)->logarithm);
    return launch_rows(call, &source, (tn_cuda_rows_arguments){0}, softmax_length(call));
}

const tn_algorithm tn_cuda_softmax_algorithms[] = {
    {.name = "rows",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = softmax_usable,
     .prepare = prepare_softmax,
     .run = run_softmax},
    {0},
};

static int first_normalized_axis(const tn_call *call) {
    return tn_valid_axis(((const tn_layer_norm_params *)call->params)->axis, call->inputs[0].rank);
}

/* The scale and the bias must have one element for each of a row. */
static bool layer_norm_usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    int axes = x->rank - first_normalized_axis(call);
    int64_t length = tn_desc_extent(x, x->rank - axes, x->rank);
    bool usable = tn_computes_in_f32(x->dtype) && length <= LONGEST_ROW &&
                  tn_call_has_output(call, 0) && !tn_call_has_output(call, 1) &&
                  !tn_call_has_output(call, 2);
    for (size_t i = 1; i <= 2; i++) {
        const tn_tensor_desc *row = tn_cuda_input(call, i);
        usable &=
            !row || (row->dtype == x->dtype && tn_desc_count(row) == length &&
                     tn_desc_extent(row, (int)tn_max(row->rank - axes, 0), row->rank) == length);
    }
    return usable;
}

static tn_status run_layer_norm(const tn_call *call) {
    const tn_layer_norm_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define(&source, "SOFTMAX", false);
    tn_cuda_define(&source, "CENTERED", !params->uncentered);
    tn_cuda_rows_arguments arguments = {.scale = tn_call_input_data(call, 1),
                                        .bias = tn_call_input_data(call, 2),
                                        .epsilon = params->epsilon};
    return launch_rows(call, &source, arguments,
                       tn_desc_extent(x, first_normalized_axis(call), x->rank));
}

const tn_algorithm tn_cuda_layer_norm_algorithms[] = {
    {.name = "rows", .usable = layer_norm_usable, .run = run_layer_norm},
    {0},
};

static bool batch_norm_usable(const tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    bool usable = !params->training && !params->per_element && call->inputs[0].rank >= 2;
    for (size_t i = 0; i < call->input_count; i++) {
        usable &= tn_computes_in_f32(call->inputs[i].dtype);
    }
    for (size_t i = 1; i < call->output_count; i++) {
        usable &= !tn_call_has_output(call, i);
    }
    return usable;
}

/* The inputs are x, the scale, the bias, the mean and the variance. */
static tn_status standardize(const tn_call *call, const tn_tensor_desc *y,
                             const tn_tensor_desc inputs[5], float epsilon) {
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_append(&source, "#define STEPS result = (v0 - v3) * (v1 * rsqrtf(v4 + ");
    tn_cuda_append_float(&source, epsilon);
    tn_cuda_append(&source, ")) + v2;");
    return tn_cuda_map(tn_cuda_queue_of(call), &source, y, inputs, 5);
}

static tn_status run_batch_norm(const tn_call *call) {
    tn_tensor_desc inputs[5] = {call->inputs[0]};
    for (size_t i = 1; i < 5; i++) {
        inputs[i] = tn_cuda_extended(call->inputs[i], inputs[0].rank - 1);
    }
    return standardize(call, &call->outputs[0], inputs,
                       ((const tn_batch_norm_params *)call->params)->epsilon);
}

const tn_algorithm tn_cuda_batch_norm_algorithms[] = {
    {.name = "generated",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = batch_norm_usable,
     .prepare = tn_cuda_keep_input_order,
     .run = run_batch_norm},
    {0},
};

#define WITHIN_GROUP (~3U) /* the axes after the sample and the group */

static bool group_norm_usable(const tn_call *call) {
    return tn_computes_in_f32(call->inputs[0].dtype) && call->inputs[0].rank < TN_MAX_RANK;
}

/* Splits the axis of the channels in two: the group, and its members. */
static tn_tensor_desc grouped(const tn_call *call, const tn_tensor_desc *desc, int channels) {
    const tn_group_norm_params *params = call->params;
    tn_tensor_desc view = *desc;
    for (int axis = view.rank++; axis > channels; axis--) {
        view.shape[axis] = view.shape[axis - 1];
        view.strides[axis] = view.strides[axis - 1];
    }
    view.shape[channels] = params->groups ? params->groups : desc->shape[channels];
    view.shape[channels + 1] /= view.shape[channels];
    view.strides[channels] *= view.shape[channels + 1];
    return view;
}

/* The workspace has the means, the variances, and then what the reduction needs. */
static tn_tensor_desc means_of(const tn_call *call, const tn_tensor_desc *x) {
    tn_tensor_desc means = {.dtype = TN_F32,
                            .rank = 2,
                            .data = call->workspace,
                            .shape = {x->shape[0], x->shape[1]},
                            .strides = {x->shape[1], 1}};
    return tn_cuda_extended(means, x->rank);
}

static size_t moment_bytes(const tn_tensor_desc *means) {
    return (size_t)tn_round_up(2 * (int64_t)tn_desc_bytes(means), TN_CUDA_VECTOR_BYTES);
}

static tn_status prepare_group_norm(tn_call *call) {
    tn_tensor_desc x = grouped(call, &call->inputs[0], 1);
    tn_tensor_desc means = means_of(call, &x);
    call->workspace_size =
        moment_bytes(&means) +
        tn_cuda_reduce_workspace(tn_cuda_queue_of(call)->device, &means, &x, WITHIN_GROUP);
    return tn_cuda_keep_input_order(call);
}

static tn_status run_group_norm(const tn_call *call) {
    /* In f64, the difference of the two moments keeps all the bits that f32 needs. */
    static const tn_cuda_reduction moments = {
        .number = "pair",
        .start = "{}",
        .term = "(pair{x, x * x})",
        .combine = "{a[0] + b[0], a[1] + b[1]}",
        .finish = "a[0] / count",
        .second = "maximum((a[1] - a[0] * (a[0] / count)) / count, 0.0)"};
    tn_tensor_desc y = grouped(call, &call->outputs[0], 1);
    tn_tensor_desc inputs[5] = {grouped(call, &call->inputs[0], 1)};
    for (size_t i = 1; i <= 2; i++) {
        inputs[i] = tn_cuda_extended(grouped(call, &call->inputs[i], 0), y.rank - 1);
    }
    inputs[3] = inputs[4] = means_of(call, &y);
    inputs[4].data = tn_desc_element(&inputs[3], tn_desc_count(&inputs[3]));
    TN_TRY(tn_cuda_reduce(tn_cuda_queue_of(call), &moments, TN_F64, &inputs[3], &inputs[0],
                          WITHIN_GROUP, (char *)call->workspace + moment_bytes(&inputs[3])));
    return standardize(call, &y, inputs, ((const tn_group_norm_params *)call->params)->epsilon);
}

const tn_algorithm tn_cuda_group_norm_algorithms[] = {
    {.name = "moments",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = group_norm_usable,
     .prepare = prepare_group_norm,
     .run = run_group_norm},
    {0},
};
