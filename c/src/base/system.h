/* The operating system: locks, threads and the clock. */
#ifndef TN_BASE_SYSTEM_H
#define TN_BASE_SYSTEM_H

#include "base/error.h"

#include <pthread.h>

typedef pthread_mutex_t tn_mutex;
#define TN_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER

void tn_mutex_init(tn_mutex *mutex);
void tn_mutex_destroy(tn_mutex *mutex);
void tn_mutex_lock(tn_mutex *mutex);
void tn_mutex_unlock(tn_mutex *mutex);

/* A monotonic clock. */
uint64_t tn_now_ns(void);

#endif
