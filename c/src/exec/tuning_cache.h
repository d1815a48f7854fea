/* The winners of tuning, in memory and in a file. Any thread may use a cache. */
#ifndef TN_EXEC_TUNING_CACHE_H
#define TN_EXEC_TUNING_CACHE_H

#include "base/error.h"

#define TN_HASH_START UINT64_C(0xcbf29ce484222325)

/* FNV-1a. A collision costs only speed, since a winner is used only where it is usable. */
static inline uint64_t tn_hash(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): bytes of set integers
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

typedef struct tn_tuning_cache tn_tuning_cache;

/* `path` may be null. A file that is missing, damaged or of another version counts as empty, and
 * is replaced. Close the cache also after a failure. */
tn_status tn_tuning_cache_open(const char *path, tn_tuning_cache **result);

/* Null is ignored. */
void tn_tuning_cache_close(tn_tuning_cache *cache);

/* A key stands for a problem, and a winner for an algorithm's name. Both are hashes. */
bool tn_tuning_cache_find(tn_tuning_cache *cache, uint64_t key, uint64_t *winner);

/* Also writes the file, whole or not at all, with what others have added to it meanwhile. */
tn_status tn_tuning_cache_add(tn_tuning_cache *cache, uint64_t key, uint64_t winner);

#endif
