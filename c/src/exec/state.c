#include "exec/state.h"

#include "exec/runner.h"
#include "ops/cond.h"
#include "tensor/relayout.h"

#include <inttypes.h>
#include <string.h>

/* How many nodes the search for a step that extends the input may visit. */
#define MOST_VISITS 64

/* Looks through the nodes that only pass a value on, as those do that join an If's branches. */
static const tn_value *find_grown(const tn_value *value, const tn_value *input, int *visits) {
    const tn_node *node = value->producer;
    if (!node || ++*visits > MOST_VISITS) {
        return NULL;
    }
    for (size_t i = 0; node->op->extended_input && i < node->output_count; i++) {
        size_t extended = node->op->extended_input(i);
        if (node->outputs[i] == value && extended < node->input_count &&
            node->inputs[extended] == input) {
            return value;
        }
    }
    for (size_t i = 0; node->op->view == tn_view_same && i < node->input_count; i++) {
        const tn_value *grown = node->inputs[i] ? find_grown(node->inputs[i], input, visits) : NULL;
        if (grown) {
            return grown;
        }
    }
    return NULL;
}

static tn_status make_room(tn_runner *runner) {
    const tn_graph *graph = runner->model->graph;
    tn_states *states = &runner->states;
    tn_region *region = &runner->region;
    states->by_input = tn_region_allocate(region, graph->input_count, sizeof(tn_state *));
    states->results = tn_region_allocate(region, graph->input_count, sizeof(tn_state *));
    states->carried = tn_region_allocate(region, graph->output_count, sizeof(bool));
    size_t *outputs = tn_region_allocate(region, 2 * graph->output_count, sizeof(size_t));
    if (!states->by_input || !states->results || !states->carried || !outputs) {
        return TN_OUT_OF_MEMORY;
    }
    runner->outputs = outputs;
    states->items = tn_region_allocate(region, graph->input_count, sizeof(tn_state));
    return states->items ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_states_add(tn_runner *runner, const tn_state *state) {
    const tn_graph *graph = runner->model->graph;
    tn_states *states = &runner->states;
    TN_TRY(states->items ? TN_OK : make_room(runner));
    tn_state *added = states->by_input[state->input] = &states->items[states->count++];
    *added = *state;
    states->carried[state->output] = true;
    if (state->info.kind == TN_STATE_GROWING) {
        states->grows = true;
        added->grown = find_grown(graph->outputs[state->output].value,
                                  graph->inputs[state->input].value, &(int){0});
    }
    return TN_OK;
}

void tn_states_drop(tn_runner *runner, size_t count) {
    tn_states *states = &runner->states;
    while (states->count > count) {
        tn_state *state = &states->items[--states->count];
        tn_block_free(&state->block, &runner->target);
        states->by_input[state->input] = NULL;
        states->carried[state->output] = false;
    }
}

static tn_status check_limit(const tn_state *state, int64_t length) {
    if (length > state->info.limit) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "the state '%s' would grow to %" PRId64 ", past its limit of %" PRId64
                       "; truncate or reset it, or carry it with a higher limit",
                       state->info.input, length, state->info.limit);
    }
    return TN_OK;
}

/* Lays a state out on the host for this shape, and gives the bytes that it needs. */
static tn_status lay_out(const tn_state *state, const tn_tensor_desc *like, tn_tensor_desc *desc,
                         size_t *bytes) {
    const int axis = state->info.axis;
    bool grows = state->info.kind == TN_STATE_GROWING;
    *desc = (tn_tensor_desc){.device = TN_HOST, .dtype = like->dtype, .rank = like->rank};
    memcpy(desc->shape, like->shape, sizeof desc->shape);
    if (grows) {
        TN_TRY(check_limit(state, like->shape[axis]));
        desc->shape[axis] = state->info.limit;
    }
    TN_TRY(tn_desc_check_shape(desc));
    tn_desc_set_contiguous(desc);
    *bytes = tn_desc_bytes(desc);
    memcpy(desc->shape, like->shape, sizeof desc->shape);
    return TN_OK;
}

/* Room that a state has not grown into should cost nothing. */
static tn_status allocate(const tn_runner *runner, const tn_state *state, tn_block *block,
                          size_t bytes) {
    size_t total = bytes;
    for (size_t i = 0; i < runner->states.count; i++) {
        total += &runner->states.items[i] == state ? 0 : runner->states.items[i].block.bytes;
    }
    size_t limit = (size_t)runner->target.memory_limit;
    if (limit > 0 && total > limit) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "with '%s' the carried state would take %zu bytes; the memory limit is %zu",
                       state->info.input, total, limit);
    }
    *block = (tn_block){.data = tn_allocate(bytes), .bytes = bytes};
    if (!block->data) {
        return TN_OUT_OF_MEMORY;
    }
    tn_advise_sparse(block->data, bytes);
    return TN_OK;
}

static void adopt(tn_runner *runner, tn_state *state, tn_block block, const tn_tensor_desc *desc) {
    tn_block_free(&state->block, &runner->target);
    state->block = block;
    state->desc = *desc;
    state->desc.data = block.data;
}

tn_status tn_state_set(tn_runner *runner, tn_state *state, const tn_tensor_desc *value) {
    tn_tensor_desc desc;
    tn_block block;
    size_t bytes = 0;
    TN_TRY(lay_out(state, value, &desc, &bytes));
    TN_TRY(allocate(runner, state, &block, bytes));
    desc.data = block.data;
    tn_status status = tn_copy_and_wait(&desc, value);
    if (status != TN_OK) {
        tn_block_free(&block, &runner->target);
        return status;
    }
    adopt(runner, state, block, &desc);
    state->settled = true;
    return TN_OK;
}

static int64_t size_named(const tn_runner *runner, const char *name) {
    for (size_t i = 0; name && i < runner->model->graph->input_count; i++) {
        const tn_value_info *info = &runner->model->inputs[i];
        for (int axis = 0; !tn_state_of_input(&runner->states, i) && axis < info->rank; axis++) {
            if (info->dims[axis].name && strcmp(info->dims[axis].name, name) == 0) {
                return runner->inputs[i]->shape[axis];
            }
        }
    }
    return TN_UNKNOWN;
}

static tn_status start(tn_runner *runner, tn_state *state) {
    const tn_value_info *info = &runner->model->inputs[state->input];
    const tn_tensor_desc *output = &runner->model->graph->outputs[state->output].value->desc;
    bool grows = state->info.kind == TN_STATE_GROWING;
    if (info->rank == TN_UNKNOWN) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the model gives input '%s' no shape; set its state before the first run",
                       info->name);
    }
    tn_tensor_desc like = {.dtype = info->dtype, .rank = info->rank};
    for (int axis = 0; axis < info->rank; axis++) {
        int64_t size = info->dims[axis].size;
        size = size < 0 ? size_named(runner, info->dims[axis].name) : size;
        size = size < 0 && output->rank == info->rank ? output->shape[axis] : size;
        like.shape[axis] = grows && axis == state->info.axis ? 0 : size < 0 ? 1 : size;
    }
    tn_tensor_desc desc;
    size_t bytes = 0;
    TN_TRY(lay_out(state, &like, &desc, &bytes));
    if (!state->block.data || state->block.bytes < bytes) {
        tn_block block;
        TN_TRY(allocate(runner, state, &block, bytes));
        adopt(runner, state, block, &desc);
    }
    state->desc = desc;
    state->desc.data = memset(state->block.data, 0, grows ? 0 : bytes);
    return TN_OK;
}

tn_status tn_states_begin_run(tn_runner *runner) {
    tn_states *states = &runner->states;
    states->first_result = runner->output_count;
    states->result_count = 0;
    for (size_t i = 0; i < states->count; i++) {
        tn_state *state = &states->items[i];
        TN_TRY(state->settled ? TN_OK : start(runner, state));
        runner->inputs[state->input] = &state->desc;
        state->next = NULL;
        if (state->info.kind != TN_STATE_KEPT || !state->settled) {
            states->results[states->result_count++] = state;
            runner->outputs[runner->output_count++] = state->output;
        }
    }
    return TN_OK;
}

bool tn_state_is_extended_by(const tn_state *state, const tn_tensor_desc *next) {
    bool fits = state->info.kind == TN_STATE_GROWING && next->rank == state->desc.rank;
    for (int axis = 0; fits && axis < next->rank; axis++) {
        fits = axis == state->info.axis || next->shape[axis] == state->desc.shape[axis];
    }
    return fits;
}

tn_status tn_state_check_next(const tn_state *state, const tn_tensor_desc *next) {
    if (state->info.kind != TN_STATE_GROWING) {
        return TN_OK;
    }
    if (!tn_state_is_extended_by(state, next)) {
        return TN_FAIL(
            TN_SHAPE_MISMATCH,
            "output '%s' is %s, but its state is %s; expected them to differ only on axis %d",
            state->info.output, tn_desc_format(next).text, tn_desc_format(&state->desc).text,
            (int)state->info.axis);
    }
    return check_limit(state, next->shape[state->info.axis]);
}

void tn_states_commit(tn_runner *runner) {
    for (size_t i = 0; i < runner->states.result_count; i++) {
        tn_state *state = runner->states.results[i];
        if (!state->next) {
            continue;
        }
        state->settled = true;
        if (state->info.kind == TN_STATE_GROWING) {
            state->desc.shape[state->info.axis] = state->next->shape[state->info.axis];
            if (state->next_block) {
                tn_relayout(&runner->target.threads, &state->desc, state->next);
            }
        } else {
            tn_block old = state->block;
            state->block = *state->next_block;
            state->desc = *state->next;
            *state->next_block = old;
        }
    }
}
