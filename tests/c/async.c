#include "base/parallel.h"
#include "base/system.h"
#include "base/workers.h"
#include "support/allocation.h"
#include "support/custom_graph.h"
#include "support/ownership.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Holds runs inside the custom operator. */
typedef struct gate {
    atomic_int entered;
    atomic_int open;
} gate;

typedef struct outcome {
    atomic_int inputs_deleted;
    atomic_int completions;
    tn_status status;
    char message[200];
    tn_tensor *y;
} outcome;

static tn_status run_gated(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                           tn_tensor *const *outputs) {
    gate *self = user;
    atomic_fetch_add(&self->entered, 1);
    await_count(&self->open, 1);
    return run_scale(NULL, node, inputs, outputs);
}

static tn_model *gated_model(gate *self) {
    return model_around(
        (tn_custom_op){.infer_shapes = infer_same_shape, .run = run_gated, .user = self});
}

static void complete(void *user, tn_status status, tn_tensor *const *outputs, size_t count) {
    outcome *self = user;
    CHECK(count == (status == TN_OK));
    self->status = status;
    self->y = count ? outputs[0] : NULL;
    snprintf(self->message, sizeof self->message, "%s", tn_last_error());
    atomic_fetch_add(&self->completions, 1);
}

static tn_tensor *make_input(outcome *self) {
    static const float numbers[] = {1, 2};
    tn_tensor_desc desc;
    tn_tensor *x;
    CHECK_OK(tn_tensor_desc_init(&desc, TN_F32, 1, &(int64_t){2}, numbers));
    CHECK_OK(tn_tensor_wrap(&desc, false, counting_callback(&self->inputs_deleted), &x));
    return x;
}

/* Nothing that it passes outlives it. */
static void start(tn_model *model, tn_run_options options, const char *input, outcome *self) {
    tn_tensor *x = make_input(self);
    char *names[] = {strdup(input), strdup("y")};
    options.size = sizeof options;
    CHECK_OK(tn_model_run_async(model, &options, &(tn_tensor_binding){names[0], x}, 1,
                                (const char *const *)&names[1], 1,
                                (tn_completion){complete, self}));
    CHECK_OK(tn_tensor_resize(x, 0, NULL));
    tn_tensor_release(x);
    free(names[0]);
    free(names[1]);
}

static void check_outcome(outcome *self, tn_status status, const char *text) {
    await_count(&self->completions, 1);
    CHECK(self->status == status && strstr(self->message, text));
    CHECK(self->completions == 1 && self->inputs_deleted == 1);
    if (status == TN_OK) {
        CHECK_EQUAL(pool_tensor(self->y), TENSOR(TN_F32, SHAPE(2), 3, 6));
    }
}

static void test_runs_are_concurrent_and_own_everything(void) {
    gate self = {0, 0};
    tn_model *model = gated_model(&self);
    size_t at_once = tn_cpu_count() > TN_BACKGROUND_JOBS ? tn_cpu_count() : TN_BACKGROUND_JOBS;
    at_once = at_once < TN_MAX_THREADS ? at_once : TN_MAX_THREADS;
    outcome *outcomes = calloc(at_once + 1, sizeof *outcomes);
    CHECK(outcomes);
    for (size_t i = 0; i <= at_once; i++) {
        start(model, (tn_run_options){0}, "x", &outcomes[i]);
    }
    await_count(&self.entered, (int)at_once);

    /* This one's time runs out while it waits its turn. */
    outcome late = {0};
    start(model, (tn_run_options){.timeout_ns = 1000000}, "x", &late);
    tn_model_release(model);
    tn_thread_sleep(2000000);
    CHECK(outcomes[0].inputs_deleted == 0 && late.completions == 0);
    atomic_store(&self.open, 1);
    for (size_t i = 0; i <= at_once; i++) {
        check_outcome(&outcomes[i], TN_OK, "");
    }
    check_outcome(&late, TN_DEADLINE_EXCEEDED, "before it began");
    free(outcomes);
}

static void test_cancellation_in_mid_run(void) {
    gate self = {0, 0};
    tn_model *model = gated_model(&self);
    tn_cancellation *cancellation;
    CHECK_OK(tn_cancellation_create(&cancellation));
    outcome cancelled = {0};
    start(model, (tn_run_options){.cancellation = cancellation}, "x", &cancelled);
    await_count(&self.entered, 1);
    tn_cancellation_cancel(cancellation);
    tn_cancellation_release(cancellation);
    atomic_store(&self.open, 1);
    check_outcome(&cancelled, TN_CANCELLED, "cancelled");
    tn_model_release(model);
}

static void test_failures_complete_once(void) {
    gate self = {0, 1};
    tn_model *model = gated_model(&self);
    outcome misnamed = {0};
    start(model, (tn_run_options){0}, "z", &misnamed);
    check_outcome(&misnamed, TN_INVALID_ARGUMENT, "no input 'z'");

    outcome refused = {0};
    tn_tensor_binding inputs[] = {{"x", make_input(&refused)}, {"z", NULL}};
    CHECK_STATUS(
        tn_model_run_async(model, NULL, inputs, 2, NULL, 1, (tn_completion){complete, &refused}),
        TN_INVALID_ARGUMENT, "input 'z'");
    CHECK(refused.completions == 1);
    tn_tensor_release((tn_tensor *)inputs[0].tensor);
    check_outcome(&refused, TN_INVALID_ARGUMENT, "null");

    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status != TN_OK; allowed++) {
        outcome rationed = {0};
        tn_tensor *x = make_input(&rationed);
        ration_allocations(allowed);
        status = tn_model_run_async(model, NULL, &(tn_tensor_binding){"x", x}, 1, NULL, 1,
                                    (tn_completion){complete, &rationed});
        await_count(&rationed.completions, 1);
        end_rationing();
        tn_tensor_release(x);
        CHECK(status == TN_OK || status == rationed.status);
        status = rationed.status;
        check_outcome(&rationed, status == TN_OK ? TN_OK : TN_OUT_OF_MEMORY, "");
    }
    tn_model_release(model);
}

int main(void) {
    test_runs_are_concurrent_and_own_everything();
    test_cancellation_in_mid_run();
    test_failures_complete_once();
    release_tensors();
    return 0;
}
