#include "allocation.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_long allocations_left;

static void *allocate_while_allowed(size_t bytes) {
    return allocations_left-- > 0 ? malloc(bytes) : NULL;
}

void ration_allocations(long allowed) {
    static const tn_allocator rationed = {allocate_while_allowed, free};
    allocations_left = allowed;
    tn_set_allocator(&rationed);
}

void end_rationing(void) {
    tn_set_allocator(NULL);
}
