/* Using a finished plan: matching, binding and freeing it. */
#include "exec/plan.h"

#include <string.h>

bool tn_same_layout(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    if (a->dtype != b->dtype || a->rank != b->rank || !tn_device_equal(a->device, b->device)) {
        return false;
    }
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[axis] || a->strides[axis] != b->strides[axis]) {
            return false;
        }
    }
    return true;
}

static bool same_contents(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    /* Most are the tokens of masks. */
    if (a->rank == 0 && a->dtype == TN_BOOL) {
        return *(const uint8_t *)a->data == *(const uint8_t *)b->data;
    }
    return memcmp(a->data, b->data, tn_desc_bytes(a)) == 0;
}

bool tn_plan_matches(const tn_plan *plan, const tn_plan_request *request) {
    for (size_t i = 0; i < request->segment->import_count; i++) {
        const tn_tensor_desc *planned = &plan->imports[i];
        const tn_tensor_desc *given = request->outer[i];
        if (!tn_same_layout(planned, given) || plan->unaligned[i] == tn_is_aligned(given) ||
            (planned->data && !same_contents(planned, given))) {
            return false;
        }
    }
    return plan->results_on_device == request->results_on_device;
}

static void forget_recordings(tn_plan *plan, const tn_target *target) {
    for (size_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].recording) {
            target->backend->release_recording(target->session, plan->steps[i].recording);
            plan->steps[i].recording = NULL;
        }
    }
}

void tn_plan_bind(tn_plan *plan, const tn_target *target, void *const *arenas,
                  const tn_tensor_desc *const *outer) {
    if (memcmp(plan->arenas, arenas, sizeof plan->arenas) != 0) {
        forget_recordings(plan, target);
        memcpy(plan->arenas, arenas, sizeof plan->arenas);
        for (size_t i = 0; i < plan->arena_patch_count; i++) {
            const tn_patch *patch = &plan->arena_patches[i];
            *patch->pointer = (char *)arenas[patch->base] + patch->offset;
        }
    }
    for (size_t i = 0; i < plan->outer_patch_count; i++) {
        const tn_patch *patch = &plan->outer_patches[i];
        patch->operand->data = (char *)outer[patch->base]->data + patch->offset;
        patch->operand->stream = outer[patch->base]->stream;
    }
}

void tn_plan_destroy(tn_plan *plan, const tn_target *target) {
    forget_recordings(plan, target);
    for (const tn_plan_resource *resource = plan->resources; resource; resource = resource->next) {
        if (resource->state) {
            resource->algorithm->release(resource->state, target->session);
        }
        tn_tensor_release(resource->tensor);
    }
    tn_region_free(&plan->region);
    tn_free(plan);
}
