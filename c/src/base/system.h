/* The operating system: locks, threads, cores and the clock. With file.h, it is all that the
 * library asks of one. Each has a POSIX and a Windows version. */
#ifndef TN_BASE_SYSTEM_H
#define TN_BASE_SYSTEM_H

#include "base/error.h"

#ifdef _WIN32
/* These have the layout of the system's, whose header would bring a great many names. */
typedef struct tn_mutex {
    void *state;
} tn_mutex;
typedef struct tn_condition {
    void *state;
} tn_condition;
#define TN_MUTEX_INITIALIZER {NULL}
#else
#include <pthread.h>
typedef pthread_mutex_t tn_mutex;
typedef pthread_cond_t tn_condition;
#define TN_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

/* Some C libraries give threads as little as 128 KB. */
#define TN_THREAD_STACK_BYTES (8U << 20)
#define TN_NANOSECONDS_PER_SECOND 1000000000U

void tn_mutex_init(tn_mutex *mutex);
void tn_mutex_destroy(tn_mutex *mutex);
void tn_mutex_lock(tn_mutex *mutex);
void tn_mutex_unlock(tn_mutex *mutex);

void tn_condition_init(tn_condition *condition);
void tn_condition_destroy(tn_condition *condition);
void tn_condition_wait(tn_condition *condition, tn_mutex *mutex);
void tn_condition_wake_all(tn_condition *condition);

/* Starts a detached thread that takes no asynchronous signals. */
tn_status tn_thread_start(void *(*function)(void *argument), void *argument);
void tn_thread_yield(void);
void tn_thread_sleep(uint64_t nanoseconds);

/* Has `function` called in the child of every later fork. */
void tn_on_fork(void (*function)(void));

/* The cores that this process may use. */
size_t tn_cpu_count(void);

/* The memory that this process may use: the machine's, or its container's. */
int64_t tn_memory_bytes(void);

/* Has malloc return its free pages to the system, where it would keep them. */
void tn_return_free_memory(void);

/* Asks for huge pages under a page-aligned range, where the system has them. */
void tn_advise_huge_pages(void *memory, size_t bytes);

/* The opposite, for a range of which little will be touched. It does nothing unless the range is
 * page-aligned, as large allocations are. */
void tn_advise_sparse(void *memory, size_t bytes);

/* A monotonic clock. */
uint64_t tn_now_ns(void);

#endif
