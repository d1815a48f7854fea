#include "passes/key.h"

#include <string.h>

void tn_key_add(tn_key *key, const void *bytes, size_t length) {
    if (length > sizeof key->bytes - key->length || (length > 0 && !bytes)) {
        key->unique = true;
    } else if (length > 0) {
        memcpy(key->bytes + key->length, bytes, length);
        key->length += length;
    }
}

void tn_key_add_int(tn_key *key, int64_t number) {
    tn_key_add(key, &number, sizeof number);
}

void tn_key_add_tensor(tn_key *key, const tn_tensor_desc *tensor) {
    tn_key_add_int(key, tensor->dtype);
    tn_key_add_int(key, tensor->rank);
    tn_key_add(key, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    tn_key_add(key, tn_desc_is_contiguous(tensor) ? tensor->data : NULL, tn_desc_bytes(tensor));
}

tn_status tn_key_intern(tn_optimizer *optimizer, const tn_key *key, void *item, void **first) {
    *first = key->unique ? item : tn_names_find(&optimizer->seen, key->bytes, key->length);
    if (*first) {
        return TN_OK;
    }
    *first = item;
    const char *kept = tn_region_copy(&optimizer->scratch, key->bytes, key->length, 1);
    return kept ? tn_names_set(&optimizer->seen, kept, key->length, item) : TN_OUT_OF_MEMORY;
}
