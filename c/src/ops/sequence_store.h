/* The sequences and optionals of one run. A value holds a handle to one, which never changes once
 * its node has run. An optional tensor is a sequence of one, and an optional sequence is that
 * sequence. */
#ifndef TN_OPS_SEQUENCE_STORE_H
#define TN_OPS_SEQUENCE_STORE_H

#include "graph/graph.h"

/* The handle of an optional that holds nothing. */
#define TN_NO_SEQUENCE ((int64_t)-1)

#define TN_MAX_SEQUENCE_LENGTH ((int64_t)1 << 22)

/* A zeroed store is empty. */
typedef struct tn_sequence_store {
    struct tn_stored_sequence *entries; /* by handle */
    size_t count;
    size_t capacity;
} tn_sequence_store;

/* Contiguous host tensors. The array is valid until the next append. */
typedef struct tn_sequence {
    tn_tensor *const *tensors;
    int64_t length;
} tn_sequence;

static inline int64_t tn_handle_of(const tn_tensor_desc *value) {
    return *(const int64_t *)value->data;
}

tn_status tn_sequence_find(const tn_sequence_store *store, int64_t handle, tn_sequence *sequence);

/* Starts a sequence with the first `length` tensors of `source`, which is not looked at if that is
 * 0. Taking all of the newest version of a sequence copies nothing, so appending in a loop takes
 * constant time. */
tn_status tn_sequence_begin(tn_sequence_store *store, int64_t source, int64_t length,
                            int64_t *handle);

/* These add to a sequence that the running node has begun: a reference, and a copy. */
tn_status tn_sequence_append(tn_sequence_store *store, int64_t handle, tn_tensor *tensor);
tn_status tn_sequence_append_copy(tn_sequence_store *store, int64_t handle,
                                  const tn_tensor_desc *contents);

tn_status tn_sequence_check_length(int64_t length);

/* Frees the sequences whose handles are `first` or more, but for those that `kept` points to, which
 * get new handles. */
tn_status tn_sequence_store_collect(tn_sequence_store *store, size_t first, int64_t *const *kept,
                                    size_t kept_count);

/* Frees all. */
void tn_sequence_store_clear(tn_sequence_store *store);

/* For an `infer_types` hook: makes an output a handle. */
void tn_set_container(tn_call *call, size_t output, tn_container container);

/* Likewise: gives an output the type of `like`, whether that is a tensor or not. */
void tn_take_type(tn_call *call, size_t output, const tn_value *like);

/* Fails unless the input is omitted or is of that kind: 0 for a tensor, or TN_SEQUENCE. */
tn_status tn_require_kind(const tn_call *call, size_t input, tn_container kind);

/* An `infer_shapes` hook: every output is a scalar, as a handle is. */
tn_status tn_infer_scalars(tn_call *call);

/* For the descriptor of an operator that reads or writes the store. */
#define TN_STORE_FLAGS (TN_OP_CONTAINERS | TN_OP_IMPURE)
#define TN_STORE_ALGORITHMS(function)                                                              \
    (const tn_algorithm[]) {                                                                       \
        {.name = "store", .flags = TN_ALGORITHM_STRIDED, .run = (function)}, {0}                   \
    }

#endif
