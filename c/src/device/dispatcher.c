#include "device/dispatcher.h"

#include "base/memory.h"
#include "base/options.h"
#include "base/parallel.h"
#include "base/references.h"
#include "base/system.h"

typedef struct queued_task {
    struct queued_task *next;
    void (*single)(void *argument);
    tn_task_function indexed;
    size_t count;
    void *argument;
    tn_callback_once release;
} queued_task;

struct tn_dispatcher {
    tn_threads threads;
    tn_thread_pool pool;
    bool asynchronous;
    atomic_size_t holds; /* on the struct: one for all the references, and one per fence */

    /* Guarded by `live.lock`, so that a dispatcher that is found in the list can be retained. */
    size_t references;
    uint64_t serial;
    tn_dispatcher *older;

    tn_mutex lock; /* guards the rest */
    tn_condition changed;
    queued_task *first;
    queued_task *last;
    uint64_t submitted;
    uint64_t completed;
    bool draining; /* a thread is running tasks; for a worker, all its life */
    bool closing;
    bool orphaned; /* released inside a task, so the draining thread frees it */
};

static struct {
    tn_mutex lock;
    tn_dispatcher *newest;
    uint64_t created;
} live = {.lock = TN_MUTEX_INITIALIZER};

/* The tasks that the calling thread is inside. Those of inline dispatchers can nest. */
typedef struct task_frame {
    const tn_dispatcher *dispatcher;
    const queued_task *task;
    const struct task_frame *outer;
} task_frame;

static _Thread_local const task_frame *innermost;

bool tn_dispatcher_in_task(void) {
    return innermost != NULL;
}

static bool inside_own_task(const tn_dispatcher *dispatcher) {
    const task_frame *frame = innermost;
    while (frame && frame->dispatcher != dispatcher) {
        frame = frame->outer;
    }
    return frame != NULL;
}

static void run_index(void *argument, size_t index, size_t thread) {
    const task_frame *frame = argument;
    const task_frame *own = innermost;
    innermost = frame;
    frame->task->indexed(frame->task->argument, index, thread);
    innermost = own;
}

static void run_task(tn_dispatcher *dispatcher, queued_task *task) {
    task_frame frame = {dispatcher, task, innermost};
    innermost = &frame;
    if (task->single) {
        task->single(task->argument);
    } else {
        tn_parallel_for(&dispatcher->threads, task->count, run_index, &frame);
    }
    tn_callback_consume(&task->release);
    innermost = frame.outer;
    tn_free(task);
}

void tn_dispatcher_hold(tn_dispatcher *dispatcher) {
    tn_reference_add(&dispatcher->holds);
}

void tn_dispatcher_let_go(tn_dispatcher *dispatcher) {
    if (tn_reference_drop(&dispatcher->holds)) {
        tn_condition_destroy(&dispatcher->changed);
        tn_mutex_destroy(&dispatcher->lock);
        tn_free(dispatcher);
    }
}

static void destroy(tn_dispatcher *dispatcher) {
    tn_error_keep_consuming(dispatcher->pool.release);
    tn_dispatcher_let_go(dispatcher);
}

/* Called with the lock held and `draining` set, and gives up both. */
static void drain(tn_dispatcher *dispatcher) {
    while (dispatcher->first || (dispatcher->asynchronous && !dispatcher->closing)) {
        queued_task *task = dispatcher->first;
        if (!task) {
            tn_condition_wait(&dispatcher->changed, &dispatcher->lock);
            continue;
        }
        dispatcher->first = task->next;
        tn_mutex_unlock(&dispatcher->lock);
        run_task(dispatcher, task);
        tn_mutex_lock(&dispatcher->lock);
        dispatcher->completed++;
        tn_condition_wake_all(&dispatcher->changed);
    }
    bool orphaned = dispatcher->orphaned;
    dispatcher->draining = false;
    tn_condition_wake_all(&dispatcher->changed);
    tn_mutex_unlock(&dispatcher->lock);
    if (orphaned) {
        destroy(dispatcher);
    }
}

static void *work(void *argument) {
    tn_dispatcher *dispatcher = argument;
    tn_mutex_lock(&dispatcher->lock);
    drain(dispatcher);
    return NULL;
}

static tn_status start(const tn_dispatcher_options *options, tn_dispatcher **result) {
    TN_REQUIRE(result);
    tn_threads threads;
    TN_TRY(tn_threads_init(&threads, options->threads, options->thread_pool));
    tn_dispatcher *dispatcher = tn_allocate_zeroed(1, sizeof *dispatcher);
    if (!dispatcher) {
        return TN_OUT_OF_MEMORY;
    }
    dispatcher->threads = threads;
    atomic_init(&dispatcher->holds, 1);
    dispatcher->asynchronous = dispatcher->draining = options->asynchronous;
    tn_mutex_init(&dispatcher->lock);
    tn_condition_init(&dispatcher->changed);
    tn_status status = options->asynchronous ? tn_thread_start(work, dispatcher) : TN_OK;
    if (status != TN_OK) {
        destroy(dispatcher);
        return status;
    }
    if (threads.pool) {
        dispatcher->pool = *threads.pool;
        dispatcher->threads.pool = &dispatcher->pool;
    }
    tn_mutex_lock(&live.lock);
    dispatcher->references = 1;
    dispatcher->serial = ++live.created;
    dispatcher->older = live.newest;
    live.newest = dispatcher;
    tn_mutex_unlock(&live.lock);
    *result = dispatcher;
    return TN_OK;
}

tn_status tn_dispatcher_create(const tn_dispatcher_options *options, tn_dispatcher **dispatcher) {
    if (dispatcher) {
        *dispatcher = NULL;
    }
    tn_dispatcher_options read;
    tn_thread_pool pool;
    TN_TRY(tn_read_options(&read, sizeof read, options));
    TN_TRY(tn_read_options(&pool, sizeof pool, read.thread_pool));
    read.thread_pool = read.thread_pool ? &pool : NULL;
    tn_status status = start(&read, dispatcher);
    if (status != TN_OK) {
        tn_error_keep_consuming(pool.release);
    }
    return status;
}

void tn_dispatcher_retain(tn_dispatcher *dispatcher) {
    tn_mutex_lock(&live.lock);
    dispatcher->references++;
    tn_mutex_unlock(&live.lock);
}

static bool drop_reference(tn_dispatcher *dispatcher) {
    tn_mutex_lock(&live.lock);
    bool last = --dispatcher->references == 0;
    if (last) {
        tn_dispatcher **link = &live.newest;
        while (*link != dispatcher) {
            link = &(*link)->older;
        }
        *link = dispatcher->older;
    }
    tn_mutex_unlock(&live.lock);
    return last;
}

void tn_dispatcher_release(tn_dispatcher *dispatcher) {
    if (!dispatcher || !drop_reference(dispatcher)) {
        return;
    }
    bool orphaned = inside_own_task(dispatcher);
    tn_mutex_lock(&dispatcher->lock);
    dispatcher->closing = true;
    dispatcher->orphaned = orphaned;
    tn_condition_wake_all(&dispatcher->changed);
    while (!orphaned && dispatcher->draining) {
        tn_condition_wait(&dispatcher->changed, &dispatcher->lock);
    }
    tn_mutex_unlock(&dispatcher->lock);
    if (!orphaned) {
        destroy(dispatcher);
    }
}

size_t tn_dispatcher_threads(const tn_dispatcher *dispatcher) {
    return dispatcher->threads.count;
}

static tn_status submit(tn_dispatcher *dispatcher, queued_task described) {
    bool valid = dispatcher && (described.single || described.indexed);
    queued_task *task = valid ? tn_allocate(sizeof *task) : NULL;
    if (!task) {
        tn_error_keep_consuming(described.release);
        return valid ? TN_OUT_OF_MEMORY
                     : TN_FAIL(TN_INVALID_ARGUMENT, "the dispatcher or the task is null");
    }
    *task = described;
    tn_mutex_lock(&dispatcher->lock);
    *(dispatcher->first ? &dispatcher->last->next : &dispatcher->first) = task;
    dispatcher->last = task;
    uint64_t position = ++dispatcher->submitted;
    if (!dispatcher->draining) {
        dispatcher->draining = true;
        drain(dispatcher);
        return TN_OK;
    }
    bool waits = !dispatcher->asynchronous && !inside_own_task(dispatcher);
    tn_condition_wake_all(&dispatcher->changed);
    tn_mutex_unlock(&dispatcher->lock);
    return waits ? tn_dispatcher_wait(dispatcher, position) : TN_OK;
}

tn_status tn_dispatcher_submit(tn_dispatcher *dispatcher, void (*task)(void *argument),
                               void *argument, tn_callback_once release) {
    return submit(dispatcher, (queued_task){NULL, task, NULL, 1, argument, release});
}

tn_status tn_dispatcher_submit_indexed(tn_dispatcher *dispatcher, size_t count,
                                       tn_task_function task, void *argument,
                                       tn_callback_once release) {
    return submit(dispatcher, (queued_task){NULL, NULL, task, count, argument, release});
}

uint64_t tn_dispatcher_position(tn_dispatcher *dispatcher) {
    tn_mutex_lock(&dispatcher->lock);
    uint64_t position = dispatcher->submitted;
    tn_mutex_unlock(&dispatcher->lock);
    return position;
}

bool tn_dispatcher_reached(tn_dispatcher *dispatcher, uint64_t position) {
    tn_mutex_lock(&dispatcher->lock);
    bool reached = dispatcher->completed >= position;
    tn_mutex_unlock(&dispatcher->lock);
    return reached;
}

tn_status tn_dispatcher_wait(tn_dispatcher *dispatcher, uint64_t position) {
    if (inside_own_task(dispatcher) && !tn_dispatcher_reached(dispatcher, position)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "a task cannot wait for its own dispatcher");
    }
    tn_mutex_lock(&dispatcher->lock);
    while (dispatcher->completed < position) {
        tn_condition_wait(&dispatcher->changed, &dispatcher->lock);
    }
    tn_mutex_unlock(&dispatcher->lock);
    return TN_OK;
}

tn_status tn_dispatcher_sync(tn_dispatcher *dispatcher) {
    TN_REQUIRE(dispatcher);
    return tn_dispatcher_wait(dispatcher, tn_dispatcher_position(dispatcher));
}

static tn_dispatcher *retain_newest_before(uint64_t serial) {
    tn_mutex_lock(&live.lock);
    tn_dispatcher *dispatcher = live.newest;
    while (dispatcher && dispatcher->serial >= serial) {
        dispatcher = dispatcher->older;
    }
    if (dispatcher) {
        dispatcher->references++;
    }
    tn_mutex_unlock(&live.lock);
    return dispatcher;
}

tn_status tn_dispatcher_sync_all(void) {
    for (uint64_t serial = UINT64_MAX;;) {
        tn_dispatcher *dispatcher = retain_newest_before(serial);
        if (!dispatcher) {
            return TN_OK;
        }
        serial = dispatcher->serial;
        tn_status status = tn_dispatcher_sync(dispatcher);
        tn_dispatcher_release(dispatcher);
        TN_TRY(status);
    }
}
