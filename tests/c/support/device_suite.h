/* What the back end of every device must pass: where nodes run, and how tensors get there. */
#ifndef TESTS_DEVICE_SUITE_H
#define TESTS_DEVICE_SUITE_H

#include "tenon.h"

/* A back end that runs float32 Add, Mul, Neg, MatMul, ReduceSum and Softmax, but no
 * LayerNormalization with a scale for each row. */
typedef struct device_under_test {
    tn_device device;
    tn_model *(*compile)(const tn_graph *graph);
} device_under_test;

/* Each runs a graph beside the CPU, with inputs, outputs and the buffers of run_into on either
 * side, contiguous and strided. */
void check_nodes_on_the_cpu(device_under_test subject);
void check_segments(device_under_test subject);
void check_masks(device_under_test subject);
void check_if_and_loop(device_under_test subject);

/* Relayout, images and views, within the handle's device and to and from the host. */
void check_handle_copies(tn_handle *handle, tn_device device);

#endif
