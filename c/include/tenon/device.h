/* What a device implements, and the registry of device types. */
#ifndef TENON_DEVICE_H
#define TENON_DEVICE_H

#include "tensor.h"

TN_BEGIN_DECLS

typedef enum tn_copy_kind {
    TN_COPY_WITHIN_DEVICE = 0,
    TN_COPY_FROM_HOST = 1,
    TN_COPY_TO_HOST = 2
} tn_copy_kind;

/* Any thread may call these, also at the same time. A null stream is the default one. A function
 * that fails sets its message with tn_report_error. */
typedef struct tn_driver_functions {
    size_t size; /* sizeof(tn_driver_functions) */

    /* Memory is aligned to 64 bytes or more. Both calls take effect in the stream's order. */
    tn_status (*allocate)(void *self, void *stream, size_t bytes, void **data);
    void (*deallocate)(void *self, void *stream, void *data);

    tn_status (*create_stream)(void *self, void **stream);
    void (*destroy_stream)(void *self, void *stream);
    tn_status (*sync_stream)(void *self, void *stream);
    tn_status (*sync_device)(void *self);

    /* Queues a copy. Host memory stays valid until the stream has been synced. */
    tn_status (*copy)(void *self, void *stream, void *destination, const void *source, size_t bytes,
                      tn_copy_kind kind);
    /* Queues a copy between two strided layouts of one type and shape on this device. If null,
     * such copies go through the host. */
    tn_status (*copy_strided)(void *self, void *stream, const tn_tensor_desc *destination,
                              const tn_tensor_desc *source);

    /* A fence is reached when the work queued on its stream before it has finished. */
    tn_status (*record_fence)(void *self, void *stream, void **fence);
    tn_status (*query_fence)(void *self, void *fence, bool *reached);
    tn_status (*finish_fence)(void *self, void *fence);
    /* Orders later work on `stream` after the fence, without blocking the host. */
    tn_status (*wait_fence)(void *self, void *stream, void *fence);
    void (*destroy_fence)(void *self, void *fence);
} tn_driver_functions;

/* One opened device. It lives until the process ends. */
typedef struct tn_driver {
    const tn_driver_functions *functions;
    void *self;
} tn_driver;

typedef struct tn_device_factory {
    size_t size;      /* sizeof(tn_device_factory) */
    const char *name; /* as in "cuda:1"; copied */
    /* Opens a device. After it succeeds it is not called again for that index. */
    tn_status (*open)(void *user, int32_t index, tn_driver *driver);
    /* The index that -1 stands for on the calling thread. If null, it is 0. */
    tn_status (*current_index)(void *user, int32_t *index);
    void *user;
} tn_device_factory;

/* Adds a device type for the life of the process. Fails if the type or its name is taken. */
TN_API tn_status tn_device_register(int32_t type, const tn_device_factory *factory);

/* Reads "cpu", "cuda", "cuda:1", or the name of a registered type. */
TN_API tn_status tn_device_parse(const char *text, tn_device *device);

/* The name of a device type, or null if it is unknown. */
TN_API const char *tn_device_type_name(int32_t type);

TN_END_DECLS

#endif
