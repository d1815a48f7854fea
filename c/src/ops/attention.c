/* ONNX's Attention, expanded into the plain chain of products and Softmax that rewrites fuse. */
#include "ops/attention.h"

#include "ops/checks.h"

#include <inttypes.h>
#include <math.h>

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    VALID_LENGTHS,
    INPUT_COUNT
};
enum {
    RESULT,
    PRESENT_KEY,
    PRESENT_VALUE,
    SCORES,
    OUTPUT_COUNT
};
/* The axes of a tensor whose heads have been split. */
enum {
    BATCH,
    HEADS,
    LENGTH,
    DEPTH
};
/* The values of qk_matmul_output_mode. */
enum {
    SCALED,
    CAPPED,
    MASKED,
    NORMALIZED,
    STAGE_COUNT
};

typedef struct attention_params {
    int64_t query_heads; /* 0 if not given */
    int64_t key_heads;
    int64_t shown_stage;
    float softcap;
    bool causal;
    bool double_softmax;
} attention_params;

static tn_status parse(const tn_node *node, void *memory) {
    attention_params *params = memory;
    int64_t precision = tn_node_int(node, "softmax_precision", TN_F32);
    *params = (attention_params){
        .query_heads = tn_node_int(node, "q_num_heads", 0),
        .key_heads = tn_node_int(node, "kv_num_heads", 0),
        .shown_stage = tn_node_int(node, "qk_matmul_output_mode", SCALED),
        .softcap = tn_node_float(node, "softcap", 0),
        .causal = tn_node_int(node, "is_causal", 0) != 0,
        .double_softmax = precision == TN_F64,
    };
    if (params->query_heads < 0 || params->key_heads < 0) {
        return TN_FAIL(TN_INVALID_MODEL, "expected q_num_heads and kv_num_heads to be positive");
    }
    if (params->shown_stage < SCALED || params->shown_stage > NORMALIZED) {
        return TN_FAIL(TN_INVALID_MODEL, "qk_matmul_output_mode is %" PRId64 "; expected 0 to 3",
                       params->shown_stage);
    }
    if (!tn_type_is_among(precision, TN_FLOAT_TYPES)) {
        return TN_FAIL(TN_INVALID_MODEL, "softmax_precision is %" PRId64 "; expected a float type",
                       precision);
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, QUERY, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, VALUE, TN_FLOAT_TYPES));
    tn_dtype keys = call->inputs[QUERY].dtype;
    tn_dtype values = call->inputs[VALUE].dtype;
    TN_TRY(tn_require_type(call, KEY, TN_TYPE(keys)));
    TN_TRY(tn_require_type(call, PAST_KEY, TN_TYPE(keys)));
    TN_TRY(tn_require_type(call, PAST_VALUE, TN_TYPE(values)));
    TN_TRY(tn_require_type(call, VALID_LENGTHS, TN_TYPE(TN_I64)));
    if (tn_call_has_input(call, PAST_KEY) != tn_call_has_input(call, PAST_VALUE)) {
        return TN_FAIL(TN_INVALID_MODEL, "expected both past_key and past_value, or neither");
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == PRESENT_VALUE ? values : keys;
    }
    return TN_OK;
}

/* The shape of an input with its heads split. */
static tn_status split_shape(const tn_tensor_desc *x, int64_t heads, tn_tensor_desc *split) {
    *split = *x;
    if (x->rank == 4) {
        return TN_OK;
    }
    int64_t width = x->shape[2];
    if (heads == 0 || (width != TN_UNKNOWN && width % heads != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "cannot split %s into %" PRId64
                       " heads; expected q_num_heads and kv_num_heads to divide the last axes",
                       tn_desc_format(x).text, heads);
    }
    split->rank = 4;
    split->shape[HEADS] = heads;
    split->shape[LENGTH] = x->shape[1];
    split->shape[DEPTH] = width == TN_UNKNOWN ? TN_UNKNOWN : width / heads;
    return TN_OK;
}

static tn_status check_heads(const tn_tensor_desc *q, const tn_tensor_desc *k,
                             const tn_tensor_desc *v) {
    if (tn_sizes_differ(q->shape[DEPTH], k->shape[DEPTH])) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "expected Q and K to have one head size");
    }
    for (int axis = BATCH; axis <= LENGTH; axis++) {
        if (tn_sizes_differ(k->shape[axis], v->shape[axis])) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "expected K and V to differ only in head size");
        }
    }
    if (k->shape[HEADS] == 0 ||
        (k->shape[HEADS] > 0 && q->shape[HEADS] > 0 && q->shape[HEADS] % k->shape[HEADS] != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "expected Q's heads to be a multiple of K's, which are %" PRId64,
                       k->shape[HEADS]);
    }
    return TN_OK;
}

/* The nodes of the expansion check the rest, and know the sizes that this leaves open. */
static tn_status infer_shapes(tn_call *call) {
    const attention_params *params = call->params;
    int rank = call->inputs[QUERY].rank;
    TN_TRY(tn_require_rank(call, QUERY, 3, 4));
    TN_TRY(tn_require_rank(call, MASK, 1, 4));
    TN_TRY(tn_require_rank(call, VALID_LENGTHS, 1, 1));
    tn_tensor_desc split[VALUE + 1];
    for (size_t i = QUERY; i <= VALUE; i++) {
        TN_TRY(tn_require_rank(call, i, rank, rank));
        TN_TRY(split_shape(&call->inputs[i], i == QUERY ? params->query_heads : params->key_heads,
                           &split[i]));
    }
    TN_TRY(check_heads(&split[QUERY], &split[KEY], &split[VALUE]));
    for (size_t i = PRESENT_KEY; i < call->output_count; i++) {
        TN_TRY(tn_set_rank(&call->outputs[i], 4));
    }
    tn_tensor_desc *y = &call->outputs[RESULT];
    tn_copy_shape(y, &call->inputs[QUERY]);
    split[QUERY].shape[LENGTH] = 1;
    split[QUERY].shape[DEPTH] = split[VALUE].shape[DEPTH];
    y->shape[rank - 1] = tn_known_extent(&split[QUERY], rank == 3 ? HEADS : DEPTH, 4);
    return TN_OK;
}

static bool same_size(const tn_value *a, const tn_value *b, int axis_of_a, int axis_of_b) {
    return tn_known_size(a, axis_of_a) != TN_UNKNOWN &&
           tn_known_size(a, axis_of_a) == tn_known_size(b, axis_of_b);
}

static const int64_t swap_heads_and_length[] = {BATCH, LENGTH, HEADS, DEPTH};

tn_value *tn_emit_split_heads(tn_expansion *e, tn_value *x, int64_t heads) {
    tn_value *shape = tn_emit_ints(e, (int64_t[]){0, 0, heads, -1}, 4);
    return tn_emit_transpose(e, TN_EMIT(e, "Reshape", x, shape), swap_heads_and_length, 4);
}

tn_value *tn_emit_merge_heads(tn_expansion *e, tn_value *x) {
    tn_value *shape = tn_emit_ints(e, (int64_t[]){0, 0, -1}, 3);
    return TN_EMIT(e, "Reshape", tn_emit_transpose(e, x, swap_heads_and_length, 4), shape);
}

/* Repeats each head of keys or values for the queries' heads that share it. */
static tn_value *share_heads(tn_expansion *e, tn_value *x, tn_value *q) {
    if (same_size(x, q, HEADS, HEADS)) {
        return x;
    }
    tn_value *heads = tn_emit_size(e, q, HEADS);
    tn_value *group = TN_EMIT(e, "Div", heads, tn_emit_size(e, x, HEADS));
    tn_value *repeats = tn_emit_concat(e, 0, group, tn_emit_ints(e, (int64_t[]){1, 1}, 2));
    tn_value *repeated =
        TN_EMIT(e, "Expand", TN_EMIT(e, "Unsqueeze", x, tn_emit_one_int(e, 2)), repeats);
    tn_value *sizes[] = {tn_emit_size(e, x, BATCH), heads, tn_emit_size(e, x, LENGTH),
                         tn_emit_size(e, x, DEPTH)};
    tn_attribute axis = tn_int_attribute("axis", 0);
    tn_attribute allow_zero = tn_int_attribute("allowzero", 1);
    return TN_EMIT_WITH(e, "Reshape", &allow_zero, repeated, tn_emit(e, "Concat", &axis, sizes, 4));
}

static tn_value *scale_of(tn_expansion *e, tn_value *q, tn_dtype dtype) {
    const tn_attribute *scale = tn_node_attribute(e->node, "scale");
    if (scale) {
        return tn_emit_scalar(e, dtype, scale->value.f);
    }
    if (tn_known_size(q, DEPTH) > 0) {
        return tn_emit_scalar(e, dtype, 1 / sqrt((double)tn_known_size(q, DEPTH)));
    }
    tn_value *depth = tn_emit_cast(e, tn_emit_size(e, q, DEPTH), dtype);
    return TN_EMIT(e, "Reciprocal", TN_EMIT(e, "Sqrt", depth));
}

static tn_value *bias_from_bool(tn_expansion *e, tn_value *allowed, tn_dtype dtype) {
    tn_value *zero = tn_emit_scalar(e, dtype, 0);
    return TN_EMIT(e, "Where", allowed, zero, tn_emit_scalar(e, dtype, -INFINITY));
}

static tn_value *mask_bias(tn_expansion *e, tn_value *mask, tn_value *k, tn_dtype dtype) {
    tn_value *bias =
        mask->desc.dtype == TN_BOOL ? bias_from_bool(e, mask, dtype) : tn_emit_cast(e, mask, dtype);
    /* From opset 24 a mask may stop short of the last keys, which it then hides. */
    if (e->node->opset < 24 || same_size(mask, k, -1, LENGTH)) {
        return bias;
    }
    tn_value *zero = tn_emit_one_int(e, 0);
    tn_value *length = tn_emit_size(e, k, LENGTH);
    tn_value *missing =
        TN_EMIT(e, "Max", TN_EMIT(e, "Sub", length, tn_emit_size(e, mask, -1)), zero);
    tn_value *pads = tn_emit_concat(e, 0, zero, missing);
    tn_value *hidden = tn_emit_scalar(e, dtype, -INFINITY);
    return TN_EMIT(e, "Pad", bias, pads, hidden, tn_emit_one_int(e, -1));
}

tn_value *tn_emit_causal_bias(tn_expansion *e, tn_value *q, tn_value *k, tn_value *diagonal,
                              tn_value *hidden) {
    tn_value *rows = tn_emit_size(e, q, LENGTH);
    tn_value *shape = tn_emit_concat(e, 0, rows, tn_emit_size(e, k, LENGTH));
    return TN_EMIT(e, "Trilu", TN_EMIT(e, "Expand", hidden, shape), diagonal);
}

/* Query i sees the past keys, and the new ones up to i. */
static tn_value *causal_bias(tn_expansion *e, tn_value *q, tn_value *k, tn_dtype dtype) {
    tn_value *past = tn_expansion_input(e, PAST_KEY);
    tn_value *diagonal = tn_emit_one_int(e, 1);
    if (past) {
        diagonal = TN_EMIT(e, "Add", tn_emit_size(e, past, LENGTH), diagonal);
    }
    return tn_emit_causal_bias(e, q, k, diagonal, tn_emit_scalar(e, dtype, -INFINITY));
}

static tn_value *padding_bias(tn_expansion *e, tn_value *lengths, tn_value *k, tn_dtype dtype) {
    tn_value *limits =
        TN_EMIT(e, "Unsqueeze", lengths, tn_emit_ints(e, (int64_t[]){HEADS, LENGTH, DEPTH}, 3));
    return bias_from_bool(e, TN_EMIT(e, "Less", tn_emit_positions(e, k, LENGTH), limits), dtype);
}

/* All that is added to the scores, or null. */
static tn_value *total_bias(tn_expansion *e, tn_value *q, tn_value *k, tn_dtype dtype) {
    tn_value *mask = tn_expansion_input(e, MASK);
    tn_value *lengths = tn_expansion_input(e, VALID_LENGTHS);
    tn_value *sum = mask ? mask_bias(e, mask, k, dtype) : NULL;
    if (((const attention_params *)e->node->params)->causal) {
        sum = tn_emit_optional_sum(e, sum, causal_bias(e, q, k, dtype));
    }
    return lengths ? tn_emit_optional_sum(e, sum, padding_bias(e, lengths, k, dtype)) : sum;
}

/* From q and k with their heads split, both of the type `dtype`. */
static void compute_scores(tn_expansion *e, tn_value *q, tn_value *k, tn_dtype dtype,
                           tn_value *stages[STAGE_COUNT]) {
    const attention_params *params = e->node->params;
    tn_value *keys =
        tn_emit_transpose(e, share_heads(e, k, q), (int64_t[]){BATCH, HEADS, DEPTH, LENGTH}, 4);
    tn_value *scale = scale_of(e, q, dtype);
    stages[SCALED] = TN_EMIT(e, "Mul", TN_EMIT(e, "MatMul", q, keys), scale);
    stages[CAPPED] = stages[SCALED];
    if (params->softcap > 0) {
        tn_value *cap = tn_emit_scalar(e, dtype, params->softcap);
        stages[CAPPED] =
            TN_EMIT(e, "Mul", TN_EMIT(e, "Tanh", TN_EMIT(e, "Div", stages[SCALED], cap)), cap);
    }
    stages[MASKED] = tn_emit_optional_sum(e, stages[CAPPED], total_bias(e, q, k, dtype));
    tn_value *logits = tn_emit_cast(e, stages[MASKED], params->double_softmax ? TN_F64 : dtype);
    stages[NORMALIZED] = tn_emit_cast(e, TN_EMIT(e, "Softmax", logits), dtype);
}

/* Sets `merged` if the inputs have rank 3, with their heads side by side on the last axis. */
static tn_status has_merged_heads(const tn_node *node, bool *merged) {
    const attention_params *params = node->params;
    int64_t rank = TN_UNKNOWN;
    for (size_t i = QUERY; i <= VALUE; i++) {
        rank = tn_max(rank, node->inputs[i]->desc.rank);
    }
    bool has_heads = params->query_heads > 0 && params->key_heads > 0;
    if (rank == TN_UNKNOWN && has_heads) {
        return TN_FAIL(
            TN_UNSUPPORTED,
            "with q_num_heads, the rank of Q, K or V must be known before the model runs");
    }
    *merged = rank == 3;
    if (*merged && !has_heads) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "expected q_num_heads and kv_num_heads with inputs of rank 3");
    }
    return TN_OK;
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    const attention_params *params = node->params;
    bool merged = false;
    TN_TRY(has_merged_heads(node, &merged));
    tn_expansion e = {graph, node, TN_OK};
    tn_value *q = node->inputs[QUERY];
    tn_value *k = node->inputs[KEY];
    tn_value *v = node->inputs[VALUE];
    /* Products of 16-bit floats would overflow before they are scaled. */
    tn_dtype given = q->desc.dtype;
    tn_dtype dtype = given == TN_F64 ? TN_F64 : TN_F32;
    if (merged) {
        q = tn_emit_split_heads(&e, q, params->query_heads);
        k = tn_emit_split_heads(&e, k, params->key_heads);
        v = tn_emit_split_heads(&e, v, params->key_heads);
    }
    if (tn_expansion_input(&e, PAST_KEY)) {
        k = tn_emit_concat(&e, LENGTH, node->inputs[PAST_KEY], k);
        v = tn_emit_concat(&e, LENGTH, node->inputs[PAST_VALUE], v);
    }
    tn_value *stages[STAGE_COUNT];
    q = tn_emit_cast(&e, q, dtype);
    compute_scores(&e, q, tn_emit_cast(&e, k, dtype), dtype, stages);
    tn_value *y =
        TN_EMIT(&e, "MatMul", stages[NORMALIZED], share_heads(&e, tn_emit_cast(&e, v, dtype), q));
    outputs[RESULT] = tn_emit_cast(&e, merged ? tn_emit_merge_heads(&e, y) : y, given);
    if (tn_expansion_has_output(&e, PRESENT_KEY)) {
        outputs[PRESENT_KEY] = k;
    }
    if (tn_expansion_has_output(&e, PRESENT_VALUE)) {
        outputs[PRESENT_VALUE] = v;
    }
    if (tn_expansion_has_output(&e, SCORES)) {
        outputs[SCORES] = tn_emit_cast(&e, stages[params->shown_stage], given);
    }
    return e.status;
}

static const tn_attribute_spec attributes[] = {
    {.name = "is_causal", .type = TN_ATTRIBUTE_INT},
    {.name = "kv_num_heads", .type = TN_ATTRIBUTE_INT},
    {.name = "q_num_heads", .type = TN_ATTRIBUTE_INT},
    {.name = "qk_matmul_output_mode", .type = TN_ATTRIBUTE_INT},
    {.name = "scale", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "softcap", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "softmax_precision", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define ATTENTION                                                                                  \
    .name = "Attention", .min_inputs = VALUE + 1, .max_outputs = OUTPUT_COUNT,                     \
    .attributes = attributes, .params_size = sizeof(attention_params), .parse = parse,             \
    .infer_types = infer_types, .infer_shapes = infer_shapes, .expand = expand

const tn_op tn_attention_ops[] = {
    {ATTENTION, .first_opset = 23, .last_opset = 23, .max_inputs = VALID_LENGTHS},
    {ATTENTION, .first_opset = 24, .max_inputs = INPUT_COUNT},
    {0},
};
