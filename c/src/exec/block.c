#include "exec/block.h"

tn_status tn_block_reserve(tn_block *block, const tn_target *target, bool on_device, size_t bytes) {
    if (bytes <= block->bytes && (on_device == block->on_device || bytes == 0)) {
        return TN_OK;
    }
    /* Inputs that grow a little on each run, as a sequence does, should seldom move it. */
    if (block->data && bytes - block->bytes < block->bytes / 4 &&
        block->bytes / 2 < (size_t)tn_budget_room()) {
        bytes = block->bytes + block->bytes / 4;
    }
    tn_block_free(block, target);
    void *data = NULL;
    if (on_device) {
        const tn_driver *driver = target->driver;
        TN_TRY(driver->functions->allocate(driver->self, target->stream, bytes, &data));
    } else {
        data = tn_allocate(bytes);
        if (!data) {
            return TN_OUT_OF_MEMORY;
        }
    }
    *block = (tn_block){data, bytes, on_device};
    return TN_OK;
}

void tn_block_free(tn_block *block, const tn_target *target) {
    if (block->on_device) {
        target->driver->functions->deallocate(target->driver->self, target->stream, block->data);
    } else {
        tn_free(block->data);
    }
    *block = (tn_block){0};
}
