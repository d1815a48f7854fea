/* One call of one algorithm on memory that the caller supplies, outside any plan. */
#ifndef TN_EXEC_EAGER_H
#define TN_EXEC_EAGER_H

#include "exec/target.h"

/* A zeroed one is empty. */
typedef struct tn_eager {
    tn_region region;
    const tn_algorithm *algorithm;
    tn_call call;
    /* Per input and then per output: where in the workspace its copy in the algorithm's layout
     * goes, or SIZE_MAX if it needs none. */
    size_t *staging;
    size_t workspace_size;
} tn_eager;

/* Prepares an inferred call for the target. `outputs` has the layouts that the caller wants, or is
 * null if it takes the algorithm's. Free it also after a failure. */
tn_status tn_eager_prepare(tn_eager *eager, const tn_target *target, const tn_call *given,
                           const tn_tensor_desc *outputs, const tn_algorithm *algorithm);

/* On a device it only queues the work. The workspace may have any alignment. */
tn_status tn_eager_run(tn_eager *eager, const tn_target *target, const tn_tensor_desc *inputs,
                       const tn_tensor_desc *outputs, void *workspace);

/* Leaves it empty. */
void tn_eager_free(tn_eager *eager, const tn_target *target);

#endif
