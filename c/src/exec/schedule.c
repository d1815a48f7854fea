/* The last stage of planning: drops the steps that nothing needs, and places each buffer in its
 * arena for as long as it lives. */
#include "exec/arena_layout.h"
#include "exec/planner.h"

#define CACHED_BYTES ((size_t)32 << 20)
#define MAX_IDLE_BLOCKS 128

typedef struct scheduler {
    tn_plan *plan;
    tn_draft **drafts; /* those that are needed, in order */
    size_t step_count;
    size_t pointer_count;
} scheduler;

static size_t operand_count(const tn_draft *draft) {
    return draft->step.call.input_count + draft->step.call.output_count;
}

/* The workspace comes after the operands. */
static tn_buffer *operand_buffer(tn_draft *draft, size_t index) {
    if (index == operand_count(draft)) {
        return draft->workspace.bytes > 0 ? &draft->workspace : NULL;
    }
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
    *--s->drafts = draft;
    s->step_count++;
    s->pointer_count += operand_count(draft) + 1;
    for (size_t i = 0; i <= operand_count(draft); i++) {
        tn_buffer *buffer = operand_buffer(draft, i);
        if (buffer && !buffer->last_use) {
            buffer->last_use = draft;
        }
    }
}

static bool is_in_arena(const tn_buffer *buffer) {
    return buffer && buffer->outer == TN_NONE;
}

static tn_status place_buffers_of(tn_arena_layout *arenas, tn_draft *draft) {
    size_t count = operand_count(draft);
    for (size_t i = draft->step.call.input_count; i <= count; i++) {
        tn_buffer *buffer = operand_buffer(draft, i);
        if (is_in_arena(buffer)) {
            buffer->live = true;
            TN_TRY(tn_arena_take(&arenas[arena_of(buffer)], buffer->bytes, &buffer->offset));
        }
    }
    for (size_t i = 0; i <= count; i++) {
        tn_buffer *buffer = operand_buffer(draft, i);
        if (is_in_arena(buffer) && buffer->last_use == draft && buffer->live) {
            buffer->live = false;
            TN_TRY(tn_arena_give_back(&arenas[arena_of(buffer)], buffer->bytes, buffer->offset));
        }
    }
    return TN_OK;
}

/* Threads cut a tensor into the same shares in every step. So if memory is used again only for the
 * same size, each thread rewrites what is in its own cache, and takes no lines from another's. That
 * costs memory, and pays only while the caches hold it all. */
static tn_status place_buffers(scheduler *s, tn_region *scratch, bool by_size) {
    tn_arena_layout arenas[] = {{.region = scratch, .by_size = by_size}, {.region = scratch}};
    for (size_t i = 0; i < s->step_count; i++) {
        TN_TRY(place_buffers_of(arenas, s->drafts[i]));
        if (by_size && (arenas[TN_HOST_ARENA].size > CACHED_BYTES ||
                        arenas[TN_HOST_ARENA].gap_count > MAX_IDLE_BLOCKS)) {
            return place_buffers(s, scratch, false);
        }
    }
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        s->plan->arena_bytes[arena] = arenas[arena].size;
    }
    return TN_OK;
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

static void emit_step(tn_plan *plan, tn_draft *draft) {
    tn_step *step = &plan->steps[plan->step_count++];
    *step = draft->step;
    for (size_t i = 0; i < operand_count(draft); i++) {
        const tn_buffer *buffer = operand_buffer(draft, i);
        if (buffer) {
            /* A step's output descriptors follow its inputs'. */
            tn_tensor_desc *desc = &step->call.inputs[i];
            add_patch(plan, buffer, (tn_patch){&desc->data, desc, 0, draft->operands[i]->offset});
        }
    }
    if (draft->workspace.bytes > 0) {
        add_patch(plan, &draft->workspace, (tn_patch){.pointer = &step->call.workspace});
    }
}

tn_status tn_planner_schedule(tn_planner *planner) {
    tn_plan *plan = planner->plan;
    size_t total = planner->uploads.count + planner->steps.count;
    scheduler s = {plan, tn_region_allocate(&planner->scratch, total, sizeof(tn_draft *)), 0, 0};
    if (!s.drafts) {
        return TN_OUT_OF_MEMORY;
    }
    s.drafts += total;
    for (size_t i = total; i-- > 0;) {
        size_t uploads = planner->uploads.count;
        mark_uses(&s, i < uploads ? planner->uploads.items[i] : planner->steps.items[i - uploads]);
    }
    plan->steps = tn_region_allocate(&plan->region, s.step_count, sizeof(tn_step));
    plan->arena_patches = tn_region_allocate(&plan->region, s.pointer_count, sizeof(tn_patch));
    plan->outer_patches = tn_region_allocate(&plan->region, s.pointer_count, sizeof(tn_patch));
    if (!plan->steps || !plan->arena_patches || !plan->outer_patches) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(place_buffers(&s, &planner->scratch, planner->target->threads.count > 1));
    for (size_t i = 0; i < s.step_count; i++) {
        emit_step(plan, s.drafts[i]);
    }
    return TN_OK;
}
