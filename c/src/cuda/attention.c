#include "cuda/algorithms.h"
#include "ops/fused_attention.h"

enum {
    QUERY_TILE = 16,
    KEY_ROUND = 16,
    LARGEST_HEAD = 128,
    MOST_POSITIONS = 1 << 30
};

static bool is_head_size(int64_t size) {
    return size > 0 && size <= LARGEST_HEAD && size % 4 == 0;
}

static bool usable(const tn_call *call) {
    const tn_tensor_desc *q = &call->inputs[0];
    const tn_tensor_desc *v = &call->inputs[2];
    const tn_tensor_desc *mask = tn_cuda_input(call, TN_ATTENTION_MASK);
    return q->dtype == TN_F32 && (!mask || mask->dtype == TN_F32) && is_head_size(q->shape[3]) &&
           is_head_size(v->shape[3]) && v->shape[2] > 0 && v->shape[2] <= MOST_POSITIONS &&
           tn_desc_extent(&call->outputs[0], 0, 3) <= MOST_POSITIONS;
}

/* Dense strides, with these axes from the outermost to the innermost. */
static void set_order(tn_tensor_desc *desc, const int order[4]) {
    int64_t stride = 1;
    for (int position = 3; position >= 0; position--) {
        desc->strides[order[position]] = stride;
        stride *= desc->shape[order[position]];
    }
}

/* For each of q, keys and v, the axis that runs through one head. */
static const int head_axes[] = {3, 2, 3};

static tn_status prepare(tn_call *call) {
    *(float *)call->state = tn_attention_take_scale(call);
    for (int i = 0; i < 3; i++) {
        if (call->inputs[i].strides[head_axes[i]] != 1) {
            set_order(&call->inputs[i], (int[]){0, 1, 5 - head_axes[i], head_axes[i]});
        }
    }
    /* Joining the heads again is then a view. */
    set_order(&call->outputs[0], (int[]){0, 2, 1, 3});
    return TN_OK;
}

static tn_cuda_heads heads_of(const tn_tensor_desc *desc) {
    tn_cuda_heads heads = {.data = desc->data};
    for (int axis = 0; axis < 4; axis++) {
        heads.strides[axis] = desc->shape[axis] == 1 ? 0 : desc->strides[axis];
    }
    return heads;
}

/* The warps that share one tile of queries. With few tiles, splitting the keys fills the GPU. */
static int count_key_splits(const tn_cuda_device *device, int64_t tiles, int64_t keys) {
    if (tiles > (int64_t)4 * device->multiprocessors || keys <= KEY_ROUND) {
        return 1;
    }
    return tiles <= device->multiprocessors && keys > (int64_t)4 * KEY_ROUND ? 8 : 4;
}

static tn_status run(const tn_call *call) {
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    const tn_tensor_desc *inputs = call->inputs;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_cuda_attention_arguments arguments = {
        .q = heads_of(&inputs[0]),
        .keys = heads_of(&inputs[1]),
        .v = heads_of(&inputs[2]),
        .y = heads_of(y),
        .query_count = (int)y->shape[2],
        .key_count = (int)inputs[2].shape[2],
        .scale = *(const float *)call->state,
        .nan_to_zero = ((const tn_attention_params *)call->params)->nan_to_zero};
    bool masked = tn_call_has_input(call, TN_ATTENTION_MASK);
    if (masked) {
        tn_tensor_desc scores = *y;
        scores.shape[3] = arguments.key_count;
        tn_tensor_desc mask = tn_desc_broadcast(&inputs[TN_ATTENTION_MASK], &scores);
        arguments.mask = heads_of(&mask);
    }
    tn_cuda_set_axes(&arguments.tiles,
                     (int64_t[]){tn_ceil_div(y->shape[2], QUERY_TILE), y->shape[1], y->shape[0]},
                     3);
    bool has_lanes = true;
    for (int i = 0; i < 3; i++) {
        has_lanes &= tn_cuda_has_lanes(&inputs[i], head_axes[i], 4);
    }

    int splits = count_key_splits(queue->device, arguments.tiles.count, arguments.key_count);
    int warps = splits > 1 ? splits : 4;
    int merge_row = (int)tn_round_up(y->shape[3], 32) + 4;
    tn_cuda_grid grid = {.blocks = tn_ceil_div(arguments.tiles.count, warps / splits),
                         .threads = 32 * warps,
                         .shared_bytes =
                             splits > 1 ? warps * QUERY_TILE * merge_row * (int)sizeof(float) : 0};
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define(&source, "KEY_SIZE", (int)inputs[0].shape[3]);
    tn_cuda_define(&source, "VALUE_SIZE", (int)y->shape[3]);
    tn_cuda_define(&source, "WARPS", warps);
    tn_cuda_define(&source, "SPLIT", splits > 1);
    tn_cuda_define(&source, "EXACT", call->precision == TN_PRECISION_EXACT);
    tn_cuda_define(&source, "MASKED", masked);
    tn_cuda_define(&source, "LANES", has_lanes ? 4 : 1);
    return tn_cuda_launch(queue, &source, "attention.cu", grid, &arguments);
}

const tn_algorithm tn_cuda_attention_algorithms[] = {
    {.name = "tensor cores",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(float),
     .usable = usable,
     .prepare = prepare,
     .run = run},
    {0},
};
