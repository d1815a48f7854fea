/* What the rewrites of quantized graphs share. */
#ifndef TN_PASSES_QUANTIZATION_H
#define TN_PASSES_QUANTIZATION_H

#include "ops/quantized_product.h"
#include "passes/match.h"

/* Whether a node is QuantizeLinear or DequantizeLinear, as named, between float32 and 8 bits and in
 * float32 arithmetic. */
bool tn_is_byte_conversion(const tn_node *node, const char *op_type);

/* Whether a scale and a zero point, which may be null, are constant scalars under which each
 * integer of that type has its own float, in the same order. */
bool tn_match_quantization(tn_dtype dtype, const tn_value *scale, const tn_value *zero,
                           tn_quantization *how);

/* Both of the above, for one node. */
bool tn_match_conversion(const tn_node *node, const char *op_type, tn_quantization *how);

/* The same, if it has this scale, zero point and type. */
bool tn_converts_as(const tn_node *node, const char *op_type, tn_quantization how);

/* Whether a node is a QuantizedMatMul or a QuantizedConv with no parts. If so, `inputs` gets all of
 * its inputs, omitted ones included. */
bool tn_match_quantized_product(const tn_node *node, tn_value *inputs[TN_QUANTIZED_INPUTS]);

#endif
