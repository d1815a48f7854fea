/* All of the library's host memory comes from here. A function that returns null has set the
 * error message; its caller returns TN_OUT_OF_MEMORY. */
#ifndef TN_BASE_MEMORY_H
#define TN_BASE_MEMORY_H

#include "base/error.h"

#define TN_ALIGNMENT 64

/* Aligned to TN_ALIGNMENT and uninitialized. A size of zero gives a valid pointer. */
void *tn_allocate(size_t bytes);
void *tn_allocate_zeroed(size_t count, size_t item_size);
void tn_free(void *memory);

/* Bounds what one thread allocates for a while. What it frees meanwhile makes room again. */
typedef struct tn_budget {
    int64_t limit;
    int64_t used;
    bool exceeded; /* it has refused an allocation */
} tn_budget;

/* Puts the calling thread on this budget, or on none. Gives the one that it was on. */
tn_budget *tn_set_budget(tn_budget *budget);

/* What the calling thread may still allocate. */
int64_t tn_budget_room(void);

/* Stands in for malloc and free, so that tests can count or fail allocations. */
typedef struct tn_allocator {
    void *(*allocate)(size_t bytes);
    void (*free)(void *memory);
} tn_allocator;

/* Null restores malloc. Each block goes back to the allocator that it came from. */
void tn_set_allocator(const tn_allocator *allocator);

/* Many small allocations that are freed together. A zeroed region is empty. */
typedef struct tn_region {
    struct tn_region_block *blocks;
    char *next;
    size_t left;
} tn_region;

/* Zeroed, and aligned to 16 bytes. A count of zero gives a valid pointer. */
void *tn_region_allocate(tn_region *region, size_t count, size_t item_size);
void *tn_region_copy(tn_region *region, const void *items, size_t count, size_t item_size);
char *tn_region_text(tn_region *region, const char *text, size_t length);
void tn_region_free(tn_region *region);

/* Returns an array with room for one more than the `count` items in `items`, moving them if it
 * must. `items` is null or came from this function: capacities are powers of two. */
void *tn_region_grow(tn_region *region, void *items, size_t count, size_t item_size);

#endif
