/* ONNX Runtime's GroupQueryAttention: what its checks and its algorithm share. */
#ifndef TN_OPS_GROUP_QUERY_ATTENTION_H
#define TN_OPS_GROUP_QUERY_ATTENTION_H

#include "graph/op.h"

enum {
    TN_GQA_QUERY, /* or queries, keys and values side by side */
    TN_GQA_KEY,
    TN_GQA_VALUE,
    TN_GQA_PAST_KEY,
    TN_GQA_PAST_VALUE,
    TN_GQA_LAST_KEYS, /* the index of each item's last one */
    TN_GQA_TOTAL_LENGTH,
    TN_GQA_COSINES,
    TN_GQA_SINES,
    TN_GQA_POSITIONS,
    TN_GQA_BIAS,
    TN_GQA_SINKS,
    TN_GQA_KEY_SCALE,
    TN_GQA_VALUE_SCALE,
    TN_GQA_QUERY_NORM,
    TN_GQA_KEY_NORM,
    TN_GQA_QUERY_LENGTHS,
    TN_GQA_INPUTS
};

enum {
    TN_GQA_RESULT,
    TN_GQA_PRESENT_KEY,
    TN_GQA_PRESENT_VALUE,
    TN_GQA_SCORES,
    TN_GQA_OUTPUTS
};

typedef struct tn_gqa_params {
    int64_t query_heads;
    int64_t key_heads;
    int64_t window;    /* 0 for none */
    float scale;       /* 0 for the default */
    float softcap;     /* 0 for none */
    float epsilons[2]; /* of the norms of queries and of keys */
    bool causal;
    bool rotary;
    bool interleaved;
    bool smooth; /* without sinks, each head has one of 0 */
} tn_gqa_params;

/* The type and the shape of the present keys or values, for a call whose shapes fit. */
tn_tensor_desc tn_gqa_present(const tn_call *call);

extern const tn_algorithm tn_gqa_algorithms[];

#endif
