#include "device/storage.h"

#include "base/checked.h"
#include "base/memory.h"
#include "device/dispatcher.h"
#include "device/registry.h"
#include "tensor/layout.h"

#define LARGEST_EMBEDDED 4096

static bool on_host(const tn_storage *storage) {
    return storage->extent.device.type == TN_DEVICE_CPU;
}

static size_t embedded_offset(size_t guest_bytes) {
    return (size_t)tn_round_up((int64_t)(sizeof(tn_storage) + guest_bytes), TN_ALIGNMENT);
}

static void initialize(tn_storage *storage, tn_ownership ownership, size_t guest_bytes,
                       tn_access extent) {
    atomic_init(&storage->references, 1);
    atomic_init(&storage->block_references, guest_bytes > 0 ? 2 : 1);
    storage->ownership = ownership;
    storage->extent = extent;
    if (on_host(storage) && extent.stream) {
        tn_dispatcher_retain(extent.stream);
    }
}

tn_status tn_storage_allocate(tn_tensor_desc *desc, size_t guest_bytes, tn_storage **result) {
    const tn_driver *driver;
    TN_TRY(tn_device_open(&desc->device, &driver));
    size_t bytes = tn_desc_bytes(desc);
    bool embedded = desc->device.type == TN_DEVICE_CPU && bytes <= LARGEST_EMBEDDED;
    tn_storage *storage = tn_allocate(embedded_offset(guest_bytes) + (embedded ? bytes : 0));
    if (!storage) {
        return TN_OUT_OF_MEMORY;
    }
    void *data = (char *)storage + embedded_offset(guest_bytes);
    if (!embedded) {
        tn_status status =
            driver->functions->allocate(driver->self, desc->stream, bytes > 0 ? bytes : 1, &data);
        if (status != TN_OK) {
            tn_free(storage);
            return status;
        }
    }
    desc->data = storage->allocation = data;
    uintptr_t begin = (uintptr_t)data;
    initialize(storage, embedded ? TN_STORAGE_EMBEDDED : TN_STORAGE_ALLOCATED, guest_bytes,
               (tn_access){desc->device, begin, begin + bytes, true, driver, desc->stream});
    *result = storage;
    return TN_OK;
}

tn_status tn_storage_adopt(tn_tensor_desc *desc, tn_callback_once deleter, size_t guest_bytes,
                           tn_storage **result) {
    const tn_driver *driver;
    TN_TRY(tn_device_open(&desc->device, &driver));
    tn_storage *storage = tn_allocate(sizeof *storage + guest_bytes);
    if (!storage) {
        return TN_OUT_OF_MEMORY;
    }
    storage->deleter = deleter;
    initialize(storage, TN_STORAGE_ADOPTED, guest_bytes,
               tn_access_of(desc, true, driver, desc->stream));
    *result = storage;
    return TN_OK;
}

tn_status tn_storage_sync(const tn_storage *storage, bool strong) {
    const tn_driver *driver = storage->extent.driver;
    tn_status status = strong
                           ? driver->functions->sync_device(driver->self)
                           : driver->functions->sync_stream(driver->self, storage->extent.stream);
    tn_status others = tn_in_flight_wait(&storage->extent);
    return others == TN_OK ? status : others;
}

void tn_storage_release_block(tn_storage *storage) {
    if (tn_reference_drop(&storage->block_references)) {
        tn_free(storage);
    }
}

static void free_memory(tn_storage *storage) {
    const tn_driver *driver = storage->extent.driver;
    if (storage->ownership == TN_STORAGE_ALLOCATED) {
        driver->functions->deallocate(driver->self, storage->extent.stream, storage->allocation);
    } else if (storage->ownership == TN_STORAGE_ADOPTED && storage->deleter.function) {
        tn_error_keep_consuming(storage->deleter);
    }
    if (on_host(storage) && storage->extent.stream) {
        tn_dispatcher_release(storage->extent.stream);
    }
    tn_storage_release_block(storage);
}

/* A wait that fails means that the device has stopped, so the memory goes all the same. */
static void wait_and_free(tn_job *job) {
    tn_storage *storage = (tn_storage *)job;
    if (storage->ownership == TN_STORAGE_ALLOCATED) {
        /* Its driver frees it in the order of its stream. */
        (void)tn_in_flight_wait(&storage->extent);
    } else {
        (void)tn_storage_sync(storage, false);
    }
    free_memory(storage);
}

void tn_storage_release(void *argument) {
    tn_storage *storage = argument;
    if (!tn_reference_drop(&storage->references)) {
        return;
    }
    if (on_host(storage) && !storage->extent.stream && !tn_in_flight_collect()) {
        free_memory(storage);
    } else if (!tn_dispatcher_in_task()) {
        wait_and_free(&storage->job);
    } else {
        /* The work to wait for may be queued behind this very task. If no thread can be started,
         * the memory is kept, since nothing could tell when it is safe to free. */
        storage->job.run = wait_and_free;
        (void)tn_workers_submit(&storage->job);
    }
}
