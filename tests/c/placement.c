/* Placement and copies, with a back end on the delayed device. Its kernels run late, and any access
 * by the host to its memory is a crash. */
#include "api/handle.h"
#include "api/target.h"
#include "exec/model.h"
#include "exec/tuning_cache.h"
#include "graph/evaluate.h"
#include "support/delayed_device.h"
#include "support/device_suite.h"
#include "support/operators.h"

#include <stdlib.h>
#include <string.h>

#define MOST_OPERANDS 3
#define WORKSPACE_BYTES 100

typedef struct session {
    const tn_driver *driver;
    void *stream;
    bool entered;
    uint64_t addresses; /* a hash of those that kernels have been given */
} session;

typedef struct kernel {
    tn_call call;
    tn_tensor_desc operands[MOST_OPERANDS];
    void *workspace;
} kernel;

static void run_kernel(void *argument) {
    kernel *queued = argument;
    tn_region scratch = {0};
    if (queued->workspace) {
        memset(queued->workspace, 0xFF, WORKSPACE_BYTES);
    }
    CHECK_OK(tn_call_evaluate(&queued->call, &scratch));
    tn_region_free(&scratch);
    free(queued);
}

static tn_status queue_kernel(const tn_call *call) {
    session *self = call->session;
    kernel *queued = malloc(sizeof *queued);
    CHECK(queued && self->entered && call->input_count < MOST_OPERANDS);
    queued->call =
        tn_call_begin(call->node, queued->operands, queued->operands + call->input_count);
    queued->workspace = call->workspace_size > 0 ? delayed_host_address(call->workspace) : NULL;
    for (size_t i = 0; i <= call->input_count; i++) {
        tn_tensor_desc desc = i < call->input_count ? call->inputs[i] : call->outputs[0];
        CHECK(desc.device.type == DELAYED_DEVICE_TYPE);
        self->addresses = tn_hash(self->addresses, (const void *)&desc.data, sizeof desc.data);
        desc.data = delayed_host_address(desc.data);
        desc.device = TN_HOST;
        desc.stream = NULL;
        queued->operands[i] = desc;
    }
    queue_on_delayed_device(self->stream, run_kernel, queued);
    return TN_OK;
}

static bool is_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32;
}

/* It wants a workspace, and layouts that nothing else has. */
static tn_status prepare_column_major(tn_call *call) {
    tn_tensor_desc *descs[] = {call->inputs, call->outputs};
    for (size_t i = 0; i < 2; i++) {
        if (descs[i]->rank == 2) {
            descs[i]->strides[0] = 1;
            descs[i]->strides[1] = descs[i]->shape[0];
        }
    }
    call->workspace_size = WORKSPACE_BYTES;
    return TN_OK;
}

static const tn_algorithm *algorithms(const tn_op *op) {
    static const tn_algorithm list[] = {
        {.name = "column-major",
         .flags = TN_ALGORITHM_STRIDED,
         .usable = is_f32,
         .prepare = prepare_column_major,
         .run = queue_kernel},
        {.name = "unordered",
         .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NOT_REPRODUCIBLE,
         .usable = is_f32,
         .run = queue_kernel},
        {.name = "row-major", .usable = is_f32, .run = queue_kernel},
        {0}};
    static const char *const names[] = {"Softmax", "MatMul", "Add", "Mul", "Neg", "ReduceSum"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(op->name, names[i]) == 0) {
            return i < 3 ? list : list + 1;
        }
    }
    return NULL;
}

static tn_status open_session(tn_device device, void **opened, void **stream) {
    session *self = calloc(1, sizeof *self);
    CHECK(self);
    CHECK_OK(tn_device_open(&device, &self->driver));
    CHECK_OK(self->driver->functions->create_stream(self->driver->self, &self->stream));
    *opened = self;
    *stream = self->stream;
    return TN_OK;
}

static void close_session(void *opened) {
    session *self = opened;
    CHECK(!self->entered);
    self->driver->functions->destroy_stream(self->driver->self, self->stream);
    free(self);
}

static tn_status enter(void *opened) {
    session *self = opened;
    CHECK(!self->entered);
    self->entered = true;
    return TN_OK;
}

static tn_status leave(void *opened) {
    session *self = opened;
    self->entered = false;
    return self->driver->functions->sync_stream(self->driver->self, self->stream);
}

/* A real recording keeps its addresses, so they must not change while it lives. */
static tn_status replay(void *opened, const tn_threads *threads, void **recording,
                        tn_status (*issue)(void *argument), void *argument) {
    (void)threads;
    session *self = opened;
    self->addresses = TN_HASH_START;
    TN_TRY(issue(argument));
    if (!*recording) {
        *recording = malloc(sizeof self->addresses);
        CHECK(*recording);
        *(uint64_t *)*recording = self->addresses;
    }
    CHECK(*(uint64_t *)*recording == self->addresses);
    return TN_OK;
}

static void release_recording(void *opened, void *recording) {
    (void)opened;
    free(recording);
}

static const tn_backend backend = {.vendor = "other",
                                   .algorithms = algorithms,
                                   .open = open_session,
                                   .close = close_session,
                                   .enter = enter,
                                   .leave = leave,
                                   .replay = replay,
                                   .release_recording = release_recording};

static tn_device device;

/* The public calls take no back end, so a target for the CPU is moved to this one. */
static void move_to_device(tn_target *target) {
    target->device = device;
    target->backend = &backend;
    CHECK_OK(tn_device_open(&target->device, &target->driver));
}

static tn_model *compile(const tn_graph *graph) {
    tn_model *model = tn_model_new();
    CHECK(model);
    CHECK_OK(tn_target_open(&model->target, OPTIONS(.threads = 1)));
    move_to_device(&model->target);
    CHECK_OK(tn_graph_clone(graph, &model->graph));
    CHECK_OK(tn_model_build(model, true));
    return model;
}

static tn_handle *open_handle(bool tune) {
    tn_handle *handle = new_handle((tn_handle_options){.tune = tune});
    move_to_device(&handle->target);
    tn_context_release(handle->context);
    CHECK_OK(tn_context_create(device, NULL, &handle->context));
    CHECK_OK(open_session(device, &handle->target.session, &handle->target.stream));
    return handle;
}

static void test_operators(tn_handle *handle) {
    test_tensors inputs = TENSORS(random_tensor(SHAPE(5, 7)), random_tensor(SHAPE(7, 3)));
    CHECK(CHECK_ALGORITHMS(handle, NODE("MatMul"), inputs, 1e-6) == 3);
    CHECK_CLOSE(execute_node(handle, NODE("MatMul"), inputs),
                run_node(NODE("MatMul"), inputs).at[0], 1e-6);

    tn_operator *op = new_operator(handle, NODE("Neg"));
    tn_tensor_desc x = inputs.at[0]->desc;
    tn_tensor_desc y;
    CHECK_OK(tn_operator_deduce(op, &x, 1, &y));
    CHECK(tn_device_equal(y.device, device));
    CHECK_STATUS(tn_operator_execute(op, &(tn_operands){&x, 1, &y}, NULL, 0), TN_INVALID_ARGUMENT,
                 "expected the handle's device");
    /* Only the algorithm that is not reproducible takes these strides with no copy. */
    x.strides[1] = 0;
    CHECK_OK(tn_operator_limit_workspace(op, 0));
    CHECK_STATUS(tn_operator_deduce(op, &x, 1, &y), TN_LIMIT_EXCEEDED, "no algorithm fits");
    CHECK_OK(tn_operator_pin(op, "unordered"));
    CHECK_OK(tn_operator_deduce(op, &x, 1, &y));
    CHECK_OK(tn_operator_pin(op, NULL));
    x.dtype = TN_F64;
    CHECK_STATUS(tn_operator_deduce(op, &x, 1, &y), TN_UNSUPPORTED, "on the device 'delayed'");
    tn_operator_release(op);
}

int main(void) {
    device = delayed_device(0);
    device_under_test subject = {device, compile};
    check_nodes_on_the_cpu(subject);
    check_segments(subject);
    check_masks(subject);
    check_if_and_loop(subject);
    for (int tune = 0; tune < 2; tune++) {
        tn_handle *handle = open_handle(tune);
        test_operators(handle);
        if (!tune) {
            check_handle_copies(handle, device);
        }
        tn_handle_release(handle);
    }
    release_tensors();
    const tn_driver *driver = NULL;
    CHECK_OK(tn_device_open(&device, &driver));
    CHECK_OK(driver->functions->sync_device(driver->self));
    CHECK(delayed_device_allocations() == 0);
    return 0;
}
