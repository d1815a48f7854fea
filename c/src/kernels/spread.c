#include "kernels/spread.h"

/* The fewest elements written that are worth waking a thread for. */
#define GRAIN 16384

static void spread_rows(void *job, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    tn_select_spread_kernels()->rows(job, begin, end);
}

void tn_spread_run(const tn_threads *threads, const tn_spread *job, int64_t samples) {
    const int64_t *sizes = job->window.input;
    tn_parallel_ranges(threads, samples * sizes[0] * sizes[1],
                       tn_ceil_div(GRAIN, sizes[2] * job->groups * job->channels), spread_rows,
                       (void *)job);
}
