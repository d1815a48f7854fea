#include "kernels/pool.h"

/* The fewest elements read that are worth waking a thread for. */
#define GRAIN 32768

typedef struct pool_job {
    const tn_pooling *pooling;
    float *y;
    const float *x;
} pool_job;

static void pool_pixels(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const pool_job *job = argument;
    tn_select_pool_kernels()->pool(job->pooling, job->y, job->x, begin, end);
}

void tn_pool_run(const tn_threads *threads, const tn_pooling *pooling, float *y, const float *x,
                 int64_t samples) {
    int64_t reads = pooling->channels;
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        reads *= tn_min(pooling->window.kernel[axis], pooling->window.input[axis]);
    }
    tn_parallel_ranges(threads, samples * tn_window_volume(pooling->window.output),
                       tn_ceil_div(GRAIN, reads), pool_pixels, &(pool_job){pooling, y, x});
}
