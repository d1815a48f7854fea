/* Running single operators through a handle in tests. Tensors are given and returned on the host,
 * whatever the handle's device. */
#ifndef TESTS_OPERATORS_H
#define TESTS_OPERATORS_H

#include "graphs.h"

/* On the CPU. The size of the options need not be set. */
tn_handle *new_handle(tn_handle_options options);

tn_operator *new_operator(tn_handle *handle, test_node node);

/* Gives the operator's one output, contiguous and in the pool. A null input is omitted. */
tn_tensor *execute_node(tn_handle *handle, test_node node, test_tensors inputs);

/* Checks each algorithm that the handle lists against the naive handle, as CHECK_CLOSE does, with
 * exactly the workspace that it asks for. Gives their number. */
#define CHECK_ALGORITHMS(handle, node, inputs, tolerance)                                          \
    check_algorithms(__FILE__, __LINE__, (handle), (node), (inputs), (tolerance))

/* A tolerance for a simulated device, which computes nothing. */
#define NOT_COMPARED (-1.0)

size_t check_algorithms(const char *file, int line, tn_handle *handle, test_node node,
                        test_tensors inputs, double tolerance);

#endif
