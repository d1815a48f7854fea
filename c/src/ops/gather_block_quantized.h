/* What a rewrite needs of GatherBlockQuantized. */
#ifndef TN_OPS_GATHER_BLOCK_QUANTIZED_H
#define TN_OPS_GATHER_BLOCK_QUANTIZED_H

#include "graph/op.h"

typedef struct tn_gather_blocks_params {
    int64_t gather_axis; /* both may be negative */
    int64_t quantize_axis;
    int64_t bits; /* of each element that u8 data packs along its last axis */
    int64_t block_size;
} tn_gather_blocks_params;

enum {
    TN_GATHER_BLOCKS_DATA,
    TN_GATHER_BLOCKS_INDICES,
    TN_GATHER_BLOCKS_SCALES,
    TN_GATHER_BLOCKS_ZERO_POINTS
};

extern const tn_op *const tn_gather_block_quantized_op;

#endif
