#include "exec/workload.h"

static tn_status fill_workload(tn_workload *workload, const tn_graph *graph, const size_t *outputs,
                               size_t output_count) {
    tn_program *program = &workload->program;
    TN_TRY(tn_program_build(program, graph, outputs, output_count));
    tn_region *region = &program->region;
    workload->caches = tn_region_allocate(region, program->segment_count, sizeof *workload->caches);
    workload->slots =
        tn_region_allocate(region, tn_workload_slot_count(workload), sizeof *workload->slots);
    workload->outer =
        tn_region_allocate(region, tn_workload_slot_count(workload), sizeof(tn_tensor_desc *));
    return workload->caches && workload->slots && workload->outer ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_workload_create(const tn_graph *graph, const size_t *outputs, size_t output_count,
                             tn_workload **workload) {
    *workload = tn_allocate_zeroed(1, sizeof **workload);
    if (!*workload) {
        return TN_OUT_OF_MEMORY;
    }
    tn_status status = fill_workload(*workload, graph, outputs, output_count);
    if (status != TN_OK) {
        tn_region_free(&(*workload)->program.region);
        tn_free(*workload);
        *workload = NULL;
    }
    return status;
}

void tn_workload_destroy(tn_workload *workload, const tn_target *target) {
    for (size_t i = 0; i < workload->program.segment_count; i++) {
        for (size_t k = 0; k < TN_PLANS_PER_SEGMENT && workload->caches[i].plans[k]; k++) {
            tn_plan_destroy(workload->caches[i].plans[k], target);
        }
    }
    for (size_t i = 0; i < tn_workload_slot_count(workload); i++) {
        tn_block_free(&workload->slots[i].block, target);
    }
    tn_region_free(&workload->program.region);
    tn_free(workload);
}

tn_status tn_workload_plan(tn_workload *workload, const tn_plan_request *request, tn_plan **plan) {
    tn_plan **plans = workload->caches[request->segment - workload->program.segments].plans;
    size_t room = request->states->grows ? TN_PLANS_WHILE_GROWING : TN_PLANS_PER_SEGMENT;
    size_t index = 0;
    while (index < room && plans[index] && !tn_plan_matches(plans[index], request)) {
        index++;
    }
    if (index == room) {
        tn_plan_destroy(plans[--index], request->target);
        plans[index] = NULL;
        workload->evicted = true;
    }
    if (!plans[index]) {
        TN_TRY(tn_plan_create(request, &plans[index]));
    }
    *plan = plans[index];
    for (; index > 0; index--) {
        plans[index] = plans[index - 1];
    }
    plans[0] = *plan;
    return TN_OK;
}

void tn_workload_shrink_slots(tn_workload *workload, const tn_target *target) {
    for (size_t i = 0; i < workload->program.segment_count; i++) {
        const tn_segment *segment = &workload->program.segments[i];
        tn_plan *const *plans = workload->caches[i].plans;
        for (size_t index = 0; index < segment->export_count; index++) {
            tn_block *block = &tn_workload_export_slot(workload, &segment->exports[index])->block;
            bool oversized = true;
            for (size_t k = 0; oversized && k < TN_PLANS_PER_SEGMENT && plans[k]; k++) {
                oversized = tn_desc_bytes(&plans[k]->exports[index]) < block->bytes / 2;
            }
            if (oversized) {
                tn_block_free(block, target);
            }
        }
    }
}

size_t tn_workload_arena_bytes(const tn_workload *workload, size_t arena) {
    size_t bytes = 0;
    for (size_t i = 0; i < workload->program.segment_count; i++) {
        tn_plan *const *plans = workload->caches[i].plans;
        for (size_t k = 0; k < TN_PLANS_PER_SEGMENT && plans[k]; k++) {
            bytes = plans[k]->arena_bytes[arena] > bytes ? plans[k]->arena_bytes[arena] : bytes;
        }
    }
    return bytes;
}
