/* Packing a model's weights when it is compiled. */
#ifndef TN_EXEC_WEIGHTS_H
#define TN_EXEC_WEIGHTS_H

#include "exec/target.h"

/* Calls the algorithms' `pack` hooks, and frees each original as soon as nothing needs it. */
tn_status tn_pack_weights(tn_graph *graph, const tn_target *target);

#endif
