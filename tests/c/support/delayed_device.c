#include "delayed_device.h"

#include "base/system.h"
#include "tensor/layout.h"
#include "tensor/relayout.h"

#include <stdatomic.h>
#include <stdlib.h>

#define DELAY_NS 50000
#define MAX_STREAMS 128

/* A device address is a host address with this bit flipped, which no process can map. */
#define ADDRESS_BIT ((uintptr_t)1 << (sizeof(uintptr_t) * 8 - 10))

typedef struct device_state {
    tn_dispatcher *streams[MAX_STREAMS]; /* the first is the default */
    atomic_int stream_count;
} device_state;

typedef struct fence {
    atomic_int references;
    atomic_bool reached;
} fence;

typedef struct work {
    void (*perform)(struct work *self);
    tn_tensor_desc destination;
    tn_tensor_desc source;
    void *object;
    void (*function)(void *object);
} work;

static atomic_bool is_paused;
static atomic_int allocations;

static void *flip(const void *address) {
    return (void *)((uintptr_t)address ^ ADDRESS_BIT);
}

static void delay_and_perform(void *argument) {
    do {
        tn_thread_sleep(DELAY_NS);
    } while (atomic_load(&is_paused));
    work *queued = argument;
    queued->perform(queued);
}

static tn_dispatcher *queue_of(void *self, void *stream) {
    return stream ? stream : ((device_state *)self)->streams[0];
}

static tn_status submit(tn_dispatcher *queue, work described) {
    work *queued = malloc(sizeof *queued);
    CHECK(queued);
    *queued = described;
    return tn_dispatcher_submit(queue, delay_and_perform, queued, (tn_callback_once){free, queued});
}

static tn_status enqueue(void *self, void *stream, work described) {
    return submit(queue_of(self, stream), described);
}

#ifdef _WIN32
#define posix_memalign(memory, alignment, bytes) !(*(memory) = _aligned_malloc(bytes, alignment))
#define aligned_free _aligned_free
#else
#define aligned_free free
#endif

static tn_status allocate(void *self, void *stream, size_t bytes, void **data) {
    (void)self;
    (void)stream;
    void *memory;
    if (bytes > (size_t)1 << 30 || posix_memalign(&memory, 64, bytes)) {
        return tn_report_error(TN_OUT_OF_MEMORY, "the delayed device is out of memory");
    }
    atomic_fetch_add(&allocations, 1);
    *data = flip(memory);
    return TN_OK;
}

static void perform_free(work *self) {
    aligned_free(self->object);
    atomic_fetch_sub(&allocations, 1);
}

static void deallocate(void *self, void *stream, void *data) {
    CHECK_OK(enqueue(self, stream, (work){.perform = perform_free, .object = flip(data)}));
}

static tn_status create_stream(void *self, void **stream) {
    device_state *device = self;
    tn_dispatcher_options options = {.size = sizeof options, .asynchronous = true, .threads = 1};
    int count = atomic_load(&device->stream_count);
    CHECK(count < MAX_STREAMS);
    CHECK_OK(tn_dispatcher_create(&options, &device->streams[count]));
    *stream = device->streams[count];
    atomic_store(&device->stream_count, count + 1);
    return TN_OK;
}

static tn_status sync_stream(void *self, void *stream) {
    return tn_dispatcher_sync(queue_of(self, stream));
}

/* Its thread stays, for sync_device to visit. */
static void destroy_stream(void *self, void *stream) {
    CHECK_OK(sync_stream(self, stream));
}

static tn_status sync_device(void *self) {
    device_state *device = self;
    for (int i = 0; i < atomic_load(&device->stream_count); i++) {
        CHECK_OK(tn_dispatcher_sync(device->streams[i]));
    }
    return TN_OK;
}

static void perform_copy(work *self) {
    tn_relayout(NULL, &self->destination, &self->source);
}

static tn_status copy(void *self, void *stream, void *destination, const void *source, size_t bytes,
                      tn_copy_kind kind) {
    const tn_device host = {TN_DEVICE_CPU, 0};
    destination = kind == TN_COPY_TO_HOST ? destination : flip(destination);
    source = kind == TN_COPY_FROM_HOST ? source : flip(source);
    return enqueue(self, stream,
                   (work){perform_copy, tn_desc_of_bytes(host, destination, bytes),
                          tn_desc_of_bytes(host, source, bytes), NULL, NULL});
}

static tn_status copy_strided(void *self, void *stream, const tn_tensor_desc *destination,
                              const tn_tensor_desc *source) {
    work described = {perform_copy, *destination, *source, NULL, NULL};
    described.destination.data = flip(destination->data);
    described.source.data = flip(source->data);
    return enqueue(self, stream, described);
}

static void destroy_fence(void *self, void *handle) {
    (void)self;
    if (atomic_fetch_sub(&((fence *)handle)->references, 1) == 1) {
        free(handle);
    }
}

static void perform_signal(work *self) {
    atomic_store(&((fence *)self->object)->reached, true);
    destroy_fence(NULL, self->object);
}

static tn_status record_fence(void *self, void *stream, void **handle) {
    fence *made = malloc(sizeof *made);
    CHECK(made);
    atomic_init(&made->references, 2);
    atomic_init(&made->reached, false);
    *handle = made;
    return enqueue(self, stream, (work){.perform = perform_signal, .object = made});
}

static tn_status query_fence(void *self, void *handle, bool *reached) {
    (void)self;
    *reached = atomic_load(&((fence *)handle)->reached);
    return TN_OK;
}

static tn_status finish_fence(void *self, void *handle) {
    (void)self;
    while (!atomic_load(&((fence *)handle)->reached)) {
        tn_thread_sleep(DELAY_NS);
    }
    return TN_OK;
}

static void perform_wait(work *self) {
    CHECK_OK(finish_fence(NULL, self->object));
    destroy_fence(NULL, self->object);
}

static tn_status wait_fence(void *self, void *stream, void *handle) {
    atomic_fetch_add(&((fence *)handle)->references, 1);
    return enqueue(self, stream, (work){.perform = perform_wait, .object = handle});
}

static tn_status open_device(void *user, int32_t index, tn_driver *driver) {
    (void)user;
    static device_state devices[2];
    static tn_driver_functions functions[2];
    if (index > 1) {
        return tn_report_error(TN_DEVICE_ERROR, "there are two delayed devices");
    }
    functions[index] = (tn_driver_functions){sizeof(tn_driver_functions),
                                             allocate,
                                             deallocate,
                                             create_stream,
                                             destroy_stream,
                                             sync_stream,
                                             sync_device,
                                             copy,
                                             index == 0 ? copy_strided : NULL,
                                             record_fence,
                                             query_fence,
                                             finish_fence,
                                             wait_fence,
                                             destroy_fence};
    *driver = (tn_driver){&functions[index], &devices[index]};
    void *stream;
    return create_stream(&devices[index], &stream);
}

static tn_status current_index(void *user, int32_t *index) {
    (void)user;
    *index = 1;
    return TN_OK;
}

tn_device delayed_device(int32_t index) {
    if (!tn_device_type_name(DELAYED_DEVICE_TYPE)) {
        tn_device_factory factory = {sizeof factory, "delayed", open_device, current_index, NULL};
        CHECK_OK(tn_device_register(DELAYED_DEVICE_TYPE, &factory));
    }
    return (tn_device){DELAYED_DEVICE_TYPE, index};
}

static void perform_function(work *self) {
    self->function(self->object);
}

void queue_on_delayed_device(void *stream, void (*function)(void *argument), void *argument) {
    CHECK_OK(submit(stream,
                    (work){.perform = perform_function, .object = argument, .function = function}));
}

void *delayed_host_address(const void *address) {
    return flip(address);
}

void pause_delayed_device(bool paused) {
    atomic_store(&is_paused, paused);
}

int delayed_device_allocations(void) {
    return atomic_load(&allocations);
}
