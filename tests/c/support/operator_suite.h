/* What the handle of every device must pass. */
#ifndef TESTS_OPERATOR_SUITE_H
#define TESTS_OPERATOR_SUITE_H

#include "tenon.h"

/* As a relative L2 error. Two results that were each rounded once to a 16-bit type differ by one
 * unit in the last place at most. */
double operator_tolerance(tn_dtype dtype);

/* Over `cases` random uses of one of case_operators in one type, each algorithm that the handle
 * lists agrees with the CPU's reference. */
void check_operator(tn_handle *handle, const char *op_type, tn_dtype dtype, int cases);

/* Each gradient is the adjoint of its forward operator. */
void check_adjoints(tn_handle *handle);

/* Both, for every such operator in f32 and f16, and for ConvBias and BatchConvBias in i8. The
 * handle has exact precision. */
void run_operator_suite(tn_handle *handle);

#endif
