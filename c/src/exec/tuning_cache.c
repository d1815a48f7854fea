/* The file is a header, the entries in order of key, and a checksum of both. */
#include "exec/tuning_cache.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/system.h"

#include <string.h>

#define MAGIC "Tenon tuning cache "
#define MAX_FILE_BYTES ((size_t)16 << 20)

static const char header[32] = MAGIC TN_VERSION;

typedef struct entry {
    uint64_t key;
    uint64_t winner;
} entry;

struct tn_tuning_cache {
    tn_mutex lock;
    tn_region region;
    const char *path;
    entry *entries;
    size_t count;
};

/* The index of the first entry whose key is not below `key`. */
static size_t search(const tn_tuning_cache *cache, uint64_t key) {
    size_t low = 0;
    for (size_t high = cache->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (cache->entries[middle].key < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static tn_status insert(tn_tuning_cache *cache, entry item) {
    size_t index = search(cache, item.key);
    if (index == cache->count || cache->entries[index].key != item.key) {
        entry *grown = tn_region_grow(&cache->region, cache->entries, cache->count, sizeof item);
        if (!grown) {
            return TN_OUT_OF_MEMORY;
        }
        cache->entries = grown;
        memmove(grown + index + 1, grown + index, (cache->count++ - index) * sizeof item);
    }
    cache->entries[index] = item;
    return TN_OK;
}

static tn_status merge_bytes(tn_tuning_cache *cache, const char *bytes, size_t size) {
    uint64_t checksum = 0;
    if (size < sizeof header + sizeof checksum || memcmp(bytes, header, sizeof header) != 0) {
        return TN_OK;
    }
    size -= sizeof checksum;
    memcpy(&checksum, bytes + size, sizeof checksum);
    if (checksum != tn_hash(TN_HASH_START, bytes, size)) {
        return TN_OK;
    }
    for (size_t at = sizeof header; at + sizeof(entry) <= size; at += sizeof(entry)) {
        entry item;
        memcpy(&item, bytes + at, sizeof item);
        TN_TRY(insert(cache, item));
    }
    return TN_OK;
}

static tn_status merge_file(tn_tuning_cache *cache) {
    void *bytes = NULL;
    size_t size = 0;
    tn_status status = tn_file_read(cache->path, MAX_FILE_BYTES, &bytes, &size);
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : TN_OK;
    }
    status = merge_bytes(cache, bytes, size);
    tn_free(bytes);
    return status;
}

/* What does not even start like a cache may be some other file, named by mistake. */
static bool is_foreign(const char *path) {
    tn_file file;
    if (tn_file_open(path, &file) != TN_OK) {
        return false;
    }
    char start[sizeof MAGIC - 1];
    size_t size = file.size < sizeof start ? (size_t)file.size : sizeof start;
    bool foreign =
        tn_file_read_range(&file, 0, size, start) != TN_OK || memcmp(start, MAGIC, size) != 0;
    tn_file_close(&file);
    return foreign;
}

static tn_status write_file(const tn_tuning_cache *cache) {
    TN_TRY(is_foreign(cache->path) ? tn_file_set_aside(cache->path) : TN_OK);
    size_t size = sizeof header + cache->count * sizeof(entry);
    char *bytes = tn_allocate(size + sizeof(uint64_t));
    if (!bytes) {
        return TN_OUT_OF_MEMORY;
    }
    memcpy(bytes, header, sizeof header);
    memcpy(bytes + sizeof header, cache->entries, size - sizeof header);
    uint64_t checksum = tn_hash(TN_HASH_START, bytes, size);
    memcpy(bytes + size, &checksum, sizeof checksum);
    tn_status status = tn_file_write(cache->path, bytes, size + sizeof checksum);
    tn_free(bytes);
    return status;
}

tn_status tn_tuning_cache_open(const char *path, tn_tuning_cache **result) {
    tn_tuning_cache *cache = *result = tn_allocate_zeroed(1, sizeof *cache);
    if (!cache) {
        return TN_OUT_OF_MEMORY;
    }
    tn_mutex_init(&cache->lock);
    if (!path) {
        return TN_OK;
    }
    cache->path = tn_region_text(&cache->region, path, strlen(path));
    return cache->path ? merge_file(cache) : TN_OUT_OF_MEMORY;
}

void tn_tuning_cache_close(tn_tuning_cache *cache) {
    if (cache) {
        tn_mutex_destroy(&cache->lock);
        tn_region_free(&cache->region);
        tn_free(cache);
    }
}

bool tn_tuning_cache_find(tn_tuning_cache *cache, uint64_t key, uint64_t *winner) {
    tn_mutex_lock(&cache->lock);
    size_t index = search(cache, key);
    bool found = index < cache->count && cache->entries[index].key == key;
    *winner = found ? cache->entries[index].winner : 0;
    tn_mutex_unlock(&cache->lock);
    return found;
}

static tn_status add_locked(tn_tuning_cache *cache, entry item) {
    TN_TRY(cache->path ? merge_file(cache) : TN_OK);
    TN_TRY(insert(cache, item));
    return cache->path ? write_file(cache) : TN_OK;
}

tn_status tn_tuning_cache_add(tn_tuning_cache *cache, uint64_t key, uint64_t winner) {
    tn_mutex_lock(&cache->lock);
    tn_status status = add_locked(cache, (entry){key, winner});
    tn_mutex_unlock(&cache->lock);
    return status;
}
