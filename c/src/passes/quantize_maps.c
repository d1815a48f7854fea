/* Runs sums, products, activations, global averages and Concat on the 8-bit integers, where they
 * stand between DequantizeLinear and QuantizeLinear. */
#include "ops/activation.h"
#include "ops/quantized_map.h"
#include "passes/quantization.h"

/* Between these no term of a map overflows, and none that underflows matters. */
#define LEAST_SCALE 1e-9F
#define MOST_SCALE 1e9F

static bool is_moderate(tn_quantization how) {
    return how.scale > LEAST_SCALE && how.scale < MOST_SCALE;
}

/* The integers that a value is dequantized from, or null. */
static tn_value *integers_of(const tn_value *value, tn_quantization *how) {
    const tn_node *node = tn_match_producer(value, "DequantizeLinear");
    const bool found =
        node && tn_match_conversion(node, "DequantizeLinear", how) && is_moderate(*how);
    return found ? node->inputs[0] : NULL;
}

static tn_status add_map(const tn_node *origin, tn_graph *graph, const tn_op *op,
                         const tn_quantized_map_params *params, tn_value **inputs, size_t count,
                         tn_value **output) {
    const tn_node_info info = {
        .name = origin->name, .inputs = inputs, .input_count = count, .output_count = 1};
    tn_node *node = NULL;
    TN_TRY(tn_graph_append(graph, op, 1, &info, params, &node));
    *output = node->outputs[0];
    return TN_OK;
}

static tn_status rewrite_concat(tn_optimizer *optimizer, const tn_node *concat,
                                tn_quantized_map_params params, tn_value **result) {
    tn_quantization *how = &params.map.operands[0];
    tn_value **inputs =
        tn_region_allocate(&optimizer->scratch, concat->input_count, sizeof(tn_value *));
    if (!inputs) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < concat->input_count; i++) {
        if (!integers_of(concat->inputs[i], how)) {
            return TN_OK;
        }
    }
    if (!tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    for (size_t i = 0; i < concat->input_count; i++) {
        inputs[i] = integers_of(concat->inputs[i], how);
        if (!tn_converts_as(concat->inputs[i]->producer, "DequantizeLinear", params.map.result)) {
            TN_TRY(add_map(concat, optimizer->graph, tn_quantized_map_op, &params, &inputs[i], 1,
                           &inputs[i]));
        }
    }
    const tn_node_info info = {.op_type = "Concat",
                               .inputs = inputs,
                               .input_count = concat->input_count,
                               .attributes = concat->attributes,
                               .attribute_count = concat->attribute_count};
    return tn_add_node(concat, concat->opset, info, result);
}

static tn_status rewrite(tn_optimizer *optimizer, const tn_node *quantize) {
    tn_quantized_map_params params = {0};
    if (quantize->removed || !tn_match_conversion(quantize, "QuantizeLinear", &params.map.result) ||
        !is_moderate(params.map.result)) {
        return TN_OK;
    }
    tn_value **result = &quantize->outputs[0]->replacement;
    const tn_value *x = quantize->inputs[0];
    const tn_node *node = x->producer;
    tn_value *inputs[2] = {integers_of(x, &params.map.operands[0]), NULL};
    const tn_op *op = tn_quantized_map_op;
    size_t count = 1;
    if (!node || node->mask != quantize->mask || (!inputs[0] && !tn_sole_consumer(x))) {
        return TN_OK;
    }
    if (tn_node_is(node, "Concat")) {
        return rewrite_concat(optimizer, node, params, result);
    }
    params.map.multiplies = tn_node_is(node, "Mul");
    if (params.map.multiplies || tn_node_is(node, "Add")) {
        count = 2;
    } else if (tn_node_is(node, "GlobalAveragePool")) {
        op = tn_quantized_global_pool_op;
    } else if (!inputs[0] && !tn_node_activation(node, &params.activation)) {
        return TN_OK;
    }
    for (size_t i = inputs[0] != NULL; i < count; i++) {
        inputs[i] = integers_of(node->inputs[i], &params.map.operands[i]);
        if (!inputs[i]) {
            return TN_OK;
        }
    }
    return tn_begin_rewrite(optimizer)
               ? add_map(node, optimizer->graph, op, &params, inputs, count, result)
               : TN_OK;
}

tn_status tn_quantize_maps(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count; i++) {
        /* Any other failure comes again when the original node runs, if it ever has to. */
        if (rewrite(optimizer, optimizer->graph->nodes[i]) == TN_OUT_OF_MEMORY) {
            return TN_OUT_OF_MEMORY;
        }
    }
    return TN_OK;
}
