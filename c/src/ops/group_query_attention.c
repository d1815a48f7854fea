/* The attributes, types and shapes of GroupQueryAttention. */
#include "ops/group_query_attention.h"

#include "ops/checks.h"

#include <inttypes.h>

#define MOST_HEADS 65536

static tn_status refuse_unsupported(const tn_node *node) {
    if (strcmp(tn_node_string(node, "k_quant_type", "NONE"), "NONE") != 0 ||
        strcmp(tn_node_string(node, "v_quant_type", "NONE"), "NONE") != 0) {
        return TN_FAIL(TN_UNSUPPORTED, "a quantized cache is not supported; expected k_quant_type "
                                       "and v_quant_type to be NONE");
    }
    static const char *const switches[] = {"qk_output", "sliding_window_cache"};
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        if (tn_node_int(node, switches[i], 0) != 0) {
            return TN_FAIL(TN_UNSUPPORTED, "%s is not supported; expected 0", switches[i]);
        }
    }
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *memory) {
    tn_gqa_params *params = memory;
    float epsilon = tn_node_float(node, "qk_norm_epsilon", 1e-6F);
    *params = (tn_gqa_params){.window = tn_max(tn_node_int(node, "local_window_size", -1), 0),
                              .scale = tn_node_float(node, "scale", 0),
                              .softcap = tn_node_float(node, "softcap", 0),
                              .epsilons = {tn_node_float(node, "q_norm_epsilon", epsilon),
                                           tn_node_float(node, "k_norm_epsilon", epsilon)},
                              .causal = tn_node_int(node, "causal", 1) != 0,
                              .rotary = tn_node_int(node, "do_rotary", 0) != 0,
                              .interleaved = tn_node_int(node, "rotary_interleaved", 0) != 0,
                              .smooth = tn_node_int(node, "smooth_softmax", 0) == 1};
    TN_TRY(tn_read_bounded(node, "num_heads", 0, 1, MOST_HEADS, &params->query_heads));
    TN_TRY(tn_read_bounded(node, "kv_num_heads", 0, 1, MOST_HEADS, &params->key_heads));
    if (params->query_heads % params->key_heads != 0) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "num_heads is %" PRId64
                       "; expected a multiple of kv_num_heads, which is %" PRId64,
                       params->query_heads, params->key_heads);
    }
    if (params->window > 0 && !params->causal) {
        return TN_FAIL(TN_INVALID_MODEL, "expected no local_window_size unless it is causal");
    }
    return refuse_unsupported(node);
}

static tn_status require_pair(const tn_call *call, size_t first, bool required, const char *names) {
    bool given = tn_call_has_input(call, first);
    if (given != tn_call_has_input(call, first + 1) || (required && !given)) {
        return TN_FAIL(TN_INVALID_MODEL, "expected both %s%s", names,
                       required ? "" : ", or neither");
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->inputs[TN_GQA_QUERY].dtype;
    if (tn_call_has_input(call, TN_GQA_QUERY_LENGTHS) ||
        (call->output_count > TN_GQA_SCORES && call->node->outputs[TN_GQA_SCORES])) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "query_seqlens and output_qk are not supported; expected neither");
    }
    TN_TRY(require_pair(call, TN_GQA_KEY, false, "key and value"));
    TN_TRY(require_pair(call, TN_GQA_PAST_KEY, false, "past_key and past_value"));
    TN_TRY(require_pair(call, TN_GQA_LAST_KEYS, true, "seqlens_k and total_sequence_length"));
    TN_TRY(require_pair(call, TN_GQA_COSINES, ((const tn_gqa_params *)call->params)->rotary,
                        "cos_cache and sin_cache"));
    TN_TRY(require_pair(call, TN_GQA_QUERY_NORM, false, "q_norm_weight and k_norm_weight"));
    TN_TRY(tn_require_type(call, TN_GQA_QUERY, TN_FLOAT_TYPES & ~TN_TYPE(TN_F64)));
    for (size_t i = TN_GQA_KEY; i < call->input_count; i++) {
        bool counts = i == TN_GQA_LAST_KEYS || i == TN_GQA_TOTAL_LENGTH || i == TN_GQA_POSITIONS;
        TN_TRY(tn_require_type(call, i, counts ? TN_INDEX_TYPES : TN_TYPE(dtype)));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = dtype;
    }
    return TN_OK;
}

/* The heads that lie side by side in the first input. */
static int64_t given_heads(const tn_call *call) {
    const tn_gqa_params *params = call->params;
    return params->query_heads + (tn_call_has_input(call, TN_GQA_KEY) ? 0 : 2 * params->key_heads);
}

static int64_t times(int64_t size, int64_t factor) {
    return size == TN_UNKNOWN ? TN_UNKNOWN : size * factor;
}

static int64_t total_length(const tn_call *call) {
    const tn_tensor_desc *total = &call->inputs[TN_GQA_TOTAL_LENGTH];
    return total->data ? tn_max(tn_read_index(total, 0), 0) : TN_UNKNOWN;
}

/* A past that is longer than the total has room to spare, which the present keeps. */
tn_tensor_desc tn_gqa_present(const tn_call *call) {
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    int64_t past =
        tn_call_has_input(call, TN_GQA_PAST_KEY) ? call->inputs[TN_GQA_PAST_KEY].shape[2] : 0;
    int64_t total = total_length(call);
    return (tn_tensor_desc){
        .device = q->device,
        .dtype = q->dtype,
        .rank = 4,
        .shape = {q->shape[0], ((const tn_gqa_params *)call->params)->key_heads,
                  past == TN_UNKNOWN || total == TN_UNKNOWN ? TN_UNKNOWN : tn_max(past, total),
                  q->shape[2] == TN_UNKNOWN ? TN_UNKNOWN : q->shape[2] / given_heads(call)}};
}

static tn_status require_sizes(const tn_call *call, size_t input, const char *name, int rank,
                               const int64_t *sizes) {
    if (!tn_call_has_input(call, input)) {
        return TN_OK;
    }
    tn_tensor_desc expected = {.dtype = call->inputs[input].dtype, .rank = rank};
    memcpy(expected.shape, sizes, (size_t)rank * sizeof *sizes);
    return tn_require_shape(name, &call->inputs[input], &expected);
}

static tn_status check_lengths(const tn_call *call) {
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    const tn_tensor_desc *lasts = &call->inputs[TN_GQA_LAST_KEYS];
    if (q->shape[2] == 0 || (q->shape[2] > 0 && q->shape[2] % given_heads(call) != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "cannot split the query's %" PRId64 " elements into %" PRId64 " heads",
                       q->shape[2], given_heads(call));
    }
    if (tn_sizes_differ(tn_known_extent(lasts, 0, lasts->rank), q->shape[0])) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "seqlens_k is %s; expected one element for each item of the batch",
                       tn_desc_format(lasts).text);
    }
    if (total_length(call) != TN_UNKNOWN && total_length(call) < q->shape[1]) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "total_sequence_length is %" PRId64 "; expected at least the %" PRId64
                       " new tokens",
                       total_length(call), q->shape[1]);
    }
    return TN_OK;
}

static tn_status check_rotation(const tn_call *call, int64_t size) {
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    const tn_tensor_desc *cosines = &call->inputs[TN_GQA_COSINES];
    TN_TRY(tn_require_rank(call, TN_GQA_COSINES, 2, 2));
    TN_TRY(require_sizes(call, TN_GQA_SINES, "sin_cache", 2, cosines->shape));
    if (size != TN_UNKNOWN && cosines->shape[1] > size / 2) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "cos_cache is %s; expected at most half as many columns as a head's %" PRId64
                       " elements",
                       tn_desc_format(cosines).text, size);
    }
    return require_sizes(call, TN_GQA_POSITIONS, "position_ids", 2, q->shape);
}

static tn_status check_bias(const tn_call *call) {
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    const tn_tensor_desc *bias = &call->inputs[TN_GQA_BIAS];
    TN_TRY(tn_require_rank(call, TN_GQA_BIAS, 4, 4));
    const int64_t sizes[] = {
        bias->shape[0] == 1 ? 1 : q->shape[0],
        bias->shape[1] == 1 ? 1 : ((const tn_gqa_params *)call->params)->query_heads, q->shape[1],
        total_length(call)};
    return require_sizes(call, TN_GQA_BIAS, "attention_bias", 4, sizes);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_gqa_params *params = call->params;
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    TN_TRY(tn_require_rank(call, TN_GQA_QUERY, 3, 3));
    TN_TRY(tn_require_rank(call, TN_GQA_PAST_KEY, 4, 4));
    TN_TRY(tn_require_scalar(call, TN_GQA_TOTAL_LENGTH));
    TN_TRY(check_lengths(call));
    const tn_tensor_desc present = tn_gqa_present(call);
    const int64_t size = present.shape[3];
    const int64_t added[] = {q->shape[0], q->shape[1], times(size, params->key_heads)};
    const int64_t past[] = {q->shape[0], params->key_heads, call->inputs[TN_GQA_PAST_KEY].shape[2],
                            size};
    TN_TRY(require_sizes(call, TN_GQA_KEY, "key", 3, added));
    TN_TRY(require_sizes(call, TN_GQA_VALUE, "value", 3, added));
    TN_TRY(require_sizes(call, TN_GQA_PAST_KEY, "past_key", 4, past));
    TN_TRY(require_sizes(call, TN_GQA_PAST_VALUE, "past_value", 4, past));
    TN_TRY(require_sizes(call, TN_GQA_SINKS, "head_sink", 1, &params->query_heads));
    TN_TRY(require_sizes(call, TN_GQA_QUERY_NORM, "q_norm_weight", 1, &size));
    TN_TRY(require_sizes(call, TN_GQA_KEY_NORM, "k_norm_weight", 1, &size));
    TN_TRY(params->rotary ? check_rotation(call, size) : TN_OK);
    TN_TRY(tn_call_has_input(call, TN_GQA_BIAS) ? check_bias(call) : TN_OK);
    TN_TRY(tn_desc_check_partial(&present));
    tn_copy_shape(&call->outputs[TN_GQA_RESULT], q);
    call->outputs[TN_GQA_RESULT].shape[2] = times(size, params->query_heads);
    for (size_t i = TN_GQA_PRESENT_KEY; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], &present);
    }
    return TN_OK;
}

static size_t extended_input(size_t output) {
    return output == TN_GQA_RESULT ? SIZE_MAX : output - TN_GQA_PRESENT_KEY + TN_GQA_PAST_KEY;
}

static const tn_attribute_spec attributes[] = {
    {.name = "causal", .type = TN_ATTRIBUTE_INT},
    {.name = "do_rotary", .type = TN_ATTRIBUTE_INT},
    {.name = "k_norm_epsilon", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "k_quant_type", .type = TN_ATTRIBUTE_STRING},
    {.name = "kv_cache_bit_width", .type = TN_ATTRIBUTE_INT},
    {.name = "kv_num_heads", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "local_window_size", .type = TN_ATTRIBUTE_INT},
    {.name = "num_heads", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "q_norm_epsilon", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "qk_norm_epsilon", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "qk_output", .type = TN_ATTRIBUTE_INT},
    {.name = "rotary_interleaved", .type = TN_ATTRIBUTE_INT},
    {.name = "scale", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "sliding_window_cache", .type = TN_ATTRIBUTE_INT},
    {.name = "smooth_softmax", .type = TN_ATTRIBUTE_INT},
    {.name = "softcap", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "v_quant_type", .type = TN_ATTRIBUTE_STRING},
    {0},
};

const tn_op tn_group_query_attention_ops[] = {
    {.name = "GroupQueryAttention",
     .domain = "com.microsoft",
     .shape_inputs = 1U << TN_GQA_TOTAL_LENGTH,
     .min_inputs = 1,
     .max_inputs = TN_GQA_INPUTS,
     .max_outputs = TN_GQA_OUTPUTS,
     .attributes = attributes,
     .params_size = sizeof(tn_gqa_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .extended_input = extended_input,
     .algorithms = tn_gqa_algorithms},
    {0},
};
