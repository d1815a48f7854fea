/* A driver's fence, counted so that a thread can wait for it without holding its owner's lock. */
#ifndef TN_DEVICE_FENCE_H
#define TN_DEVICE_FENCE_H

#include "base/references.h"
#include "tenon/device.h"

typedef struct tn_fence {
    atomic_size_t references;
    const tn_driver *driver;
    void *handle;
} tn_fence;

tn_status tn_fence_record(const tn_driver *driver, void *stream, tn_fence **fence);

/* Null is ignored. */
void tn_fence_release(tn_fence *fence);

static inline tn_fence *tn_fence_retain(tn_fence *fence) {
    tn_reference_add(&fence->references);
    return fence;
}

static inline tn_status tn_fence_query(const tn_fence *fence, bool *reached) {
    return fence->driver->functions->query_fence(fence->driver->self, fence->handle, reached);
}

static inline tn_status tn_fence_finish(const tn_fence *fence) {
    return fence->driver->functions->finish_fence(fence->driver->self, fence->handle);
}

#endif
