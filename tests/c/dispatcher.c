#include "base/system.h"
#include "support/allocation.h"
#include "support/ownership.h"

#include <string.h>

#define WIDTH 50

static const tn_callback_once nothing = {NULL, NULL};

static tn_dispatcher *create(bool asynchronous, const tn_thread_pool *pool) {
    tn_dispatcher_options options = {sizeof options, asynchronous, 3, pool};
    tn_dispatcher *dispatcher;
    CHECK_OK(tn_dispatcher_create(&options, &dispatcher));
    return dispatcher;
}

/* Plain integers: only the dispatcher's order protects them. */
typedef struct ledger {
    tn_dispatcher *dispatcher;
    int round;
    int cells[WIDTH];
} ledger;

static void raise_cell(void *argument, size_t index, size_t thread) {
    ledger *self = argument;
    CHECK(thread < tn_dispatcher_threads(self->dispatcher) && self->cells[index]++ == self->round);
}

static void close_round(void *argument) {
    ledger *self = argument;
    self->round++;
    for (int i = 0; i < WIDTH; i++) {
        CHECK(self->cells[i] == self->round);
    }
}

static void check_order(bool asynchronous, const tn_thread_pool *pool) {
    atomic_int released = 0;
    tn_callback_once release = counting_callback(&released);
    ledger self = {.dispatcher = create(asynchronous, pool)};
    for (int round = 1; round <= 100; round++) {
        CHECK_OK(tn_dispatcher_submit_indexed(self.dispatcher, WIDTH, raise_cell, &self, release));
        CHECK_OK(tn_dispatcher_submit_indexed(self.dispatcher, 0, raise_cell, &self, release));
        CHECK_OK(tn_dispatcher_submit(self.dispatcher, close_round, &self, release));
        if (round == 50) {
            CHECK_OK(tn_dispatcher_sync(self.dispatcher));
        }
        CHECK((asynchronous && round != 50) || self.round == round);
    }
    tn_dispatcher_release(self.dispatcher);
    CHECK(self.round == 100 && released == 300);
}

static void run_in_turn(void *calls, size_t count, void (*work)(void *argument, size_t i),
                        void *argument) {
    CHECK(count == 2);
    atomic_fetch_add((atomic_int *)calls, 1);
    for (size_t i = 0; i < count; i++) {
        work(argument, i);
    }
}

static void test_users_pool(bool asynchronous) {
    atomic_int calls = 0;
    atomic_int released = 0;
    tn_thread_pool pool = {sizeof pool, 2, run_in_turn, &calls, counting_callback(&released)};
    check_order(asynchronous, &pool);
    CHECK(calls == 100 && released == 1);

    tn_dispatcher *dispatcher;
    tn_dispatcher_options options = {sizeof options, asynchronous, 0, &pool};
    ration_allocations(0);
    CHECK_STATUS(tn_dispatcher_create(&options, &dispatcher), TN_OUT_OF_MEMORY, "out of memory");
    end_rationing();
    pool.run = NULL;
    CHECK_STATUS(tn_dispatcher_create(&options, &dispatcher), TN_INVALID_ARGUMENT, "run function");
    CHECK(released == 3 && !dispatcher);
}

static void add_one(void *number) {
    ++*(int *)number;
}

typedef struct crowd {
    tn_dispatcher *dispatcher;
    int total;
    atomic_int finished;
} crowd;

static void *submit_many(void *argument) {
    crowd *self = argument;
    for (int i = 0; i < 200; i++) {
        CHECK_OK(tn_dispatcher_submit(self->dispatcher, add_one, &self->total, nothing));
    }
    atomic_fetch_add(&self->finished, 1);
    return NULL;
}

static void test_many_submitters(bool asynchronous) {
    crowd self = {create(asynchronous, NULL), 0, 0};
    for (int i = 0; i < 3; i++) {
        CHECK_OK(tn_thread_start(submit_many, &self));
    }
    await_count(&self.finished, 3);
    atomic_int released = 0;
    ration_allocations(0);
    CHECK_STATUS(
        tn_dispatcher_submit(self.dispatcher, add_one, &self.total, counting_callback(&released)),
        TN_OUT_OF_MEMORY, "out of memory");
    end_rationing();
    CHECK_STATUS(tn_dispatcher_submit(self.dispatcher, NULL, NULL, counting_callback(&released)),
                 TN_INVALID_ARGUMENT, "null");
    tn_dispatcher_release(self.dispatcher);
    CHECK(self.total == 600 && released == 2);
}

typedef struct inside {
    tn_dispatcher *dispatcher;
    atomic_int may_start;
    int later_tasks;
    atomic_int ended;
} inside;

static void use_own_dispatcher(void *argument) {
    inside *self = argument;
    await_count(&self->may_start, 1);
    CHECK_STATUS(tn_dispatcher_sync(self->dispatcher), TN_INVALID_ARGUMENT, "its own dispatcher");
    CHECK_OK(tn_dispatcher_submit(self->dispatcher, add_one, &self->later_tasks, nothing));
    tn_dispatcher_release(self->dispatcher);
    CHECK(self->later_tasks == 0);
}

static void test_calls_from_a_task(bool asynchronous) {
    inside self = {.may_start = !asynchronous};
    tn_thread_pool pool = {sizeof pool, 2, run_in_turn, NULL, counting_callback(&self.ended)};
    self.dispatcher = create(asynchronous, &pool);
    CHECK_OK(tn_dispatcher_submit(self.dispatcher, use_own_dispatcher, &self, nothing));
    atomic_store(&self.may_start, 1);
    await_count(&self.ended, 1);
    CHECK(self.later_tasks == 1);
}

static void wait_at_gate(void *gate) {
    await_count(gate, 1);
}

static void release_tensor(void *tensor) {
    tn_tensor_release(tensor);
}

/* The copy that must end before the deleter is queued behind the task that drops the tensor. */
static void test_task_releases_memory_that_later_work_reads(void) {
    tn_dispatcher *dispatcher = create(true, NULL);
    atomic_int gate = 0;
    atomic_int deleted = 0;
    tn_tensor *source = perishable_tensor("tenon", 6, &deleted);
    tn_tensor_desc like = source->desc;
    like.stream = dispatcher;
    tn_tensor *target;
    CHECK_OK(tn_tensor_create(&like, &target));
    CHECK_OK(tn_dispatcher_submit(dispatcher, wait_at_gate, &gate,
                                  (tn_callback_once){release_tensor, source}));
    CHECK_OK(tn_tensor_copy_from(target, &source->desc));
    tn_dispatcher_release(dispatcher);
    atomic_store(&gate, 1);
    CHECK_OK(tn_tensor_sync(target, false));
    CHECK(strcmp(target->desc.data, "tenon") == 0);
    await_count(&deleted, 1);
    tn_tensor_release(target);
}

int main(void) {
    for (int asynchronous = 0; asynchronous < 2; asynchronous++) {
        check_order(asynchronous, NULL);
        test_users_pool(asynchronous);
        test_many_submitters(asynchronous);
        test_calls_from_a_task(asynchronous);
    }
    test_task_releases_memory_that_later_work_reads();
    return 0;
}
