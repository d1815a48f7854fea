/* Finding the first of the things that are described by the same few bytes. */
#ifndef TN_PASSES_TABLE_H
#define TN_PASSES_TABLE_H

#include "base/memory.h"
#include "tenon/tensor.h"

/* A key that does not fit, or that is marked `unique`, equals no other. */
typedef struct tn_key {
    size_t length;
    bool unique;
    unsigned char bytes[512];
} tn_key;

void tn_key_add(tn_key *key, const void *bytes, size_t length);
void tn_key_add_int(tn_key *key, int64_t number);

/* The type, the shape and the contents of a tensor on the host. */
void tn_key_add_tensor(tn_key *key, const tn_tensor_desc *tensor);

typedef struct tn_table {
    tn_region *region;
    struct tn_table_entry *entries;
    size_t size;
} tn_table;

/* Makes room for `capacity` items. */
tn_status tn_table_init(tn_table *table, tn_region *region, size_t capacity);

/* Gives the item that was first entered under this key, entering `item` if there is none. To keep
 * its time constant whatever the keys, it may miss an earlier item. */
tn_status tn_table_intern(tn_table *table, const tn_key *key, void *item, void **first);

#endif
