#include "exec/steps.h"

tn_status tn_cancellation_create(tn_cancellation **cancellation) {
    if (!cancellation) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the pointer for the cancellation is null");
    }
    *cancellation = tn_allocate(sizeof **cancellation);
    if (!*cancellation) {
        return TN_OUT_OF_MEMORY;
    }
    atomic_init(&(*cancellation)->references, 1);
    atomic_init(&(*cancellation)->cancelled, false);
    return TN_OK;
}

void tn_cancellation_cancel(tn_cancellation *cancellation) {
    if (cancellation) {
        atomic_store(&cancellation->cancelled, true);
    }
}

void tn_cancellation_retain(tn_cancellation *cancellation) {
    if (cancellation) {
        atomic_fetch_add(&cancellation->references, 1);
    }
}

void tn_cancellation_release(tn_cancellation *cancellation) {
    if (cancellation && atomic_fetch_sub(&cancellation->references, 1) == 1) {
        tn_free(cancellation);
    }
}
