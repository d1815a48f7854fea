#include "graph/names.h"

#include "base/memory.h"
#include "base/system.h"

#include <string.h>

typedef struct tn_name_entry {
    const char *text; /* null if the entry was never used */
    size_t length;
    uint64_t hash;
    void *item;
} tn_name_entry;

static uint64_t hash_name(uint64_t seed, const char *text, size_t length) {
    uint64_t hash = seed;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

/* The name's entry, or the unused one where it belongs. */
static tn_name_entry *probe(const tn_names *names, const char *text, size_t length, uint64_t hash) {
    for (size_t i = (size_t)hash;; i++) {
        tn_name_entry *entry = &names->entries[i & (names->capacity - 1)];
        if (!entry->text || (entry->hash == hash && entry->length == length &&
                             memcmp(entry->text, text, length) == 0)) {
            return entry;
        }
    }
}

static tn_status grow(tn_names *names) {
    tn_names larger = *names;
    larger.capacity = names->capacity ? 2 * names->capacity : 16;
    larger.entries = tn_allocate_zeroed(larger.capacity, sizeof(tn_name_entry));
    if (!larger.entries) {
        return TN_OUT_OF_MEMORY;
    }
    if (names->capacity == 0) {
        /* A file cannot hold names that were chosen to collide under a seed it does not know. */
        larger.seed = tn_now_ns() ^ (uintptr_t)larger.entries;
    }
    for (size_t i = 0; i < names->capacity; i++) {
        const tn_name_entry *entry = &names->entries[i];
        if (entry->text) {
            *probe(&larger, entry->text, entry->length, entry->hash) = *entry;
        }
    }
    tn_free(names->entries);
    *names = larger;
    return TN_OK;
}

void *tn_names_find(const tn_names *names, const char *text, size_t length) {
    if (names->count == 0) {
        return NULL;
    }
    return probe(names, text, length, hash_name(names->seed, text, length))->item;
}

tn_status tn_names_set(tn_names *names, const char *text, size_t length, void *item) {
    if (item && names->count >= names->capacity / 2) {
        TN_TRY(grow(names));
    }
    if (names->capacity == 0) {
        return TN_OK;
    }
    uint64_t hash = hash_name(names->seed, text, length);
    tn_name_entry *entry = probe(names, text, length, hash);
    if (entry->text) {
        entry->item = item;
    } else if (item) {
        *entry = (tn_name_entry){text, length, hash, item};
        names->count++;
    }
    return TN_OK;
}

void tn_names_free(tn_names *names) {
    tn_free(names->entries);
    *names = (tn_names){0};
}
