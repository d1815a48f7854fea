/* Walking the elements of several strided operands together, one innermost run at a time. */
#ifndef TN_TENSOR_ITERATE_H
#define TN_TENSOR_ITERATE_H

#include "base/parallel.h"
#include "tensor/layout.h"

#define TN_MAX_OPERANDS 4

/* Holds no pointers, so that it can be planned once and run on any data. */
typedef struct tn_iteration {
    int rank; /* at least 1; the last axis is the innermost */
    int operand_count;
    int64_t count; /* elements */
    int64_t shape[TN_MAX_RANK];
    int64_t steps[TN_MAX_RANK][TN_MAX_OPERANDS]; /* in bytes */
} tn_iteration;

/* The other operands broadcast to the first, and may differ from it in type. Axes are put in the
 * first operand's memory order, those of size one are dropped, and neighbours are merged where
 * every operand allows it. So with a contiguous first operand the order is the logical one. */
void tn_iteration_init(tn_iteration *iteration, const tn_tensor_desc *const *operands, int count);

/* Handles `length` elements, at least one. Operand i's are at data[i] + k * steps[i]. */
typedef void (*tn_run_function)(void *argument, char *const *data, const int64_t *steps,
                                int64_t length);

/* Visits the elements from `begin` up to `end`. `data` has each operand's data pointer. */
void tn_iterate_range(const tn_iteration *iteration, void *const *data, int64_t begin, int64_t end,
                      tn_run_function function, void *argument);

/* Visits all elements, in parallel if there are more than `grain`. `threads` may be null. */
void tn_iterate(const tn_threads *threads, const tn_iteration *iteration, void *const *data,
                int64_t grain, tn_run_function function, void *argument);

/* The operands' addresses, and the index on each axis, of one element. */
void tn_iteration_locate(const tn_iteration *iteration, void *const *data, int64_t element,
                         char **addresses, int64_t index[TN_MAX_RANK]);

#endif
