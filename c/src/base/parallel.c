#include "base/parallel.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/workers.h"

#include <stdatomic.h>

#define RANGES_PER_THREAD 4

typedef struct loop {
    tn_task_function task;
    void *argument;
    struct share *shares;
    uint32_t share_count;
    uint32_t float_mode;
} loop;

/* One thread's contiguous part of a loop's indices. With its own copy of the loop, a helper has all
 * that it needs on one cache line. */
typedef struct share {
    _Alignas(TN_ALIGNMENT) tn_job job;
    atomic_size_t next;
    size_t end;
    loop loop;
} share;

static _Thread_local bool inside_loop;

static void take_part(const loop *shared, size_t thread) {
    const loop self = *shared;
    bool was_inside = inside_loop;
    inside_loop = true;
    size_t owner = thread;
    do {
        share *part = &self.shares[owner];
        size_t end = part->end;
        /* Reading first leaves a finished share's cache line where it is. */
        while (atomic_load_explicit(&part->next, memory_order_relaxed) < end) {
            size_t index = atomic_fetch_add_explicit(&part->next, 1, memory_order_relaxed);
            if (index < end) {
                self.task(self.argument, index, thread);
            }
        }
        owner = owner + 1 < self.share_count ? owner + 1 : 0;
    } while (owner != thread);
    inside_loop = was_inside;
}

/* Takes part in the floating-point mode of the loop's caller, so that results do not depend on
 * which thread gets an index. */
static void help(void *argument, size_t thread) {
    const loop *self = argument;
    uint64_t own_mode = tn_float_mode();
    bool differs = own_mode != self->float_mode;
    if (differs) {
        tn_set_float_mode(self->float_mode);
    }
    take_part(self, thread);
    if (differs) {
        tn_set_float_mode(own_mode);
    }
}

static void run_share(tn_job *job) {
    const share *part = (const share *)job;
    help((void *)&part->loop, (size_t)(part - part->loop.shares));
}

static void run_on_workers(const loop *self) {
    tn_worker *helpers[TN_MAX_THREADS];
    size_t position = 0;
    size_t count = 1;
    for (; count < self->share_count; count++) {
        helpers[count] =
            tn_workers_offer(&self->shares[count].job, self->share_count - 1, &position);
        if (!helpers[count]) {
            break;
        }
    }
    take_part(self, 0);
    for (size_t thread = 1; thread < count; thread++) {
        tn_workers_settle(helpers[thread], &self->shares[thread].job);
    }
}

static void run_shared(const tn_threads *threads, size_t count, tn_task_function task,
                       void *argument) {
    share shares[TN_MAX_THREADS];
    size_t share_count = count < threads->count ? count : threads->count;
    loop self = {task, argument, shares, (uint32_t)share_count, (uint32_t)tn_float_mode()};
    size_t each = count / share_count;
    size_t longer = count % share_count;
    size_t begin = 0;
    for (size_t thread = 0; thread < share_count; thread++) {
        share *part = &shares[thread];
        part->job.run = run_share;
        part->loop = self;
        atomic_init(&part->next, begin);
        begin += each + (thread < longer);
        part->end = begin;
    }
    if (threads->pool) {
        threads->pool->run(threads->pool->user, share_count, help, &self);
    } else {
        run_on_workers(&self);
    }
}

static bool runs_inline(const tn_threads *threads) {
    return !threads || threads->count <= 1 || inside_loop;
}

void tn_parallel_for(const tn_threads *threads, size_t count, tn_task_function task,
                     void *argument) {
    if (count > 1 && !runs_inline(threads)) {
        run_shared(threads, count, task, argument);
        return;
    }
    for (size_t index = 0; index < count; index++) {
        task(argument, index, 0);
    }
}

typedef struct ranges {
    tn_range_function task;
    void *argument;
    int64_t count;
    int64_t grain;
    int64_t each;   /* grains in a range */
    int64_t longer; /* the first ranges, which have one more */
} ranges;

static int64_t range_start(const ranges *cut, int64_t index) {
    return tn_min((index * cut->each + tn_min(index, cut->longer)) * cut->grain, cut->count);
}

static void run_range(void *argument, size_t index, size_t thread) {
    const ranges *cut = argument;
    cut->task(cut->argument, range_start(cut, (int64_t)index), range_start(cut, (int64_t)index + 1),
              thread);
}

void tn_parallel_ranges(const tn_threads *threads, int64_t count, int64_t grain,
                        tn_range_function task, void *argument) {
    grain = tn_max(grain, 1);
    if (count <= grain || runs_inline(threads)) {
        if (count > 0) {
            task(argument, 0, count, 0);
        }
        return;
    }
    int64_t grains = tn_ceil_div(count, grain);
    int64_t range_count = tn_min(grains, (int64_t)threads->count * RANGES_PER_THREAD);
    ranges cut = {task, argument, count, grain, grains / range_count, grains % range_count};
    run_shared(threads, (size_t)range_count, run_range, &cut);
}

tn_status tn_threads_init(tn_threads *threads, size_t requested, const tn_thread_pool *pool) {
    if (pool && (pool->size < sizeof *pool || !pool->run || pool->threads == 0)) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "a thread pool needs its size, a run function and at least one thread");
    }
    size_t count = requested;
    if (pool && (count == 0 || count > pool->threads)) {
        count = pool->threads;
    } else if (count == 0) {
        count = tn_cpu_count();
    }
    *threads = (tn_threads){count < TN_MAX_THREADS ? count : TN_MAX_THREADS, pool};
    return TN_OK;
}
