/* The CPU's stream: an ordered queue of tasks, each of which ends before the next starts. A
 * dispatcher serves as the `stream` of a CPU context or tensor, which then keeps a reference to it.
 * Any thread may call these, also at the same time and from inside a task. */
#ifndef TENON_DISPATCHER_H
#define TENON_DISPATCHER_H

#include "status.h"
#include "thread_pool.h"

TN_BEGIN_DECLS

typedef struct tn_dispatcher tn_dispatcher;

/* Set `size` and leave the rest zero for the defaults. Null options mean the same. */
typedef struct tn_dispatcher_options {
    size_t size; /* sizeof(tn_dispatcher_options) */
    /* Tasks run on a worker thread. Otherwise a task has ended when the call that submits it
     * returns, unless that call is itself inside one of the dispatcher's tasks. Even then it may
     * run on another thread that submits at the same time. */
    bool asynchronous;
    size_t threads; /* the most that take part in one indexed task; 0 is one per usable core */
    /* In place of the library's pool. Its `release` is consumed once, also if creation fails. */
    const tn_thread_pool *thread_pool;
} tn_dispatcher_options;

TN_API tn_status tn_dispatcher_create(const tn_dispatcher_options *options,
                                      tn_dispatcher **dispatcher);
TN_API void tn_dispatcher_retain(tn_dispatcher *dispatcher);

/* Drops one reference. Dropping the last waits for the queue, except inside one of its own tasks,
 * where the rest of the queue runs afterwards. Null is ignored. */
TN_API void tn_dispatcher_release(tn_dispatcher *dispatcher);

/* The bound on the thread numbers that indexed tasks see. */
TN_API size_t tn_dispatcher_threads(const tn_dispatcher *dispatcher);

/* Queues task(argument). `release` is consumed after the task, or at once if this call fails, and
 * then the task does not run. */
TN_API tn_status tn_dispatcher_submit(tn_dispatcher *dispatcher, void (*task)(void *argument),
                                      void *argument, tn_callback_once release);

/* The same for task(argument, index, thread), called in parallel for each index below `count`. */
TN_API tn_status tn_dispatcher_submit_indexed(tn_dispatcher *dispatcher, size_t count,
                                              tn_task_function task, void *argument,
                                              tn_callback_once release);

/* Waits for the tasks submitted so far. Inside one of them it fails, since it could never end. */
TN_API tn_status tn_dispatcher_sync(tn_dispatcher *dispatcher);

TN_END_DECLS

#endif
