/* Making the pieces of a plan in progress. */
#include "exec/planner.h"

tn_placed *tn_planner_place(tn_planner *planner, const tn_tensor_desc *desc) {
    tn_placed *placed = tn_region_allocate(&planner->scratch, 1, sizeof *placed);
    if (placed) {
        placed->desc = *desc;
    }
    return placed;
}

tn_placed *tn_planner_allocate(tn_planner *planner, const tn_tensor_desc *desc) {
    tn_placed *placed = tn_planner_place(planner, desc);
    tn_buffer *buffer = tn_region_allocate(&planner->scratch, 1, sizeof *buffer);
    if (!placed || !buffer) {
        return NULL;
    }
    buffer->bytes = tn_desc_bytes(desc);
    buffer->on_device = !tn_is_host(desc->device);
    buffer->outer = TN_NONE;
    placed->buffer = buffer;
    placed->desc.data = NULL;
    return placed;
}

tn_plan_resource *tn_planner_add_resource(tn_planner *planner) {
    tn_plan *plan = planner->plan;
    tn_plan_resource *resource = tn_region_allocate(&plan->region, 1, sizeof *resource);
    if (resource) {
        resource->next = plan->resources;
        plan->resources = resource;
    }
    return resource;
}

tn_draft *tn_planner_add_draft(tn_planner *planner, tn_draft_list *list, const tn_call *call,
                               const tn_algorithm *algorithm, const tn_placed **operands) {
    tn_draft *draft = tn_region_allocate(&planner->scratch, 1, sizeof *draft);
    list->items = tn_region_grow(&planner->scratch, list->items, list->count, sizeof(tn_draft *));
    if (!draft || !list->items) {
        return NULL;
    }
    list->items[list->count++] = draft;
    draft->step = (tn_step){.run = algorithm->run, .call = *call, .algorithm = algorithm};
    draft->operands = operands;
    draft->workspace = (tn_buffer){.bytes = call->workspace_size, .outer = TN_NONE};
    return draft;
}
