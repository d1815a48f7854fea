#include "device/in_flight.h"

#include "base/system.h"
#include "device/fence.h"
#include "device/registry.h"
#include "tensor/layout.h"

/* Bounds the cost of a search. With this many copies outstanding, the next waits for its stream. */
#define CAPACITY 256

typedef struct entry {
    tn_access access;
    tn_fence *fence;
} entry;

/* Oldest first. */
static entry entries[CAPACITY];
static atomic_size_t entry_count;
static tn_mutex lock = TN_MUTEX_INITIALIZER;

tn_access tn_access_of(const tn_tensor_desc *desc, bool writes, const tn_driver *driver,
                       void *stream) {
    int64_t low;
    int64_t high;
    tn_desc_span(desc, &low, &high);
    uintptr_t data = (uintptr_t)desc->data;
    return (tn_access){desc->device, data + (uintptr_t)low, data + (uintptr_t)high, writes, driver,
                       stream};
}

static bool is_empty(void) {
    return atomic_load_explicit(&entry_count, memory_order_acquire) == 0;
}

static bool same_stream(const tn_access *a, const tn_access *b) {
    return a->driver == b->driver && a->stream == b->stream;
}

bool tn_in_flight_collect(void) {
    if (is_empty()) {
        return false;
    }
    size_t kept = 0;
    tn_mutex_lock(&lock);
    for (size_t i = 0, count = atomic_load(&entry_count); i < count; i++) {
        /* Nothing ends before the unfinished work ahead of it on its stream. */
        bool behind = kept > 0 && same_stream(&entries[kept - 1].access, &entries[i].access);
        bool reached = false;
        if (!behind && (tn_fence_query(entries[i].fence, &reached) != TN_OK || reached)) {
            tn_fence_release(entries[i].fence);
        } else {
            entries[kept++] = entries[i];
        }
    }
    atomic_store(&entry_count, kept);
    tn_mutex_unlock(&lock);
    return kept > 0;
}

tn_status tn_in_flight_add(const tn_access *access) {
    const tn_driver *driver = access->driver;
    bool ran_inline = driver->functions == &tn_cpu_driver_functions && !access->stream;
    if (ran_inline || access->begin == access->end) {
        return TN_OK;
    }
    tn_in_flight_collect();
    tn_fence *fence = NULL;
    bool added = false;
    if (tn_fence_record(driver, access->stream, &fence) == TN_OK) {
        tn_mutex_lock(&lock);
        size_t count = atomic_load(&entry_count);
        added = count < CAPACITY;
        if (added) {
            entries[count] = (entry){*access, fence};
            atomic_store(&entry_count, count + 1);
        }
        tn_mutex_unlock(&lock);
    }
    if (added) {
        return TN_OK;
    }
    tn_fence_release(fence);
    return driver->functions->sync_stream(driver->self, access->stream);
}

static bool conflict(const tn_access *a, const tn_access *b) {
    return tn_device_equal(a->device, b->device) && a->begin < b->end && b->begin < a->end &&
           (a->writes || b->writes) && !same_stream(a, b);
}

tn_status tn_in_flight_wait(const tn_access *access) {
    if (is_empty()) {
        return TN_OK;
    }
    tn_fence *awaited[CAPACITY];
    size_t awaited_count = 0;
    tn_mutex_lock(&lock);
    for (size_t i = 0, count = atomic_load(&entry_count); i < count; i++) {
        if (conflict(&entries[i].access, access)) {
            awaited[awaited_count++] = tn_fence_retain(entries[i].fence);
        }
    }
    tn_mutex_unlock(&lock);
    tn_status status = TN_OK;
    for (size_t i = 0; i < awaited_count; i++) {
        tn_status finished = tn_fence_finish(awaited[i]);
        status = finished == TN_OK ? status : finished;
        tn_fence_release(awaited[i]);
    }
    tn_in_flight_collect();
    return status;
}
