/* One run: each segment in turn is planned if need be, bound and run. */
#include "exec/runner.h"

#include <string.h>

#define PROMPT_BYTES ((size_t)512 << 10)

typedef struct run {
    tn_runner *runner;
    const tn_target *target;
    const tn_run_control *control;
    tn_results results;
    tn_workload *workload;
    bool results_on_device;
} run;

static bool serves(const tn_workload *workload, const tn_runner *runner) {
    return workload->program.output_count == runner->output_count &&
           workload->carried == runner->states.result_count &&
           memcmp(workload->program.outputs, runner->outputs,
                  runner->output_count * sizeof(size_t)) == 0;
}

static tn_status find_workload(run *r) {
    tn_runner *runner = r->runner;
    tn_workload **workloads = runner->workloads;
    size_t index = 0;
    while (index < TN_WORKLOADS_PER_RUNNER && workloads[index] &&
           !serves(workloads[index], runner)) {
        index++;
    }
    if (index == TN_WORKLOADS_PER_RUNNER) {
        tn_workload_destroy(workloads[--index], r->target);
        workloads[index] = NULL;
    }
    if (!workloads[index]) {
        TN_TRY(tn_workload_create(runner->model->graph, runner->outputs, runner->output_count,
                                  &workloads[index]));
        workloads[index]->carried = runner->states.result_count;
    }
    r->workload = workloads[index];
    for (; index > 0; index--) {
        workloads[index] = workloads[index - 1];
    }
    workloads[0] = r->workload;
    return TN_OK;
}

/* Gives a slot the layout `desc` in its own memory. */
static tn_status reserve_slot(const run *r, tn_slot *slot, const tn_tensor_desc *desc) {
    TN_TRY(
        tn_block_reserve(&slot->block, r->target, !tn_is_host(desc->device), tn_desc_bytes(desc)));
    slot->desc = *desc;
    slot->desc.data = slot->block.data;
    return TN_OK;
}

/* Puts memory that the runner did not lay out in a slot, in the form that planning expects. */
static tn_status fill_slot(const run *r, const tn_value *value, const tn_tensor_desc *given) {
    const tn_value_role *role = &r->workload->program.roles[value->id];
    tn_slot *slot = &r->workload->slots[role->slot];
    slot->desc = *given;
    bool on_host = tn_is_host(given->device);
    if (!on_host || given->stream || given->device.index != 0) {
        const tn_driver *driver = NULL;
        TN_TRY(tn_device_open(&slot->desc.device, &driver));
        if (on_host) {
            TN_TRY(driver->functions->sync_stream(driver->self, given->stream));
            slot->desc.stream = NULL;
        }
    }
    if (!role->decides_shapes || (on_host && tn_desc_is_contiguous(given))) {
        return TN_OK;
    }
    tn_tensor_desc wanted = *given;
    tn_target_place(r->target, false, &wanted);
    tn_desc_set_contiguous(&wanted);
    TN_TRY(reserve_slot(r, slot, &wanted));
    return tn_copy_and_wait(&slot->desc, given);
}

static bool want_results_on_device(const run *r) {
    if (!r->target->backend) {
        return false;
    }
    if (r->results.buffers) {
        return r->runner->output_count > r->runner->states.result_count &&
               !tn_is_host(r->results.buffers[0].desc->device);
    }
    tn_output_placement placement = r->control->options.output_placement;
    bool input_on_device = false;
    for (size_t i = 0; i < r->runner->model->graph->input_count; i++) {
        input_on_device |= r->runner->inputs[i]->device.type == r->target->device.type;
    }
    return placement == TN_OUTPUTS_WITH_INPUTS ? input_on_device
                                               : placement == TN_OUTPUTS_ON_DEVICE;
}

static tn_status note_presence(const run *r, const tn_export *export, bool present) {
    if (export->result == TN_NONE || !r->results.buffers) {
        return TN_OK;
    }
    if (r->control->options.written) {
        r->control->options.written[export->result] = present;
    } else if (!present) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "output '%s' is absent, since its mask is off; set the option `written` to "
                       "allow that",
                       r->results.buffers[export->result].name);
    }
    return TN_OK;
}

static tn_slot *value_slot(const run *r, const tn_value *value) {
    return &r->workload->slots[r->workload->program.roles[value->id].slot];
}

/* Finds the memory that an export of layout `desc` is written to. */
static tn_status find_destination(const run *r, const tn_export *export, const tn_tensor_desc *desc,
                                  const tn_tensor_desc **destination) {
    TN_TRY(note_presence(r, export, !tn_is_absent(desc)));
    tn_slot *slot = tn_workload_export_slot(r->workload, export);
    if (tn_is_absent(desc)) {
        slot->desc = *desc;
        *destination = NULL;
        return TN_OK;
    }
    if (export->result == TN_NONE) {
        *destination = &slot->desc;
        return reserve_slot(r, slot, desc);
    }
    if (r->results.tensors) {
        tn_tensor **tensor = &r->results.tensors[export->result];
        /* The tensor may outlive the runner's stream. */
        tn_tensor_desc like = *desc;
        like.stream = NULL;
        TN_TRY(tn_tensor_create(&like, tensor));
        *destination = &(*tensor)->desc;
        return TN_OK;
    }
    const tn_binding *buffer = &r->results.buffers[export->result];
    if (!tn_desc_same_shape(buffer->desc, desc)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "output '%s' is %s, but its buffer is %s", buffer->name,
                       tn_desc_format(desc).text, tn_desc_format(buffer->desc).text);
    }
    if (tn_device_equal(buffer->desc->device, desc->device) && tn_is_aligned(buffer->desc) &&
        tn_desc_is_contiguous(buffer->desc) &&
        !(tn_is_host(desc->device) && buffer->desc->stream)) {
        *destination = buffer->desc;
        return TN_OK;
    }
    *destination = &slot->desc;
    return reserve_slot(r, slot, desc);
}

/* The same for one that is carried. It waits in its slot until the run has succeeded. */
static tn_status find_state_destination(const run *r, const tn_export *export, tn_state *state,
                                        const tn_tensor_desc *desc, bool in_state) {
    tn_slot *slot = tn_workload_export_slot(r->workload, export);
    if (tn_is_absent(desc)) {
        return TN_OK;
    }
    TN_TRY(tn_state_check_next(state, desc));
    slot->desc = *desc;
    state->next = &slot->desc;
    state->next_block = in_state ? NULL : &slot->block;
    return in_state ? TN_OK : reserve_slot(r, slot, desc);
}

static tn_status find_destinations(const run *r, const tn_segment *segment, const tn_plan *plan) {
    for (size_t i = 0; i < segment->export_count; i++) {
        const tn_export *export = &segment->exports[i];
        const tn_tensor_desc **destination = &r->workload->outer[segment->import_count + i];
        tn_state *state = tn_state_of_result(&r->runner->states, export->result);
        if (state) {
            TN_TRY(find_state_destination(r, export, state, &plan->exports[i], plan->in_state[i]));
            *destination = state->next;
        } else {
            TN_TRY(find_destination(r, export, &plan->exports[i], destination));
        }
    }
    return TN_OK;
}

/* Fills the caller's buffers that the steps could not write directly. */
static tn_status deliver_staged(const run *r, const tn_segment *segment) {
    for (size_t i = 0; i < segment->export_count && r->results.buffers; i++) {
        size_t result = segment->exports[i].result;
        const tn_tensor_desc *written = r->workload->outer[segment->import_count + i];
        if (result != TN_NONE && !tn_state_of_result(&r->runner->states, result) && written &&
            written != r->results.buffers[result].desc) {
            TN_TRY(tn_copy_and_wait(r->results.buffers[result].desc, written));
        }
    }
    return TN_OK;
}

/* `tensors` is null if the node's mask is off. */
static tn_status create_dynamic_outputs(const run *r, const tn_node *node, tn_tensor **tensors) {
    for (size_t i = 0; i < node->output_count; i++) {
        const tn_value *value = node->outputs[i];
        if (value && !tensors) {
            value_slot(r, value)->desc = (tn_tensor_desc){0};
        } else if (value) {
            tn_slot *slot = value_slot(r, value);
            tn_tensor_desc empty = {.device = TN_HOST, .dtype = value->desc.dtype, .rank = 1};
            TN_TRY(tn_tensor_create(&empty, &slot->tensor));
            tensors[i] = slot->tensor;
        }
    }
    return TN_OK;
}

/* Later nodes were checked against what was inferred, and kernels trust it. */
static tn_status accept_dynamic_outputs(const run *r, const tn_node *node,
                                        tn_tensor *const *tensors) {
    for (size_t i = 0; i < node->output_count; i++) {
        const tn_value *value = node->outputs[i];
        if (!value) {
            continue;
        }
        const tn_tensor_desc *desc = &tensors[i]->desc;
        bool fits = desc->dtype == value->desc.dtype &&
                    (value->desc.rank == TN_UNKNOWN || value->desc.rank == desc->rank);
        for (int axis = 0; fits && axis < value->desc.rank; axis++) {
            fits = value->desc.shape[axis] < 0 || value->desc.shape[axis] == desc->shape[axis];
        }
        if (!fits) {
            tn_error_set("output %zu is %s, but was inferred to be %s", i,
                         tn_desc_format(desc).text, tn_desc_format(&value->desc).text);
            tn_node_prefix_error(node, NULL);
            return TN_OPERATOR_FAILED;
        }
        TN_TRY(fill_slot(r, value, desc));
    }
    return TN_OK;
}

static tn_status run_segment(const run *r, const tn_segment *segment) {
    tn_workload *workload = r->workload;
    for (size_t i = 0; i < segment->import_count; i++) {
        workload->outer[i] = &value_slot(r, segment->imports[i])->desc;
    }
    tn_plan_request request = {r->target,         &workload->program,   segment,
                               workload->outer,   r->results_on_device, r->runner->values,
                               &r->runner->states};
    tn_plan *plan = NULL;
    TN_TRY(tn_workload_plan(workload, &request, &plan));
    TN_TRY(find_destinations(r, segment, plan));
    void *arenas[TN_ARENA_COUNT];
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        tn_block *block = &r->runner->arenas[arena];
        TN_TRY(
            tn_block_reserve(block, r->target, arena == TN_DEVICE_ARENA, plan->arena_bytes[arena]));
        arenas[arena] = block->data;
    }
    tn_plan_bind(plan, r->target, arenas, workload->outer);
    const tn_node *last = segment->node_count ? segment->nodes[segment->node_count - 1] : NULL;
    tn_tensor **dynamic = plan->dynamic_outputs;
    bool ends_dynamic = tn_has_data_dependent_shape(last);
    TN_TRY(ends_dynamic ? create_dynamic_outputs(r, last, dynamic) : TN_OK);
    TN_TRY(tn_plan_run(plan, r->target, r->control));
    TN_TRY(ends_dynamic && dynamic ? accept_dynamic_outputs(r, last, dynamic) : TN_OK);
    return deliver_staged(r, segment);
}

static tn_status run_segments(run *r) {
    const tn_graph *graph = r->runner->model->graph;
    TN_TRY(find_workload(r));
    r->results_on_device = want_results_on_device(r);
    for (size_t i = 0; i < graph->input_count; i++) {
        TN_TRY(fill_slot(r, graph->inputs[i].value, r->runner->inputs[i]));
    }
    for (size_t i = 0; i < r->workload->program.segment_count; i++) {
        TN_TRY(run_segment(r, &r->workload->program.segments[i]));
    }
    return TN_OK;
}

/* One large input must not cost its memory for ever: an arena goes once it is more than twice what
 * the remaining plans need. */
static void shrink_arenas(tn_runner *runner) {
    for (size_t arena = 0; arena < TN_ARENA_COUNT; arena++) {
        bool oversized = true;
        for (size_t i = 0; i < TN_WORKLOADS_PER_RUNNER && runner->workloads[i]; i++) {
            oversized &= tn_workload_arena_bytes(runner->workloads[i], arena) <
                         runner->arenas[arena].bytes / 2;
        }
        if (oversized) {
            /* A prompt is over, and the many small runs after it would not reuse what it freed. */
            bool ends_prompt = runner->states.grows && runner->arenas[arena].bytes >= PROMPT_BYTES;
            tn_block_free(&runner->arenas[arena], &runner->target);
            if (ends_prompt) {
                tn_return_free_memory();
            }
        }
    }
}

tn_status tn_runner_execute(tn_runner *runner, const tn_run_control *control, tn_results results) {
    run r = {runner, &runner->target, control, results, NULL, false};
    runner->target.control = control;
    TN_TRY(tn_target_enter(r.target));
    tn_status status = tn_target_leave(r.target, run_segments(&r));
    if (runner->sequences.entries) {
        tn_sequence_store_clear(&runner->sequences);
    }
    if (!r.workload) {
        return status;
    }
    if (status == TN_OK) {
        tn_states_commit(runner);
    }
    for (size_t i = runner->model->graph->input_count; i < r.workload->program.slot_count; i++) {
        tn_tensor_release(r.workload->slots[i].tensor);
        r.workload->slots[i].tensor = NULL;
    }
    if (r.workload->evicted) {
        r.workload->evicted = false;
        shrink_arenas(runner);
        tn_workload_shrink_slots(r.workload, r.target);
    }
    return status;
}
