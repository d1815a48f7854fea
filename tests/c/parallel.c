/* The thread pool. */
#include "base/parallel.h"
#include "base/cpu.h"
#include "base/system.h"
#include "base/workers.h"
#include "support/fork.h"
#include "support/ownership.h"

#include <fenv.h>

#define MOST_INDICES 300
#define MOST_THREADS 5

/* Plain integers, so that ThreadSanitizer checks that a loop publishes its writes. */
typedef struct tally {
    tn_threads threads;
    int64_t grain;
    int visits[MOST_INDICES];
    atomic_bool busy[MOST_THREADS];
} tally;

static void visit_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    tally *self = argument;
    CHECK(thread < self->threads.count && !atomic_exchange(&self->busy[thread], true));
    CHECK(begin < end && begin % self->grain == 0);
    for (int64_t i = begin; i < end; i++) {
        self->visits[i]++;
    }
    atomic_store(&self->busy[thread], false);
}

static void visit(void *argument, size_t index, size_t thread) {
    visit_range(argument, (int64_t)index, (int64_t)index + 1, thread);
}

static void check_loops(const tn_thread_pool *pool) {
    for (int round = 0; round < 400; round++) {
        int count = round * 7 % MOST_INDICES;
        tally self = {.threads = {1 + (size_t)round % MOST_THREADS, pool}, .grain = 1};
        tn_parallel_for(&self.threads, (size_t)count, visit, &self);
        self.grain += round % 23;
        tn_parallel_ranges(&self.threads, count, self.grain, visit_range, &self);
        for (int i = 0; i < MOST_INDICES; i++) {
            CHECK(self.visits[i] == (i < count ? 2 : 0));
        }
    }
}

static void *check_loops_and_count(void *finished) {
    check_loops(NULL);
    atomic_fetch_add((atomic_int *)finished, 1);
    return NULL;
}

static void test_many_callers(void) {
    static atomic_int finished;
    for (int i = 0; i < 4; i++) {
        CHECK_OK(tn_thread_start(check_loops_and_count, &finished));
    }
    await_count(&finished, 4);
}

static void run_backwards(void *calls, size_t count, void (*work)(void *argument, size_t i),
                          void *argument) {
    ++*(int *)calls;
    while (count-- > 0) {
        work(argument, count);
    }
}

static void test_users_pool(void) {
    int calls = 0;
    tn_thread_pool pool = {sizeof pool, MOST_THREADS, run_backwards, &calls, {NULL, NULL}};
    check_loops(&pool);
    CHECK(calls > 0);
    tn_threads threads;
    CHECK_OK(tn_threads_init(&threads, 99, &pool));
    CHECK(threads.count == MOST_THREADS);
    pool.threads = 0;
    CHECK_STATUS(tn_threads_init(&threads, 1, &pool), TN_INVALID_ARGUMENT, "at least one thread");
}

typedef struct meeting {
    tn_threads threads;
    atomic_int arrived;
    uint64_t float_mode;
} meeting;

static void check_is_thread_zero(void *argument, size_t index, size_t thread) {
    CHECK(thread == 0 && index == (*(size_t *)argument)++);
}

/* Ends only if every index has a thread of its own. */
static void meet(void *argument, size_t index, size_t thread) {
    meeting *self = argument;
    CHECK(tn_float_mode() == self->float_mode && thread < self->threads.count);
    (void)index;
    atomic_fetch_add(&self->arrived, 1);
    await_count(&self->arrived, (int)self->threads.count);
    size_t next = 0;
    tn_parallel_for(&self->threads, 9, check_is_thread_zero, &next);
    CHECK(next == 9);
}

static void hold_meeting(void) {
    meeting self = {{4, NULL}, 0, tn_float_mode()};
    tn_parallel_for(&self.threads, 4, meet, &self);
}

static void test_workers_wake_and_follow_the_float_mode(void) {
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TONEAREST};
    for (int i = 0; i < 3; i++) {
        CHECK(fesetround(modes[i]) == 0);
        hold_meeting();
        tn_thread_sleep(5000000);
    }
}

static atomic_int jobs_started;
static atomic_int jobs_may_end;
static atomic_int jobs_ended;

static void wait_in_background(tn_job *job) {
    (void)job;
    atomic_fetch_add(&jobs_started, 1);
    await_count(&jobs_may_end, 1);
    atomic_fetch_add(&jobs_ended, 1);
}

static void test_loops_do_not_wait_for_busy_workers(void) {
    enum {
        JOBS = 3 * TN_BACKGROUND_JOBS
    };
    static tn_job jobs[JOBS];
    for (int i = 0; i < JOBS; i++) {
        jobs[i].run = wait_in_background;
        CHECK_OK(tn_workers_submit(&jobs[i]));
    }
    await_count(&jobs_started, TN_BACKGROUND_JOBS);
    check_loops(NULL);
    atomic_store(&jobs_may_end, 1);
    await_count(&jobs_ended, JOBS);
}

int main(void) {
    test_workers_wake_and_follow_the_float_mode();
    check_in_forked_child(hold_meeting);
    test_many_callers();
    test_users_pool();
    test_loops_do_not_wait_for_busy_workers();
    return 0;
}
