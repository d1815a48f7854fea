/* Carried state: checks the caller's names and sizes. */
#include "api/run.h"
#include "base/checked.h"
#include "device/registry.h"
#include "exec/runner.h"
#include "tensor/relayout.h"

#include <inttypes.h>
#include <string.h>

#define PRESENT "present."
#define PAST "past_key_values."

static tn_status require_runner(const tn_runner *runner) {
    return runner ? TN_OK : TN_FAIL(TN_INVALID_ARGUMENT, "the runner is null");
}

static tn_status check_growth(const tn_state_info *state, const tn_value_info *input) {
    if (state->limit < 1) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the limit of '%s' is %" PRId64 "; expected 1 or more",
                       input->name, state->limit);
    }
    if (state->axis < 0 || state->axis >= input->rank || input->dims[state->axis].size >= 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "input '%s' cannot grow along axis %d; expected an axis that the model "
                       "declares with an open size",
                       input->name, (int)state->axis);
    }
    return TN_OK;
}

static tn_status add_state(tn_runner *runner, tn_state state) {
    const tn_value_info *input = &runner->model->inputs[state.input];
    const tn_value_info *output = &runner->model->outputs[state.output];
    state.info.input = input->name;
    state.info.output = output->name;
    if (tn_state_of_input(&runner->states, state.input) ||
        tn_runner_carries(runner, state.output)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "output '%s' or input '%s' is already carried",
                       output->name, input->name);
    }
    if (input->dtype != output->dtype) {
        return TN_FAIL(TN_TYPE_MISMATCH,
                       "output '%s' is %s, but input '%s' is %s; expected one type", output->name,
                       tn_dtype_name(output->dtype), input->name, tn_dtype_name(input->dtype));
    }
    if ((unsigned)state.info.kind > TN_STATE_KEPT) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%d is not a kind of state", (int)state.info.kind);
    }
    TN_TRY(state.info.kind == TN_STATE_GROWING ? check_growth(&state.info, input) : TN_OK);
    return tn_states_add(runner, &state);
}

tn_status tn_runner_carry(tn_runner *runner, const tn_state_info *state) {
    if (!runner || !state) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the runner or the state is null");
    }
    tn_state found = {.info = *state};
    TN_TRY(tn_find_input(runner->model, state->input, 0, &found.input));
    TN_TRY(tn_find_output(runner->model, state->output, 0, &found.output));
    return add_state(runner, found);
}

/* What follows the prefix, or null. */
static const char *after(const char *prefix, const char *name) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static tn_status add_key_values(tn_runner *runner, int64_t limit) {
    const tn_model *model = runner->model;
    for (size_t output = 0; output < model->graph->output_count; output++) {
        const char *present = after(PRESENT, model->outputs[output].name);
        for (size_t input = 0; present && input < model->graph->input_count; input++) {
            const tn_value_info *info = &model->inputs[input];
            const char *past = after(PAST, info->name);
            if (past && strcmp(past, present) == 0) {
                tn_state_kind kind =
                    strstr(info->name, ".encoder.") ? TN_STATE_KEPT : TN_STATE_GROWING;
                TN_TRY(add_state(
                    runner,
                    (tn_state){.info = {.kind = kind, .axis = info->rank - 2, .limit = limit},
                               .input = input,
                               .output = output}));
            }
        }
    }
    return TN_OK;
}

tn_status tn_runner_carry_key_values(tn_runner *runner, int64_t limit) {
    TN_TRY(require_runner(runner));
    const size_t before = runner->states.count;
    tn_status status = add_key_values(runner, limit);
    if (status != TN_OK) {
        tn_states_drop(runner, before);
    } else if (runner->states.count == before) {
        status = TN_FAIL(TN_INVALID_ARGUMENT,
                         "the model has no key-value cache; expected outputs '" PRESENT
                         "NAME' with inputs '" PAST "NAME'");
    }
    return status;
}

bool tn_runner_carries(const tn_runner *runner, size_t index) {
    return runner && runner->states.count > 0 && index < runner->model->graph->output_count &&
           runner->states.carried[index];
}

void tn_runner_reset(tn_runner *runner) {
    for (size_t i = 0; runner && i < runner->states.count; i++) {
        runner->states.items[i].settled = false;
    }
}

int64_t tn_runner_length(const tn_runner *runner) {
    int64_t shortest = INT64_MAX;
    for (size_t i = 0; runner && i < runner->states.count; i++) {
        const tn_state *state = &runner->states.items[i];
        if (state->info.kind == TN_STATE_GROWING) {
            shortest = tn_min(shortest, state->settled ? state->desc.shape[state->info.axis] : 0);
        }
    }
    return shortest == INT64_MAX ? 0 : shortest;
}

tn_status tn_runner_truncate(tn_runner *runner, int64_t length) {
    TN_TRY(require_runner(runner));
    if (length < 0 || length > tn_runner_length(runner)) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "cannot truncate the state to %" PRId64
                       "; expected 0 to its length, %" PRId64,
                       length, tn_runner_length(runner));
    }
    for (size_t i = 0; i < runner->states.count; i++) {
        tn_state *state = &runner->states.items[i];
        if (state->info.kind == TN_STATE_GROWING) {
            state->desc.shape[state->info.axis] = length;
        }
    }
    return TN_OK;
}

static tn_status find_state(const tn_runner *runner, const char *input, tn_state **state) {
    size_t index = 0;
    TN_TRY(require_runner(runner));
    TN_TRY(tn_find_input(runner->model, input, 0, &index));
    *state = tn_state_of_input(&runner->states, index);
    return *state ? TN_OK : TN_FAIL(TN_INVALID_ARGUMENT, "input '%s' is not carried", input);
}

tn_status tn_runner_get_state(const tn_runner *runner, const char *input, tn_tensor **value) {
    tn_state *state = NULL;
    TN_TRY(find_state(runner, input, &state));
    if (!value) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the place for the state is null");
    }
    if (!state->settled) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the state '%s' has no value yet; expected a run to have set it", input);
    }
    tn_tensor_desc like = state->desc;
    tn_desc_set_contiguous(&like);
    TN_TRY(tn_tensor_create(&like, value));
    tn_relayout(&runner->target.threads, &(*value)->desc, &state->desc);
    return TN_OK;
}

tn_status tn_runner_set_state(tn_runner *runner, const char *input, const tn_tensor_desc *value) {
    tn_state *state = NULL;
    TN_TRY(find_state(runner, input, &state));
    TN_TRY(tn_check_input(&runner->model->inputs[state->input], value));
    return tn_state_set(runner, state, value);
}
