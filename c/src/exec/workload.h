/* What a runner keeps for one choice of outputs: the program, its plans and its slots. */
#ifndef TN_EXEC_WORKLOAD_H
#define TN_EXEC_WORKLOAD_H

#include "exec/block.h"
#include "exec/plan.h"

#define TN_PLANS_PER_SEGMENT 16
/* The shapes of a growing state do not come back. */
#define TN_PLANS_WHILE_GROWING 2

/* A value between segments, or a result on its way to the caller. */
typedef struct tn_slot {
    tn_tensor_desc desc;
    tn_block block;
    tn_tensor *tensor; /* during a run, for the output of a node with data-dependent shapes */
} tn_slot;

typedef struct tn_plan_cache {
    tn_plan *plans[TN_PLANS_PER_SEGMENT]; /* the most recently used first, then nulls */
} tn_plan_cache;

typedef struct tn_workload {
    tn_program program;
    tn_plan_cache *caches;        /* one per segment */
    tn_slot *slots;               /* the program's, and then one per result */
    const tn_tensor_desc **outer; /* room for any segment's imports and exports */
    size_t carried;               /* how many of the outputs, the last ones, go to states */
    bool evicted;                 /* a plan has been dropped since this was last cleared */
} tn_workload;

tn_status tn_workload_create(const tn_graph *graph, const size_t *outputs, size_t output_count,
                             tn_workload **workload);
void tn_workload_destroy(tn_workload *workload, const tn_target *target);

/* Finds the plan for a request about one of the workload's segments, or makes it. */
tn_status tn_workload_plan(tn_workload *workload, const tn_plan_request *request, tn_plan **plan);

/* Frees each slot's memory if it is more than twice what the remaining plans put there. */
void tn_workload_shrink_slots(tn_workload *workload, const tn_target *target);

/* The most that any of its plans needs of an arena. */
size_t tn_workload_arena_bytes(const tn_workload *workload, size_t arena);

static inline size_t tn_workload_slot_count(const tn_workload *workload) {
    return workload->program.slot_count + workload->program.output_count;
}

static inline tn_slot *tn_workload_export_slot(const tn_workload *workload,
                                               const tn_export *export) {
    const tn_program *program = &workload->program;
    return &workload->slots[export->result == TN_NONE ? program->roles[export->value->id].slot
                                                      : program->slot_count + export->result];
}

#endif
