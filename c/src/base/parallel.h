/* Parallel loops over the process-wide thread pool, or over a user's. */
#ifndef TN_BASE_PARALLEL_H
#define TN_BASE_PARALLEL_H

#include "base/error.h"
#include "tenon/thread_pool.h"

#define TN_MAX_THREADS 256

typedef struct tn_threads {
    size_t count;               /* 1 to TN_MAX_THREADS, the caller included */
    const tn_thread_pool *pool; /* null for the library's */
} tn_threads;

/* Calls task(argument, index, thread) for each index below `count`, with thread below
 * threads->count, and returns when all are done. The caller works too. Thread t starts on the t-th
 * contiguous share of the indices, so that successive loops find their data in its cache, and then
 * helps the others. A nested loop runs inline as thread 0, as does one with null `threads`. */
void tn_parallel_for(const tn_threads *threads, size_t count, tn_task_function task,
                     void *argument);

typedef void (*tn_range_function)(void *argument, int64_t begin, int64_t end, size_t thread);

/* Cuts [0, count) into a few ranges per thread, each starting at a multiple of `grain`. A count of
 * up to `grain` runs inline, and one of zero does nothing. */
void tn_parallel_ranges(const tn_threads *threads, int64_t count, int64_t grain,
                        tn_range_function task, void *argument);

/* Checks a user's pool, which may be null, and settles how many threads take part: `requested`, or
 * if that is 0, all of the pool's or one per usable core. */
tn_status tn_threads_init(tn_threads *threads, size_t requested, const tn_thread_pool *pool);

/* How far apart to put the threads' scratch areas of this many 32-bit words. A core's prefetcher
 * runs on past the end of its own area, and would keep taking the lines of the next from their
 * writer. */
static inline int64_t tn_thread_stride(const tn_threads *threads, int64_t words) {
    return (words + 15) / 16 * 16 + (threads && threads->count > 1 ? 4096 : 0);
}

#endif
