/* A task packs the keys and values of one head, and then takes a few queries at a time through both
 * products, so that the scores never leave the cache and memory is linear in the sequence. A few
 * queries, as in a decoder's step, read the keys and values where they lie. */
#include "ops/fused_attention.h"

#include "kernels/attention.h"
#include "kernels/flash_steps.h"
#include "kernels/product.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "ops/registry.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <string.h>

#define BLOCK_ROWS 24
#define FEW_ROWS 4

typedef struct attention_state {
    float scale;
    bool packs;
    tn_tensor_desc masked_stack;
    int64_t parts; /* tasks per head */
    int64_t score_stride;
    /* Floats in a thread's share of the workspace: the keys, the values and then the scores. */
    int64_t key_floats;
    int64_t value_floats;
    int64_t thread_floats;
} attention_state;

/* The size of an axis, counted from the end. */
static int64_t size_of(const tn_tensor_desc *desc, int axis) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `accepts` checks each rank first
    return desc->shape[desc->rank + axis];
}

static int64_t row_stride(const tn_tensor_desc *desc) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): as above
    return desc->strides[desc->rank - 2];
}

static int64_t column_stride(const tn_tensor_desc *desc) {
    return desc->strides[desc->rank - 1];
}

static int64_t head_count(const tn_tensor_desc *desc) {
    return tn_desc_extent(desc, 0, desc->rank - 2);
}

static tn_tensor_desc scores_shape(const tn_call *call) {
    tn_tensor_desc scores = call->inputs[0];
    scores.shape[scores.rank - 1] = size_of(&call->inputs[1], -1);
    return scores;
}

/* Sets `stack` to the first of a pair of shapes, or to the scores' own if the pair is omitted.
 * False unless it holds the same matrices, and the second shape is the scores' own. */
static bool read_stack(const tn_call *call, size_t pair, tn_tensor_desc *stack) {
    const tn_tensor_desc scores = *stack = scores_shape(call);
    if (!tn_call_has_input(call, pair)) {
        return true;
    }
    tn_tensor_desc back = scores;
    /* The scores are not empty, so neither shape may have a 0, which would copy a size. */
    return tn_read_shape(call, pair, stack) == TN_OK && tn_desc_check_shape(stack) == TN_OK &&
           tn_read_shape(call, pair + 1, &back) == TN_OK && tn_desc_same_shape(&back, &scores) &&
           stack->rank >= 2 && size_of(stack, -1) == size_of(&scores, -1) &&
           size_of(stack, -2) == size_of(&scores, -2) && head_count(stack) == head_count(&scores) &&
           size_of(&scores, -2) > 0;
}

tn_tensor_desc tn_attention_masked_stack(const tn_call *call) {
    tn_tensor_desc stack;
    (void)read_stack(call, TN_ATTENTION_MASK_SHAPES, &stack);
    return stack;
}

static bool accepts(const tn_call *call) {
    const int rank = ((const tn_attention_params *)call->params)->rank;
    const tn_tensor_desc *q = &call->inputs[0];
    const tn_tensor_desc *keys = &call->inputs[1];
    const tn_tensor_desc *v = &call->inputs[2];
    if (q->rank != rank || keys->rank != rank || v->rank != rank ||
        size_of(q, -1) != size_of(keys, -2) || size_of(keys, -1) != size_of(v, -2) ||
        tn_desc_count(keys) == 0) {
        return false;
    }
    for (int axis = 0; axis < rank - 2; axis++) {
        if (keys->shape[axis] != q->shape[axis] || v->shape[axis] != q->shape[axis]) {
            return false;
        }
    }
    for (size_t i = TN_ATTENTION_FIRST_FACTOR; i < call->input_count; i++) {
        const tn_tensor_desc *factor = &call->inputs[i];
        if (!factor->data || factor->rank > rank || tn_desc_count(factor) != 1) {
            return false;
        }
    }
    tn_tensor_desc stack;
    if (!read_stack(call, TN_ATTENTION_PROBABILITY_SHAPES, &stack) ||
        !read_stack(call, TN_ATTENTION_MASK_SHAPES, &stack)) {
        return false;
    }
    const tn_tensor_desc *mask = &call->inputs[TN_ATTENTION_MASK];
    return !tn_call_has_input(call, TN_ATTENTION_MASK) ||
           (mask->rank > 0 && size_of(mask, -1) == size_of(&stack, -1) &&
            tn_require_broadcast(mask, &stack) == TN_OK);
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    tn_copy_shape(y, &call->inputs[0]);
    y->shape[y->rank - 1] = size_of(&call->inputs[2], -1);
    return TN_OK;
}

float tn_attention_take_scale(tn_call *call) {
    double scale = ((const tn_attention_params *)call->params)->scale;
    for (size_t i = TN_ATTENTION_FIRST_FACTOR; i < call->input_count; i++) {
        scale *= tn_read_double(&call->inputs[i]);
        call->inputs[i].dtype = TN_DTYPE_UNDEFINED;
    }
    return (float)scale;
}

static void require_unit_last_stride(tn_tensor_desc *desc) {
    if (column_stride(desc) != 1) {
        tn_desc_set_contiguous(desc);
    }
}

static tn_status prepare(tn_call *call) {
    attention_state *state = call->state;
    tn_tensor_desc *q = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    require_unit_last_stride(q);
    if (tn_call_has_input(call, TN_ATTENTION_MASK)) {
        require_unit_last_stride(&call->inputs[TN_ATTENTION_MASK]);
    }
    /* Heads side by side, so that the Transpose and the Reshape that merge them are views. */
    y->strides[y->rank - 3] = size_of(y, -1);
    y->strides[y->rank - 2] = size_of(y, -3) * size_of(y, -1);
    state->masked_stack = tn_attention_masked_stack(call);
    int64_t length = size_of(&call->inputs[1], -1);
    int64_t threads = (int64_t)call->threads->count;
    state->scale = tn_attention_take_scale(call);
    state->parts = tn_min(tn_ceil_div(threads > 1 ? 4 * threads : 1, head_count(q)),
                          tn_ceil_div(size_of(q, -2), 2 * (int64_t)BLOCK_ROWS));
    /* An odd number of cache lines, so that the rows fall into different cache sets. */
    state->score_stride = (tn_ceil_div(length, 16) | 1) * 16;
    state->packs = size_of(q, -2) > FEW_ROWS || row_stride(&call->inputs[1]) != 1 ||
                   column_stride(&call->inputs[2]) != 1;
    if (state->packs) {
        state->key_floats = tn_round_up(tn_packed_size(size_of(q, -1), length), 16);
        state->value_floats = tn_round_up(tn_packed_size(length, size_of(y, -1)), 16);
    }
    state->thread_floats = tn_thread_stride(call->threads, state->key_floats + state->value_floats +
                                                               BLOCK_ROWS * state->score_stride);
    tn_reserve_floats(call, threads * state->thread_floats);
    return TN_OK;
}

static float *head_data(const tn_tensor_desc *desc, int64_t head) {
    return (float *)desc->data + tn_desc_offset(desc, 0, desc->rank - 2, head);
}

static void pack_head(float *packed, const tn_tensor_desc *desc, int64_t head, float scale) {
    tn_pack_source source = {head_data(desc, head), size_of(desc, -2),   size_of(desc, -1),
                             row_stride(desc),      column_stride(desc), scale};
    tn_pack_matrix(NULL, packed, source.rows, 0, &source);
}

/* These two compute the products without their packed right sides. */
static void score_in_place(const tn_call *call, int64_t head, const tn_product *p) {
    const tn_tensor_desc *keys = &call->inputs[1];
    const tn_chunk chunk = {head_data(keys, head), p->columns, p->depth, column_stride(keys)};
    for (int64_t row = 0; row < p->rows; row++) {
        float *scores = p->c + row * p->c_row_stride;
        tn_select_flash_steps_kernels()->score(scores, p->a + row * row_stride(call->inputs),
                                               &chunk);
        tn_select_attention_kernels()->scale(scores, 1, p->columns, 0,
                                             &((const attention_state *)call->state)->scale);
    }
}

static void add_values_in_place(const tn_call *call, int64_t head, const tn_product *p) {
    const tn_tensor_desc *v = &call->inputs[2];
    const tn_chunk chunk = {head_data(v, head), p->depth, p->columns, row_stride(v)};
    for (int64_t row = 0; row < p->rows; row++) {
        float *sum = p->c + row * p->c_row_stride;
        memset(sum, 0, (size_t)p->columns * sizeof(float));
        tn_select_flash_steps_kernels()->add_values(
            sum, p->a + tn_index_map_offset(&p->a_rows, row), &chunk);
    }
}

static void run_task(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const attention_state *state = call->state;
    const tn_tensor_desc *q = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    int64_t length = size_of(&call->inputs[1], -1);
    int64_t head = (int64_t)index / state->parts;
    int64_t part = (int64_t)index % state->parts;
    float *keys = (float *)call->workspace + (int64_t)thread * state->thread_floats;
    float *values = keys + state->key_floats;
    float *scores = values + state->value_floats;
    if (state->packs) {
        pack_head(keys, &call->inputs[1], head, state->scale);
        pack_head(values, &call->inputs[2], head, 1.0F);
    }

    tn_product first = {.batch = 1,
                        .columns = length,
                        .a_rows = tn_index_map_linear(BLOCK_ROWS, row_stride(q)),
                        .depth = size_of(q, -1),
                        .segments = 1,
                        .b = keys,
                        .b_is_cached = true,
                        .c = scores,
                        .c_row_stride = state->score_stride};
    tn_product second = {.batch = 1,
                         .columns = size_of(y, -1),
                         .a = scores,
                         .a_rows = tn_index_map_linear(BLOCK_ROWS, state->score_stride),
                         .depth = length,
                         .segments = 1,
                         .b = values,
                         .b_is_cached = true,
                         .c_row_stride = row_stride(y)};
    tn_attention_rows block = {.scores = scores,
                               .count = length,
                               .stride = state->score_stride,
                               .nan_to_zero =
                                   ((const tn_attention_params *)call->params)->nan_to_zero};
    const float *mask = NULL;
    if (tn_call_has_input(call, TN_ATTENTION_MASK)) {
        tn_tensor_desc whole =
            tn_desc_broadcast(&call->inputs[TN_ATTENTION_MASK], &state->masked_stack);
        mask = head_data(&whole, head);
        block.mask_stride = row_stride(&whole);
    }
    const tn_attention_kernels *kernels = tn_select_attention_kernels();
    int64_t end = tn_part_start(size_of(q, -2), state->parts, part + 1);
    for (int64_t row = tn_part_start(size_of(q, -2), state->parts, part); row < end;
         row += BLOCK_ROWS) {
        float factors[BLOCK_ROWS];
        first.rows = second.rows = block.rows = tn_min(BLOCK_ROWS, end - row);
        first.a = head_data(q, head) + row * row_stride(q);
        block.mask = mask ? mask + row * block.mask_stride : NULL;
        second.c = head_data(y, head) + row * row_stride(y);
        state->packs ? tn_product_run(NULL, &first) : score_in_place(call, head, &first);
        kernels->weigh(&block, factors);
        state->packs ? tn_product_run(NULL, &second) : add_values_in_place(call, head, &second);
        kernels->scale(second.c, block.rows, second.columns, second.c_row_stride, factors);
    }
}

static tn_status run(const tn_call *call) {
    const attention_state *state = call->state;
    int64_t tasks = head_count(&call->inputs[0]) * state->parts;
    tn_parallel_for(call->threads, (size_t)tasks, run_task, (void *)call);
    return TN_OK;
}

static bool is_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32;
}

static const tn_algorithm algorithms[] = {
    {.name = "tiled",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(attention_state),
     .usable = is_f32,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_fused_attention_ops[] = {
    {.name = "FusedAttention",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .shape_inputs = (1U << TN_ATTENTION_FIRST_FACTOR) - (1U << TN_ATTENTION_MASK_SHAPES),
     .min_inputs = 3,
     .max_inputs = TN_VARIADIC,
     .params_size = sizeof(tn_attention_params),
     .infer_shapes = infer_shapes,
     .accepts = accepts,
     .algorithms = algorithms},
    {0},
};

const tn_op *const tn_fused_attention_op = &tn_fused_attention_ops[0];
