/* The last stage of planning: drops the steps that nothing needs, and places each buffer in its
 * arena for as long as it lives. */
#include "exec/arena_layout.h"
#include "exec/planner.h"

typedef struct scheduler {
    tn_plan *plan;
    tn_arena_layout arenas[TN_ARENA_COUNT];
    size_t step_count;
    size_t pointer_count;
} scheduler;

static size_t operand_count(const tn_draft *draft) {
    return draft->step.call.input_count + draft->step.call.output_count;
}

static tn_buffer *operand_buffer(const tn_draft *draft, size_t index) {
    return draft->operands[index] ? draft->operands[index]->buffer : NULL;
}

static size_t arena_of(const tn_buffer *buffer) {
    return buffer->on_device ? TN_DEVICE_ARENA : TN_HOST_ARENA;
}

/* Drafts come here last first. */
static void mark_uses(scheduler *s, tn_draft *draft) {
    for (size_t i = draft->step.call.input_count; i < operand_count(draft); i++) {
        const tn_buffer *output = operand_buffer(draft, i);
        draft->needed |= output && (output->last_use || output->outer != TN_NONE);
    }
    if (!draft->needed) {
        return;
    }
    s->step_count++;
    s->pointer_count += operand_count(draft) + 1;
    for (size_t i = 0; i < operand_count(draft); i++) {
        tn_buffer *buffer = operand_buffer(draft, i);
        if (buffer && !buffer->last_use) {
            buffer->last_use = draft;
        }
    }
}

static tn_status take(scheduler *s, tn_buffer *buffer) {
    if (!buffer || buffer->outer != TN_NONE) {
        return TN_OK;
    }
    return tn_arena_take(&s->arenas[arena_of(buffer)], buffer->bytes, &buffer->offset);
}

static tn_status give_back_if_done(scheduler *s, tn_buffer *buffer, const tn_draft *draft) {
    if (!buffer || buffer->outer != TN_NONE || buffer->last_use != draft) {
        return TN_OK;
    }
    buffer->last_use = NULL;
    return tn_arena_give_back(&s->arenas[arena_of(buffer)], buffer->bytes, buffer->offset);
}

static void add_patch(tn_plan *plan, const tn_buffer *buffer, tn_patch patch) {
    if (buffer->outer == TN_NONE) {
        patch.base = arena_of(buffer);
        patch.offset += (int64_t)buffer->offset;
        plan->arena_patches[plan->arena_patch_count++] = patch;
    } else {
        patch.base = buffer->outer;
        plan->outer_patches[plan->outer_patch_count++] = patch;
    }
}

static tn_status emit_step(scheduler *s, tn_draft *draft) {
    tn_plan *plan = s->plan;
    tn_step *step = &plan->steps[plan->step_count++];
    *step = draft->step;
    for (size_t i = 0; i < operand_count(draft); i++) {
        tn_buffer *buffer = operand_buffer(draft, i);
        TN_TRY(i >= step->call.input_count ? take(s, buffer) : TN_OK);
        if (buffer) {
            /* A step's output descriptors follow its inputs'. */
            tn_tensor_desc *desc = &step->call.inputs[i];
            add_patch(plan, buffer, (tn_patch){&desc->data, desc, 0, draft->operands[i]->offset});
        }
    }
    if (draft->workspace.bytes > 0) {
        draft->workspace.last_use = draft;
        TN_TRY(take(s, &draft->workspace));
        add_patch(plan, &draft->workspace, (tn_patch){.pointer = &step->call.workspace});
        TN_TRY(give_back_if_done(s, &draft->workspace, draft));
    }
    for (size_t i = 0; i < operand_count(draft); i++) {
        TN_TRY(give_back_if_done(s, operand_buffer(draft, i), draft));
    }
    return TN_OK;
}

tn_status tn_planner_schedule(tn_planner *planner) {
    tn_plan *plan = planner->plan;
    scheduler s = {plan, {{.region = &planner->scratch}, {.region = &planner->scratch}}, 0, 0};
    const tn_draft_list *lists[] = {&planner->uploads, &planner->steps};
    for (size_t list = 2; list-- > 0;) {
        for (size_t i = lists[list]->count; i-- > 0;) {
            mark_uses(&s, lists[list]->items[i]);
        }
    }
    plan->steps = tn_region_allocate(&plan->region, s.step_count, sizeof(tn_step));
    plan->arena_patches = tn_region_allocate(&plan->region, s.pointer_count, sizeof(tn_patch));
    plan->outer_patches = tn_region_allocate(&plan->region, s.pointer_count, sizeof(tn_patch));
    if (!plan->steps || !plan->arena_patches || !plan->outer_patches) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t list = 0; list < 2; list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            TN_TRY(lists[list]->items[i]->needed ? emit_step(&s, lists[list]->items[i]) : TN_OK);
        }
    }
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        plan->arena_bytes[arena] = s.arenas[arena].size;
    }
    return TN_OK;
}
