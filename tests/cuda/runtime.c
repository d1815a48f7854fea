/* Models and tensors on a GPU, beyond single operators. */
#include "support/context_suite.h"
#include "support/gpu.h"

#include <pthread.h>
#include <string.h>

static tn_graph *embedding_graph(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *ids = add_input(graph, "ids", TN_I64, SHAPE(TN_UNKNOWN));
    tn_value *y = OP(graph, "Gather", add_constant(graph, random_tensor(SHAPE(10, 64))), ids);
    for (int layer = 0; layer < 4; layer++) {
        y = OP(graph, "MatMul", y,
               add_constant(graph, uniform_tensor(TN_F32, SHAPE(64, 64), -0.2, 0.2)));
        y = OP(graph, "Softmax", y);
    }
    add_output(graph, "y", y);
    return graph;
}

static tn_model *compile_for_gpu(const tn_graph *graph) {
    open_gpu();
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.device = GPU), &model));
    return model;
}

static void test_real_contexts(void) {
    check_context_suite(GPU, NULL);
    check_context_suite((tn_device){TN_DEVICE_CUDA, -1}, NULL);
}

static void test_real_own_stream(void) {
    CUstream stream = NULL;
    CHECK_OK(tn_cuda_push(open_gpu()));
    CHECK(tn_cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
    CHECK_OK(tn_cuda_pop(TN_OK));
    check_context_suite(GPU, stream);
}

static void test_bad_gpu_index(void) {
    tn_graph *graph = embedding_graph();
    tn_model *model = NULL;
    CHECK_STATUS(tn_model_compile(graph, OPTIONS(.device = {TN_DEVICE_CUDA, 999}), &model),
                 TN_DEVICE_ERROR, "there is no GPU 999");
    tn_graph_release(graph);
}

static void test_out_of_memory(void) {
    tn_tensor_desc like = {.device = GPU, .dtype = TN_F32, .rank = 1, .shape = {(int64_t)1 << 38}};
    tn_tensor *tensor = NULL;
    CHECK_STATUS(tn_tensor_create(&like, &tensor), TN_OUT_OF_MEMORY, "GPU 0 is out of memory");
    like.shape[0] = 1000;
    CHECK_OK(tn_tensor_create(&like, &tensor));
    tn_tensor_release(tensor);
}

/* Each length comes back after a longer one has moved the arena, and with other contents. */
static void test_changing_inputs(void) {
    tn_graph *graph = embedding_graph();
    tn_model *model = compile_for_gpu(graph);
    static const int64_t lengths[] = {5, 5, 5, 900, 5, 0, 900, 5, 5, 900};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        test_tensors ids = TENSORS(uniform_tensor(TN_I64, SHAPE(lengths[i]), 0, 10));
        tn_tensor *y = run_model(model, ids).at[0];
        CHECK(y->desc.shape[0] == lengths[i]);
        CHECK_COMPUTED(y, run_graph(graph, NULL, ids).at[0], F32_TOLERANCE);
    }
    for (int round = 0; round < 3 && !simulator; round++) {
        CHECK_STATUS(try_run_model(model, TENSORS(I64_VECTOR(1, -11, 2)), NULL),
                     TN_INVALID_ARGUMENT, "index -11 is out of range");
        test_tensors ids = TENSORS(I64_VECTOR(1, -10, 2));
        CHECK_CLOSE(run_model(model, ids).at[0], run_graph(graph, NULL, ids).at[0], F32_TOLERANCE);
    }
    tn_model_release(model);
    tn_graph_release(graph);
}

static void test_node_on_the_cpu(void) {
    test_tensors inputs = TENSORS(random_tensor(SHAPE(6, 20)));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    tn_value *rows = OP(graph, "LayerNormalization", OP(graph, "Softmax", x),
                        add_constant(graph, random_tensor(SHAPE(6, 1))));
    add_output(graph, "y", OP(graph, "Mul", rows, x));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE, .steps = 3, .host_steps = 1);
}

/* What follows from shapes alone is worked out with the plan, if the GPU has no algorithm for it.
 */
static void test_known_values(void) {
    test_tensors inputs = TENSORS(uniform_tensor(TN_I64, SHAPE(3000), 0, 99));
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_I64, SHAPE(TN_UNKNOWN));
    tn_value *positions = OP(graph, "Range", add_constant(graph, TENSOR(TN_I64, SCALAR, 0)),
                             OP(graph, "Size", x), add_constant(graph, TENSOR(TN_I64, SCALAR, 1)));
    add_output(graph, "y", OP(graph, "Add", x, positions));
    CHECK_GPU(graph, inputs, .tolerance = 0, .steps = 1);
}

/* Kernels that no other case has are compiled together. Nothing may run twice meanwhile. */
static void test_rehearsal(void) {
    test_tensors inputs = TENSORS(uniform_tensor(TN_F64, SHAPE(64, 64), -0.2, 0.2));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    static const char *const functions[] = {"Sin", "Cos", "Erf"};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        x = OP(graph, functions[i], OP(graph, "MatMul", x, x));
    }
    add_output(graph, "y", x);
    open_gpu();
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.device = GPU, .threads = 3), &model));
    tn_tensor *y = run_model(model, inputs).at[0];
    CHECK_COMPUTED(y, run_graph(graph, NULL, inputs).at[0], 1e-12);
    tn_model_release(model);
    tn_graph_release(graph);
}

static void test_unaligned_copies(void) {
    tn_tensor *x = random_tensor(SHAPE(9, 10));
    tn_tensor *bytes = NULL;
    CHECK_OK(tn_tensor_create(
        &(tn_tensor_desc){.device = GPU, .dtype = TN_U8, .rank = 1, .shape = {1000}}, &bytes));
    tn_tensor_desc odd = {.device = GPU,
                          .dtype = TN_F32,
                          .rank = 2,
                          .data = (char *)bytes->desc.data + 1,
                          .shape = {9, 10},
                          .strides = {2, 20}};
    tn_tensor *view = NULL;
    CHECK_OK(tn_tensor_wrap(&odd, false, (tn_callback_once){0}, &view));
    tn_tensor *back = zero_tensor(TN_F32, SHAPE(9, 10));
    CHECK_OK(tn_tensor_copy_from(view, &x->desc));
    CHECK_OK(tn_tensor_copy_to(view, &back->desc));
    CHECK_OK(tn_tensor_sync(view, true));
    CHECK_COMPUTED(back, x, 0);
    tn_tensor_release(view);
    tn_tensor_release(bytes);
}

typedef struct client {
    tn_model *model;
    const tn_tensor *ids;
    tn_tensor *y;
} client;

/* Waits for the whole GPU too, which must not upset another thread's capture. */
static void *serve(void *argument) {
    client *self = argument;
    tn_run_options options = {.size = sizeof options, .output_placement = TN_OUTPUTS_ON_DEVICE};
    for (int round = 0; round < 20; round++) {
        tn_tensor *y = NULL;
        CHECK_OK(tn_model_run(self->model, &options, &(tn_binding){"ids", &self->ids->desc}, 1,
                              NULL, 1, &y));
        CHECK(y->desc.device.type == TN_DEVICE_CUDA);
        CHECK_OK(tn_tensor_copy_to(y, &self->y->desc));
        CHECK_OK(tn_tensor_sync(y, true));
        tn_tensor_release(y);
    }
    CUcontext context = NULL;
    CHECK(tn_cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS && !context);
    return NULL;
}

static void test_threads(void) {
    enum {
        THREADS = 4
    };
    tn_graph *graph = embedding_graph();
    tn_model *model = compile_for_gpu(graph);
    client clients[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        clients[i] = (client){model, uniform_tensor(TN_I64, SHAPE(20 + i), 0, 10),
                              zero_tensor(TN_F32, SHAPE(20 + i, 64))};
        CHECK(pthread_create(&threads[i], NULL, serve, &clients[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        CHECK_COMPUTED(clients[i].y,
                       run_graph(graph, NULL, TENSORS((tn_tensor *)clients[i].ids)).at[0],
                       F32_TOLERANCE);
    }
    tn_model_release(model);
    tn_graph_release(graph);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(real_contexts), CASE(real_own_stream),
                           CASE(bad_gpu_index), CASE(out_of_memory), CASE(changing_inputs),
                           CASE(node_on_the_cpu), CASE(known_values), CASE(rehearsal),
                           CASE(unaligned_copies), CASE(threads)));
}
