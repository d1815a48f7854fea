/* The products of QuantizedLSTM, whose W and R have 8 bits. Each left side is quantized as
 * DynamicQuantizeLinear would. */
#ifndef TN_OPS_RECURRENT_BYTES_H
#define TN_OPS_RECURRENT_BYTES_H

#include "ops/packed_weights.h"

typedef struct tn_byte_gates {
    size_t input; /* W or R */
    tn_packed_input weights;
    tn_product product;
    size_t rows_offset;
    size_t tables_offset;
    bool has_zeros; /* in the direction that is running */
} tn_byte_gates;

/* For `prepare`, with left sides of that many rows. */
tn_status tn_byte_gates_prepare(tn_call *call, size_t input, int64_t rows, tn_byte_gates *gates);

/* For `run`, before the products of each direction. `bias` may be null. */
void tn_byte_gates_begin(const tn_call *call, tn_byte_gates *gates, int64_t direction,
                         const float *bias);

/* Stores or adds the product of contiguous rows, and the bias. */
void tn_byte_gates_multiply(const tn_call *call, const tn_byte_gates *gates, const float *rows,
                            float *sums, bool accumulates);

#endif
