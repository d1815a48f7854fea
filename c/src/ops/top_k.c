/* TopK. The results are always sorted, and NaN counts as the largest value. */
#include "kernels/ranking.h"
#include "ops/lines.h"
#include "ops/staged.h"

#include <inttypes.h>

enum {
    X,
    K
};
enum {
    VALUES,
    INDICES
};

/* The fewest elements that are worth waking a thread for. */
#define GRAIN 8192

typedef struct top_k {
    tn_lines lines;
    tn_ranking ranking;
    tn_per_thread room;
} top_k;

static tn_status infer_types(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == VALUES ? call->inputs[X].dtype : TN_I64;
    }
    TN_TRY(tn_require_type(call, K, TN_INDEX_TYPES));
    return tn_require_type(call, X, TN_NUMBER_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[X];
    int axis = 0;
    TN_TRY(tn_normalize_axis(tn_node_int(call->node, "axis", -1), x->rank, &axis));
    TN_TRY(tn_require_scalar(call, K));
    int64_t k = tn_node_int(call->node, "k", TN_UNKNOWN);
    if (tn_call_input_data(call, K)) {
        k = tn_read_index(&call->inputs[K], 0);
    }
    bool known = !tn_call_has_input(call, K) || call->inputs[K].data;
    if (known && (k < 0 || (x->shape[axis] != TN_UNKNOWN && k > x->shape[axis]))) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "k is %" PRId64 "; expected 0 to the size of axis %d",
                       k, axis);
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], x);
        call->outputs[i].shape[axis] = k;
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    top_k *state = call->state;
    tn_tensor_desc *x = &call->inputs[X];
    int axis = tn_valid_axis(tn_node_int(call->node, "axis", -1), x->rank);
    state->lines = tn_lines_prepare(x, 1U << axis);
    state->ranking =
        (tn_ranking){x->dtype, state->lines.length, state->lines.inner,
                     call->outputs[VALUES].shape[axis], tn_node_int(call->node, "largest", 1) == 0};
    state->room =
        tn_reserve_per_thread(call, tn_ranking_room(state->ranking.count), sizeof(tn_ranked));
    for (size_t i = 0; i < call->output_count; i++) {
        if (tn_call_has_output(call, i)) {
            tn_desc_set_dense_like(&call->outputs[i], x);
        }
    }
    return TN_OK;
}

static void rank_lines(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const top_k *state = call->state;
    tn_lines results = {state->lines.outer, state->ranking.count, state->lines.inner};
    int64_t *indices = tn_call_has_output(call, INDICES) ? call->outputs[INDICES].data : NULL;
    size_t size = tn_dtype_size(state->ranking.dtype);
    for (int64_t line = begin; line < end; line++) {
        const char *x = tn_desc_element(&call->inputs[X], tn_line_start(&state->lines, line));
        const tn_ranked *best =
            tn_rank(&state->ranking, x, tn_per_thread_data(call, state->room, thread));
        int64_t at = tn_line_start(&results, line);
        for (int64_t i = 0; i < results.length; i++, at += results.inner) {
            tn_copy_block((char *)call->outputs[VALUES].data + at * (int64_t)size,
                          x + best[i].index * results.inner * (int64_t)size, size);
            if (indices) {
                indices[at] = best[i].index;
            }
        }
    }
}

static tn_status run(const tn_call *call) {
    const tn_lines *lines = &((const top_k *)call->state)->lines;
    tn_parallel_ranges(call->threads, lines->outer * lines->inner,
                       tn_ceil_div(GRAIN, lines->length), rank_lines, (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "merge",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(top_k),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"axis", TN_ATTRIBUTE_INT, false, 0, 0},
    {"k", TN_ATTRIBUTE_INT, true, 0, 9},
    {"largest", TN_ATTRIBUTE_INT, false, 11, 0},
    {"sorted", TN_ATTRIBUTE_INT, false, 11, 0},
    {0},
};

#define TOP_K(inputs)                                                                              \
    .name = "TopK", .shape_inputs = 1U << K, .min_inputs = (inputs), .max_inputs = (inputs),       \
    .max_outputs = 2, .attributes = attributes, .infer_types = infer_types,                        \
    .infer_shapes = infer_shapes, .algorithms = algorithms

const tn_op tn_top_k_ops[] = {
    {TOP_K(1), .last_opset = 9},
    {TOP_K(2), .first_opset = 10},
    {0},
};
