/* Copies between any two devices and layouts. One that a driver cannot queue as it stands goes
 * through a packed buffer on the host, and has finished on return. */
#include "base/memory.h"
#include "device/registry.h"
#include "tensor/iterate.h"
#include "tensor/relayout.h"

typedef struct side {
    tn_tensor_desc desc;
    const tn_driver *driver;
} side;

static bool on_host(const side *memory) {
    return memory->desc.device.type == TN_DEVICE_CPU;
}

static tn_status sync_side(const side *memory) {
    return memory->driver->functions->sync_stream(memory->driver->self, memory->desc.stream);
}

/* Orders the later work on the stream of `later` after what is on that of `earlier`. */
static tn_status order_streams(const side *later, const side *earlier) {
    if (later->desc.stream == earlier->desc.stream) {
        return TN_OK;
    }
    const tn_driver *driver = later->driver;
    void *fence;
    TN_TRY(driver->functions->record_fence(driver->self, earlier->desc.stream, &fence));
    tn_status status = driver->functions->wait_fence(driver->self, later->desc.stream, fence);
    driver->functions->destroy_fence(driver->self, fence);
    return status;
}

/* A transfer between a device's memory and a buffer on the host. */
typedef struct transfer {
    const side *device;
    tn_copy_kind kind;
    tn_status status;
} transfer;

static tn_status transfer_bytes(const transfer *self, void *host, void *device, size_t bytes) {
    const tn_driver *driver = self->device->driver;
    bool down = self->kind == TN_COPY_TO_HOST;
    return driver->functions->copy(driver->self, self->device->desc.stream, down ? host : device,
                                   down ? device : host, bytes, self->kind);
}

static void transfer_run(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    transfer *self = argument;
    int64_t size = (int64_t)tn_dtype_size(self->device->desc.dtype);
    int64_t piece = steps[1] == size ? length : 1;
    for (int64_t i = 0; i < length && self->status == TN_OK; i += piece) {
        self->status = transfer_bytes(self, data[0] + i * steps[0], data[1] + i * steps[1],
                                      (size_t)(piece * size));
    }
}

/* Has the device gather into, or scatter from, a packed buffer of its own. */
static tn_status transfer_packed(const transfer *self, const tn_tensor_desc *host) {
    const tn_driver *driver = self->device->driver;
    const tn_tensor_desc *strided = &self->device->desc;
    tn_tensor_desc packed = *host;
    packed.device = strided->device;
    packed.stream = strided->stream;
    size_t bytes = tn_desc_bytes(host);
    TN_TRY(driver->functions->allocate(driver->self, packed.stream, bytes, &packed.data));
    tn_status status = TN_OK;
    if (self->kind == TN_COPY_TO_HOST) {
        status = driver->functions->copy_strided(driver->self, packed.stream, &packed, strided);
    }
    status = status == TN_OK ? transfer_bytes(self, host->data, packed.data, bytes) : status;
    if (status == TN_OK && self->kind == TN_COPY_FROM_HOST) {
        status = driver->functions->copy_strided(driver->self, packed.stream, strided, &packed);
    }
    driver->functions->deallocate(driver->self, packed.stream, packed.data);
    return status;
}

/* Moves the elements between `memory` and a dense buffer on the host, and waits for that. */
static tn_status exchange(const side *memory, const tn_tensor_desc *buffer, tn_copy_kind kind) {
    if (on_host(memory)) {
        TN_TRY(sync_side(memory));
        bool down = kind == TN_COPY_TO_HOST;
        tn_relayout(NULL, down ? buffer : &memory->desc, down ? &memory->desc : buffer);
        return TN_OK;
    }
    transfer self = {memory, kind, TN_OK};
    if (memory->driver->functions->copy_strided && !tn_desc_same_block(&memory->desc, buffer)) {
        self.status = transfer_packed(&self, buffer);
    } else {
        tn_iteration iteration;
        tn_iteration_init(&iteration, (const tn_tensor_desc *[]){buffer, &memory->desc}, 2);
        tn_iterate_range(&iteration, (void *[]){buffer->data, memory->desc.data}, 0,
                         iteration.count, transfer_run, &self);
    }
    /* Also after a failure, since the buffer is about to be freed. */
    tn_status synced = sync_side(memory);
    return self.status == TN_OK ? synced : self.status;
}

/* A buffer on the host, with its axes in the order that they have in `like`. */
static tn_status allocate_buffer(const side *like, tn_tensor_desc *buffer) {
    *buffer = like->desc;
    buffer->device = TN_HOST;
    buffer->stream = NULL;
    tn_desc_set_dense_like(buffer, &like->desc);
    buffer->data = tn_allocate(tn_desc_bytes(buffer));
    return buffer->data ? TN_OK : TN_OUT_OF_MEMORY;
}

static tn_status copy_through_host(const side *to, const side *from) {
    tn_tensor_desc buffer;
    TN_TRY(allocate_buffer(on_host(from) ? to : from, &buffer));
    tn_status status = exchange(from, &buffer, TN_COPY_TO_HOST);
    if (status == TN_OK && !on_host(from) && !on_host(to) &&
        !tn_desc_same_block(&to->desc, &buffer)) {
        /* Neither device is left to reorder the axes element by element. */
        tn_tensor_desc fetched = buffer;
        status = allocate_buffer(to, &buffer);
        if (status == TN_OK) {
            tn_relayout(NULL, &buffer, &fetched);
        }
        tn_free(fetched.data);
    }
    status = status == TN_OK ? exchange(to, &buffer, TN_COPY_FROM_HOST) : status;
    tn_free(buffer.data);
    return status;
}

static tn_status copy_within_device(const side *to, const side *from, const side *queue) {
    const tn_driver *driver = to->driver;
    bool block = tn_desc_same_block(&to->desc, &from->desc);
    if (tn_desc_spans_overlap(&to->desc, &from->desc) ||
        (!block && !driver->functions->copy_strided)) {
        return copy_through_host(to, from);
    }
    const side *other = queue == to ? from : to;
    void *stream = queue->desc.stream;
    TN_TRY(order_streams(queue, other));
    TN_TRY(block ? driver->functions->copy(driver->self, stream, to->desc.data, from->desc.data,
                                           tn_desc_bytes(&to->desc), TN_COPY_WITHIN_DEVICE)
                 : driver->functions->copy_strided(driver->self, stream, &to->desc, &from->desc));
    /* Work that comes later on the other stream must not overtake the copy, nor free its memory.
     * Inline host code has no later work that could be held back. */
    bool inline_host = on_host(other) && !other->desc.stream;
    return inline_host || order_streams(other, queue) == TN_OK ? TN_OK : sync_side(queue);
}

tn_status tn_device_copy(const tn_tensor_desc *destination, const tn_tensor_desc *source,
                         const tn_tensor_desc *queue) {
    side to = {*destination, NULL};
    side from = {*source, NULL};
    TN_TRY(tn_device_open(&to.desc.device, &to.driver));
    TN_TRY(tn_device_open(&from.desc.device, &from.driver));
    if (tn_desc_count(source) == 0) {
        return TN_OK;
    }
    const side *queued = queue == source ? &from : &to;
    if (to.driver == from.driver) {
        return copy_within_device(&to, &from, queued);
    }
    if (on_host(&to) == on_host(&from) || !tn_desc_same_block(destination, source)) {
        return copy_through_host(&to, &from);
    }
    const side *host = on_host(&to) ? &to : &from;
    transfer self = {host == &to ? &from : &to, host == &to ? TN_COPY_TO_HOST : TN_COPY_FROM_HOST,
                     TN_OK};
    TN_TRY(sync_side(host));
    TN_TRY(transfer_bytes(&self, host->desc.data, self.device->desc.data, tn_desc_bytes(source)));
    /* The host's stream cannot hold a device's work, nor be ordered after it. */
    return queued == host || host->desc.stream ? sync_side(self.device) : TN_OK;
}
