#include "exec/steps.h"

#include "graph/evaluate.h"

typedef struct step_range {
    const tn_step *steps;
    size_t count;
} step_range;

static tn_status run_range(void *argument) {
    const step_range *range = argument;
    for (size_t i = 0; i < range->count; i++) {
        const tn_step *step = &range->steps[i];
        tn_status status = step->run(&step->call);
        if (status != TN_OK) {
            if (step->call.node) {
                tn_call_prefix_error(&step->call);
            }
            return status;
        }
    }
    return TN_OK;
}

static tn_status check_interruption(const tn_run_control *control) {
    const tn_run_options *options = &control->options;
    if (options->cancellation && atomic_load(&options->cancellation->cancelled)) {
        return TN_FAIL(TN_CANCELLED, "the run was cancelled");
    }
    if (options->timeout_ns && tn_now_ns() - control->start_ns >= options->timeout_ns) {
        return TN_FAIL(TN_DEADLINE_EXCEEDED, "the run passed its deadline");
    }
    return TN_OK;
}

static tn_status run_profiled(const tn_step *step, const tn_target *target,
                              const tn_run_control *control) {
    const tn_call *call = &step->call;
    uint64_t start = tn_now_ns();
    TN_TRY(run_range(&(step_range){step, 1}));
    TN_TRY(step->place == TN_STEP_HOST ? TN_OK : tn_target_wait(target));
    tn_step_profile profile = {.node = call->node ? call->node->name : "",
                               .op_type =
                                   call->node && !step->is_copy ? call->node->op->name : "Copy",
                               .algorithm = step->algorithm->name,
                               .device = step->place == TN_STEP_HOST ? TN_HOST : target->device,
                               .inputs = call->inputs,
                               .input_count = call->input_count,
                               .outputs = call->outputs,
                               .output_count = call->results ? 0 : call->output_count,
                               .start_ns = start - control->start_ns,
                               .duration_ns = tn_now_ns() - start};
    control->options.profile(control->options.profile_user, &profile);
    return TN_OK;
}

/* Runs the device steps from `first` on as one recording, and says how many there were. */
static tn_status replay(tn_plan *plan, const tn_target *target, size_t first, size_t *count) {
    step_range range = {&plan->steps[first], 1};
    while (first + range.count < plan->step_count &&
           range.steps[range.count].place == TN_STEP_DEVICE) {
        range.count++;
    }
    *count = range.count;
    return target->backend->replay(target->session, &target->threads, &plan->steps[first].recording,
                                   run_range, &range);
}

tn_status tn_plan_run(tn_plan *plan, const tn_target *target, const tn_run_control *control) {
    const tn_run_options *options = &control->options;
    if (!target->backend && !options->cancellation && !options->timeout_ns && !options->profile) {
        return run_range(&(step_range){plan->steps, plan->step_count});
    }
    TN_TRY(check_interruption(control));
    bool transferring = false;
    for (size_t i = 0, count = 1; i < plan->step_count; i += count, count = 1) {
        const tn_step *step = &plan->steps[i];
        if (step->place == TN_STEP_HOST && transferring) {
            TN_TRY(tn_target_wait(target));
            transferring = false;
        }
        transferring |= step->place == TN_STEP_TRANSFER;
        if (options->profile) {
            TN_TRY(run_profiled(step, target, control));
        } else if (step->place == TN_STEP_DEVICE && target->backend && target->backend->replay) {
            TN_TRY(replay(plan, target, i, &count));
        } else {
            TN_TRY(run_range(&(step_range){step, 1}));
        }
        TN_TRY(i + count < plan->step_count ? check_interruption(control) : TN_OK);
    }
    return transferring ? tn_target_wait(target) : TN_OK;
}
