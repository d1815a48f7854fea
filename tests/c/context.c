#include "support/context_suite.h"
#include "support/delayed_device.h"
#include "support/ownership.h"

#include <string.h>

static const tn_device cpu = {TN_DEVICE_CPU, 0};

static tn_context *open_context(tn_device device, void *stream, int32_t number) {
    tn_context *context;
    CHECK_OK(tn_context_create(device, stream, &context));
    CHECK_OK(tn_context_switch_stream(context, number));
    return context;
}

static void test_copies_between_devices(tn_dispatcher *dispatcher) {
    tn_context *contexts[] = {
        open_context(cpu, dispatcher, 0), open_context(delayed_device(0), NULL, 0),
        open_context(delayed_device(0), NULL, 2), open_context(delayed_device(1), NULL, 0),
        open_context(delayed_device(1), NULL, 2)};
    const int count = sizeof contexts / sizeof contexts[0];
    for (int pair = 0; pair < count * count; pair++) {
        check_strided_copies(contexts[pair / count], contexts[pair % count], 8);
    }
    for (int i = 0; i < count; i++) {
        CHECK_OK(tn_context_finish(contexts[i]));
        tn_context_release(contexts[i]);
    }
}

/* Any call that waited for the paused device would hang. */
static void test_queueing_does_not_block(void) {
    tn_context *context = open_context(delayed_device(0), NULL, 0);
    tn_event *event;
    CHECK_OK(tn_event_create(&event));
    int32_t sent = 7;
    int32_t received = 0;
    tn_tensor_desc desc;
    CHECK_OK(tn_tensor_desc_init(&desc, TN_I32, 0, NULL, &sent));
    tn_tensor *tensor;
    CHECK_OK(
        tn_tensor_create(&(tn_tensor_desc){.device = delayed_device(0), .dtype = TN_I32}, &tensor));

    pause_delayed_device(true);
    CHECK_OK(tn_tensor_copy_from(tensor, &desc));
    CHECK_OK(tn_context_record(context, event, NULL));
    CHECK_OK(tn_context_switch_stream(context, 1));
    CHECK_OK(tn_context_wait(context, event));
    CHECK_OK(tn_context_copy_bytes(context, &received, tensor->desc.data, 4, TN_COPY_TO_HOST));
    CHECK(tn_event_query(event) == TN_EVENT_SCHEDULED && received == 0);
    pause_delayed_device(false);

    /* The other stream still has to read this memory. */
    tn_tensor_release(tensor);
    CHECK_OK(tn_context_finish(context));
    CHECK(tn_event_query(event) == TN_EVENT_SUCCEEDED && received == 7);
    tn_event_release(event);
    tn_context_release(context);
}

static void test_many_outstanding_copies(void) {
    enum {
        COUNT = 600
    };
    tn_context *context = open_context(delayed_device(0), NULL, 0);
    unsigned char pattern[COUNT];
    unsigned char back[COUNT];
    memset(pattern, 5, COUNT);
    atomic_int calls = 0;
    tn_tensor *source = perishable_tensor(pattern, COUNT, &calls);
    tn_tensor_desc like = source->desc;
    like.device = delayed_device(0);
    tn_tensor *target;
    CHECK_OK(tn_tensor_create(&like, &target));
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(tn_context_copy_bytes(context, (char *)target->desc.data + i,
                                       (char *)source->desc.data + i, 1, TN_COPY_FROM_HOST));
    }
    tn_tensor_release(source);
    CHECK_OK(tn_context_copy_bytes(context, back, target->desc.data, COUNT, TN_COPY_TO_HOST));
    tn_tensor_release(target);
    CHECK_OK(tn_context_finish(context));
    CHECK(calls == 1 && memcmp(back, pattern, COUNT) == 0);
    tn_context_release(context);
}

static tn_status open_without_functions(void *user, int32_t index, tn_driver *driver) {
    (void)user;
    (void)index;
    static const tn_driver_functions none = {.size = sizeof none};
    driver->functions = &none;
    return TN_OK;
}

static void test_registry(void) {
    tn_device device;
    CHECK_OK(tn_device_parse("cpu", &device));
    CHECK(device.type == TN_DEVICE_CPU && device.index == 0);
    CHECK_OK(tn_device_parse("cuda:12", &device));
    CHECK(device.type == TN_DEVICE_CUDA && device.index == 12);
    CHECK_OK(tn_device_parse("delayed", &device));
    tn_context *context = open_context(device, NULL, 0);
    CHECK(tn_context_device(context).index == 1);
    tn_context_release(context);

    const char *bad_indices[] = {"cuda:", "cuda:-1", "cuda:1x", "cuda: 1", "cuda:99999999999"};
    for (size_t i = 0; i < sizeof bad_indices / sizeof bad_indices[0]; i++) {
        CHECK_STATUS(tn_device_parse(bad_indices[i], &device), TN_INVALID_ARGUMENT, "bad index");
    }
    CHECK_STATUS(tn_device_parse("cp", &device), TN_INVALID_ARGUMENT, "cpu (1), cuda (2)");
    CHECK_STATUS(tn_context_create((tn_device){77, 0}, NULL, &context), TN_INVALID_ARGUMENT,
                 "unknown device type 77");
    CHECK_STATUS(tn_context_create((tn_device){TN_DEVICE_CPU, 1}, NULL, &context), TN_DEVICE_ERROR,
                 "only the index 0");
    CHECK_STATUS(tn_context_create(delayed_device(-2), NULL, &context), TN_INVALID_ARGUMENT, "-2");
    CHECK_STATUS(tn_context_create(delayed_device(2), NULL, &context), TN_DEVICE_ERROR,
                 "delayed:2: there are two");
    CHECK(!context && !tn_device_type_name(77));

    tn_device_factory factory = {sizeof factory, "cpu", open_without_functions, NULL, NULL};
    CHECK_STATUS(tn_device_register(77, &factory), TN_INVALID_ARGUMENT, "already registered");
    factory.name = "a:b";
    CHECK_STATUS(tn_device_register(77, &factory), TN_INVALID_ARGUMENT, "no colon");
    factory.name = "hollow";
    CHECK_STATUS(tn_device_register(TN_DEVICE_CUDA, &factory), TN_INVALID_ARGUMENT, "already");
    CHECK_OK(tn_device_register(77, &factory));
    CHECK(strcmp(tn_device_type_name(77), "hollow") == 0);
    CHECK_STATUS(tn_context_create((tn_device){77, 0}, NULL, &context), TN_INVALID_ARGUMENT,
                 "every function");

    tn_tensor *tensor;
    tn_tensor_desc huge = {delayed_device(0), NULL, TN_F32, 1, NULL, {(int64_t)1 << 29}, {1}};
    CHECK_STATUS(tn_tensor_create(&huge, &tensor), TN_OUT_OF_MEMORY, "delayed device");
}

int main(void) {
    tn_dispatcher *dispatcher;
    tn_dispatcher_options options = {.size = sizeof options, .asynchronous = true};
    CHECK_OK(tn_dispatcher_create(&options, &dispatcher));
    check_context_suite(cpu, NULL);
    check_context_suite(cpu, dispatcher);
    check_context_suite(delayed_device(0), NULL);
    check_context_suite(delayed_device(-1), NULL);
    test_copies_between_devices(dispatcher);
    test_queueing_does_not_block();
    test_many_outstanding_copies();
    test_registry();
    CHECK(delayed_device_allocations() == 0);
    tn_dispatcher_release(dispatcher);
    return 0;
}
