#include "device/fence.h"

#include "base/memory.h"

tn_status tn_fence_record(const tn_driver *driver, void *stream, tn_fence **fence) {
    tn_fence *made = tn_allocate(sizeof *made);
    if (!made) {
        return TN_OUT_OF_MEMORY;
    }
    tn_status status = driver->functions->record_fence(driver->self, stream, &made->handle);
    if (status != TN_OK) {
        tn_free(made);
        return status;
    }
    atomic_init(&made->references, 1);
    made->driver = driver;
    *fence = made;
    return TN_OK;
}

void tn_fence_release(tn_fence *fence) {
    if (fence && tn_reference_drop(&fence->references)) {
        fence->driver->functions->destroy_fence(fence->driver->self, fence->handle);
        tn_free(fence);
    }
}
