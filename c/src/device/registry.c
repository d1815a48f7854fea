#include "device/registry.h"

#include "base/memory.h"
#include "base/system.h"
#include "tenon/context.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CAPACITY 32

/* Both lists only grow, so readers take no lock. */
typedef struct opened_device {
    tn_driver driver;
    int32_t index;
    struct opened_device *next;
    tn_mutex lock; /* guards the streams */
    bool has_stream[TN_MAX_STREAMS];
    void *streams[TN_MAX_STREAMS];
} opened_device;

typedef struct device_type {
    int32_t type;
    char name[NAME_CAPACITY];
    const tn_device_factory *factory;
    struct device_type *next;
    tn_mutex lock; /* held while a device opens */
    _Atomic(opened_device *) opened;
    tn_device_factory copied_factory;
} device_type;

static tn_status open_missing(void *remedy, int32_t index, tn_driver *driver) {
    (void)index;
    (void)driver;
    return TN_FAIL(TN_DEVICE_ERROR, "%s", (const char *)remedy);
}

static const tn_device_factory cpu_factory = {.open = open_missing,
                                              .user = "the CPU has only the index 0"};

#ifdef TN_WITH_CUDA
#define CUDA_FACTORY tn_cuda_factory
#else
#define CUDA_FACTORY missing_cuda_factory
static const tn_device_factory missing_cuda_factory = {
    .open = open_missing,
    .user = "this build of Tenon has no CUDA support; build it with the Cargo feature 'cuda' or "
            "the CMake option -DTENON_CUDA=ON"};
#endif

static opened_device cpu = {.driver = {&tn_cpu_driver_functions, NULL},
                            .lock = TN_MUTEX_INITIALIZER};
static device_type cuda_type = {
    .type = TN_DEVICE_CUDA, .name = "cuda", .factory = &CUDA_FACTORY, .lock = TN_MUTEX_INITIALIZER};
static device_type cpu_type = {.type = TN_DEVICE_CPU,
                               .name = "cpu",
                               .factory = &cpu_factory,
                               .next = &cuda_type,
                               .lock = TN_MUTEX_INITIALIZER,
                               .opened = &cpu};
static _Atomic(device_type *) types = &cpu_type;
static tn_mutex types_lock = TN_MUTEX_INITIALIZER;

static device_type *find_type(int32_t type) {
    device_type *entry = atomic_load(&types);
    while (entry && entry->type != type) {
        entry = entry->next;
    }
    return entry;
}

static device_type *find_name(const char *name, size_t length) {
    device_type *entry = atomic_load(&types);
    while (entry && (strlen(entry->name) != length || memcmp(entry->name, name, length) != 0)) {
        entry = entry->next;
    }
    return entry;
}

static tn_status list_types(void) {
    const char *separator = "; the known ones are ";
    for (const device_type *entry = atomic_load(&types); entry; entry = entry->next) {
        tn_error_append("%s%s (%d)", separator, entry->name, (int)entry->type);
        separator = ", ";
    }
    return TN_INVALID_ARGUMENT;
}

static tn_status add_type(int32_t type, const tn_device_factory *factory, size_t name_length) {
    const device_type *taken = find_type(type);
    taken = taken ? taken : find_name(factory->name, name_length);
    if (taken) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the device type %s (%d) is already registered",
                       taken->name, (int)taken->type);
    }
    device_type *entry = tn_allocate_zeroed(1, sizeof *entry);
    if (!entry) {
        return TN_OUT_OF_MEMORY;
    }
    entry->type = type;
    memcpy(entry->name, factory->name, name_length);
    entry->copied_factory = *factory;
    entry->factory = &entry->copied_factory;
    entry->next = atomic_load(&types);
    tn_mutex_init(&entry->lock);
    atomic_store(&types, entry);
    return TN_OK;
}

tn_status tn_device_register(int32_t type, const tn_device_factory *factory) {
    TN_REQUIRE(factory);
    if (type <= 0 || factory->size < sizeof *factory || !factory->name || !factory->open) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "a device needs a positive type, and a factory with "
                                            "its size, a name and an open function");
    }
    size_t length = strlen(factory->name);
    if (length == 0 || length >= NAME_CAPACITY || strchr(factory->name, ':')) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the device name '%s' must have 1 to %d bytes and no colon", factory->name,
                       NAME_CAPACITY - 1);
    }
    tn_mutex_lock(&types_lock);
    tn_status status = add_type(type, factory, length);
    tn_mutex_unlock(&types_lock);
    return status;
}

tn_status tn_device_parse(const char *text, tn_device *device) {
    TN_REQUIRE(text);
    TN_REQUIRE(device);
    size_t length = strcspn(text, ":");
    const device_type *entry = find_name(text, length);
    if (!entry) {
        tn_error_set("unknown device '%s'", text);
        return list_types();
    }
    long long index = entry->factory->current_index ? -1 : 0;
    if (text[length] == ':') {
        const char *digits = text + length + 1;
        index = strtoll(digits, NULL, 10);
        if (!*digits || digits[strspn(digits, "0123456789")] || index > INT32_MAX) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "the device '%s' has a bad index; expected %s:N",
                           text, entry->name);
        }
    }
    *device = (tn_device){entry->type, (int32_t)index};
    return TN_OK;
}

const char *tn_device_type_name(int32_t type) {
    const device_type *entry = find_type(type);
    return entry ? entry->name : NULL;
}

static opened_device *find_opened(device_type *entry, int32_t index) {
    opened_device *device = atomic_load(&entry->opened);
    while (device && device->index != index) {
        device = device->next;
    }
    return device;
}

static tn_status check_driver(const tn_driver_functions *f) {
    if (!f || f->size < sizeof *f || !f->allocate || !f->deallocate || !f->create_stream ||
        !f->destroy_stream || !f->sync_stream || !f->sync_device || !f->copy || !f->record_fence ||
        !f->query_fence || !f->finish_fence || !f->wait_fence || !f->destroy_fence) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "a driver needs its size and every function but copy_strided");
    }
    return TN_OK;
}

/* With the type's lock held. */
static tn_status open_once(device_type *entry, int32_t index) {
    if (find_opened(entry, index)) {
        return TN_OK;
    }
    opened_device *device = tn_allocate_zeroed(1, sizeof *device);
    if (!device) {
        return TN_OUT_OF_MEMORY;
    }
    tn_status status = entry->factory->open(entry->factory->user, index, &device->driver);
    status = status == TN_OK ? check_driver(device->driver.functions) : status;
    if (status != TN_OK) {
        tn_free(device);
        tn_error_prefix("cannot open the device %s:%d", entry->name, (int)index);
        return status;
    }
    device->index = index;
    device->next = atomic_load(&entry->opened);
    tn_mutex_init(&device->lock);
    atomic_store(&entry->opened, device);
    return TN_OK;
}

tn_status tn_device_open(tn_device *device, const tn_driver **driver) {
    if ((device->type == TN_DEVICE_CPU || device->type == 0) && device->index == 0) {
        *device = TN_HOST;
        *driver = &cpu.driver;
        return TN_OK;
    }
    device_type *entry = find_type(device->type == 0 ? TN_DEVICE_CPU : device->type);
    if (!entry) {
        tn_error_set("unknown device type %d", (int)device->type);
        return list_types();
    }
    int32_t index = device->index == -1 ? 0 : device->index;
    if (device->index == -1 && entry->factory->current_index) {
        TN_TRY(entry->factory->current_index(entry->factory->user, &index));
    }
    if (index < 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the %s index is %d; expected 0 or more, or -1 for the current device",
                       entry->name, (int)index);
    }
    if (!find_opened(entry, index)) {
        tn_mutex_lock(&entry->lock);
        tn_status status = open_once(entry, index);
        tn_mutex_unlock(&entry->lock);
        TN_TRY(status);
    }
    *device = (tn_device){entry->type, index};
    *driver = &find_opened(entry, index)->driver;
    return TN_OK;
}

tn_status tn_device_stream(const tn_driver *driver, int32_t number, void **stream) {
    opened_device *device = (opened_device *)driver;
    tn_status status = TN_OK;
    tn_mutex_lock(&device->lock);
    if (!device->has_stream[number]) {
        status = driver->functions->create_stream(driver->self, &device->streams[number]);
        device->has_stream[number] = status == TN_OK;
    }
    *stream = device->streams[number];
    tn_mutex_unlock(&device->lock);
    return status;
}
