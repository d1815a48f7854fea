/* What a user is told when there is no GPU to be had. These run on the simulator alone. */
#include "device/registry.h"
#include "support/gpu.h"

static tn_status open_device(void) {
    const tn_driver *driver = NULL;
    return tn_device_open(&GPU, &driver);
}

static void test_simulated_faults(void) {
    simulated_gpu working = *simulator;
    simulator->driver_version = 11040;
    CHECK_STATUS(open_device(), TN_DEVICE_ERROR, "supports CUDA 11.4");
    *simulator = working;
    simulator->count = 0;
    CHECK_STATUS(open_device(), TN_DEVICE_ERROR, "CUDA_VISIBLE_DEVICES");
    *simulator = working;
    simulator->architecture = 75;
    CHECK_STATUS(open_device(), TN_UNSUPPORTED, "compute capability 7.5");
    *simulator = working;
    CHECK_OK(open_device());
}

int main(int argc, char **argv) {
    return run_cases(argc, argv, ITEMS(test_case, CASE(simulated_faults)));
}
