/* For the tests of operators that move elements and compute nothing. */
#ifndef TESTS_MOVEMENT_H
#define TESTS_MOVEMENT_H

#include "graphs.h"

/* The last output is `expected`, whether the inputs are variables with declared shapes, variables
 * with unknown shapes, constants or strided views. */
#define CHECK_GIVES(node, inputs, expected)                                                        \
    check_gives(__FILE__, __LINE__, (node), (inputs), (expected))

/* The node is refused, whether its inputs are constants or have unknown shapes. */
#define CHECK_REFUSES(node, inputs, status, text)                                                  \
    check_refuses(__FILE__, __LINE__, (node), (inputs), (status), (text))

void check_gives(const char *file, int line, test_node node, test_tensors inputs,
                 const tn_tensor *expected);
void check_refuses(const char *file, int line, test_node node, test_tensors inputs,
                   tn_status status, const char *text);

/* 0, 1, 2 and so on, in row-major order. */
tn_tensor *counting_tensor(tn_dtype dtype, test_shape shape);
#define COUNTING(...) counting_tensor(TN_F32, SHAPE(__VA_ARGS__))
#define NO_INTS zero_tensor(TN_I64, SHAPE(0))

/* Of 1, 2, 4 or 8 bytes. */
tn_dtype random_movable_type(void);

/* Both bounds of the rank and of the sizes are included. */
test_shape random_shape(int lowest_rank, int highest_rank, int64_t lowest, int64_t highest);

/* Between a row-major index and one position per axis. */
void split_index(test_shape shape, int64_t index, int64_t *position);
int64_t join_index(test_shape shape, const int64_t *position);

/* Whether a value's rank and sizes, TN_UNKNOWN included, are just these. */
bool has_shape(const tn_value *value, test_shape shape);

#endif
