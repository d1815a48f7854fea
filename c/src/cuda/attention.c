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

/* A tensor of up to four axes, with those that it lacks in front. */
static tn_tensor_desc as_heads(const tn_tensor_desc *desc) {
    tn_tensor_desc like = {.rank = 4, .shape = {1, 1, 1, 1}};
    for (int axis = 0; axis < desc->rank; axis++) {
        like.shape[4 - desc->rank + axis] = desc->shape[axis];
    }
    return tn_desc_broadcast(desc, &like);
}

static bool usable(const tn_call *call) {
    tn_tensor_desc q = as_heads(&call->inputs[0]);
    tn_tensor_desc v = as_heads(&call->inputs[2]);
    const tn_tensor_desc *mask = tn_cuda_input(call, TN_ATTENTION_MASK);
    return tn_computes_in_f32(q.dtype) && (!mask || mask->dtype == q.dtype) &&
           tn_attention_masked_stack(call).rank <= 4 && is_head_size(q.shape[3]) &&
           is_head_size(v.shape[3]) && v.shape[2] > 0 && v.shape[2] <= MOST_POSITIONS &&
           tn_desc_extent(&q, 0, 3) <= MOST_POSITIONS;
}

/* Dense strides, with these axes of as_heads from the outermost to the innermost. */
static void set_order(tn_tensor_desc *desc, const int order[4]) {
    int64_t stride = 1;
    for (int position = 3; position >= 4 - desc->rank; position--) {
        int axis = order[position] - 4 + desc->rank;
        desc->strides[axis] = stride;
        stride *= desc->shape[axis];
    }
}

/* For each of q, keys and v, the axis that runs through one head. */
static const int head_axes[] = {3, 2, 3};

static tn_status prepare(tn_call *call) {
    *(float *)call->state = tn_attention_take_scale(call);
    for (int i = 0; i < 3; i++) {
        if (as_heads(&call->inputs[i]).strides[head_axes[i]] != 1) {
            set_order(&call->inputs[i], (int[]){0, 1, 5 - head_axes[i], head_axes[i]});
        }
    }
    tn_tensor_desc *mask = &call->inputs[TN_ATTENTION_MASK];
    if (tn_call_has_input(call, TN_ATTENTION_MASK) && mask->rank > 0 &&
        mask->shape[mask->rank - 1] > 1 && mask->strides[mask->rank - 1] != 1) {
        tn_desc_set_contiguous(mask);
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

/* See kernels/attention.cu. */
typedef struct block_shape {
    int query_warps;
    int key_warps;
    int stages;
} block_shape;

/* With few queries, splitting the keys fills the GPU. */
static block_shape choose_block(const tn_cuda_device *device, const tn_tensor_desc *y,
                                int64_t keys) {
    int64_t per_head = tn_ceil_div(y->shape[2], QUERY_TILE);
    int64_t tiles = per_head * y->shape[0] * y->shape[1];
    if (keys <= KEY_ROUND || (per_head > 2 && tiles > (int64_t)4 * device->multiprocessors)) {
        return (block_shape){4, 1, 2};
    }
    return (block_shape){per_head > 1 && tiles > device->multiprocessors ? 2 : 1, 4, 3};
}

static tn_status run(const tn_call *call) {
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    const tn_tensor_desc views[] = {as_heads(&call->inputs[0]), as_heads(&call->inputs[1]),
                                    as_heads(&call->inputs[2]), as_heads(&call->outputs[0])};
    const tn_tensor_desc *y = &views[3];
    tn_cuda_attention_arguments arguments = {
        .q = heads_of(&views[0]),
        .keys = heads_of(&views[1]),
        .v = heads_of(&views[2]),
        .y = heads_of(y),
        .query_count = (int)y->shape[2],
        .key_count = (int)views[2].shape[2],
        .scale = *(const float *)call->state,
        .nan_to_zero = ((const tn_attention_params *)call->params)->nan_to_zero};
    bool masked = tn_call_has_input(call, TN_ATTENTION_MASK);
    tn_tensor_desc stack = tn_attention_masked_stack(call);
    stack = as_heads(&stack);
    arguments.mask_heads = tn_cuda_divisor_of(stack.shape[1]);
    if (masked) {
        tn_tensor_desc mask = tn_desc_broadcast(&call->inputs[TN_ATTENTION_MASK], &stack);
        arguments.mask = heads_of(&mask);
    }
    bool has_lanes = true;
    for (int i = 0; i < 3; i++) {
        has_lanes &= tn_cuda_has_lanes(&views[i], head_axes[i], 4);
    }

    block_shape block = choose_block(queue->device, y, arguments.key_count);
    /* These lengths keep the reads of a warp in different banks. */
    int key_row = (int)tn_round_up(views[0].shape[3], 32) + 16;
    int value_row = (int)tn_round_up(y->shape[3], 32) + 4;
    int chunk = KEY_ROUND * (int)tn_max(block.key_warps, 2);
    int stage_bytes = chunk * (key_row + value_row) * (int)sizeof(float);
    if (block.stages * stage_bytes > queue->device->shared_bytes) {
        block = (block_shape){4, 1, 2};
        stage_bytes = stage_bytes / chunk * 2 * KEY_ROUND;
        chunk = 2 * KEY_ROUND;
    }
    int64_t per_head = tn_ceil_div(y->shape[2], (int64_t)QUERY_TILE * block.query_warps);
    tn_cuda_set_axes(&arguments.blocks, (int64_t[]){per_head, y->shape[1], y->shape[0]}, 3);
    tn_cuda_grid grid = {.blocks = arguments.blocks.count,
                         .threads = 32 * block.query_warps * block.key_warps,
                         .shared_bytes = block.stages * stage_bytes};
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(y->dtype));
    tn_cuda_define(&source, "KEY_SIZE", (int)views[0].shape[3]);
    tn_cuda_define(&source, "VALUE_SIZE", (int)y->shape[3]);
    tn_cuda_define(&source, "KEY_ROW", key_row);
    tn_cuda_define(&source, "VALUE_ROW", value_row);
    tn_cuda_define(&source, "QUERY_WARPS", block.query_warps);
    tn_cuda_define(&source, "KEY_WARPS", block.key_warps);
    tn_cuda_define(&source, "CHUNK", chunk);
    tn_cuda_define(&source, "STAGES", block.stages);
    tn_cuda_define(&source, "EXACT", y->dtype == TN_F32 && call->precision == TN_PRECISION_EXACT);
    tn_cuda_define(&source, "MASKED", masked);
    tn_cuda_define(&source, "MASK_STRIDE", (int)arguments.mask.strides[3]);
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
