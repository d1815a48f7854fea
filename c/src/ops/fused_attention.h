/* Attention as one step, made by rewrites. */
#ifndef TN_OPS_FUSED_ATTENTION_H
#define TN_OPS_FUSED_ATTENTION_H

#include "graph/op.h"

/* FusedAttention computes softmax(scale * q . keys + mask) . v along the last axis, from the inputs
 * (q, keys, v, mask?, four shapes?, factors...). It accepts q [B, H, M, D], keys [B, H, D, N],
 * v [B, H, N, E], and a mask that broadcasts to [B, H, M, N]; or all of them without B. The factors
 * have one element each, known when preparing, and multiply the scale.
 *
 * Each pair of shapes takes the scores to another stack of the same matrices, and back. The mask is
 * added in the first such stack, if there is one. The second is of the probabilities. */
typedef struct tn_attention_params {
    float scale;
    bool nan_to_zero; /* a probability that is NaN, as in a row that is all masked, becomes 0 */
    int rank;
} tn_attention_params;

enum {
    TN_ATTENTION_MASK = 3,
    TN_ATTENTION_MASK_SHAPES = 4,
    TN_ATTENTION_PROBABILITY_SHAPES = 6,
    TN_ATTENTION_FIRST_FACTOR = 8
};

extern const tn_op *const tn_fused_attention_op;

/* For a call that it accepts: the shape of the scores when the mask is added. */
tn_tensor_desc tn_attention_masked_stack(const tn_call *call);

/* For `prepare`: the scale times the factors. It marks the factors as unread. */
float tn_attention_take_scale(tn_call *call);

#endif
