#include "tenon/context.h"

#include "base/checked.h"
#include "base/memory.h"
#include "device/event.h"
#include "device/in_flight.h"
#include "device/registry.h"
#include "tenon/dispatcher.h"
#include "tensor/layout.h"

struct tn_context {
    tn_device device;
    const tn_driver *driver;
    int32_t current;
    bool used[TN_MAX_STREAMS];
    void *streams[TN_MAX_STREAMS];
};

static bool has_dispatcher(const tn_context *context) {
    return context->device.type == TN_DEVICE_CPU && context->streams[0];
}

tn_status tn_context_create(tn_device device, void *stream, tn_context **context) {
    TN_REQUIRE(context);
    *context = NULL;
    const tn_driver *driver;
    TN_TRY(tn_device_open(&device, &driver));
    tn_context *made = tn_allocate(sizeof *made);
    if (!made) {
        return TN_OUT_OF_MEMORY;
    }
    *made = (tn_context){device, driver, 0, {true}, {stream}};
    if (has_dispatcher(made)) {
        tn_dispatcher_retain(stream);
    }
    *context = made;
    return TN_OK;
}

void tn_context_release(tn_context *context) {
    if (context && has_dispatcher(context)) {
        tn_dispatcher_release(context->streams[0]);
    }
    tn_free(context);
}

tn_device tn_context_device(const tn_context *context) {
    return context->device;
}

void *tn_context_stream(const tn_context *context) {
    return context->streams[context->current];
}

tn_status tn_context_switch_stream(tn_context *context, int32_t number) {
    TN_REQUIRE(context);
    if (number < 0 || number >= TN_MAX_STREAMS) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the stream number is %d; expected 0 to %d",
                       (int)number, TN_MAX_STREAMS - 1);
    }
    if (!context->used[number]) {
        TN_TRY(tn_device_stream(context->driver, number, &context->streams[number]));
        context->used[number] = true;
    }
    context->current = number;
    return TN_OK;
}

tn_status tn_context_finish(tn_context *context) {
    TN_REQUIRE(context);
    const tn_driver *driver = context->driver;
    tn_status status = TN_OK;
    for (int number = 0; number < TN_MAX_STREAMS; number++) {
        if (context->used[number]) {
            tn_status synced =
                driver->functions->sync_stream(driver->self, context->streams[number]);
            status = synced == TN_OK ? status : synced;
        }
    }
    tn_in_flight_collect();
    return status;
}

/* Checks a copy, and gives its write and its read. */
static tn_status describe_copy(const tn_context *context, void *destination, const void *source,
                               size_t bytes, tn_copy_kind kind, tn_access accesses[2]) {
    if ((unsigned)kind > TN_COPY_TO_HOST) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%d is not a kind of copy", (int)kind);
    }
    if (bytes > (uint64_t)TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a copy of %zu bytes is too large", bytes);
    }
    if (bytes > 0 && (!destination || !source)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the destination or the source of a copy is null");
    }
    tn_tensor_desc to =
        tn_desc_of_bytes(kind == TN_COPY_TO_HOST ? TN_HOST : context->device, destination, bytes);
    tn_tensor_desc from =
        tn_desc_of_bytes(kind == TN_COPY_FROM_HOST ? TN_HOST : context->device, source, bytes);
    if (tn_device_equal(to.device, from.device) && tn_desc_spans_overlap(&to, &from)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the destination of a copy overlaps its source");
    }
    accesses[0] = tn_access_of(&to, true, context->driver, tn_context_stream(context));
    accesses[1] = tn_access_of(&from, false, context->driver, tn_context_stream(context));
    return TN_OK;
}

tn_status tn_context_copy_bytes(tn_context *context, void *destination, const void *source,
                                size_t bytes, tn_copy_kind kind) {
    TN_REQUIRE(context);
    tn_access accesses[2];
    TN_TRY(describe_copy(context, destination, source, bytes, kind, accesses));
    if (bytes == 0) {
        return TN_OK;
    }
    const tn_driver *driver = context->driver;
    TN_TRY(driver->functions->copy(driver->self, tn_context_stream(context), destination, source,
                                   bytes, kind));
    TN_TRY(tn_in_flight_add(&accesses[0]));
    return tn_in_flight_add(&accesses[1]);
}

tn_status tn_context_copy_items(tn_context *context, const tn_item_type *type, void *destination,
                                const void *source, size_t count, tn_copy_kind kind) {
    TN_REQUIRE(context);
    TN_REQUIRE(type);
    size_t bytes;
    if (!tn_size_mul(count, type->item_size, &bytes)) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a copy of %zu items of %zu bytes is too large", count,
                       type->item_size);
    }
    if (!type->copy) {
        return tn_context_copy_bytes(context, destination, source, bytes, kind);
    }
    if (context->device.type != TN_DEVICE_CPU) {
        return TN_FAIL(TN_UNSUPPORTED, "the device %s cannot copy items that have a copy function",
                       tn_device_type_name(context->device.type));
    }
    tn_access accesses[2];
    TN_TRY(describe_copy(context, destination, source, bytes, kind, accesses));
    const tn_driver *driver = context->driver;
    TN_TRY(driver->functions->sync_stream(driver->self, tn_context_stream(context)));
    if (count > 0) {
        type->copy(type->user, destination, source, count);
    }
    return TN_OK;
}

tn_status tn_context_record(tn_context *context, tn_event *event, const char *error) {
    TN_REQUIRE(context);
    TN_REQUIRE(event);
    return tn_event_record(event, context->device, tn_context_stream(context), error);
}

tn_status tn_context_wait(tn_context *context, tn_event *event) {
    TN_REQUIRE(context);
    TN_REQUIRE(event);
    return tn_event_order_before(event, context->device, tn_context_stream(context));
}
