/* Attention as one step, made by rewrites. */
#ifndef TN_OPS_FUSED_ATTENTION_H
#define TN_OPS_FUSED_ATTENTION_H

#include "graph/op.h"

/* FusedAttention computes softmax(scale * q . keys + mask) . v along the last axis, from the inputs
 * (q, keys, v, mask?, factors...). It accepts q [B, H, M, D], keys [B, H, D, N], v [B, H, N, E],
 * and a mask that broadcasts to [B, H, M, N]. The factors have one element each, known when
 * preparing, and multiply the scale. */
typedef struct tn_attention_params {
    float scale;
    bool nan_to_zero; /* a probability that is NaN, as in a row that is all masked, becomes 0 */
} tn_attention_params;

enum {
    TN_ATTENTION_MASK = 3,
    TN_ATTENTION_FIRST_FACTOR = 4
};

extern const tn_op *const tn_fused_attention_op;

/* For `prepare`: the scale times the factors. It marks the factors as unread. */
float tn_attention_take_scale(tn_call *call);

#endif
