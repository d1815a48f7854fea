/* What the rewrites need of the operators on sequences. */
#ifndef TN_OPS_SEQUENCE_H
#define TN_OPS_SEQUENCE_H

#include "graph/graph.h"

/* Turns a position, which may count from the end, into an index below `length` or, where a tensor
 * `is_inserted`, up to it. `position` has its data, or is null for the last such index. */
tn_status tn_sequence_index(const tn_tensor_desc *position, int64_t length, bool is_inserted,
                            int64_t *index);

#endif
