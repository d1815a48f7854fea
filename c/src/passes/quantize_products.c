/* Makes a QuantizedMatMul or a QuantizedConv with a float32 result of each product whose operands
 * are dequantized, as in a QDQ file, and of each whose sums are scaled, as after dynamic
 * quantization. It takes a bias that follows. */
#include "passes/quantization.h"

/* No more products than this, each at most 255 * 255, can overflow an int32. */
#define MAX_DEPTH 33025

typedef struct product {
    tn_quantized_params params;
    tn_value *inputs[TN_QUANTIZED_INPUTS];
    tn_value *result;
} product;

static void take_operand(product *found, const tn_node *dequantize, size_t operand, size_t scale) {
    found->inputs[operand] = dequantize->inputs[0];
    found->inputs[scale] = dequantize->inputs[TN_QUANTIZE_SCALE];
    found->inputs[scale + 1] = tn_optional_input(dequantize, TN_QUANTIZE_ZERO);
}

/* Takes constant weights that have one scale, or one for each column or output channel. */
static bool take_weights(product *found, const tn_value *value) {
    int64_t order[TN_MAX_RANK];
    if (!found->params.is_conv && tn_match_transpose(value->producer, order) &&
        value->desc.rank == 2 && order[0] == 1) {
        found->params.product.transpose_b = !found->params.product.transpose_b;
        value = value->producer->inputs[0];
    }
    const tn_node *dequantize = value->producer;
    if (!tn_is_byte_conversion(dequantize, "DequantizeLinear") ||
        !tn_constant_data(dequantize->inputs[0])) {
        return false;
    }
    const tn_tensor_desc *w = &dequantize->inputs[0]->desc;
    const tn_value *scale = dequantize->inputs[TN_QUANTIZE_SCALE];
    const int axis = found->params.is_conv || found->params.product.transpose_b ? 0 : 1;
    const int64_t scaled_axis = ((const tn_quantize_params *)dequantize->params)->axis;
    if ((found->params.is_conv ? w->rank < 3 : w->rank != 2) || tn_desc_count(w) == 0 ||
        tn_desc_count(w) / w->shape[axis] > MAX_DEPTH || !tn_constant_data(scale) ||
        !(tn_is_scalar(scale, 1) || scaled_axis == axis || scaled_axis == axis - w->rank)) {
        return false;
    }
    take_operand(found, dequantize, TN_QUANTIZED_W, TN_QUANTIZED_W_SCALE);
    return true;
}

static tn_channels channels_of(const product *found) {
    const tn_tensor_desc *w = &found->inputs[TN_QUANTIZED_W]->desc;
    if (found->params.is_conv) {
        return (tn_channels){w->rank, w->rank - 2, w->shape[0]};
    }
    return (tn_channels){(int)tn_max(found->result->desc.rank, 1), 0,
                         w->shape[w->rank - 1 - found->params.product.transpose_b]};
}

static bool match_dequantized(const tn_node *node, product *found) {
    const bool gemm = tn_node_is(node, "Gemm");
    found->params.is_conv = tn_node_is(node, "Conv");
    if (found->params.is_conv) {
        found->params.conv = *(const tn_conv_params *)node->params;
    } else if (gemm || tn_node_is(node, "MatMul")) {
        found->params.product = *(const tn_product_params *)node->params;
    } else {
        return false;
    }
    const tn_node *dequantize = node->inputs[0]->producer;
    const tn_value *zero = tn_optional_input(dequantize, TN_QUANTIZE_ZERO);
    if (!tn_is_byte_conversion(dequantize, "DequantizeLinear") ||
        !tn_is_scalar(dequantize->inputs[TN_QUANTIZE_SCALE], 1) ||
        (zero && !tn_is_scalar(zero, 1)) || !take_weights(found, node->inputs[1])) {
        return false;
    }
    take_operand(found, dequantize, TN_QUANTIZED_X, TN_QUANTIZED_X_SCALE);
    tn_value *bias = found->inputs[TN_QUANTIZED_BIAS] = tn_optional_input(node, TN_QUANTIZED_BIAS);
    return !gemm || (found->params.product.alpha == 1 && found->params.product.beta == 1 &&
                     node->inputs[0]->desc.rank == 2 &&
                     (!bias || tn_is_constant_vector(bias, channels_of(found).count)));
}

/* The numbers of a constant that has one for each channel or for all, as a vector of the former. */
static tn_status add_vector(tn_graph *graph, const product *found, const tn_value *constant,
                            tn_value **vector) {
    const tn_channels channels = channels_of(found);
    const float *numbers = tn_constant_floats(constant);
    const int64_t stride = tn_desc_count(&constant->desc) > 1;
    TN_TRY(tn_add_zeros(graph, channels.count, vector));
    for (int64_t i = 0; i < channels.count; i++) {
        ((float *)(*vector)->constant->desc.data)[i] = numbers[i * stride];
    }
    return TN_OK;
}

static bool is_per_channel(const product *found, const tn_value *value) {
    tn_per_channel numbers;
    return tn_match_per_channel(value, channels_of(found), &numbers);
}

/* Takes Cast(sums) * (a computed scalar * constants), and gives the constants. */
static const tn_value *take_scales(product *found) {
    const tn_node *cast = tn_match_consumer(found->result, "Cast");
    const tn_node *scaling = cast ? tn_match_consumer(cast->outputs[0], "Mul") : NULL;
    if (!scaling || cast->outputs[0]->desc.dtype != TN_F32) {
        return NULL;
    }
    const tn_node *scales = tn_match_producer(tn_other_operand(scaling, cast->outputs[0]), "Mul");
    for (size_t side = 0; scales && side < 2; side++) {
        if (tn_is_scalar(scales->inputs[side], channels_of(found).rank) &&
            is_per_channel(found, scales->inputs[1 - side])) {
            found->inputs[TN_QUANTIZED_X_SCALE] = scales->inputs[side];
            found->result = scaling->outputs[0];
            return scales->inputs[1 - side];
        }
    }
    return NULL;
}

static const tn_value *take_bias(product *found) {
    const tn_node *sum = tn_match_consumer(found->result, "Add");
    const tn_value *bias = tn_other_operand(sum, found->result);
    if (found->inputs[TN_QUANTIZED_BIAS] || !is_per_channel(found, bias)) {
        return NULL;
    }
    found->result = sum->outputs[0];
    return bias;
}

static bool match_quantized(const tn_node *node, product *found) {
    if (!tn_match_quantized_product(node, found->inputs)) {
        return false;
    }
    found->params = *(const tn_quantized_params *)node->params;
    const tn_value *w = found->inputs[TN_QUANTIZED_W];
    return w->constant && w->desc.rank >= (found->params.is_conv ? 3 : 2) &&
           tn_desc_count(&w->desc) > 0;
}

static tn_status rewrite(tn_optimizer *optimizer, const tn_node *node) {
    if (node->output_count != 1 || !node->outputs[0]) {
        return TN_OK;
    }
    product found = {.result = node->outputs[0]};
    const bool dequantized = match_dequantized(node, &found);
    if (!dequantized && !match_quantized(node, &found)) {
        return TN_OK;
    }
    const tn_value *scales = found.result->desc.dtype == TN_I32 ? take_scales(&found) : NULL;
    const tn_value *bias = take_bias(&found);
    if (!(dequantized || scales || bias) || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    tn_graph *graph = optimizer->graph;
    TN_TRY(scales ? add_vector(graph, &found, scales, &found.inputs[TN_QUANTIZED_W_SCALE]) : TN_OK);
    TN_TRY(bias ? add_vector(graph, &found, bias, &found.inputs[TN_QUANTIZED_BIAS]) : TN_OK);
    return tn_add_quantized_product(graph, found.result->producer, &found.params, found.inputs,
                                    &found.result->replacement);
}

tn_status tn_quantize_products(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        /* Any other failure comes again when the original node runs, if it ever has to. */
        if (rewrite(optimizer, optimizer->graph->nodes[i]) == TN_OUT_OF_MEMORY) {
            return TN_OUT_OF_MEMORY;
        }
    }
    optimizer->folds_quantized_weights = true;
    return TN_OK;
}
