/* A stand-in for NVIDIA's driver, so that the host's side of the back end runs with no GPU. Its
 * memory is the host's, copies happen at once, and a launch is checked but computes nothing. */
#ifndef TESTS_CUDA_SIMULATOR_H
#define TESTS_CUDA_SIMULATOR_H

/* The library exports one of these, as `simulated`. */
typedef struct simulated_gpu {
    int driver_version;
    int count;
    int architecture;
} simulated_gpu;

#endif
