/* QuantizeLinear and DequantizeLinear. */
#ifndef TN_OPS_QUANTIZE_H
#define TN_OPS_QUANTIZE_H

#include "kernels/quantize.h"
#include "ops/checks.h"

enum {
    TN_BYTE_TYPES = TN_TYPE(TN_I8) | TN_TYPE(TN_U8)
};

/* The inputs after x. */
enum {
    TN_QUANTIZE_SCALE = 1,
    TN_QUANTIZE_ZERO = 2
};

typedef struct tn_quantize_params {
    int64_t axis;
    int64_t block_size;    /* or 0 */
    tn_dtype output_dtype; /* this and the next are undefined if the inputs decide */
    tn_dtype precision;
} tn_quantize_params;

/* For 8-bit integers of that type, from a call's inputs that have one element each. An omitted
 * scale is 1, and an omitted zero point 0. */
tn_quantization tn_read_quantization(const tn_call *call, tn_dtype dtype, size_t scale,
                                     size_t zero);

/* The u8 quantization of DynamicQuantizeLinear, for a range that holds 0. */
tn_quantization tn_quantization_for_range(const float range[2]);

/* A `prepare` hook: the first input and the first output are dense, in the input's order. */
tn_status tn_quantize_keep_order(tn_call *call);

/* For `run` after that: converts the one to the other. One is float32, and the other has 8 bits. */
tn_status tn_quantize_convert(const tn_call *call, tn_quantization how);

#endif
