/* A thread pool that the user supplies in place of the library's own. */
#ifndef TENON_THREAD_POOL_H
#define TENON_THREAD_POOL_H

#include "callback.h"

TN_BEGIN_DECLS

/* One piece of a parallel task. `thread` is below the number of threads that take part, and no
 * two pieces of a task that run at the same time have the same one. */
typedef void (*tn_task_function)(void *argument, size_t index, size_t thread);

typedef struct tn_thread_pool {
    size_t size; /* sizeof(tn_thread_pool) */
    size_t threads;
    /* Calls work(argument, i) once for each i below `count`, on any threads and in any order, and
     * returns when all have returned. `count` is at most `threads`. The calls never wait for each
     * other. Several threads may call this at once. */
    void (*run)(void *user, size_t count, void (*work)(void *argument, size_t i), void *argument);
    void *user;
    /* Consumed when the library no longer needs the pool. */
    tn_callback_once release;
} tn_thread_pool;

TN_END_DECLS

#endif
