#include "tenon/async.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "base/workers.h"

/* A run with all that it owns. It lives in its own region. */
typedef struct async_run {
    tn_job job;
    tn_region region;
    tn_completion completion;
    tn_model *model;
    tn_run_options options;
    uint64_t submitted_ns;
    uint64_t float_mode;
    size_t input_count;
    tn_tensor **held; /* over the inputs' storage, so that the caller may resize its own */
    tn_binding *inputs;
    size_t output_count;
    const char **output_names;
    tn_tensor **outputs;
} async_run;

static void release_model(void *model) {
    tn_model_release(model);
}

static void finish(async_run *run, tn_status status) {
    for (size_t i = 0; i < run->input_count; i++) {
        tn_tensor_release(run->held[i]);
    }
    tn_cancellation_release(run->options.cancellation);
    /* The last reference to a model consumes users' callbacks, which may replace the message. */
    tn_error_keep_consuming((tn_callback_once){release_model, run->model});
    bool succeeded = status == TN_OK;
    run->completion.function(run->completion.user, status, succeeded ? run->outputs : NULL,
                             succeeded ? run->output_count : 0);
    tn_region_free(&run->region);
}

static tn_status execute(async_run *run) {
    for (size_t i = 0; i < run->input_count; i++) {
        TN_TRY(tn_tensor_sync(run->held[i], false));
    }
    if (run->options.timeout_ns) {
        uint64_t waited = tn_now_ns() - run->submitted_ns;
        if (waited >= run->options.timeout_ns) {
            return TN_FAIL(TN_DEADLINE_EXCEEDED, "the run passed its deadline before it began");
        }
        run->options.timeout_ns -= waited;
    }
    return tn_model_run(run->model, &run->options, run->inputs, run->input_count, run->output_names,
                        run->output_count, run->outputs);
}

static void run_job(tn_job *job) {
    async_run *run = (async_run *)job;
    tn_set_float_mode(run->float_mode);
    finish(run, execute(run));
}

static tn_status copy_name(async_run *run, const char *name, const char **copy) {
    TN_REQUIRE(name);
    *copy = tn_region_text(&run->region, name, strlen(name));
    return *copy ? TN_OK : TN_OUT_OF_MEMORY;
}

static tn_status hold_inputs(async_run *run, const tn_tensor_binding *inputs, size_t count) {
    TN_REQUIRE(inputs || count == 0);
    run->held = tn_region_allocate(&run->region, count, sizeof(tn_tensor *));
    run->inputs = tn_region_allocate(&run->region, count, sizeof(tn_binding));
    if (!run->held || !run->inputs) {
        return TN_OUT_OF_MEMORY;
    }
    run->input_count = count;
    for (size_t i = 0; i < count; i++) {
        void *data;
        tn_callback_once share;
        TN_TRY(copy_name(run, inputs[i].name, &run->inputs[i].name));
        tn_status status = tn_tensor_share(inputs[i].tensor, &data, &share);
        if (status != TN_OK) {
            tn_error_prefix("input '%s'", inputs[i].name);
            return status;
        }
        TN_TRY(tn_tensor_wrap(&inputs[i].tensor->desc, true, share, &run->held[i]));
        run->inputs[i].desc = &run->held[i]->desc;
    }
    return TN_OK;
}

static tn_status prepare_outputs(async_run *run, const char *const *names, size_t count) {
    run->output_count = count;
    run->outputs = tn_region_allocate(&run->region, count, sizeof(tn_tensor *));
    run->output_names = names ? tn_region_allocate(&run->region, count, sizeof(char *)) : NULL;
    if (!run->outputs || (names && !run->output_names)) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; names && i < count; i++) {
        TN_TRY(copy_name(run, names[i], &run->output_names[i]));
    }
    return TN_OK;
}

static tn_status hold_model(async_run *run, tn_model *model, const tn_run_options *options) {
    TN_REQUIRE(model);
    TN_TRY(tn_read_options(&run->options, sizeof run->options, options));
    run->options.size = sizeof run->options;
    tn_cancellation_retain(run->options.cancellation);
    tn_model_retain(model);
    run->model = model;
    return TN_OK;
}

tn_status tn_model_run_async(tn_model *model, const tn_run_options *options,
                             const tn_tensor_binding *inputs, size_t input_count,
                             const char *const *output_names, size_t output_count,
                             tn_completion completion) {
    TN_REQUIRE(completion.function);
    tn_region region = {0};
    async_run *run = tn_region_allocate(&region, 1, sizeof *run);
    if (!run) {
        completion.function(completion.user, TN_OUT_OF_MEMORY, NULL, 0);
        return TN_OUT_OF_MEMORY;
    }
    *run = (async_run){.job = {run_job, NULL},
                       .region = region,
                       .completion = completion,
                       .submitted_ns = tn_now_ns(),
                       .float_mode = tn_float_mode()};
    tn_status status = hold_model(run, model, options);
    status = status == TN_OK ? hold_inputs(run, inputs, input_count) : status;
    status = status == TN_OK ? prepare_outputs(run, output_names, output_count) : status;
    status = status == TN_OK ? tn_workers_submit(&run->job) : status;
    if (status != TN_OK) {
        finish(run, status);
    }
    return status;
}
