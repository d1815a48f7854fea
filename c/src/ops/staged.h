/* Room in the workspace: for an operand that an algorithm computes on in another type, and for each
 * thread's scratch memory. */
#ifndef TN_OPS_STAGED_H
#define TN_OPS_STAGED_H

#include "graph/op.h"

typedef struct tn_staged {
    tn_dtype dtype;
    size_t offset;
} tn_staged;

/* For `prepare`, on a dense operand, whose strides the copy has too. It costs nothing if the
 * operand has that type. */
tn_staged tn_stage(tn_call *call, const tn_tensor_desc *operand, tn_dtype dtype);

/* For `run`: where the operand's elements are in that type. */
char *tn_staged_data(const tn_call *call, tn_staged staged, const tn_tensor_desc *operand);

/* Puts an input's elements there. */
void tn_staged_load(const tn_call *call, tn_staged staged, const tn_tensor_desc *input);

/* Takes an output's from there. A float becomes the nearest integer that the type has. */
void tn_staged_store(const tn_call *call, tn_staged staged, const tn_tensor_desc *output);

/* tn_stage for an input that may be omitted. */
tn_staged tn_stage_input(tn_call *call, size_t input, tn_dtype dtype);

/* For `run`: loads such an input and gives its elements, or null. */
const void *tn_staged_input(const tn_call *call, size_t input, tn_staged staged);

typedef struct tn_per_thread {
    size_t offset;
    size_t bytes;
} tn_per_thread;

/* For `prepare`: `count` items for each thread, aligned to TN_ALIGNMENT. */
tn_per_thread tn_reserve_per_thread(tn_call *call, int64_t count, size_t item_size);

static inline void *tn_per_thread_data(const tn_call *call, tn_per_thread room, size_t thread) {
    return (char *)call->workspace + room.offset + thread * room.bytes;
}

#endif
