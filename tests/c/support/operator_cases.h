/* Random, valid uses of the operators that have a choice of algorithms, from the seeded sequence.
 */
#ifndef TESTS_OPERATOR_CASES_H
#define TESTS_OPERATOR_CASES_H

#include "operators.h"

typedef struct test_case {
    const char *op_type;
    tn_attribute attributes[12];
    size_t attribute_count;
    int64_t lists[6][6]; /* which the attributes point into, so a case is never copied */
    test_tensors inputs;
    /* For a convolution or a pooling: the tensors of the forward operator. w may be null. */
    tn_tensor *x;
    tn_tensor *w;
    tn_tensor *y;
} test_case;

/* Ends with null. */
extern const char *const case_operators[];

/* The inputs are contiguous, channels-last or sliced. i8 is for ConvBias and BatchConvBias. */
void random_case(test_case *result, const char *op_type, tn_dtype dtype);

/* A node with the case's attributes, in the domain of `op_type`. */
test_node case_node(const test_case *given, const char *op_type);

#endif
