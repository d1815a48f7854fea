/* Attention, QAttention and MultiHeadAttention of the domain com.microsoft, expanded into ONNX's
 * Attention. */
#include "ops/attention.h"
#include "ops/checks.h"

#include <float.h>
#include <inttypes.h>

/* The inputs of Attention, which projects its input itself. */
enum {
    INPUT,
    WEIGHTS,
    WEIGHT_BIAS,
    MASK_INDEX,
    PAST,
    SCORE_BIAS,
    SHARED_LENGTH,
    PROJECTING_INPUTS
};
/* Those of QAttention, after the first three. Its input and its weights have 8 bits. */
enum {
    INPUT_SCALE = WEIGHT_BIAS + 1,
    WEIGHT_SCALE,
    QUANTIZED_MASK,
    INPUT_ZERO,
    WEIGHT_ZERO,
    QUANTIZED_PAST,
    QUANTIZED_INPUTS
};
/* Those of MultiHeadAttention. */
enum {
    QUERY,
    KEY,
    VALUE,
    BIAS,
    KEY_MASK,
    ATTENTION_BIAS,
    PAST_KEY,
    PAST_VALUE,
    PAST_LENGTH,
    CACHE_INDIRECTION,
    MULTI_HEAD_INPUTS
};
enum {
    RESULT,
    PRESENT_KEY,
    PRESENT_VALUE,
    SCORES
};

#define LENGTH_AXIS (-2)
#define MOST_HEADS ((int64_t)1 << 20)

static tn_status refuse(const char *form) {
    return TN_FAIL(TN_UNSUPPORTED, "%s is not supported", form);
}

static tn_status check_head_count(const tn_node *node) {
    int64_t heads = tn_node_int(node, "num_heads", 0);
    if (heads < 1 || heads > MOST_HEADS) {
        return TN_FAIL(TN_INVALID_MODEL, "num_heads is %" PRId64 "; expected 1 to %" PRId64, heads,
                       MOST_HEADS);
    }
    return TN_OK;
}

static tn_status check_mask(const tn_call *call, size_t input) {
    if (tn_call_has_input(call, input) && call->inputs[input].rank == 4) {
        return refuse("a mask of rank 4");
    }
    return tn_require_type(call, input, TN_INDEX_TYPES);
}

/* All inputs but the mask have one float type, which the outputs get. */
static tn_status infer_float_types(tn_call *call, size_t mask) {
    TN_TRY(check_head_count(call->node));
    TN_TRY(check_mask(call, mask));
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    for (size_t i = 1; i < call->input_count; i++) {
        TN_TRY(i == mask ? TN_OK : tn_require_type(call, i, TN_TYPE(call->inputs[0].dtype)));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[0].dtype;
    }
    return TN_OK;
}

/* The nodes of the expansion check the sizes, and know those that this leaves open. */
static tn_status set_output_ranks(tn_call *call, int present_rank) {
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(tn_set_rank(&call->outputs[i], i == RESULT ? 3 : present_rank));
    }
    call->outputs[RESULT].shape[0] = call->inputs[0].shape[0];
    call->outputs[RESULT].shape[1] = call->inputs[0].shape[1];
    return TN_OK;
}

/* q, k and v have their heads split, and k and v begin with the past. The rest may be null. */
typedef struct operands {
    tn_value *q;
    tn_value *k;
    tn_value *v;
    tn_value *past;
    tn_value *mask;
    tn_value *bias;
} operands;

/* The mask holds each sequence's end, and may go on with each one's start. */
static tn_value *keys_in_range(tn_expansion *e, const operands *x) {
    tn_value *mask = tn_emit_cast(e, x->mask, TN_I64);
    tn_value *batch = tn_emit_size(e, x->q, 0);
    tn_value *has_starts =
        tn_emit_cast(e, TN_EMIT(e, "Greater", tn_emit_size(e, mask, 0), batch), TN_I64);
    tn_value *sizes[] = {TN_EMIT(e, "Add", has_starts, tn_emit_one_int(e, 1)), batch,
                         tn_emit_ints(e, (int64_t[]){1, 1, 1}, 3)};
    tn_attribute axis = tn_int_attribute("axis", 0);
    tn_attribute allow_zero = tn_int_attribute("allowzero", 1);
    tn_value *rows =
        TN_EMIT_WITH(e, "Reshape", &allow_zero, mask, tn_emit(e, "Concat", &axis, sizes, 3));
    tn_value *ends = TN_EMIT(e, "Gather", rows, tn_emit_scalar(e, TN_I64, 0));
    tn_value *last = TN_EMIT(e, "Gather", rows, tn_emit_scalar(e, TN_I64, -1));
    tn_value *starts = TN_EMIT(e, "Mul", last, has_starts);
    tn_value *positions = tn_emit_positions(e, x->k, LENGTH_AXIS);
    tn_value *started = TN_EMIT(e, "GreaterOrEqual", positions, starts);
    return TN_EMIT(e, "And", started, TN_EMIT(e, "Less", positions, ends));
}

static tn_value *mask_bias(tn_expansion *e, const operands *x) {
    int rank = x->mask->desc.rank;
    tn_value *visible = NULL;
    if (rank == 1) {
        visible = keys_in_range(e, x);
    } else {
        tn_value *zero = tn_emit_scalar(e, x->mask->desc.dtype, 0);
        tn_value *axes = tn_emit_ints(e, (int64_t[]){1, 2}, 4 - rank);
        visible = TN_EMIT(e, "Unsqueeze", TN_EMIT(e, "Greater", x->mask, zero), axes);
    }
    double hidden = tn_node_float(e->node, "mask_filter_value", -10000);
    return TN_EMIT(e, "Where", visible, tn_emit_scalar(e, TN_F32, 0),
                   tn_emit_scalar(e, TN_F32, hidden));
}

/* Query i sees the past and the new keys up to i, except that the last query sees all. */
static tn_value *causal_bias(tn_expansion *e, const operands *x) {
    tn_value *one = tn_emit_one_int(e, 1);
    tn_value *past = x->past ? tn_emit_size(e, x->past, LENGTH_AXIS) : NULL;
    tn_value *bias = tn_emit_causal_bias(e, x->q, x->k, tn_emit_optional_sum(e, past, one),
                                         tn_emit_scalar(e, TN_F32, -FLT_MAX));
    tn_value *rows = TN_EMIT(e, "Unsqueeze", tn_emit_positions(e, x->q, LENGTH_AXIS), one);
    tn_value *last = TN_EMIT(e, "Sub", tn_emit_size(e, x->q, LENGTH_AXIS), one);
    return TN_EMIT(e, "Where", TN_EMIT(e, "Less", rows, last), bias, tn_emit_scalar(e, TN_F32, 0));
}

static tn_value *attend(tn_expansion *e, const operands *x) {
    if (e->status == TN_OK && x->mask && (x->mask->desc.rank < 1 || x->mask->desc.rank > 3)) {
        e->status = refuse("a mask whose rank is not known to be 1, 2 or 3 before the model runs");
    }
    if (e->status != TN_OK) {
        return NULL;
    }
    tn_value *bias = x->mask ? mask_bias(e, x) : NULL;
    if (tn_node_int(e->node, "unidirectional", 0) == 1) {
        bias = tn_emit_optional_sum(e, bias, causal_bias(e, x));
    }
    if (x->bias) {
        bias = tn_emit_optional_sum(e, bias, tn_emit_cast(e, x->bias, TN_F32));
    }
    /* A scale of 0 stands for the default. */
    const tn_attribute *scale = tn_node_attribute(e->node, "scale");
    const tn_node_info info = {.op_type = "Attention",
                               .inputs = (tn_value *[]){x->q, x->k, x->v, bias},
                               .input_count = bias ? 4 : 3,
                               .attributes = scale,
                               .attribute_count = scale && scale->value.f != 0,
                               .output_count = 1};
    const tn_node *node = tn_emit_node(e, 23, info);
    return tn_emit_merge_heads(e, node ? node->outputs[0] : NULL);
}

static tn_status check_projecting_form(const tn_call *call, bool has_shared_length) {
    if (tn_node_int(call->node, "do_rotary", 0) != 0) {
        return refuse("do_rotary");
    }
    if (tn_node_int(call->node, "past_present_share_buffer", 0) != 0 || has_shared_length) {
        return refuse("past_present_share_buffer, with past_sequence_length,");
    }
    return TN_OK;
}

static tn_status infer_projecting_types(tn_call *call) {
    TN_TRY(check_projecting_form(call, tn_call_has_input(call, SHARED_LENGTH)));
    const tn_attribute *sizes = tn_node_attribute(call->node, "qkv_hidden_sizes");
    if (sizes && sizes->count != 3) {
        return TN_FAIL(TN_INVALID_MODEL, "qkv_hidden_sizes has %zu entries; expected 3",
                       sizes->count);
    }
    return infer_float_types(call, MASK_INDEX);
}

static tn_status infer_projecting_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, INPUT, 3, 3));
    TN_TRY(tn_require_rank(call, WEIGHTS, 2, 2));
    TN_TRY(tn_require_rank(call, WEIGHT_BIAS, 1, 1));
    TN_TRY(tn_require_rank(call, PAST, 5, 5));
    TN_TRY(tn_require_rank(call, SCORE_BIAS, 4, 4));
    return set_output_ranks(call, 5);
}

/* Into equal parts, unless `sizes` lists them. */
static void split(tn_expansion *e, tn_value *x, int axis, const tn_attribute *sizes,
                  tn_value **parts, size_t count) {
    tn_attribute attributes[2] = {tn_int_attribute("axis", axis)};
    if (sizes) {
        attributes[1] = *sizes;
        attributes[1].name = "split";
    }
    const tn_node_info info = {.op_type = "Split",
                               .inputs = &x,
                               .input_count = 1,
                               .attributes = attributes,
                               .attribute_count = sizes ? 2 : 1,
                               .output_count = count};
    const tn_node *node = tn_emit_node(e, 11, info);
    for (size_t i = 0; i < count; i++) {
        parts[i] = node ? node->outputs[i] : NULL;
    }
}

/* `projected` has the queries, the keys and the values side by side, and `x` has the rest. */
static tn_status attend_projected(tn_expansion *e, tn_value *projected, operands x,
                                  tn_value **outputs) {
    tn_value *parts[3];
    split(e, projected, -1, tn_node_attribute(e->node, "qkv_hidden_sizes"), parts, 3);
    for (size_t i = QUERY; i <= VALUE; i++) {
        parts[i] = tn_emit_split_heads(e, parts[i], tn_node_int(e->node, "num_heads", 0));
    }
    x.q = parts[QUERY];
    x.k = parts[KEY];
    x.v = parts[VALUE];
    /* The past and the present hold the keys and the values, stacked. */
    tn_value *first = tn_emit_one_int(e, 0);
    tn_value *present = NULL;
    if (x.past || tn_expansion_has_output(e, PRESENT_KEY)) {
        present = tn_emit_concat(e, 0, TN_EMIT(e, "Unsqueeze", x.k, first),
                                 TN_EMIT(e, "Unsqueeze", x.v, first));
    }
    if (x.past) {
        present = tn_emit_concat(e, LENGTH_AXIS, x.past, present);
        split(e, present, 0, NULL, parts, 2);
        x.k = TN_EMIT(e, "Squeeze", parts[0], first);
        x.v = TN_EMIT(e, "Squeeze", parts[1], first);
    }
    outputs[RESULT] = attend(e, &x);
    if (tn_expansion_has_output(e, PRESENT_KEY)) {
        outputs[PRESENT_KEY] = present;
    }
    return e->status;
}

static tn_status expand_projecting(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *product = TN_EMIT(&e, "MatMul", node->inputs[INPUT], node->inputs[WEIGHTS]);
    const operands x = {.past = tn_expansion_input(&e, PAST),
                        .mask = tn_expansion_input(&e, MASK_INDEX),
                        .bias = tn_expansion_input(&e, SCORE_BIAS)};
    return attend_projected(
        &e, tn_emit_optional_sum(&e, product, tn_expansion_input(&e, WEIGHT_BIAS)), x, outputs);
}

static tn_status infer_quantized_types(tn_call *call) {
    TN_TRY(check_projecting_form(call, false));
    TN_TRY(check_head_count(call->node));
    TN_TRY(check_mask(call, QUANTIZED_MASK));
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[WEIGHT_SCALE].dtype;
    }
    return tn_require_type(call, WEIGHT_SCALE, TN_FLOAT_TYPES);
}

static tn_status infer_quantized_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, INPUT, 3, 3));
    TN_TRY(tn_require_rank(call, WEIGHTS, 2, 2));
    TN_TRY(tn_require_rank(call, QUANTIZED_PAST, 5, 5));
    return set_output_ranks(call, 5);
}

static tn_status expand_quantized(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *const *given = node->inputs;
    tn_value *inputs[] = {given[INPUT],
                          given[WEIGHTS],
                          given[INPUT_SCALE],
                          given[WEIGHT_SCALE],
                          tn_expansion_input(&e, INPUT_ZERO),
                          tn_expansion_input(&e, WEIGHT_ZERO),
                          given[WEIGHT_BIAS]};
    const tn_node_info info = {.domain = node->op->domain,
                               .op_type = "MatMulIntegerToFloat",
                               .inputs = inputs,
                               .input_count = sizeof inputs / sizeof(tn_value *),
                               .output_count = 1};
    const tn_node *product = tn_emit_node(&e, node->opset, info);
    TN_TRY(e.status);
    const operands x = {.past = tn_expansion_input(&e, QUANTIZED_PAST),
                        .mask = tn_expansion_input(&e, QUANTIZED_MASK)};
    return attend_projected(&e, product->outputs[0], x, outputs);
}

static tn_status infer_multi_head_types(tn_call *call) {
    if (tn_call_has_input(call, PAST_LENGTH) || tn_call_has_input(call, CACHE_INDIRECTION)) {
        return refuse("a shared buffer, with past_sequence_length or cache_indirection,");
    }
    if (call->output_count > SCORES && call->node->outputs[SCORES]) {
        return refuse("the output qk");
    }
    if (tn_call_has_input(call, PAST_KEY) != tn_call_has_input(call, PAST_VALUE)) {
        return TN_FAIL(TN_INVALID_MODEL, "expected both past_key and past_value, or neither");
    }
    if (!tn_call_has_input(call, KEY) || !tn_call_has_input(call, VALUE)) {
        return refuse("a packed query or key, in place of separate key and value inputs,");
    }
    return infer_float_types(call, KEY_MASK);
}

static tn_status infer_multi_head_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, QUERY, 3, 3));
    TN_TRY(tn_require_rank(call, KEY, 3, 4));
    TN_TRY(tn_require_rank(call, VALUE, call->inputs[KEY].rank, call->inputs[KEY].rank));
    TN_TRY(tn_require_rank(call, BIAS, 1, 1));
    for (size_t i = ATTENTION_BIAS; i <= PAST_VALUE; i++) {
        TN_TRY(tn_require_rank(call, i, 4, 4));
    }
    return set_output_ranks(call, 4);
}

/* One of the three inputs, with its part of the bias and with its heads split. Keys and values of
 * rank 4 come from a cache, and have had both done. */
static tn_value *prepared_input(tn_expansion *e, size_t input) {
    tn_value *x = e->node->inputs[input];
    tn_value *bias = tn_expansion_input(e, BIAS);
    if (input != QUERY && x->desc.rank == 4) {
        return x;
    }
    if (bias) {
        tn_value *width = tn_emit_size(e, e->node->inputs[QUERY], -1);
        tn_value *start = TN_EMIT(e, "Mul", width, tn_emit_one_int(e, (int64_t)input));
        tn_value *end =
            input == VALUE ? tn_emit_one_int(e, INT64_MAX) : TN_EMIT(e, "Add", start, width);
        x = TN_EMIT(e, "Add", x, TN_EMIT(e, "Slice", bias, start, end));
    }
    return tn_emit_split_heads(e, x, tn_node_int(e->node, "num_heads", 0));
}

static tn_status expand_multi_head(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    if (node->inputs[KEY]->desc.rank == TN_UNKNOWN ||
        node->inputs[VALUE]->desc.rank == TN_UNKNOWN) {
        return refuse("a key or a value whose rank is not known before the model runs");
    }
    tn_expansion e = {graph, node, TN_OK};
    operands x = {.past = tn_expansion_input(&e, PAST_KEY),
                  .mask = tn_expansion_input(&e, KEY_MASK),
                  .bias = tn_expansion_input(&e, ATTENTION_BIAS)};
    x.q = prepared_input(&e, QUERY);
    x.k = prepared_input(&e, KEY);
    x.v = prepared_input(&e, VALUE);
    if (x.past) {
        x.k = tn_emit_concat(&e, LENGTH_AXIS, x.past, x.k);
        x.v = tn_emit_concat(&e, LENGTH_AXIS, node->inputs[PAST_VALUE], x.v);
    }
    outputs[RESULT] = attend(&e, &x);
    for (size_t i = PRESENT_KEY; i <= PRESENT_VALUE && i < node->output_count; i++) {
        outputs[i] = i == PRESENT_KEY ? x.k : x.v;
    }
    return e.status;
}

#define ATTRIBUTE(key, kind) {.name = (key), .type = TN_ATTRIBUTE_##kind}
#define SHARED_ATTRIBUTES                                                                          \
    {.name = "num_heads", .type = TN_ATTRIBUTE_INT, .required = true},                             \
        ATTRIBUTE("mask_filter_value", FLOAT), ATTRIBUTE("scale", FLOAT),                          \
        ATTRIBUTE("unidirectional", INT)

static const tn_attribute_spec projecting_attributes[] = {
    SHARED_ATTRIBUTES,
    ATTRIBUTE("do_rotary", INT),
    ATTRIBUTE("past_present_share_buffer", INT),
    ATTRIBUTE("qkv_hidden_sizes", INTS),
    ATTRIBUTE("rotary_embedding_dim", INT),
    {0},
};

static const tn_attribute_spec quantized_attributes[] = {
    SHARED_ATTRIBUTES,
    ATTRIBUTE("do_rotary", INT),
    ATTRIBUTE("past_present_share_buffer", INT),
    {0}};

static const tn_attribute_spec multi_head_attributes[] = {SHARED_ATTRIBUTES, {0}};

const tn_op tn_microsoft_attention_ops[] = {
    {.domain = "com.microsoft",
     .name = "Attention",
     .min_inputs = WEIGHTS + 1,
     .max_inputs = PROJECTING_INPUTS,
     .max_outputs = PRESENT_KEY + 1,
     .attributes = projecting_attributes,
     .infer_types = infer_projecting_types,
     .infer_shapes = infer_projecting_shapes,
     .expand = expand_projecting},
    {.domain = "com.microsoft",
     .name = "QAttention",
     .min_inputs = WEIGHT_SCALE + 1,
     .max_inputs = QUANTIZED_INPUTS,
     .max_outputs = PRESENT_KEY + 1,
     .attributes = quantized_attributes,
     .infer_types = infer_quantized_types,
     .infer_shapes = infer_quantized_shapes,
     .expand = expand_quantized},
    {.domain = "com.microsoft",
     .name = "MultiHeadAttention",
     .min_inputs = 1,
     .max_inputs = MULTI_HEAD_INPUTS,
     .max_outputs = SCORES + 1,
     .attributes = multi_head_attributes,
     .infer_types = infer_multi_head_types,
     .infer_shapes = infer_multi_head_shapes,
     .expand = expand_multi_head},
    {0},
};
