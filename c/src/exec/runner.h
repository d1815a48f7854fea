/* A runner: all that changes while a model runs. */
#ifndef TN_EXEC_RUNNER_H
#define TN_EXEC_RUNNER_H

#include "exec/model.h"
#include "exec/steps.h"
#include "exec/workload.h"
#include "ops/sequence_store.h"

#define TN_WORKLOADS_PER_RUNNER 4

struct tn_runner {
    tn_model *model;
    tn_runner *next; /* in the model's pool */
    tn_target target;
    tn_workload *workloads[TN_WORKLOADS_PER_RUNNER]; /* the most recently used first, then nulls */
    tn_block arenas[TN_ARENA_COUNT];
    tn_region region;
    tn_placed **values;
    tn_sequence_store sequences; /* a body uses that of the run around it */
    tn_states states;

    /* The caller fills these before a run: one descriptor per input of the graph, and the indices
     * of the outputs that it wants, each at most once. */
    const tn_tensor_desc **inputs;
    size_t *outputs;
    size_t output_count;
    bool *requested; /* scratch for the caller, with an entry per output of the graph */
};

/* The runner does not keep the model alive. */
tn_status tn_runner_open(tn_model *model, tn_runner **result);
void tn_runner_close(tn_runner *runner);

/* Frees the plans and the working memory. */
void tn_runner_drop_plans(tn_runner *runner);

/* Where a run's results go: into new tensors, or else into the caller's checked buffers. */
typedef struct tn_results {
    tn_tensor **tensors; /* null to begin with; the caller releases them if the run fails */
    const tn_binding *buffers;
} tn_results;

tn_status tn_runner_execute(tn_runner *runner, const tn_run_control *control, tn_results results);

/* The same, on a budget of the target's memory limit. The bodies of its loops share that. */
tn_status tn_runner_execute_within_limit(tn_runner *runner, const tn_run_control *control,
                                         tn_results results);

#endif
