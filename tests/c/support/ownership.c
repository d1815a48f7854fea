#include "ownership.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS 120000000000U

static void count_call(void *calls) {
    tn_report_error(TN_OK, "a deleter ran");
    atomic_fetch_add((atomic_int *)calls, 1);
}

tn_callback_once counting_callback(atomic_int *calls) {
    return (tn_callback_once){count_call, calls};
}

void await_count(atomic_int *counter, int value) {
    uint64_t start = tn_now_ns();
    while (atomic_load(counter) < value) {
        CHECK(tn_now_ns() - start < PATIENCE_NS);
        tn_thread_sleep(100000);
    }
}

typedef struct perishable {
    atomic_int *calls;
    size_t count;
    volatile unsigned char bytes[];
} perishable;

static void perish(void *user) {
    perishable *memory = user;
    for (size_t i = 0; i < memory->count; i++) {
        memory->bytes[i] = 0xDD;
    }
    count_call(memory->calls);
    free(memory);
}

tn_tensor *perishable_tensor(const void *bytes, size_t count, atomic_int *calls) {
    perishable *memory = malloc(sizeof *memory + count);
    CHECK(memory);
    memory->calls = calls;
    memory->count = count;
    tn_tensor_desc desc;
    tn_tensor *tensor;
    CHECK_OK(tn_tensor_desc_init(&desc, TN_U8, 1, &(int64_t){(int64_t)count},
                                 memcpy((void *)memory->bytes, bytes, count)));
    CHECK_OK(tn_tensor_wrap(&desc, false, (tn_callback_once){perish, memory}, &tensor));
    return tensor;
}
