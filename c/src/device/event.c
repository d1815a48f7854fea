#include "device/event.h"

#include "base/memory.h"
#include "base/system.h"
#include "device/fence.h"
#include "device/in_flight.h"
#include "device/registry.h"

#include <string.h>

struct tn_event {
    tn_mutex lock;
    tn_event_state state;
    tn_device device;
    tn_fence *fence; /* from recording until the next reset, unless recording carried an error */
    char *message;   /* of a failed event, if there was memory for it */
};

tn_status tn_event_create(tn_event **event) {
    TN_REQUIRE(event);
    *event = tn_allocate_zeroed(1, sizeof **event);
    if (!*event) {
        return TN_OUT_OF_MEMORY;
    }
    tn_mutex_init(&(*event)->lock);
    return TN_OK;
}

void tn_event_reset(tn_event *event) {
    tn_mutex_lock(&event->lock);
    tn_fence *fence = event->fence;
    tn_free(event->message);
    event->fence = NULL;
    event->message = NULL;
    event->state = TN_EVENT_INITIALIZED;
    tn_mutex_unlock(&event->lock);
    tn_fence_release(fence);
}

void tn_event_release(tn_event *event) {
    if (event) {
        tn_event_reset(event);
        tn_mutex_destroy(&event->lock);
        tn_free(event);
    }
}

/* With the lock held. */
static void fail(tn_event *event, const char *message) {
    size_t bytes = strlen(message) + 1;
    event->state = TN_EVENT_FAILED;
    event->message = tn_allocate(bytes);
    if (event->message) {
        memcpy(event->message, message, bytes);
    }
}

tn_status tn_event_record(tn_event *event, tn_device device, void *stream, const char *error) {
    const tn_driver *driver;
    TN_TRY(tn_device_open(&device, &driver));
    tn_status status = TN_OK;
    tn_mutex_lock(&event->lock);
    if (event->state != TN_EVENT_INITIALIZED) {
        status = TN_FAIL(TN_INVALID_ARGUMENT, "the event is already recorded; reset it first");
    } else if (error) {
        fail(event, error);
    } else {
        status = tn_fence_record(driver, stream, &event->fence);
        event->state = status == TN_OK ? TN_EVENT_SCHEDULED : TN_EVENT_INITIALIZED;
        event->device = device;
    }
    tn_mutex_unlock(&event->lock);
    return status;
}

/* With the lock held. */
static tn_event_state poll_state(tn_event *event) {
    if (event->state == TN_EVENT_SCHEDULED) {
        bool reached = false;
        if (tn_fence_query(event->fence, &reached) != TN_OK) {
            fail(event, tn_last_error());
        } else if (reached) {
            event->state = TN_EVENT_SUCCEEDED;
        }
    }
    return event->state;
}

tn_event_state tn_event_query(tn_event *event) {
    tn_mutex_lock(&event->lock);
    tn_event_state state = poll_state(event);
    tn_mutex_unlock(&event->lock);
    return state;
}

/* Gives a reference to the fence that is still to be waited for, or null. */
static tn_status take_fence(tn_event *event, tn_fence **fence, tn_device *device) {
    tn_status status = TN_OK;
    tn_mutex_lock(&event->lock);
    tn_event_state state = poll_state(event);
    *fence = state == TN_EVENT_SCHEDULED ? tn_fence_retain(event->fence) : NULL;
    *device = event->device;
    if (state == TN_EVENT_INITIALIZED) {
        status = TN_FAIL(TN_INVALID_ARGUMENT, "the event has not been recorded");
    } else if (state == TN_EVENT_FAILED) {
        status = TN_FAIL(TN_DEVICE_ERROR, "%s", event->message ? event->message : "out of memory");
    }
    tn_mutex_unlock(&event->lock);
    return status;
}

tn_status tn_event_order_before(tn_event *event, tn_device device, void *stream) {
    const tn_driver *driver;
    tn_fence *fence;
    tn_device origin;
    TN_TRY(tn_device_open(&device, &driver));
    TN_TRY(take_fence(event, &fence, &origin));
    if (!fence) {
        return TN_OK;
    }
    bool both_gpus = origin.type == TN_DEVICE_CUDA && device.type == TN_DEVICE_CUDA;
    tn_status status = fence->driver == driver || both_gpus
                           ? driver->functions->wait_fence(driver->self, stream, fence->handle)
                           : tn_fence_finish(fence);
    tn_fence_release(fence);
    return status;
}

tn_status tn_event_finish(tn_event *event) {
    TN_REQUIRE(event);
    /* The host's inline stream is the calling thread. */
    tn_status status = tn_event_order_before(event, TN_HOST, NULL);
    tn_in_flight_collect();
    return status;
}
