/* Fuses a QuantizedMatMul or a QuantizedConv with the residual, the activation and the quantization
 * after it. Each rounding to 8 bits that the file has is kept. */
#include "ops/activation.h"
#include "passes/epilogue.h"
#include "passes/quantization.h"

/* The product, a clip and a quantization; two dequantizations, a sum, a clip and a quantization;
 * and a dequantization, a clip and a quantization. */
#define MAX_PARTS 11

typedef struct fusion {
    tn_quantized_params params;
    tn_value *inputs[TN_QUANTIZED_INPUTS];
    tn_node *parts[MAX_PARTS];
    size_t part_count;
    tn_value *result;
    /* With an 8-bit residual: the part that adds it, and the one that dequantizes it. */
    tn_node *sum;
    size_t addend_part;
} fusion;

static void take(fusion *found, tn_node *node) {
    found->parts[found->part_count++] = node;
    found->result = node->outputs[0];
}

/* Takes the nodes after the epilogue's first. */
static void take_epilogue(fusion *found, const tn_epilogue *epilogue) {
    for (size_t i = 1; i < epilogue->part_count; i++) {
        take(found, epilogue->parts[i]);
    }
    found->params.activation = epilogue->activation;
}

static void take_quantization(fusion *found, tn_node *quantize) {
    take(found, quantize);
    found->inputs[TN_QUANTIZED_Y_SCALE] = quantize->inputs[TN_QUANTIZE_SCALE];
    found->inputs[TN_QUANTIZED_Y_ZERO] = tn_optional_input(quantize, TN_QUANTIZE_ZERO);
}

/* The QuantizeLinear that alone reads the result of an epilogue with at most a clip, or null. */
static tn_node *quantization_after(const tn_epilogue *epilogue) {
    tn_node *next = tn_sole_consumer(epilogue->result);
    tn_quantization how;
    return !tn_activation_is_costly(epilogue->activation) &&
                   tn_match_conversion(next, "QuantizeLinear", &how)
               ? next
               : NULL;
}

static void take_float_epilogue(fusion *found) {
    const tn_epilogue epilogue = tn_match_epilogue(found->parts[0]);
    tn_node *quantize = epilogue.residual ? NULL : quantization_after(&epilogue);
    take_epilogue(found, &epilogue);
    found->inputs[TN_QUANTIZED_RESIDUAL] = epilogue.residual;
    if (quantize) {
        take_quantization(found, quantize);
    }
}

/* Takes what dequantizes an 8-bit result, adds another or clips it, and quantizes it again. */
static bool take_byte_epilogue(fusion *found) {
    tn_node *dequantize = tn_sole_consumer(found->result);
    tn_quantization how;
    if (found->params.activation.kind != TN_ACTIVATION_IDENTITY ||
        !tn_match_quantization(found->result->desc.dtype, found->inputs[TN_QUANTIZED_Y_SCALE],
                               found->inputs[TN_QUANTIZED_Y_ZERO], &how) ||
        !tn_converts_as(dequantize, "DequantizeLinear", how)) {
        return false;
    }
    const tn_epilogue epilogue = tn_match_epilogue(dequantize);
    tn_node *quantize = quantization_after(&epilogue);
    if (!quantize || epilogue.part_count == 1) {
        return false;
    }
    if (epilogue.residual) {
        tn_node *addend = epilogue.residual->producer;
        if (found->sum || !tn_match_conversion(addend, "DequantizeLinear", &found->params.addend)) {
            return false;
        }
        found->params.inner = how;
        found->inputs[TN_QUANTIZED_RESIDUAL] = addend->inputs[0];
        found->sum = epilogue.parts[1];
        found->addend_part = found->part_count;
        take(found, addend);
    } else if (!tn_converts_as(quantize, "QuantizeLinear", how)) {
        /* Only on one grid does it make no difference whether a value is rounded before a clip. */
        return false;
    }
    take(found, dequantize);
    take_epilogue(found, &epilogue);
    take_quantization(found, quantize);
    return true;
}

/* Parts leave the graph, so a residual that others read too is dequantized by a copy. */
static tn_status own_addend(fusion *found) {
    tn_node **part = &found->parts[found->addend_part];
    const tn_value *shared = (*part)->outputs[0];
    if (shared->use_count > 1) {
        tn_value **operand = &found->sum->inputs[found->sum->inputs[1] == shared];
        TN_TRY(tn_add_copy(found->sum, *part, (*part)->inputs[0], operand));
        *part = (*operand)->producer;
    }
    return TN_OK;
}

static tn_status fuse(tn_optimizer *optimizer, tn_node *node) {
    fusion found = {0};
    if (!tn_match_quantized_product(node, found.inputs)) {
        return TN_OK;
    }
    found.params = *(const tn_quantized_params *)node->params;
    take(&found, node);
    if (found.result->desc.dtype == TN_F32) {
        take_float_epilogue(&found);
    }
    if (take_byte_epilogue(&found)) {
        take_byte_epilogue(&found);
    }
    if (found.part_count == 1 || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    TN_TRY(found.sum ? own_addend(&found) : TN_OK);
    tn_value **zero = &found.inputs[TN_QUANTIZED_Y_ZERO];
    if (found.inputs[TN_QUANTIZED_Y_SCALE] && !*zero) {
        const tn_tensor_desc like = {.dtype = found.result->desc.dtype};
        TN_TRY(tn_add_blank_constant(optimizer->graph, &like, zero));
        *(uint8_t *)(*zero)->constant->desc.data = 0;
    }
    return tn_graph_fuse(optimizer->graph, node->op, &found.params, found.inputs,
                         TN_QUANTIZED_INPUTS, found.parts, found.part_count, NULL);
}

tn_status tn_fuse_quantized_epilogues(tn_optimizer *optimizer) {
    /* Backwards, as tn_fuse_epilogues goes. */
    for (size_t i = optimizer->graph->node_count; i-- > 0;) {
        TN_TRY(fuse(optimizer, optimizer->graph->nodes[i]));
    }
    return TN_OK;
}
