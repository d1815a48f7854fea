#include "support/gpu.h"

#include "device/registry.h"
#include "tensor/layout.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

simulated_gpu *simulator;

int run_cases(int argc, char **argv, const test_case *cases, size_t count) {
    CHECK(argc == 2 || argc == 3);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[1], "gpu") != 0) {
        /* Once it is loaded, it answers to the driver's name. */
        void *library = dlopen(SIMULATOR, RTLD_NOW);
        CHECK(library);
        simulator = dlsym(library, "simulated");
        CHECK(simulator);
        simulator->architecture = (int)strtol(argv[1], NULL, 10);
    }
    size_t ran = 0;
    for (size_t i = 0; i < count; i++) {
        if (argc == 2 || strcmp(argv[2], cases[i].name) == 0) {
            cases[i].run();
            release_tensors();
            ran++;
        }
    }
    CHECK(ran > 0);
    return 0;
}

/* These keep their types, which a sanitizer checks. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
static cublasStatus_t create_cublas(cublasLtHandle_t *handle) {
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t propose(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                              cublasLtMatmulPreference_t preference, int wanted,
                              cublasLtMatmulHeuristicResult_t *results, int *count) {
    *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = 1024};
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t multiply(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                               const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                               const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                               const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                               cublasLtMatrixLayout_t d_layout,
                               const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t bytes,
                               cudaStream_t stream) {
    CHECK(a && b && c && d && workspace && (uintptr_t)workspace % 256 == 0);
    return CUBLAS_STATUS_SUCCESS;
}

static cudnnStatus_t create_cudnn(cudnnHandle_t *handle) {
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
    return CUDNN_STATUS_SUCCESS;
}

/* The real library checks the descriptors up to the graph, which needs a GPU. */
static cudnnStatus_t (*create_real_descriptor)(cudnnBackendDescriptorType_t,
                                               cudnnBackendDescriptor_t *);

static cudnnStatus_t create_descriptor(cudnnBackendDescriptorType_t type,
                                       cudnnBackendDescriptor_t *descriptor) {
    return type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
               ? CUDNN_STATUS_NOT_SUPPORTED
               : create_real_descriptor(type, descriptor);
}
// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

tn_cuda_device *open_gpu(void) {
    tn_device device = GPU;
    const tn_driver *driver = NULL;
    CHECK_OK(tn_device_open(&device, &driver));
    if (simulator && !create_real_descriptor) {
        CHECK_OK(tn_cuda_load(TN_CUDA_CUBLAS));
        CHECK_OK(tn_cuda_load(TN_CUDA_CUDNN));
        tn_cuda.cublasLtCreate = create_cublas;
        tn_cuda.cublasLtMatmulAlgoGetHeuristic = propose;
        tn_cuda.cublasLtMatmul = multiply;
        tn_cuda.cudnnCreate = create_cudnn;
        tn_cuda.cudnnSetStream = set_stream;
        create_real_descriptor = tn_cuda.cudnnBackendCreateDescriptor;
        tn_cuda.cudnnBackendCreateDescriptor = create_descriptor;
    }
    return driver->self;
}

typedef struct step_count {
    const char *algorithm;
    size_t matching;
    size_t all;
    size_t on_host;
} step_count;

/* What it prints is seen only if the test fails. */
static void count_step(void *user, const tn_step_profile *step) {
    step_count *count = user;
    printf("  %s (%s)", step->op_type, step->algorithm);
    for (size_t i = 0; i < step->input_count; i++) {
        printf(" %s", step->inputs[i].dtype ? tn_desc_format(&step->inputs[i]).text : "-");
    }
    printf("\n");
    if (strcmp(step->op_type, "Copy") != 0) {
        count->all++;
        count->on_host += step->device.type == TN_DEVICE_CPU;
        count->matching += count->algorithm && strcmp(step->algorithm, count->algorithm) == 0;
    }
}

static test_tensors run_counting(const char *file, int line, tn_model *model, test_tensors inputs,
                                 step_count *count) {
    size_t input_count = 0;
    test_tensors outputs = {0};
    const tn_value_info *infos = tn_model_inputs(model, &input_count);
    tn_model_outputs(model, &outputs.count);
    tn_binding bindings[MAX_TEST_TENSORS];
    for (size_t i = 0; i < input_count; i++) {
        bindings[i] = (tn_binding){infos[i].name, &inputs.at[i]->desc};
    }
    tn_run_options options = {.size = sizeof options, .profile = count_step, .profile_user = count};
    check_status(
        file, line,
        tn_model_run(model, &options, bindings, input_count, NULL, outputs.count, outputs.at),
        TN_OK, "");
    for (size_t i = 0; i < outputs.count; i++) {
        pool_tensor(outputs.at[i]);
    }
    return outputs;
}

void check_gpu(const char *file, int line, tn_graph *graph, test_tensors inputs,
               expectation wanted) {
    open_gpu();
    printf("line %d, %s:\n", line, wanted.precision == TN_PRECISION_FAST ? "fast" : "exact");
    test_tensors expected = run_graph(graph, OPTIONS(.no_optimize = true), inputs);
    tn_model *model = NULL;
    check_status(file, line,
                 tn_model_compile(graph,
                                  OPTIONS(.device = GPU, .precision = wanted.precision,
                                          .no_optimize = wanted.no_optimize),
                                  &model),
                 TN_OK, "");
    step_count count = {.algorithm = wanted.algorithm};
    test_tensors first = run_counting(file, line, model, inputs, &count);
    if (count.on_host != wanted.host_steps || (wanted.steps && count.all != wanted.steps) ||
        (wanted.algorithm && !count.matching)) {
        check_failed(file, line, "the steps above are not the expected ones");
    }
    for (size_t i = 0; i < expected.count && !simulator; i++) {
        check_close(file, line, first.at[i],
                    i == 0 && wanted.result ? wanted.result : expected.at[i], wanted.tolerance);
    }
    for (int round = 0; round < 3; round++) {
        test_tensors again = run_model(model, inputs);
        for (size_t i = 0; i < again.count && !simulator; i++) {
            check_close(file, line, again.at[i], first.at[i], 0);
        }
    }
    tn_model_release(model);
    tn_graph_release(graph);
}

static tn_value *input_like(tn_graph *graph, size_t index, const tn_tensor *tensor) {
    char name[24];
    snprintf(name, sizeof name, "x%zu", index);
    return add_input(graph, name, tensor->desc.dtype, shape_of(tensor));
}

void check_gpu_node(const char *file, int line, test_node node, test_tensors inputs,
                    expectation wanted) {
    tn_graph *graph = new_graph(node.opset ? node.opset : TEST_OPSET);
    tn_value *values[MAX_TEST_TENSORS] = {NULL};
    test_tensors fed = {0};
    for (size_t i = 0; i < inputs.count; i++) {
        if (inputs.at[i] && (node.constants >> i & 1)) {
            values[i] = add_constant(graph, inputs.at[i]);
        } else if (inputs.at[i]) {
            values[i] = input_like(graph, i, inputs.at[i]);
            fed.at[fed.count++] = inputs.at[i];
        }
    }
    add_output(graph, "y", add_node(graph, node, values, inputs.count));
    check_gpu(file, line, graph, fed, wanted);
}

tn_graph *graph_over(test_tensors inputs, tn_value **values) {
    tn_graph *graph = new_graph(TEST_OPSET);
    for (size_t i = 0; i < inputs.count; i++) {
        values[i] = input_like(graph, i, inputs.at[i]);
    }
    return graph;
}

tn_value *transposed(tn_graph *graph, tn_value *value, test_shape permutation) {
    tn_attribute order = ints_attribute("perm", permutation.sizes, (size_t)permutation.rank);
    return add_node(graph, NODE("Transpose", &order, 1), VALUES(value));
}

tn_value *sliced(tn_graph *graph, tn_value *value, int64_t axis, int64_t start, int64_t end,
                 int64_t step) {
    return OP(graph, "Slice", value, add_constant(graph, I64_VECTOR(start)),
              add_constant(graph, I64_VECTOR(end)), add_constant(graph, I64_VECTOR(axis)),
              add_constant(graph, I64_VECTOR(step)));
}
