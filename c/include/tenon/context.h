/* Contexts, by which work reaches a device, and events, by which it is ordered. */
#ifndef TENON_CONTEXT_H
#define TENON_CONTEXT_H

#include "device.h"

TN_BEGIN_DECLS

/* A device and a current stream on it. One thread at a time uses it. */
typedef struct tn_context tn_context;

/* A point in a stream's work. Any threads may use it at once. */
typedef struct tn_event tn_event;

#define TN_MAX_STREAMS 64

typedef enum tn_event_state {
    TN_EVENT_INITIALIZED = 0,
    TN_EVENT_SCHEDULED = 1,
    TN_EVENT_SUCCEEDED = 2,
    TN_EVENT_FAILED = 3
} tn_event_state;

/* Describes the items of tn_context_copy_items. */
typedef struct tn_item_type {
    size_t item_size;
    /* Copies `count` items. If null, items are plain bytes. */
    void (*copy)(void *user, void *destination, const void *source, size_t count);
    void *user;
} tn_item_type;

/* `stream` becomes the context's stream 0: null for the device's default one, or else the caller's
 * own, which must outlive the context. On the CPU it is a tn_dispatcher, and is retained. */
TN_API tn_status tn_context_create(tn_device device, void *stream, tn_context **context);

/* Queued work goes on. Null is ignored. */
TN_API void tn_context_release(tn_context *context);

/* The index is never -1. */
TN_API tn_device tn_context_device(const tn_context *context);

/* The current stream's handle, as for tn_tensor_desc.stream. */
TN_API void *tn_context_stream(const tn_context *context);

/* Makes a stream below TN_MAX_STREAMS current. Those from 1 on are shared by all contexts of the
 * device and live until the process ends. On the CPU they run their work inline. */
TN_API tn_status tn_context_switch_stream(tn_context *context, int32_t number);

/* Waits for the work on every stream that the context has used. */
TN_API tn_status tn_context_finish(tn_context *context);

/* Queues a copy between ranges that do not overlap. Both must stay valid until it has finished,
 * which memory that belongs to a tensor does by itself. */
TN_API tn_status tn_context_copy_bytes(tn_context *context, void *destination, const void *source,
                                       size_t bytes, tn_copy_kind kind);

/* The same for items. A copy function is called before this returns, after the stream's earlier
 * work. Devices other than the CPU refuse a type that has one. */
TN_API tn_status tn_context_copy_items(tn_context *context, const tn_item_type *type,
                                       void *destination, const void *source, size_t count,
                                       tn_copy_kind kind);

/* Schedules an initialized event after the work on the current stream. An `error` that is not null
 * fails the event with a copy of that message. */
TN_API tn_status tn_context_record(tn_context *context, tn_event *event, const char *error);

/* Orders the current stream's later work after a recorded event. It blocks the host only if the
 * event is on another device (two GPUs count as one), or if the stream runs its work inline. A
 * failed event gives TN_DEVICE_ERROR and its message. */
TN_API tn_status tn_context_wait(tn_context *context, tn_event *event);

TN_API tn_status tn_event_create(tn_event **event);

/* Null is ignored. */
TN_API void tn_event_release(tn_event *event);

/* Never blocks. */
TN_API tn_event_state tn_event_query(tn_event *event);

/* Blocks until a recorded event has ended. A failed one gives TN_DEVICE_ERROR and its message. */
TN_API tn_status tn_event_finish(tn_event *event);

/* Makes the event initialized again, from any state. */
TN_API void tn_event_reset(tn_event *event);

TN_END_DECLS

#endif
