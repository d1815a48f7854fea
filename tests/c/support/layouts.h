/* Checking one operator whatever the memory order of its inputs and the number of threads. */
#ifndef TESTS_LAYOUTS_H
#define TESTS_LAYOUTS_H

#include "graphs.h"

/* Runs the node on inputs that are contiguous, channels-last, column-major and a mix of those. Each
 * output is compared as by CHECK_CLOSE, and must be the same on one thread and on three. */
#define CHECK_ANY_LAYOUT(node, inputs, expected, tolerance)                                        \
    check_any_layout(__FILE__, __LINE__, (node), (inputs), (expected), (tolerance))

void check_any_layout(const char *file, int line, test_node node, test_tensors inputs,
                      test_tensors expected, double tolerance);

/* The row-major index in a tensor of shape `from` of the element that broadcasts to `index` of
 * `to`. */
int64_t broadcast_index(test_shape from, test_shape to, int64_t index);

/* The shape with size one on each axis whose bit is set. */
test_shape collapse_axes(test_shape shape, unsigned mask);

#endif
