/* Reference counts that any thread may change. */
#ifndef TN_BASE_REFERENCES_H
#define TN_BASE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

static inline void tn_reference_add(atomic_size_t *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* True if that was the last, and then the count is unspecified. A sole owner races with nobody, and
 * so needs no locked instruction. */
static inline bool tn_reference_drop(atomic_size_t *count) {
    return atomic_load_explicit(count, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
