#include "passes/table.h"

#include "tensor/layout.h"

#include <string.h>

#define MAX_PROBES 32

struct tn_table_entry {
    const void *key;
    size_t length;
    void *item;
};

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

/* FNV-1a, with its better mixed high half folded into the low one. */
static size_t hash(const tn_key *key) {
    uint64_t state = 0xcbf29ce484222325U;
    for (size_t i = 0; i < key->length; i++) {
        state = (state ^ key->bytes[i]) * 0x100000001b3U;
    }
    return (size_t)(state ^ (state >> 32));
}

tn_status tn_table_init(tn_table *table, tn_region *region, size_t capacity) {
    table->region = region;
    table->size = 3 * capacity + 1;
    table->entries = tn_region_allocate(region, table->size, sizeof *table->entries);
    return table->entries ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_table_intern(tn_table *table, const tn_key *key, void *item, void **first) {
    *first = item;
    if (key->unique) {
        return TN_OK;
    }
    const size_t start = hash(key) % table->size;
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct tn_table_entry *entry = &table->entries[(start + probe) % table->size];
        if (!entry->key) {
            entry->key = tn_region_copy(table->region, key->bytes, key->length, 1);
            entry->length = key->length;
            entry->item = item;
            return entry->key ? TN_OK : TN_OUT_OF_MEMORY;
        }
        if (entry->length == key->length && memcmp(entry->key, key->bytes, key->length) == 0) {
            *first = entry->item;
            break;
        }
    }
    return TN_OK;
}
