/* Light operators on 8-bit integers, which rewrites make of a float one between conversions. */
#ifndef TN_OPS_QUANTIZED_MAP_H
#define TN_OPS_QUANTIZED_MAP_H

#include "graph/op.h"
#include "kernels/quantize.h"

/* QuantizedMap takes (a, b?), which broadcast, and gives their sum or their product, or else the
 * activation of a. QuantizedGlobalAveragePool takes a alone. */
typedef struct tn_quantized_map_params {
    tn_byte_map map;
    tn_activation activation;
} tn_quantized_map_params;

extern const tn_op *const tn_quantized_map_op;
extern const tn_op *const tn_quantized_global_pool_op;

#endif
