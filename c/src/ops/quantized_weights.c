/* QEmbedLayerNormalization and DynamicQuantizeLSTM of the domain com.microsoft: float operators
 * whose weights have 8 bits. Both are expanded into nodes that check the sizes.
 */
#include "ops/expansion.h"
#include "ops/quantize.h"
#include "ops/registry.h"

/* The weights' scales, and then their zero points, are in the weights' order. */
enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    GAMMA,
    BETA,
    MASK
};
enum {
    EMBED_WEIGHTS = MASK - WORDS,
    EMBED_SCALES = MASK + 1,
    EMBED_INPUTS = EMBED_SCALES + 2 * EMBED_WEIGHTS
};

/* After LSTM's inputs come the scale and the zero point of W, and those of R. */
enum {
    LSTM_W = 1,
    LSTM_R = 2,
    LSTM_SCALES = 8,
    LSTM_INPUTS = LSTM_SCALES + 4
};

static tn_status check_weight_types(const tn_call *call, size_t weight, size_t scale, size_t zero) {
    if (!tn_call_has_input(call, weight)) {
        return TN_OK;
    }
    if (!tn_call_has_input(call, scale) || !tn_call_has_input(call, zero)) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "input %zu lacks its scale or its zero point; expected inputs %zu and %zu",
                       weight, scale, zero);
    }
    TN_TRY(tn_require_type(call, weight, TN_BYTE_TYPES));
    TN_TRY(tn_require_type(call, scale, TN_TYPE(TN_F32)));
    return tn_require_type(call, zero, TN_TYPE(call->inputs[weight].dtype));
}

/* Gives the expanded node's outputs to another with its attributes. */
static tn_status emit_in_place(tn_expansion *e, tn_node_info info, int opset, tn_value **outputs) {
    info.attributes = e->node->attributes;
    info.attribute_count = e->node->attribute_count;
    info.output_count = e->node->output_count;
    const tn_node *made = tn_emit_node(e, opset, info);
    for (size_t i = 0; made && i < made->output_count; i++) {
        outputs[i] = made->outputs[i];
    }
    return e->status;
}

static tn_status infer_embed_types(tn_call *call) {
    for (size_t i = 0; i < EMBED_WEIGHTS; i++) {
        TN_TRY(check_weight_types(call, WORDS + i, EMBED_SCALES + i,
                                  EMBED_SCALES + EMBED_WEIGHTS + i));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == 0 ? TN_F32 : TN_I32;
    }
    return TN_OK;
}

static tn_status infer_embed_shapes(tn_call *call) {
    for (size_t i = EMBED_SCALES; i < EMBED_INPUTS; i++) {
        TN_TRY(tn_require_scalar(call, i));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(tn_set_rank(&call->outputs[i], i == 0 ? 3 : 1));
    }
    return TN_OK;
}

static tn_status expand_embed(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *inputs[EMBED_SCALES];
    for (size_t i = 0; i < EMBED_SCALES; i++) {
        inputs[i] = tn_expansion_input(&e, i);
        if (inputs[i] && i >= WORDS && i < MASK) {
            tn_value *const *scale = &node->inputs[EMBED_SCALES + i - WORDS];
            inputs[i] = TN_EMIT(&e, "DequantizeLinear", inputs[i], scale[0], scale[EMBED_WEIGHTS]);
        }
    }
    const tn_node_info info = {.domain = node->op->domain,
                               .op_type = "EmbedLayerNormalization",
                               .inputs = inputs,
                               .input_count = EMBED_SCALES};
    return emit_in_place(&e, info, node->opset, outputs);
}

static tn_status infer_lstm_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_TYPE(TN_F32)));
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = TN_F32;
    }
    TN_TRY(check_weight_types(call, LSTM_W, LSTM_SCALES, LSTM_SCALES + 1));
    return check_weight_types(call, LSTM_R, LSTM_SCALES + 2, LSTM_SCALES + 3);
}

static tn_status infer_lstm_shapes(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(tn_set_rank(&call->outputs[i], i == 0 ? 4 : 3));
    }
    return TN_OK;
}

static tn_status expand_lstm(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *inputs[LSTM_INPUTS];
    for (size_t i = 0; i < LSTM_INPUTS; i++) {
        /* A weight comes as [directions, inputs, gates]. */
        inputs[i] = i == LSTM_W || i == LSTM_R
                        ? tn_emit_transpose(&e, node->inputs[i], (int64_t[]){0, 2, 1}, 3)
                        : node->inputs[i];
    }
    const tn_node_info info = {
        .op_type = "QuantizedLSTM", .inputs = inputs, .input_count = LSTM_INPUTS};
    return emit_in_place(&e, info, TN_LAST_OPSET, outputs);
}

#define ATTRIBUTE(key, kind) {.name = (key), .type = TN_ATTRIBUTE_##kind}

static const tn_attribute_spec embed_attributes[] = {ATTRIBUTE("epsilon", FLOAT), {0}};

static const tn_attribute_spec lstm_attributes[] = {
    ATTRIBUTE("activation_alpha", FLOATS), ATTRIBUTE("activation_beta", FLOATS),
    ATTRIBUTE("activations", STRINGS),     ATTRIBUTE("clip", FLOAT),
    ATTRIBUTE("direction", STRING),        ATTRIBUTE("hidden_size", INT),
    ATTRIBUTE("input_forget", INT),        {0},
};

const tn_op tn_quantized_weights_ops[] = {
    {.domain = "com.microsoft",
     .name = "QEmbedLayerNormalization",
     .min_inputs = 1,
     .max_inputs = EMBED_INPUTS,
     .max_outputs = 2,
     .attributes = embed_attributes,
     .infer_types = infer_embed_types,
     .infer_shapes = infer_embed_shapes,
     .expand = expand_embed},
    {.domain = "com.microsoft",
     .name = "DynamicQuantizeLSTM",
     .flags = TN_OP_OPTIONAL_OUTPUTS,
     .min_inputs = LSTM_R + 1,
     .max_inputs = LSTM_INPUTS,
     .max_outputs = 3,
     .attributes = lstm_attributes,
     .infer_types = infer_lstm_types,
     .infer_shapes = infer_lstm_shapes,
     .expand = expand_lstm},
    {0},
};
