/* What back ends and other operators need of Gather, GatherElements and GatherND. */
#ifndef TN_OPS_GATHER_H
#define TN_OPS_GATHER_H

#include "graph/op.h"

typedef struct tn_gather_params {
    int64_t axis;       /* may be negative; not for GatherND */
    int64_t batch_dims; /* only for GatherND */
} tn_gather_params;

/* Checks that input 1 has the shape of indices that pick elements of input 0 along an axis. */
tn_status tn_require_element_indices(const tn_call *call, int64_t along);

/* The shape of what GatherND picks. It is left as it is if its rank is not known. */
tn_status tn_picked_slices_shape(const tn_tensor_desc *x, const tn_tensor_desc *indices, int batch,
                                 tn_tensor_desc *picked);

/* Fails for an index that is out of range. */
tn_status tn_refuse_index(int64_t index, int axis, int64_t size);

/* The shape of Gather's result. The axis may be negative. */
tn_status tn_gather_shape(const tn_tensor_desc *x, const tn_tensor_desc *indices, int64_t axis,
                          tn_tensor_desc *y);

/* Turns an index in [-size, size) into one in [0, size). */
tn_status tn_normalize_index(int64_t *index, int axis, int64_t size);

#endif
