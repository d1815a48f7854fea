/* SkipLayerNormalization, its simplified form and EmbedLayerNormalization of the domain
 * com.microsoft: sums that a normalization follows. Rewrites move the sums of the first two into
 * the product before it. */
#include "ops/checks.h"
#include "ops/expansion.h"

enum {
    INPUT,
    SKIP,
    SKIP_GAMMA,
    SKIP_BETA,
    SKIP_BIAS
};
enum {
    RESULT,
    MEAN,
    INVERSE_DEVIATION,
    SKIP_SUM
};

enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    EMBED_GAMMA,
    EMBED_BETA,
    MASK,
    POSITION_IDS
};
enum {
    MASK_INDEX = 1,
    EMBED_SUM
};

/* That form has no beta, so its bias comes one input earlier. It subtracts no mean. */
static bool is_simplified(const tn_node *node) {
    return node->op->max_inputs == SKIP_BETA + 1;
}

/* `gamma` is the index of that input, which beta follows. It stores `count` outputs. */
static void normalize(tn_expansion *e, tn_value *x, size_t gamma, tn_value **outputs,
                      size_t count) {
    const tn_attribute epsilon = {
        "epsilon", TN_ATTRIBUTE_FLOAT, 0, {.f = tn_node_float(e->node, "epsilon", 1e-12F)}};
    const bool simplified = is_simplified(e->node);
    tn_value *inputs[] = {x, e->node->inputs[gamma],
                          simplified ? NULL : tn_expansion_input(e, gamma + 1)};
    const tn_node_info info = {.op_type = simplified ? "SimplifiedLayerNormalization"
                                                     : "LayerNormalization",
                               .inputs = inputs,
                               .input_count = inputs[2] ? 3 : 2,
                               .attributes = &epsilon,
                               .attribute_count = 1,
                               .output_count = count};
    const tn_node *node = tn_emit_node(e, TN_LAST_OPSET, info);
    for (size_t i = 0; node && i < count; i++) {
        outputs[i] = node->outputs[i];
    }
}

static tn_status infer_skip_types(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == RESULT || i == SKIP_SUM ? call->inputs[INPUT].dtype : TN_F32;
    }
    TN_TRY(tn_require_type(call, INPUT, TN_FLOAT_TYPES));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status infer_skip_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[INPUT];
    TN_TRY(tn_require_rank(call, INPUT, 2, 3));
    TN_TRY(tn_require_broadcast(&call->inputs[SKIP], x));
    for (size_t i = SKIP_GAMMA; i <= SKIP_BIAS; i++) {
        TN_TRY(tn_require_rank(call, i, 1, 1));
    }
    TN_TRY(tn_infer_same_shape(call));
    for (size_t i = MEAN; i <= INVERSE_DEVIATION && i < call->output_count; i++) {
        call->outputs[i].shape[x->rank - 1] = 1;
    }
    return TN_OK;
}

static tn_status expand_skip(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *bias = tn_expansion_input(&e, is_simplified(node) ? SKIP_BETA : SKIP_BIAS);
    tn_value *biased = tn_emit_optional_sum(&e, node->inputs[INPUT], bias);
    tn_value *sum = TN_EMIT(&e, "Add", biased, node->inputs[SKIP]);
    size_t last = INVERSE_DEVIATION;
    while (last > RESULT && !tn_expansion_has_output(&e, last)) {
        last--;
    }
    if (is_simplified(node) && last > RESULT) {
        normalize(&e, sum, SKIP_GAMMA, outputs, 2);
        outputs[last] = outputs[1];
        outputs[MEAN] = TN_EMIT(&e, "Expand", tn_emit_scalar(&e, TN_F32, 0),
                                TN_EMIT(&e, "Shape", outputs[last]));
    } else {
        normalize(&e, sum, SKIP_GAMMA, outputs, last + 1);
    }
    if (tn_expansion_has_output(&e, SKIP_SUM)) {
        outputs[SKIP_SUM] = sum;
    }
    return e.status;
}

static bool is_table_or_weight(size_t input) {
    return input >= WORDS && input <= EMBED_BETA;
}

static tn_status infer_embed_types(tn_call *call) {
    static const size_t required[] = {WORDS, POSITIONS, EMBED_GAMMA, EMBED_BETA};
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        if (!tn_call_has_input(call, required[i])) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted, but it is not optional",
                           required[i]);
        }
    }
    if (tn_call_has_input(call, SEGMENT_IDS) != tn_call_has_input(call, SEGMENTS)) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "expected both segment_ids and segment_embedding, or neither");
    }
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(tn_require_type(call, i, is_table_or_weight(i) ? TN_FLOAT_TYPES : TN_INDEX_TYPES));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == MASK_INDEX ? TN_I32 : call->inputs[WORDS].dtype;
    }
    return tn_require_same_type(call, WORDS, MASK);
}

static tn_status infer_embed_shapes(tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        int rank = i == EMBED_GAMMA || i == EMBED_BETA ? 1 : 2;
        TN_TRY(tn_require_rank(call, i, rank, rank));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_tensor_desc *output = &call->outputs[i];
        tn_copy_shape(output, &call->inputs[WORD_IDS]);
        output->rank = i == MASK_INDEX ? 1 : 3;
        output->shape[2] = call->inputs[WORDS].shape[1];
    }
    return TN_OK;
}

/* The number of ones in each row of the mask, or zeros if there is none. */
static tn_value *mask_index(tn_expansion *e) {
    tn_value *mask = tn_expansion_input(e, MASK);
    if (!mask) {
        tn_value *batch = tn_emit_size(e, e->node->inputs[WORD_IDS], 0);
        return TN_EMIT(e, "Expand", tn_emit_scalar(e, TN_I32, 0), batch);
    }
    tn_value *ones = TN_EMIT(e, "Equal", mask, tn_emit_scalar(e, mask->desc.dtype, 1));
    tn_attribute drop_axis = tn_int_attribute("keepdims", 0);
    return TN_EMIT_WITH(e, "ReduceSum", &drop_axis, tn_emit_cast(e, ones, TN_I32),
                        tn_emit_one_int(e, 1));
}

static tn_status expand_embed(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *const *inputs = node->inputs;
    tn_value *positions = tn_expansion_input(&e, POSITION_IDS);
    if (!positions) {
        positions = tn_emit_positions(&e, inputs[WORD_IDS], 1);
    }
    tn_value *sum = TN_EMIT(&e, "Gather", inputs[WORDS], inputs[WORD_IDS]);
    sum = TN_EMIT(&e, "Add", sum, TN_EMIT(&e, "Gather", inputs[POSITIONS], positions));
    if (inputs[SEGMENTS]) {
        sum = TN_EMIT(&e, "Add", sum, TN_EMIT(&e, "Gather", inputs[SEGMENTS], inputs[SEGMENT_IDS]));
    }
    normalize(&e, sum, EMBED_GAMMA, outputs, 1);
    if (tn_expansion_has_output(&e, MASK_INDEX)) {
        outputs[MASK_INDEX] = mask_index(&e);
    }
    if (tn_expansion_has_output(&e, EMBED_SUM)) {
        outputs[EMBED_SUM] = sum;
    }
    return e.status;
}

static const tn_attribute_spec skip_attributes[] = {
    {.name = "epsilon", .type = TN_ATTRIBUTE_FLOAT},
    {0},
};

static const tn_attribute_spec embed_attributes[] = {
    {.name = "epsilon", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "mask_index_type", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define SKIP_NORMALIZATION                                                                         \
    .domain = "com.microsoft", .min_inputs = SKIP_GAMMA + 1, .max_outputs = SKIP_SUM + 1,          \
    .attributes = skip_attributes, .infer_types = infer_skip_types,                                \
    .infer_shapes = infer_skip_shapes, .expand = expand_skip

const tn_op tn_microsoft_layer_norm_ops[] = {
    {.name = "SkipLayerNormalization", .max_inputs = SKIP_BIAS + 1, SKIP_NORMALIZATION},
    {.name = "SkipSimplifiedLayerNormalization", .max_inputs = SKIP_BETA + 1, SKIP_NORMALIZATION},
    {.domain = "com.microsoft",
     .name = "EmbedLayerNormalization",
     .min_inputs = 1,
     .max_inputs = POSITION_IDS + 1,
     .max_outputs = EMBED_SUM + 1,
     .attributes = embed_attributes,
     .infer_types = infer_embed_types,
     .infer_shapes = infer_embed_shapes,
     .expand = expand_embed},
    {0},
};
