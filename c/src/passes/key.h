/* Finding the first of the things that are described by the same few bytes. */
#ifndef TN_PASSES_KEY_H
#define TN_PASSES_KEY_H

#include "passes/optimizer.h"

/* A key that does not fit, or that is marked `unique`, equals no other. */
typedef struct tn_key {
    size_t length;
    bool unique;
    char bytes[512];
} tn_key;

void tn_key_add(tn_key *key, const void *bytes, size_t length);
void tn_key_add_int(tn_key *key, int64_t number);

/* The type, the shape and the contents of a tensor on the host. */
void tn_key_add_tensor(tn_key *key, const tn_tensor_desc *tensor);

/* Gives the item that this pass first entered under the key, entering `item` if there is none. */
tn_status tn_key_intern(tn_optimizer *optimizer, const tn_key *key, void *item, void **first);

#endif
