/* Sequences and optionals. A value that is one is an i64 scalar to the rewrites and the executor: a
 * handle to what the run's store holds (ops/sequence_store.h). */
#ifndef TN_GRAPH_CONTAINER_H
#define TN_GRAPH_CONTAINER_H

#include "tenon/graph.h"
#include "tensor/layout.h"

/* 0 for a tensor. Otherwise one or both of the bits below, and the type of the tensors inside. */
typedef uint32_t tn_container;

enum {
    TN_SEQUENCE = 1 << 8,
    TN_OPTIONAL = 1 << 9 /* with TN_SEQUENCE, an optional sequence */
};

static inline tn_dtype tn_container_element(tn_container container) {
    return (tn_dtype)(container & (TN_SEQUENCE - 1));
}

/* "f32", "a sequence of f32" and so on, for messages. */
tn_desc_text tn_value_format_type(const tn_value *value);

bool tn_value_same_type(const tn_value *a, const tn_value *b);

#endif
