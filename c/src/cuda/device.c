#include "cuda/device.h"

#include "base/memory.h"
#include "cuda/copy.h"
#include "cuda/rehearsal.h"
#include "device/registry.h"

enum {
    OLDEST_ARCHITECTURE = 80,
    SPARE_BYTES = 256 << 20 /* freed memory that the pool keeps, so that allocating stays quick */
};

/* Makes one call of the driver in the device's context. */
#define IN_CONTEXT(self, call, action)                                                             \
    (tn_cuda_push(self) == TN_OK ? tn_cuda_pop(tn_cuda_check(tn_cuda.call, action))                \
                                 : TN_DEVICE_ERROR)

/* The same for a release, which must leave the message of an earlier failure alone. */
#define RELEASE(self, call)                                                                        \
    if (tn_cuda.cuCtxPushCurrent(((tn_cuda_device *)(self))->context) == CUDA_SUCCESS) {           \
        (void)tn_cuda.call;                                                                        \
        (void)tn_cuda_pop(TN_OK);                                                                  \
    }

tn_status tn_cuda_push(const tn_cuda_device *device) {
    return tn_cuda_check(tn_cuda.cuCtxPushCurrent(device->context), "switch to the GPU");
}

tn_status tn_cuda_pop(tn_status status) {
    CUcontext context = NULL;
    (void)tn_cuda.cuCtxPopCurrent(&context);
    return status;
}

/* At each wait, the pool gives back what it holds beyond a threshold. */
static void limit_spare_memory(const tn_cuda_device *device) {
    cuuint64_t bytes = 0;
    (void)tn_cuda.cuMemPoolGetAttribute(device->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes);
    bytes += SPARE_BYTES;
    (void)tn_cuda.cuMemPoolSetAttribute(device->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
}

static tn_status allocate(void *self, void *stream, size_t bytes, void **data) {
    const tn_cuda_device *device = self;
    TN_TRY(tn_cuda_push(device));
    CUdeviceptr address = 0;
    tn_status status = tn_cuda_check(
        tn_cuda.cuMemAllocFromPoolAsync(&address, bytes ? bytes : 1, device->pool, stream),
        "allocate memory");
    limit_spare_memory(device);
    size_t available = 0;
    size_t total = 0;
    if (status == TN_OUT_OF_MEMORY && tn_cuda.cuMemGetInfo(&available, &total) == CUDA_SUCCESS) {
        tn_error_set("GPU %d is out of memory: %zu bytes were needed, and %zu of %zu are free; use "
                     "a smaller batch, or free what other models or programs hold",
                     device->index, bytes, available, total);
    }
    *data = (void *)(uintptr_t)address;
    return tn_cuda_pop(status);
}

static void deallocate(void *self, void *stream, void *data) {
    RELEASE(self, cuMemFreeAsync((uintptr_t)data, stream))
    limit_spare_memory(self);
}

static tn_status create_stream(void *self, void **stream) {
    return IN_CONTEXT(self, cuStreamCreate((CUstream *)stream, CU_STREAM_NON_BLOCKING),
                      "create a stream");
}

static void destroy_stream(void *self, void *stream) {
    RELEASE(self, cuStreamDestroy(stream))
}

static tn_status sync_stream(void *self, void *stream) {
    return IN_CONTEXT(self, cuStreamSynchronize(stream), "finish a stream's work");
}

static tn_status sync_device(void *self) {
    tn_cuda_device *device = self;
    tn_mutex_lock(&device->capture_lock);
    tn_status status = IN_CONTEXT(self, cuCtxSynchronize(), "finish the GPU's work");
    tn_mutex_unlock(&device->capture_lock);
    return status;
}

static tn_status copy(void *self, void *stream, void *destination, const void *source, size_t bytes,
                      tn_copy_kind kind) {
    CUdeviceptr to = (uintptr_t)destination;
    CUdeviceptr from = (uintptr_t)source;
    if (bytes == 0 || tn_cuda_is_rehearsing()) {
        return TN_OK;
    }
    if (kind == TN_COPY_FROM_HOST) {
        return IN_CONTEXT(self, cuMemcpyHtoDAsync(to, source, bytes, stream), "copy to the GPU");
    }
    if (kind == TN_COPY_TO_HOST) {
        return IN_CONTEXT(self, cuMemcpyDtoHAsync(destination, from, bytes, stream),
                          "copy from the GPU");
    }
    return IN_CONTEXT(self, cuMemcpyDtoDAsync(to, from, bytes, stream), "copy within the GPU");
}

static tn_status copy_strided(void *self, void *stream, const tn_tensor_desc *destination,
                              const tn_tensor_desc *source) {
    TN_TRY(tn_cuda_push(self));
    return tn_cuda_pop(tn_cuda_copy(&(tn_cuda_queue){self, stream}, destination, source));
}

static void destroy_fence(void *self, void *fence) {
    RELEASE(self, cuEventDestroy(fence))
}

static tn_status record_fence(void *self, void *stream, void **fence) {
    CUevent event = NULL;
    TN_TRY(IN_CONTEXT(self, cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event"));
    tn_status status = IN_CONTEXT(self, cuEventRecord(event, stream), "record an event");
    if (status != TN_OK) {
        destroy_fence(self, event);
        return status;
    }
    *fence = event;
    return TN_OK;
}

static tn_status query_fence(void *self, void *fence, bool *reached) {
    TN_TRY(tn_cuda_push(self));
    CUresult result = tn_cuda.cuEventQuery(fence);
    *reached = result == CUDA_SUCCESS;
    return tn_cuda_pop(result == CUDA_ERROR_NOT_READY ? TN_OK
                                                      : tn_cuda_check(result, "query an event"));
}

static tn_status finish_fence(void *self, void *fence) {
    return IN_CONTEXT(self, cuEventSynchronize(fence), "wait for an event");
}

static tn_status wait_fence(void *self, void *stream, void *fence) {
    return IN_CONTEXT(self, cuStreamWaitEvent(stream, fence, CU_EVENT_WAIT_DEFAULT),
                      "order a stream after an event");
}

static const tn_driver_functions functions = {
    .size = sizeof functions,
    .allocate = allocate,
    .deallocate = deallocate,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .sync_stream = sync_stream,
    .sync_device = sync_device,
    .copy = copy,
    .copy_strided = copy_strided,
    .record_fence = record_fence,
    .query_fence = query_fence,
    .finish_fence = finish_fence,
    .wait_fence = wait_fence,
    .destroy_fence = destroy_fence,
};

static tn_status read_attribute(CUdevice handle, CUdevice_attribute attribute, int *value) {
    return tn_cuda_check(tn_cuda.cuDeviceGetAttribute(value, attribute, handle),
                         "describe the GPU");
}

static tn_status describe(tn_cuda_device *device, CUdevice *handle) {
    int count = 0;
    TN_TRY(tn_cuda_check(tn_cuda.cuDeviceGetCount(&count), "count the GPUs"));
    if (device->index < 0 || device->index >= count) {
        return TN_FAIL(TN_DEVICE_ERROR,
                       "there is no GPU %d: CUDA sees %d, numbered from 0; choose one of those, or "
                       "check CUDA_VISIBLE_DEVICES",
                       device->index, count);
    }
    TN_TRY(tn_cuda_check(tn_cuda.cuDeviceGet(handle, device->index), "find the GPU"));
    TN_TRY(tn_cuda_check(tn_cuda.cuDeviceGetName(device->name, sizeof device->name - 1, *handle),
                         "name the GPU"));
    int major = 0;
    int minor = 0;
    TN_TRY(read_attribute(*handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    TN_TRY(read_attribute(*handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    device->architecture = 10 * major + minor;
    if (device->architecture < OLDEST_ARCHITECTURE) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "GPU %d has compute capability %d.%d; Tenon needs 8.0 (Ampere) or newer",
                       device->index, major, minor);
    }
    TN_TRY(read_attribute(*handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                          &device->multiprocessors));
    return read_attribute(*handle, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                          &device->shared_bytes);
}

static tn_status start(tn_cuda_device *device) {
    CUdevice handle = 0;
    TN_TRY(describe(device, &handle));
    TN_TRY(
        tn_cuda_check(tn_cuda.cuDevicePrimaryCtxRetain(&device->context, handle), "open the GPU"));
    /* A pool of our own leaves the settings of the process's default one alone. */
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->index}};
    tn_status status =
        IN_CONTEXT(device, cuMemPoolCreate(&device->pool, &properties), "create a memory pool");
    if (status != TN_OK) {
        (void)tn_cuda.cuDevicePrimaryCtxRelease(handle);
    }
    return status;
}

static tn_status open_device(void *user, int32_t index, tn_driver *driver) {
    (void)user;
    TN_TRY(tn_cuda_load(TN_CUDA_DRIVER));
    tn_cuda_device *device = tn_allocate_zeroed(1, sizeof *device);
    if (!device) {
        return TN_OUT_OF_MEMORY;
    }
    device->index = index;
    tn_status status = start(device);
    if (status != TN_OK) {
        tn_free(device);
        return status;
    }
    tn_mutex_init(&device->capture_lock);
    tn_mutex_init(&device->kernel_lock);
    *driver = (tn_driver){&functions, device};
    return TN_OK;
}

static tn_status current_index(void *user, int32_t *index) {
    (void)user;
    TN_TRY(tn_cuda_load(TN_CUDA_DRIVER));
    CUcontext context = NULL;
    TN_TRY(tn_cuda_check(tn_cuda.cuCtxGetCurrent(&context), "tell the current context"));
    *index = 0;
    return context ? tn_cuda_check(tn_cuda.cuCtxGetDevice(index), "tell the current GPU") : TN_OK;
}

const tn_device_factory tn_cuda_factory = {.size = sizeof(tn_device_factory),
                                           .name = "cuda",
                                           .open = open_device,
                                           .current_index = current_index};
