/* The CPU as a device. A stream is a dispatcher; the null one runs its work inline. */
#include "base/memory.h"
#include "device/dispatcher.h"
#include "device/registry.h"
#include "tensor/layout.h"
#include "tensor/relayout.h"

/* The null fence is always reached. */
typedef struct cpu_fence {
    tn_dispatcher *dispatcher;
    uint64_t position;
} cpu_fence;

static tn_status sync_stream(void *self, void *stream) {
    (void)self;
    return stream ? tn_dispatcher_sync(stream) : TN_OK;
}

static tn_status sync_device(void *self) {
    (void)self;
    return tn_dispatcher_sync_all();
}

static tn_status allocate(void *self, void *stream, size_t bytes, void **data) {
    (void)self;
    (void)stream;
    *data = tn_allocate(bytes);
    return *data ? TN_OK : TN_OUT_OF_MEMORY;
}

static void deallocate(void *self, void *stream, void *data) {
    (void)sync_stream(self, stream);
    tn_free(data);
}

static tn_status create_stream(void *self, void **stream) {
    (void)self;
    *stream = NULL;
    return TN_OK;
}

static void destroy_stream(void *self, void *stream) {
    (void)self;
    tn_dispatcher_release(stream);
}

static void copy_pair(void *argument) {
    const tn_tensor_desc *pair = argument;
    tn_relayout(NULL, &pair[0], &pair[1]);
}

static tn_status copy_strided(void *self, void *stream, const tn_tensor_desc *destination,
                              const tn_tensor_desc *source) {
    (void)self;
    if (!stream) {
        tn_relayout(NULL, destination, source);
        return TN_OK;
    }
    tn_tensor_desc *pair = tn_allocate(2 * sizeof *pair);
    if (!pair) {
        return TN_OUT_OF_MEMORY;
    }
    pair[0] = *destination;
    pair[1] = *source;
    return tn_dispatcher_submit(stream, copy_pair, pair, (tn_callback_once){tn_free, pair});
}

static tn_status copy(void *self, void *stream, void *destination, const void *source, size_t bytes,
                      tn_copy_kind kind) {
    (void)kind;
    tn_tensor_desc to = tn_desc_of_bytes(TN_HOST, destination, bytes);
    tn_tensor_desc from = tn_desc_of_bytes(TN_HOST, source, bytes);
    return copy_strided(self, stream, &to, &from);
}

static tn_status make_fence(tn_dispatcher *dispatcher, uint64_t position, void **result) {
    cpu_fence *fence = tn_allocate(sizeof *fence);
    if (!fence) {
        return TN_OUT_OF_MEMORY;
    }
    tn_dispatcher_hold(dispatcher);
    *fence = (cpu_fence){dispatcher, position};
    *result = fence;
    return TN_OK;
}

static void free_fence(void *handle) {
    cpu_fence *fence = handle;
    if (fence) {
        tn_dispatcher_let_go(fence->dispatcher);
        tn_free(fence);
    }
}

static tn_status record_fence(void *self, void *stream, void **fence) {
    (void)self;
    *fence = NULL;
    return stream ? make_fence(stream, tn_dispatcher_position(stream), fence) : TN_OK;
}

static tn_status query_fence(void *self, void *handle, bool *reached) {
    (void)self;
    const cpu_fence *fence = handle;
    *reached = !fence || tn_dispatcher_reached(fence->dispatcher, fence->position);
    return TN_OK;
}

static tn_status finish_fence(void *self, void *handle) {
    (void)self;
    const cpu_fence *fence = handle;
    return fence ? tn_dispatcher_wait(fence->dispatcher, fence->position) : TN_OK;
}

static void finish_in_task(void *handle) {
    (void)finish_fence(NULL, handle);
}

static tn_status wait_fence(void *self, void *stream, void *handle) {
    const cpu_fence *fence = handle;
    if (!fence || !stream) {
        return finish_fence(self, handle);
    }
    void *own;
    TN_TRY(make_fence(fence->dispatcher, fence->position, &own));
    return tn_dispatcher_submit(stream, finish_in_task, own, (tn_callback_once){free_fence, own});
}

static void destroy_fence(void *self, void *fence) {
    (void)self;
    free_fence(fence);
}

const tn_driver_functions tn_cpu_driver_functions = {
    .size = sizeof(tn_driver_functions),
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
