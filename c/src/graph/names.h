/* A hash table from names to pointers. */
#ifndef TN_GRAPH_NAMES_H
#define TN_GRAPH_NAMES_H

#include "base/error.h"

/* A zeroed table is empty. */
typedef struct tn_names {
    struct tn_name_entry *entries;
    size_t capacity; /* zero or a power of two */
    size_t count;
    uint64_t seed;
} tn_names;

/* The name's item, or null. */
void *tn_names_find(const tn_names *names, const char *text, size_t length);

/* Gives a name its item. The text must outlive the table. A null item makes the name free again,
 * which cannot fail. */
tn_status tn_names_set(tn_names *names, const char *text, size_t length, void *item);

void tn_names_free(tn_names *names);

#endif
