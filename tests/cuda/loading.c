/* What a user is told when CUDA cannot be had. */
#include "support/gpu.h"

#include <dlfcn.h>
#include <string.h>

/* The library whose name starts with `hidden` is looked for as `substitute` instead. */
static const char *hidden;
static const char *substitute;

void *dlopen(const char *file, int mode) {
    void *(*real)(const char *, int) = NULL;
    void *address = dlsym(RTLD_NEXT, "dlopen");
    memcpy((void *)&real, (const void *)&address, sizeof real);
    bool swaps = hidden && file && strncmp(file, hidden, strlen(hidden)) == 0;
    return real(swaps ? substitute : file, mode);
}

static tn_status load_model(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    add_output(graph, "y", OP(graph, "Relu", add_input(graph, "x", TN_F32, SHAPE(2))));
    tn_model *model = NULL;
    tn_status status = tn_model_compile(graph, OPTIONS(.device = GPU), &model);
    tn_model_release(model);
    tn_graph_release(graph);
    return status;
}

static void test_simulated_missing_libraries(void) {
    static const char *const libraries[][2] = {{"libcuda.", "needs the NVIDIA driver"},
                                               {"libnvrtc.", "needs NVRTC"},
                                               {"libcublasLt.", "needs cuBLAS"},
                                               {"libcudnn.", "needs cuDNN"}};
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        hidden = libraries[i][0];
        substitute = "libabsent.so";
        CHECK_STATUS(load_model(), TN_DEVICE_ERROR, libraries[i][1]);
        substitute = "libm.so.6";
        CHECK_STATUS(load_model(), TN_DEVICE_ERROR, "is too old");
    }
    hidden = NULL;
    CHECK_OK(load_model());
}

/* The toolkit's stub has every function of the real driver, and fails in the first that is called.
 */
static void test_simulated_driver_symbols(void) {
    hidden = "libcuda.";
    substitute = DRIVER_STUB;
    CHECK_STATUS(load_model(), TN_DEVICE_ERROR, "(error 34)");
}

static void test_simulated_unusable_gpus(void) {
    simulated_gpu working = *simulator;
    simulator->driver_version = 11040;
    CHECK_STATUS(load_model(), TN_DEVICE_ERROR, "supports CUDA 11.4");
    *simulator = working;
    simulator->count = 0;
    CHECK_STATUS(load_model(), TN_DEVICE_ERROR, "CUDA_VISIBLE_DEVICES");
    *simulator = working;
    simulator->architecture = 75;
    CHECK_STATUS(load_model(), TN_UNSUPPORTED, "compute capability 7.5");
    *simulator = working;
    CHECK_OK(load_model());
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(simulated_missing_libraries),
                           CASE(simulated_driver_symbols), CASE(simulated_unusable_gpus)));
}
