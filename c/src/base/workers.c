#include "base/workers.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/parallel.h"
#include "base/system.h"

#include <stdatomic.h>

/* Two cache lines, since CPUs fetch them in pairs. */
#define MAILBOX_ALIGNMENT 128
#define SPIN_NS 200000
#define YIELD_EVERY_NS 50000
#define PATIENCE_NS 20000000
#define SPINS_PER_CLOCK_READING 64

/* A mailbox holds IDLE, the address of an offered job, or that address plus RUNNING. */
#define IDLE ((uintptr_t)0)
#define RUNNING ((uintptr_t)1)

struct tn_worker {
    _Alignas(MAILBOX_ALIGNMENT) atomic_uintptr_t mailbox;
    atomic_bool sleeping;
    tn_mutex lock;
    tn_condition woken;
};

static tn_worker workers[TN_MAX_THREADS];
static atomic_size_t started;
static atomic_size_t cores;
static tn_mutex start_lock = TN_MUTEX_INITIALIZER;

static struct {
    tn_mutex lock;
    tn_job *first;
    tn_job *last;
    size_t draining; /* the workers that are taking jobs from it */
} queue = {.lock = TN_MUTEX_INITIALIZER};

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Spins while the mailbox holds `value`, for about `limit_ns`. True if it changed. */
static bool spin_while(tn_worker *worker, uintptr_t value, uint64_t limit_ns) {
    uint64_t start = 0;
    uint64_t yielded = 0;
    for (;;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READING; i++) {
            if (atomic_load_explicit(&worker->mailbox, memory_order_acquire) != value) {
                return true;
            }
            relax();
        }
        uint64_t now = tn_now_ns();
        if (start == 0) {
            start = yielded = now;
        } else if (now - start >= limit_ns) {
            return false;
        } else if (now - yielded >= YIELD_EVERY_NS) {
            /* The thread that this one waits for may be queued on the same core. */
            tn_thread_yield();
            yielded = now;
        }
    }
}

/* The worker sets `sleeping` and then reads its mailbox; a caller fills the mailbox and then reads
 * `sleeping`. So one of them sees the other. */
static void sleep_until_woken(tn_worker *worker) {
    tn_mutex_lock(&worker->lock);
    atomic_store(&worker->sleeping, true);
    while (atomic_load(&worker->sleeping) && atomic_load(&worker->mailbox) == IDLE) {
        tn_condition_wait(&worker->woken, &worker->lock);
    }
    atomic_store(&worker->sleeping, false);
    tn_mutex_unlock(&worker->lock);
}

static void wake(tn_worker *worker) {
    if (atomic_load(&worker->sleeping)) {
        tn_mutex_lock(&worker->lock);
        atomic_store(&worker->sleeping, false);
        tn_mutex_unlock(&worker->lock);
        tn_condition_wake_all(&worker->woken);
    }
}

static _Thread_local bool is_worker;

static void *work(void *argument) {
    tn_worker *worker = argument;
    is_worker = true;
    for (;;) {
        if (!spin_while(worker, IDLE, SPIN_NS)) {
            sleep_until_woken(worker);
        }
        uintptr_t offered = atomic_load_explicit(&worker->mailbox, memory_order_relaxed);
        /* The job's cache line travels while the mailbox is being claimed. */
        __builtin_prefetch((const void *)offered, 1);
        if (offered != IDLE &&
            atomic_compare_exchange_strong(&worker->mailbox, &offered, offered + RUNNING)) {
            tn_job *job = (tn_job *)offered;
            job->run(job);
            atomic_store_explicit(&worker->mailbox, IDLE, memory_order_release);
        }
    }
    return NULL;
}

/* Only the forking thread lives on in a child, and the others may have held any lock. */
static void forget_workers(void) {
    tn_mutex_init(&start_lock);
    tn_mutex_init(&queue.lock);
    queue.first = queue.last = NULL;
    queue.draining = 0;
    atomic_store(&started, 0);
}

/* Every use of the pool begins here, so the fork handler is in place before any lock is taken. */
static size_t core_count(void) {
    size_t count = atomic_load_explicit(&cores, memory_order_acquire);
    if (count == 0) {
        tn_on_fork(forget_workers);
        count = tn_cpu_count();
        atomic_store_explicit(&cores, count, memory_order_release);
    }
    return count;
}

/* Makes sure that the worker exists. All those before it do. */
static bool start_worker(size_t index) {
    if (index < atomic_load_explicit(&started, memory_order_acquire)) {
        return true;
    }
    tn_mutex_lock(&start_lock);
    bool exists = index < atomic_load(&started);
    if (!exists) {
        tn_worker *worker = &workers[index];
        atomic_store(&worker->mailbox, IDLE);
        atomic_store(&worker->sleeping, false);
        tn_mutex_init(&worker->lock);
        tn_condition_init(&worker->woken);
        exists = tn_thread_start(work, worker) == TN_OK;
        atomic_store(&started, index + exists);
    }
    tn_mutex_unlock(&start_lock);
    return exists;
}

static tn_worker *offer_below(tn_job *job, size_t limit, size_t *position) {
    while (*position < limit && *position < TN_MAX_THREADS && start_worker(*position)) {
        tn_worker *worker = &workers[(*position)++];
        uintptr_t idle = IDLE;
        if (atomic_compare_exchange_strong(&worker->mailbox, &idle, (uintptr_t)job)) {
            wake(worker);
            return worker;
        }
    }
    return NULL;
}

tn_worker *tn_workers_offer(tn_job *job, size_t wanted, size_t *position) {
    /* All callers share one helper per other core, unless one of them asks for more. */
    size_t helpers = (size_t)tn_max((int64_t)wanted, (int64_t)core_count() - 1);
    return offer_below(job, helpers + is_worker, position);
}

void tn_workers_settle(tn_worker *worker, tn_job *job) {
    uintptr_t offered = (uintptr_t)job;
    if (atomic_load_explicit(&worker->mailbox, memory_order_relaxed) == offered &&
        atomic_compare_exchange_strong(&worker->mailbox, &offered, IDLE)) {
        return;
    }
    uintptr_t running = (uintptr_t)job + RUNNING;
    if (!spin_while(worker, running, PATIENCE_NS)) {
        while (atomic_load_explicit(&worker->mailbox, memory_order_acquire) == running) {
            tn_thread_sleep(SPIN_NS);
        }
    }
}

static void drain_queue(tn_job *unused) {
    (void)unused;
    tn_mutex_lock(&queue.lock);
    while (queue.first) {
        tn_job *job = queue.first;
        queue.first = job->next;
        tn_mutex_unlock(&queue.lock);
        job->run(job);
        tn_mutex_lock(&queue.lock);
    }
    queue.draining--;
    tn_mutex_unlock(&queue.lock);
}

tn_status tn_workers_submit(tn_job *job) {
    static tn_job drain = {drain_queue, NULL};
    size_t limit = (size_t)tn_max((int64_t)core_count(), TN_BACKGROUND_JOBS);
    size_t position = 0;
    tn_mutex_lock(&queue.lock);
    if (queue.draining < limit && offer_below(&drain, TN_MAX_THREADS, &position)) {
        queue.draining++;
    }
    bool accepted = queue.draining > 0;
    if (accepted) {
        job->next = NULL;
        *(queue.first ? &queue.last->next : &queue.first) = job;
        queue.last = job;
    }
    tn_mutex_unlock(&queue.lock);
    return accepted ? TN_OK : TN_FAIL(TN_OUT_OF_MEMORY, "could not start a worker thread");
}
