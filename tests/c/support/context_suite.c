#include "context_suite.h"

#include "ownership.h"
#include "strides.h"

#include <stdlib.h>
#include <string.h>

#define BYTES 20000

/* On the context's current stream. Without `contents` they are unspecified. */
static tn_tensor *bytes_on(tn_context *context, const void *contents, size_t count) {
    tn_tensor_desc like;
    CHECK_OK(tn_tensor_desc_init(&like, TN_U8, 1, &(int64_t){(int64_t)count}, NULL));
    like.device = tn_context_device(context);
    like.stream = tn_context_stream(context);
    tn_tensor *tensor;
    CHECK_OK(tn_tensor_create(&like, &tensor));
    if (contents) {
        CHECK_OK(
            tn_context_copy_bytes(context, tensor->desc.data, contents, count, TN_COPY_FROM_HOST));
    }
    return tensor;
}

static void check_holds(const tn_tensor *tensor, const void *expected) {
    unsigned char *found = malloc(tensor->byte_size);
    CHECK(found);
    tn_tensor_desc host;
    CHECK_OK(tn_tensor_desc_init(&host, TN_U8, 1, tensor->desc.shape, found));
    CHECK_OK(tn_tensor_copy_to(tensor, &host));
    CHECK_OK(tn_tensor_sync(tensor, false));
    CHECK(memcmp(found, expected, tensor->byte_size) == 0);
    free(found);
}

static void copy_reversed(void *calls, void *destination, const void *source, size_t count) {
    ++*(int *)calls;
    for (size_t i = 0; i < count; i++) {
        ((uint16_t *)destination)[i] = ((const uint16_t *)source)[count - 1 - i];
    }
}

static void check_byte_and_item_copies(tn_context *context, const unsigned char *pattern) {
    tn_tensor *a = bytes_on(context, pattern, BYTES);
    tn_tensor *b = bytes_on(context, NULL, BYTES);
    uint16_t back[BYTES / 2] = {0};
    tn_item_type plain = {2, NULL, NULL};
    CHECK_OK(tn_context_copy_items(context, &plain, b->desc.data, a->desc.data, BYTES / 2,
                                   TN_COPY_WITHIN_DEVICE));
    CHECK_OK(tn_context_copy_bytes(context, back, b->desc.data, BYTES, TN_COPY_TO_HOST));
    CHECK_OK(tn_context_copy_bytes(context, NULL, NULL, 0, TN_COPY_TO_HOST));
    CHECK_OK(tn_context_finish(context));
    CHECK(memcmp(back, pattern, BYTES) == 0);

    int calls = 0;
    tn_item_type special = {2, copy_reversed, &calls};
    tn_status status =
        tn_context_copy_items(context, &special, back, a->desc.data, 3, TN_COPY_TO_HOST);
    if (tn_context_device(context).type == TN_DEVICE_CPU) {
        CHECK(status == TN_OK && calls == 1 && memcmp(back, pattern + 4, 2) == 0);
    } else {
        CHECK_STATUS(status, TN_UNSUPPORTED, "copy function");
        CHECK(calls == 0);
    }
    CHECK_STATUS(tn_context_copy_items(context, &plain, back, back, SIZE_MAX, TN_COPY_TO_HOST),
                 TN_LIMIT_EXCEEDED, "too large");
    CHECK_STATUS(tn_context_copy_bytes(context, NULL, back, 1, TN_COPY_FROM_HOST),
                 TN_INVALID_ARGUMENT, "null");
    CHECK_STATUS(tn_context_copy_bytes(context, (char *)a->desc.data + 1, a->desc.data, 2,
                                       TN_COPY_WITHIN_DEVICE),
                 TN_INVALID_ARGUMENT, "overlaps");
    tn_tensor_release(a);
    tn_tensor_release(b);
}

static void check_event_states(tn_context *context) {
    tn_event *event;
    CHECK_OK(tn_event_create(&event));
    CHECK(tn_event_query(event) == TN_EVENT_INITIALIZED);
    CHECK_STATUS(tn_event_finish(event), TN_INVALID_ARGUMENT, "not been recorded");
    CHECK_STATUS(tn_context_wait(context, event), TN_INVALID_ARGUMENT, "not been recorded");

    CHECK_OK(tn_context_record(context, event, NULL));
    tn_event_state state = tn_event_query(event);
    CHECK(state == TN_EVENT_SCHEDULED || state == TN_EVENT_SUCCEEDED);
    CHECK_STATUS(tn_context_record(context, event, NULL), TN_INVALID_ARGUMENT, "reset");
    CHECK_OK(tn_event_finish(event));
    CHECK(tn_event_query(event) == TN_EVENT_SUCCEEDED);

    tn_event_reset(event);
    CHECK(tn_event_query(event) == TN_EVENT_INITIALIZED);
    CHECK_OK(tn_context_record(context, event, "100%s broken"));
    CHECK(tn_event_query(event) == TN_EVENT_FAILED);
    CHECK_STATUS(tn_event_finish(event), TN_DEVICE_ERROR, "100%s broken");
    CHECK_STATUS(tn_context_wait(context, event), TN_DEVICE_ERROR, "100%s broken");

    tn_event_reset(event);
    CHECK_OK(tn_context_record(context, event, NULL));
    tn_event_release(event);
}

/* Keeps the current stream busy, so that what follows would be overtaken if it could be. */
static void fill_queue(tn_context *context, const tn_tensor *target, const unsigned char *pattern) {
    for (int i = 0; i < 20; i++) {
        CHECK_OK(tn_context_copy_bytes(context, target->desc.data, pattern + 1, BYTES - 1,
                                       TN_COPY_FROM_HOST));
    }
}

static void check_streams_are_ordered(tn_context *context, const unsigned char *pattern) {
    void *first = tn_context_stream(context);
    tn_tensor *a = bytes_on(context, NULL, BYTES);
    tn_event *event;
    CHECK_OK(tn_event_create(&event));
    fill_queue(context, a, pattern);
    CHECK_OK(tn_context_copy_bytes(context, a->desc.data, pattern, BYTES, TN_COPY_FROM_HOST));
    CHECK_OK(tn_context_record(context, event, NULL));

    CHECK_OK(tn_context_switch_stream(context, 1));
    tn_tensor *b = bytes_on(context, NULL, BYTES);
    CHECK_OK(tn_context_wait(context, event));
    tn_event_release(event);
    CHECK_OK(
        tn_context_copy_bytes(context, b->desc.data, a->desc.data, BYTES, TN_COPY_WITHIN_DEVICE));
    check_holds(b, pattern);

    /* Tensors need no event, and the source may go while the other stream still reads it. */
    fill_queue(context, b, pattern);
    CHECK_OK(tn_tensor_copy_from(b, &a->desc));
    tn_tensor_release(a);
    check_holds(b, pattern);

    CHECK_STATUS(tn_context_switch_stream(context, TN_MAX_STREAMS), TN_INVALID_ARGUMENT, "0 to 63");
    CHECK_STATUS(tn_context_switch_stream(context, -1), TN_INVALID_ARGUMENT, "0 to 63");
    CHECK(tn_context_stream(context) == b->desc.stream);
    CHECK_OK(tn_context_switch_stream(context, 0));
    CHECK(tn_context_stream(context) == first);

    a = bytes_on(context, NULL, BYTES);
    fill_queue(context, a, pattern);
    CHECK_OK(tn_event_create(&event));
    CHECK_OK(tn_context_record(context, event, NULL));
    CHECK_OK(tn_tensor_sync(b, true));
    CHECK(tn_event_query(event) == TN_EVENT_SUCCEEDED);
    tn_event_release(event);
    tn_tensor_release(a);
    tn_tensor_release(b);
}

static void check_host_memory_outlives_copies(tn_context *context, const unsigned char *pattern) {
    atomic_int calls = 0;
    tn_tensor *target = bytes_on(context, NULL, BYTES);
    for (int by_context = 0; by_context < 2; by_context++) {
        tn_tensor *source = perishable_tensor(pattern, BYTES, &calls);
        fill_queue(context, target, pattern);
        CHECK_OK(by_context ? tn_context_copy_bytes(context, target->desc.data, source->desc.data,
                                                    BYTES, TN_COPY_FROM_HOST)
                            : tn_tensor_copy_from(target, &source->desc));
        tn_tensor_release(source);
        CHECK(calls == by_context + 1);
        check_holds(target, pattern);
    }
    /* A host tensor that a device writes is finished once it is synced itself. */
    tn_tensor *written = perishable_tensor(pattern + 2, BYTES - 2, &calls);
    CHECK_OK(tn_tensor_resize(written, 1, target->desc.shape));
    tn_tensor *busy = bytes_on(context, NULL, BYTES);
    fill_queue(context, busy, pattern);
    CHECK_OK(tn_tensor_copy_to(target, &written->desc));
    CHECK_OK(tn_tensor_sync(written, false));
    CHECK(calls == 3 && memcmp(written->desc.data, pattern, BYTES) == 0);
    tn_tensor_release(written);
    tn_tensor_release(busy);
    tn_tensor_release(target);
}

static void check_work_has_ended(void *event) {
    CHECK(tn_event_query(event) == TN_EVENT_SUCCEEDED);
    tn_event_reset(event);
}

static void check_adopted_memory_outlives_work(tn_context *context, const unsigned char *pattern) {
    tn_tensor *owner = bytes_on(context, NULL, BYTES);
    tn_event *event;
    CHECK_OK(tn_event_create(&event));
    tn_tensor *adopter;
    CHECK_OK(tn_tensor_wrap(&owner->desc, false, (tn_callback_once){check_work_has_ended, event},
                            &adopter));
    fill_queue(context, adopter, pattern);
    CHECK_OK(tn_context_record(context, event, NULL));
    tn_tensor_release(adopter);
    CHECK(tn_event_query(event) == TN_EVENT_INITIALIZED);
    tn_event_release(event);
    tn_tensor_release(owner);
}

/* A random layout in a buffer on a device, with the same in host memory. */
typedef struct mirrored {
    unsigned char *bytes;
    tn_tensor_desc on_host;
    tn_tensor *buffer;
    tn_tensor *view;
} mirrored;

static mirrored mirror(tn_context *context, tn_tensor_desc shape, bool repeats) {
    size_t start;
    size_t count = randomize_strides(&shape, repeats, &start);
    mirrored made = {random_bytes(count), shape, NULL, NULL};
    made.on_host.data = made.bytes + start;
    made.buffer = bytes_on(context, made.bytes, count);
    shape.device = made.buffer->desc.device;
    shape.stream = made.buffer->desc.stream;
    shape.data = (char *)made.buffer->desc.data + start;
    CHECK_OK(tn_tensor_wrap(&shape, repeats, (tn_callback_once){NULL, NULL}, &made.view));
    return made;
}

static void release_mirror(mirrored *self) {
    tn_tensor_release(self->view);
    tn_tensor_release(self->buffer);
    free(self->bytes);
}

void check_strided_copies(tn_context *to, tn_context *from, int rounds) {
    for (int round = 0; round < rounds; round++) {
        tn_tensor_desc shape = random_desc(40);
        mirrored source = mirror(from, shape, true);
        mirrored destination = mirror(to, shape, false);
        bool outward = round % 2;
        CHECK_OK(outward ? tn_tensor_copy_to(source.view, &destination.view->desc)
                         : tn_tensor_copy_from(destination.view, &source.view->desc));
        CHECK_OK(tn_tensor_sync(outward ? source.view : destination.view, false));
        CHECK_OK(tn_context_finish(to));
        copy_elements(&destination.on_host, &source.on_host);
        check_holds(destination.buffer, destination.bytes);
        release_mirror(&source);
        release_mirror(&destination);
    }
}

void check_context_suite(tn_device device, void *stream) {
    tn_context *context;
    tn_context *host;
    CHECK_OK(tn_context_create(device, stream, &context));
    CHECK_OK(tn_context_create((tn_device){TN_DEVICE_CPU, 0}, NULL, &host));
    tn_device opened = tn_context_device(context);
    CHECK(opened.type == device.type && opened.index >= 0);
    CHECK(device.index == -1 || opened.index == device.index);
    CHECK(tn_context_stream(context) == stream);

    unsigned char *pattern = random_bytes(BYTES);
    check_byte_and_item_copies(context, pattern);
    check_event_states(context);
    check_streams_are_ordered(context, pattern);
    check_host_memory_outlives_copies(context, pattern);
    check_adopted_memory_outlives_work(context, pattern);
    check_strided_copies(context, context, 30);
    check_strided_copies(context, host, 30);
    check_strided_copies(host, context, 30);

    CHECK_OK(tn_context_finish(context));
    free(pattern);
    tn_context_release(host);
    tn_context_release(context);
}
