/* Running models: matches the caller's names, types and shapes to the model's. */
#include "api/run.h"

#include "base/options.h"
#include "exec/runner.h"

#define MAX_NAMES_SHOWN 32

typedef struct run_arguments {
    const tn_run_options *options;
    const tn_binding *inputs;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;
    tn_results results;
} run_arguments;

static tn_status find_name(const tn_value_info *infos, size_t count, const char *kind,
                           const char *name, size_t guess, size_t *index) {
    if (!name) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the name of an %s is null", kind);
    }
    for (size_t i = 0; i < count; i++) {
        *index = guess + i < count ? guess + i : (guess + i) % count;
        if (infos[*index].name == name || strcmp(infos[*index].name, name) == 0) {
            return TN_OK;
        }
    }
    tn_error_set("the model has no %s '%s'; it has %s", kind, name, count ? "" : "none");
    for (size_t i = 0; i < count && i < MAX_NAMES_SHOWN; i++) {
        tn_error_append("%s'%s'", i ? ", " : "", infos[i].name);
    }
    if (count > MAX_NAMES_SHOWN) {
        tn_error_append(" and %zu more", count - MAX_NAMES_SHOWN);
    }
    return TN_INVALID_ARGUMENT;
}

tn_status tn_find_input(const tn_model *model, const char *name, size_t guess, size_t *index) {
    const tn_graph *graph = model->graph;
    tn_status status = find_name(model->inputs, graph->input_count, "input", name, guess, index);
    if (status != TN_OK && name && tn_names_find(&graph->fixed_inputs, name, strlen(name))) {
        tn_error_set("input '%s' has an initializer, and was compiled as a constant; to give it a "
                     "value, name it as overridable when the model is loaded",
                     name);
    }
    return status;
}

tn_status tn_find_output(const tn_model *model, const char *name, size_t guess, size_t *index) {
    return find_name(model->outputs, model->graph->output_count, "output", name, guess, index);
}

static void append_declaration(const tn_value_info *info) {
    tn_error_append("%s[%s", tn_dtype_name(info->dtype), info->rank == TN_UNKNOWN ? "..." : "");
    for (int axis = 0; axis < info->rank; axis++) {
        const tn_dim *dim = &info->dims[axis];
        if (dim->size >= 0) {
            tn_error_append("%s%lld", axis ? ", " : "", (long long)dim->size);
        } else {
            tn_error_append("%s%s", axis ? ", " : "", dim->name ? dim->name : "?");
        }
    }
    tn_error_append("]");
}

tn_status tn_check_input(const tn_value_info *info, const tn_tensor_desc *desc) {
    tn_status status = tn_desc_check(desc);
    if (status != TN_OK) {
        tn_error_prefix("input '%s'", info->name);
        return status;
    }
    const char *fault = NULL;
    if (desc->dtype != info->dtype) {
        fault = "type";
    } else if (info->rank != TN_UNKNOWN && info->rank != desc->rank) {
        fault = "rank";
    }
    for (int axis = 0; !fault && axis < info->rank; axis++) {
        if (info->dims[axis].size >= 0 && info->dims[axis].size != desc->shape[axis]) {
            fault = "size";
        }
    }
    if (!fault) {
        return TN_OK;
    }
    tn_error_set("input '%s' has the wrong %s: it is %s, but the model expects ", info->name, fault,
                 tn_desc_format(desc).text);
    append_declaration(info);
    return desc->dtype != info->dtype ? TN_TYPE_MISMATCH : TN_SHAPE_MISMATCH;
}

static tn_status bind_inputs(tn_runner *runner, const run_arguments *arguments) {
    const tn_value_info *infos = runner->model->inputs;
    size_t count = runner->model->graph->input_count;
    if (!arguments->inputs && arguments->input_count > 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the list of inputs is null");
    }
    for (size_t i = 0; i < count; i++) {
        runner->inputs[i] = NULL;
    }
    for (size_t i = 0; i < arguments->input_count; i++) {
        const tn_binding *input = &arguments->inputs[i];
        size_t index = 0;
        TN_TRY(tn_find_input(runner->model, input->name, i, &index));
        if (runner->inputs[index]) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "input '%s' is given twice", input->name);
        }
        if (tn_state_of_input(&runner->states, index)) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "input '%s' is carried, so a run cannot give it; set its state instead",
                           input->name);
        }
        TN_TRY(tn_check_input(&infos[index], input->desc));
        runner->inputs[index] = input->desc;
    }
    for (size_t i = 0; i < count; i++) {
        if (!runner->inputs[i]) {
            runner->inputs[i] = tn_model_input_default(runner->model, i);
        }
        if (!runner->inputs[i] && !tn_state_of_input(&runner->states, i)) {
            tn_error_set("input '%s' is missing; the model expects ", infos[i].name);
            append_declaration(&infos[i]);
            return TN_INVALID_ARGUMENT;
        }
    }
    return TN_OK;
}

static tn_status check_buffer(const tn_value_info *info, const tn_tensor_desc *desc) {
    tn_status status = tn_desc_check(desc);
    if (status == TN_OK && desc->dtype != info->dtype) {
        status = TN_FAIL(TN_TYPE_MISMATCH, "it holds %s, but the output is %s",
                         tn_dtype_name(desc->dtype), tn_dtype_name(info->dtype));
    } else if (status == TN_OK && tn_desc_may_overlap_itself(desc)) {
        status = TN_FAIL(TN_INVALID_ARGUMENT, "its strides make it overlap itself");
    }
    if (status != TN_OK) {
        tn_error_prefix("the buffer for output '%s'", info->name);
    }
    return status;
}

static tn_status select_outputs(tn_runner *runner, const run_arguments *arguments) {
    const tn_value_info *infos = runner->model->outputs;
    size_t count = runner->model->graph->output_count;
    const tn_binding *buffers = arguments->results.buffers;
    bool by_name = buffers || arguments->output_names;
    if (!buffers && !arguments->results.tensors) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the list of outputs is null");
    }
    size_t own = count - runner->states.count;
    if (!by_name && arguments->output_count != own) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "there is room for %zu outputs, but the model has %zu%s",
                       arguments->output_count, own, own < count ? " that are not carried" : "");
    }
    memset(runner->requested, 0, count * sizeof(bool));
    for (size_t i = 0, index = 0; i < arguments->output_count; i++, index++) {
        while (!by_name && tn_runner_carries(runner, index)) {
            index++;
        }
        if (by_name) {
            const char *name = buffers ? buffers[i].name : arguments->output_names[i];
            TN_TRY(tn_find_output(runner->model, name, i, &index));
        }
        if (runner->requested[index]) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "output '%s' is asked for twice",
                           infos[index].name);
        }
        TN_TRY(buffers ? check_buffer(&infos[index], buffers[i].desc) : TN_OK);
        runner->requested[index] = true;
        runner->outputs[i] = index;
    }
    runner->output_count = arguments->output_count;
    return TN_OK;
}

static tn_status check_and_execute(tn_runner *runner, const run_arguments *arguments) {
    if (!runner) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the model or the runner is null");
    }
    tn_run_control control = {0};
    TN_TRY(tn_read_options(&control.options, sizeof control.options, arguments->options));
    if ((unsigned)control.options.output_placement > TN_OUTPUTS_ON_DEVICE) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%d is not an output placement",
                       (int)control.options.output_placement);
    }
    if (control.options.timeout_ns || control.options.profile) {
        control.start_ns = tn_now_ns();
    }
    TN_TRY(bind_inputs(runner, arguments));
    TN_TRY(select_outputs(runner, arguments));
    TN_TRY(tn_states_begin_run(runner));
    /* Kernels trust the declared shapes, which the last run's output may not have had. */
    for (size_t i = 0; i < runner->states.count; i++) {
        const tn_state *state = &runner->states.items[i];
        TN_TRY(tn_check_input(&runner->model->inputs[state->input], &state->desc));
    }
    return tn_runner_execute_within_limit(runner, &control, arguments->results);
}

/* Uses `runner`, or one from the pool of `model` if that is not null. */
static tn_status run(tn_model *model, tn_runner *runner, const run_arguments *arguments) {
    tn_tensor **tensors = arguments->results.tensors;
    for (size_t i = 0; tensors && i < arguments->output_count; i++) {
        tensors[i] = NULL;
    }
    TN_TRY(model ? tn_model_take_runner(model, &runner) : TN_OK);
    tn_status status = check_and_execute(runner, arguments);
    if (model) {
        tn_model_return_runner(model, runner);
    }
    for (size_t i = 0; status != TN_OK && tensors && i < arguments->output_count; i++) {
        tn_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
    return status;
}

tn_status tn_model_run(tn_model *model, const tn_run_options *options, const tn_binding *inputs,
                       size_t input_count, const char *const *output_names, size_t output_count,
                       tn_tensor **outputs) {
    return run(model, NULL,
               &(run_arguments){
                   options, inputs, input_count, output_names, output_count, {.tensors = outputs}});
}

tn_status tn_model_run_into(tn_model *model, const tn_run_options *options,
                            const tn_binding *inputs, size_t input_count, const tn_binding *outputs,
                            size_t output_count) {
    return run(
        model, NULL,
        &(run_arguments){options, inputs, input_count, NULL, output_count, {.buffers = outputs}});
}

tn_status tn_runner_run(tn_runner *runner, const tn_run_options *options, const tn_binding *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        tn_tensor **outputs) {
    return run(NULL, runner,
               &(run_arguments){
                   options, inputs, input_count, output_names, output_count, {.tensors = outputs}});
}

tn_status tn_runner_run_into(tn_runner *runner, const tn_run_options *options,
                             const tn_binding *inputs, size_t input_count,
                             const tn_binding *outputs, size_t output_count) {
    return run(
        NULL, runner,
        &(run_arguments){options, inputs, input_count, NULL, output_count, {.buffers = outputs}});
}

tn_status tn_runner_create(tn_model *model, tn_runner **runner) {
    if (!model || !runner) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the model or the place for the runner is null");
    }
    TN_TRY(tn_model_take_runner(model, runner));
    tn_model_retain(model);
    return TN_OK;
}

void tn_runner_trim(tn_runner *runner) {
    if (runner) {
        tn_runner_drop_plans(runner);
        tn_model_close_idle(runner->model, false);
        tn_return_free_memory();
    }
}

void tn_model_trim(tn_model *model) {
    if (model) {
        tn_model_close_idle(model, true);
        tn_return_free_memory();
    }
}

void tn_runner_release(tn_runner *runner) {
    if (runner) {
        tn_model *model = runner->model;
        tn_runner_close(runner);
        tn_model_release(model);
    }
}
