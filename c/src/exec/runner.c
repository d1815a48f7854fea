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

void tn_runner_close(tn_runner *runner) {
    const tn_target *target = &runner->target;
    /* Memory is freed even if the device has failed. */
    bool entered = tn_target_enter(target) == TN_OK;
    for (size_t i = 0; i < TN_WORKLOADS_PER_RUNNER && runner->workloads[i]; i++) {
        tn_workload_destroy(runner->workloads[i], target);
    }
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        tn_block_free(&runner->arenas[arena], target);
    }
    if (entered) {
        (void)tn_target_leave(target, TN_OK);
    }
    if (target->backend) {
        target->backend->close(target->session);
    }
    tn_region_free(&runner->region);
    tn_free(runner);
}

size_t tn_runner_working_bytes(const tn_runner *runner) {
    if (!runner) {
        return 0;
    }
    size_t bytes = runner->arenas[TN_HOST_ARENA].bytes + runner->arenas[TN_DEVICE_ARENA].bytes;
    for (size_t i = 0; i < TN_WORKLOADS_PER_RUNNER && runner->workloads[i]; i++) {
        for (size_t slot = 0; slot < tn_workload_slot_count(runner->workloads[i]); slot++) {
            bytes += runner->workloads[i]->slots[slot].block.bytes;
        }
    }
    return bytes;
}
