/* Putting the elements of a line in order. */
#ifndef TN_KERNELS_RANKING_H
#define TN_KERNELS_RANKING_H

#include "kernels/wide.h"

#include <math.h>

/* For element i of a block of a wide type, a number that is in the same order. Both zeros have the
 * same, and NaN has the largest. */
static inline uint64_t tn_order_key(const tn_block *block, int64_t i, tn_dtype wide) {
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits = (uint64_t)block->integers[i];
    if (wide != TN_F64) {
        return wide == TN_I64 ? bits ^ sign : bits;
    }
    if (isnan(block->doubles[i])) {
        return UINT64_MAX;
    }
    return bits & sign ? -bits : bits | sign;
}

typedef struct tn_ranked {
    uint64_t merit;
    int64_t index;
} tn_ranked;

typedef struct tn_ranking {
    tn_dtype dtype;
    int64_t length;
    int64_t step;
    int64_t count; /* 1 to `length` */
    bool smallest;
} tn_ranking;

/* The entries that tn_rank needs to find `count`. */
static inline int64_t tn_ranking_room(int64_t count) {
    return 3 * count;
}

/* Gives the largest or smallest `count` elements, best first, somewhere in `room`. Of equal ones
 * the earlier is better. It takes time in proportion to length * log(count) at worst. */
const tn_ranked *tn_rank(const tn_ranking *ranking, const void *line, tn_ranked *room);

#endif
