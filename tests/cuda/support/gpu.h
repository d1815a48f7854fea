/* Checking the CUDA back end against the CPU's unoptimized graph. */
#ifndef TESTS_CUDA_GPU_H
#define TESTS_CUDA_GPU_H

#include "cuda/device.h"
#include "simulator/simulator.h"
#include "support/graphs.h"

#define GPU ((tn_device){TN_DEVICE_CUDA, 0})

/* Relative L2 errors: a few roundings of float32, one product in TF32, a few roundings of f16. */
#define F32_TOLERANCE 3e-6
#define TF32_TOLERANCE 4e-4
#define F16_TOLERANCE 2e-3

typedef struct test_case {
    const char *name;
    void (*run)(void);
} test_case;

#define CASE(name) {#name, test_##name}

/* For `main`. The arguments are `gpu` or an architecture to simulate, and optionally one case. */
int run_cases(int argc, char **argv, const test_case *cases, size_t count);

/* Null on a real GPU. */
extern simulated_gpu *simulator;

/* Also stubs out cuBLASLt and cuDNN if it is simulated. */
tn_cuda_device *open_gpu(void);

/* CHECK_CLOSE, except in a simulation, which computes nothing. */
#define CHECK_COMPUTED(actual, expected, tolerance)                                                \
    (simulator ? (void)0 : CHECK_CLOSE(actual, expected, tolerance))

typedef struct expectation {
    double tolerance;
    tn_precision precision;
    const char *algorithm; /* of some step, or null */
    size_t steps;          /* that are not copies; 0 for any number */
    size_t host_steps;
    bool no_optimize;
    const tn_tensor *result; /* in place of the CPU's first output */
} expectation;

/* Runs a graph step by step, then captured, then replayed, and releases it. All three must give
 * the same bits. As in CHECK_GPU(graph, TENSORS(x), .tolerance = F32_TOLERANCE). */
#define CHECK_GPU(graph, inputs, ...)                                                              \
    check_gpu(__FILE__, __LINE__, (graph), (inputs), (expectation){__VA_ARGS__})
#define CHECK_GPU_NODE(node, inputs, ...)                                                          \
    check_gpu_node(__FILE__, __LINE__, (node), (inputs), (expectation){__VA_ARGS__})

void check_gpu(const char *file, int line, tn_graph *graph, test_tensors inputs,
               expectation wanted);
void check_gpu_node(const char *file, int line, test_node node, test_tensors inputs,
                    expectation wanted);

/* A graph with one input for each tensor, and those inputs. */
tn_graph *graph_over(test_tensors inputs, tn_value **values);

/* Views that a graph makes. */
tn_value *transposed(tn_graph *graph, tn_value *value, test_shape permutation);
tn_value *sliced(tn_graph *graph, tn_value *value, int64_t axis, int64_t start, int64_t end,
                 int64_t step);

#endif
