/* What the fast algorithms of QuantizedMatMul and QuantizedConv make of the scales, the zero points
 * and the bias. */
#ifndef TN_OPS_QUANTIZED_TABLES_H
#define TN_OPS_QUANTIZED_TABLES_H

#include "ops/quantized_product.h"

/* The tables have an entry per channel. */
typedef struct tn_channel_tables {
    float *kept; /* for constants, whose tables are filled once; otherwise null */
    size_t workspace_offset;
    tn_quantization x;
    const int32_t *weight_zeros; /* as the zero points of signed bytes; null if all are 0 */
    const int32_t *integer_bias; /* or null */
    tn_finish finish;
} tn_channel_tables;

/* For `prepare`, first: it makes all inputs but the two operands contiguous. */
tn_status tn_channel_tables_prepare(tn_call *call, tn_channel_tables *tables);

/* For `run`. */
void tn_channel_tables_fill(const tn_call *call, tn_channel_tables *tables);

#endif
