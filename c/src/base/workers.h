/* The process-wide worker threads. They start on demand, spin briefly after each job, and then
 * sleep. Each has a mailbox that holds one job, so that callers never queue behind each other. */
#ifndef TN_BASE_WORKERS_H
#define TN_BASE_WORKERS_H

#include "base/error.h"

typedef struct tn_worker tn_worker;

/* Embed it first in a struct that holds the job's arguments. */
typedef struct tn_job {
    void (*run)(struct tn_job *job);
    struct tn_job *next; /* for the queue of tn_workers_submit */
} tn_job;

/* Offers a job to an idle worker, as one of `wanted` helpers of the calling thread. Null if none is
 * idle. `*position` starts at 0, and carries the search on from one call to the next. */
tn_worker *tn_workers_offer(tn_job *job, size_t wanted, size_t *position);

/* Takes an offered job back if it has not begun, and otherwise waits for it to end. */
void tn_workers_settle(tn_worker *worker, tn_job *job);

/* Runs a job in the background. It may free itself. Up to one per core, and at least
 * TN_BACKGROUND_JOBS, run at once; the others start in order as those end. */
tn_status tn_workers_submit(tn_job *job);

#define TN_BACKGROUND_JOBS 8

#endif
