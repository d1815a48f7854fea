/* A runner's life, and the memory that it holds. */
#include "exec/runner.h"

tn_status tn_runner_open(tn_model *model, tn_runner **result) {
    tn_runner *runner = tn_allocate_zeroed(1, sizeof *runner);
    if (!runner) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_graph *graph = model->graph;
    tn_region *region = &runner->region;
    tn_target *target = &runner->target;
    runner->model = model;
    *target = model->target;
    target->sequences = &runner->sequences;
    runner->values = tn_region_allocate(region, graph->value_count, sizeof(tn_placed *));
    runner->inputs = tn_region_allocate(region, graph->input_count, sizeof(tn_tensor_desc *));
    runner->outputs = tn_region_allocate(region, graph->output_count, sizeof(size_t));
    runner->requested = tn_region_allocate(region, graph->output_count, sizeof(bool));
    tn_status status = runner->values && runner->inputs && runner->outputs && runner->requested
                           ? TN_OK
                           : TN_OUT_OF_MEMORY;
    if (status == TN_OK && target->backend) {
        status = target->backend->open(target->device, &target->session, &target->stream);
    }
    if (status != TN_OK) {
        tn_region_free(region);
        tn_free(runner);
        return status;
    }
    *result = runner;
    return TN_OK;
}

void tn_runner_drop_plans(tn_runner *runner) {
    const tn_target *target = &runner->target;
    /* Memory is freed even if the device has failed. */
    bool entered = tn_target_enter(target) == TN_OK;
    for (size_t i = 0; i < TN_WORKLOADS_PER_RUNNER && runner->workloads[i]; i++) {
        tn_workload_destroy(runner->workloads[i], target);
        runner->workloads[i] = NULL;
    }
    tn_states_drop(runner, 0);
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        tn_block_free(&runner->arenas[arena], target);
    }
    if (entered) {
        (void)tn_target_leave(target, TN_OK);
    }
}

void tn_runner_close(tn_runner *runner) {
    const tn_target *target = &runner->target;
    tn_runner_drop_plans(runner);
    if (target->backend) {
        target->backend->close(target->session);
    }
    tn_region_free(&runner->region);
    tn_free(runner);
}

static size_t bytes_held(const tn_runner *runner, bool on_device) {
    size_t bytes = runner->arenas[on_device ? TN_DEVICE_ARENA : TN_HOST_ARENA].bytes;
    for (size_t i = 0; i < TN_WORKLOADS_PER_RUNNER && runner->workloads[i]; i++) {
        const tn_slot *slots = runner->workloads[i]->slots;
        for (size_t slot = tn_workload_slot_count(runner->workloads[i]); slot-- > 0;) {
            bytes += slots[slot].block.on_device == on_device ? slots[slot].block.bytes : 0;
        }
    }
    return bytes;
}

size_t tn_runner_working_bytes(const tn_runner *runner) {
    return runner ? bytes_held(runner, false) + bytes_held(runner, true) : 0;
}

tn_status tn_runner_execute_within_limit(tn_runner *runner, const tn_run_control *control,
                                         tn_results results) {
    tn_budget budget = {runner->target.memory_limit, (int64_t)bytes_held(runner, false), false};
    tn_budget *outer = tn_set_budget(&budget);
    tn_status status = tn_runner_execute(runner, control, results);
    tn_set_budget(outer);
    if (status != TN_OK && budget.exceeded) {
        /* What it holds by now may be of no use to the next run, and in its way. */
        tn_runner_drop_plans(runner);
        return TN_LIMIT_EXCEEDED;
    }
    return status;
}
