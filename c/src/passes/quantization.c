#include "passes/quantization.h"

/* Between these, no multiple of a scale by a byte overflows or loses bits. */
#define LEAST_SCALE 1e-30
#define MOST_SCALE 1e30

/* The value on a conversion's integer side. */
static const tn_value *integers_of(const tn_node *node) {
    return tn_node_is(node, "QuantizeLinear") ? node->outputs[0] : node->inputs[0];
}

bool tn_is_byte_conversion(const tn_node *node, const char *op_type) {
    if (!tn_node_is(node, op_type) || node->removed) {
        return false;
    }
    const tn_quantize_params *params = node->params;
    const tn_value *integers = integers_of(node);
    const tn_value *reals = integers == node->inputs[0] ? node->outputs[0] : node->inputs[0];
    return tn_type_is_among(integers->desc.dtype, TN_BYTE_TYPES) && reals->desc.dtype == TN_F32 &&
           node->inputs[TN_QUANTIZE_SCALE]->desc.dtype == TN_F32 && params->block_size == 0 &&
           (params->precision == TN_DTYPE_UNDEFINED || params->precision == TN_F32);
}

bool tn_match_quantization(tn_dtype dtype, const tn_value *scale, const tn_value *zero,
                           tn_quantization *how) {
    double step = 0;
    double middle = 0;
    if (!tn_match_number(scale, 1, &step) || !(step > LEAST_SCALE && step < MOST_SCALE) ||
        (zero && !tn_match_number(zero, 1, &middle))) {
        return false;
    }
    *how = tn_quantization_of(dtype, (float)step, (int32_t)middle);
    return true;
}

bool tn_match_conversion(const tn_node *node, const char *op_type, tn_quantization *how) {
    return tn_is_byte_conversion(node, op_type) &&
           tn_match_quantization(integers_of(node)->desc.dtype, node->inputs[TN_QUANTIZE_SCALE],
                                 tn_optional_input(node, TN_QUANTIZE_ZERO), how);
}

bool tn_converts_as(const tn_node *node, const char *op_type, tn_quantization how) {
    tn_quantization own;
    return tn_match_conversion(node, op_type, &own) && own.scale == how.scale &&
           own.zero == how.zero && own.flip == how.flip;
}

bool tn_match_quantized_product(const tn_node *node, tn_value *inputs[TN_QUANTIZED_INPUTS]) {
    if (node->op->infer_shapes != tn_quantized_infer_shapes || node->removed ||
        node->part_count > 0) {
        return false;
    }
    for (size_t i = 0; i < TN_QUANTIZED_INPUTS; i++) {
        inputs[i] = tn_optional_input(node, i);
    }
    return true;
}
