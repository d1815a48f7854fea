/* A piece of a runner's memory that is reused from run to run. */
#ifndef TN_EXEC_BLOCK_H
#define TN_EXEC_BLOCK_H

#include "exec/target.h"

/* A zeroed one is empty. */
typedef struct tn_block {
    void *data;
    size_t bytes;
    bool on_device;
} tn_block;

/* Makes it hold at least `bytes`. The contents are lost if it moves. */
tn_status tn_block_reserve(tn_block *block, const tn_target *target, bool on_device, size_t bytes);

void tn_block_free(tn_block *block, const tn_target *target);

#endif
