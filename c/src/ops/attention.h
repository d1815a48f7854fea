/* What the expansions of the attention operators share. */
#ifndef TN_OPS_ATTENTION_H
#define TN_OPS_ATTENTION_H

#include "ops/expansion.h"

/* From [batch, length, heads * depth] to [batch, heads, length, depth], and back. */
tn_value *tn_emit_split_heads(tn_expansion *e, tn_value *x, int64_t heads);
tn_value *tn_emit_merge_heads(tn_expansion *e, tn_value *x);

/* A matrix with a row per query and a column per key, for q and k with their heads split. It is
 * `hidden`, a scalar, from that diagonal upwards, and 0 below. */
tn_value *tn_emit_causal_bias(tn_expansion *e, tn_value *q, tn_value *k, tn_value *diagonal,
                              tn_value *hidden);

#endif
