/* The step loop. */
#ifndef TN_EXEC_STEPS_H
#define TN_EXEC_STEPS_H

#include "exec/plan.h"

#include <stdatomic.h>

struct tn_cancellation {
    atomic_size_t references;
    atomic_bool cancelled;
};

typedef struct tn_run_control {
    tn_run_options options;
    uint64_t start_ns; /* set if there is a timeout or a profile */
} tn_run_control;

/* Runs a bound plan. On success the host's memory is up to date, while work on the device's may
 * still be queued. */
tn_status tn_plan_run(tn_plan *plan, const tn_target *target, const tn_run_control *control);

#endif
