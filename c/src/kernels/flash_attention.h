/* Attention over a key-value cache whose heads several heads of queries share. The keys pass by in
 * chunks while each query keeps a running softmax, so memory does not grow with their number. */
#ifndef TN_KERNELS_FLASH_ATTENTION_H
#define TN_KERNELS_FLASH_ATTENTION_H

#include "base/parallel.h"
#include "tenon/tensor.h"

/* Of one item of the batch. */
typedef struct tn_key_range {
    int64_t first_query; /* its position among the keys */
    int64_t count;
} tn_key_range;

/* No size is zero. Each tensor has a float type, and a last stride of 1. */
typedef struct tn_flash_attention {
    int64_t group;              /* heads of queries for each head of keys */
    int64_t queries;            /* tokens */
    const tn_tensor_desc *keys; /* [batch, heads, length, size] */
    const tn_tensor_desc *values;
    const float *scaled_queries; /* contiguous [batch, heads, queries, group, size] */
    const tn_key_range *ranges;
    const tn_tensor_desc *y; /* contiguous [batch, queries, heads * group * size] */

    bool causal;
    int64_t window;             /* how many of the latest keys a query sees; 0 is all */
    float softcap;              /* 0 for none */
    const tn_tensor_desc *bias; /* [batch, heads * group, queries, length], or null */
    const float *sinks;         /* per head of queries, the score of a key with no value; or null */

    float *scratch;
} tn_flash_attention;

/* In floats. It reads only the group, the number of queries and the keys' type and shape. */
int64_t tn_flash_attention_scratch_size(const tn_threads *threads, const tn_flash_attention *job);

void tn_flash_attention_run(const tn_threads *threads, const tn_flash_attention *job);

#endif
