/* Softmax, LogSoftmax, LayerNormalization and BatchNormalization. */
#include "ops/normalization.h"

#include "cuda/algorithms.h"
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
    return tn_cuda_widens_to_f32(call->inputs[0].dtype) && softmax_length(call) <= LONGEST_ROW;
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
    bool usable = tn_cuda_widens_to_f32(x->dtype) && length <= LONGEST_ROW &&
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
    const tn_tensor_desc *x = &call->inputs[0];
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define(&source, "SOFTMAX", false);
    tn_cuda_rows_arguments arguments = {.scale = tn_call_input_data(call, 1),
                                        .bias = tn_call_input_data(call, 2),
                                        .epsilon =
                                            ((const tn_layer_norm_params *)call->params)->epsilon};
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
        usable &= tn_cuda_widens_to_f32(call->inputs[i].dtype);
    }
    for (size_t i = 1; i < call->output_count; i++) {
        usable &= !tn_call_has_output(call, i);
    }
    return usable;
}

static tn_status run_batch_norm(const tn_call *call) {
    tn_tensor_desc inputs[5] = {call->inputs[0]};
    for (size_t i = 1; i < 5; i++) {
        inputs[i] = tn_cuda_per_channel(&call->inputs[i], inputs[0].rank);
    }
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_append(&source, "#define STEPS result = (v0 - v3) * (v1 * rsqrtf(v4 + ");
    tn_cuda_append_float(&source, ((const tn_batch_norm_params *)call->params)->epsilon);
    tn_cuda_append(&source, ")) + v2;");
    return tn_cuda_map(tn_cuda_queue_of(call), &source, &call->outputs[0], inputs, 5);
}

const tn_algorithm tn_cuda_batch_norm_algorithms[] = {
    {.name = "generated",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = batch_norm_usable,
     .prepare = tn_cuda_keep_input_order,
     .run = run_batch_norm},
    {0},
};
