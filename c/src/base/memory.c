#include "base/memory.h"

#include "base/checked.h"
#include "base/system.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Slack inside a block is poisoned, so that AddressSanitizer sees the exact bounds. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define POISONS_SLACK
#endif
#endif
#if defined(POISONS_SLACK) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#endif

#define HUGE_PAGE ((size_t)2 << 20)
#define REGION_ALIGNMENT 16
#define FIRST_BLOCK ((size_t)896)
#define LARGEST_BLOCK ((size_t)256 << 10)
#define FIRST_CAPACITY 4

/* Lies just before the aligned memory. Padding a plain malloc is several times cheaper than
 * aligned_alloc, which bypasses the per-thread caches of common C libraries. */
typedef struct header {
    void *block;
    void (*free)(void *memory);
    size_t bytes;
} header;

struct tn_region_block {
    _Alignas(REGION_ALIGNMENT) struct tn_region_block *previous;
    size_t bytes;
};

static const tn_allocator system_allocator = {malloc, free};
static _Atomic(const tn_allocator *) current_allocator = &system_allocator;

static _Thread_local tn_budget *current_budget;

tn_budget *tn_set_budget(tn_budget *budget) {
    tn_budget *previous = current_budget;
    current_budget = budget;
    return previous;
}

int64_t tn_budget_room(void) {
    const tn_budget *budget = current_budget;
    return budget ? budget->limit - tn_min(tn_max(budget->used, 0), budget->limit) : INT64_MAX;
}

void tn_set_allocator(const tn_allocator *allocator) {
    atomic_store(&current_allocator, allocator ? allocator : &system_allocator);
}

void *tn_allocate(size_t bytes) {
    const tn_allocator *allocator = atomic_load_explicit(&current_allocator, memory_order_acquire);
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : TN_ALIGNMENT;
    tn_budget *budget = current_budget;
    if (budget && bytes > (size_t)tn_budget_room()) {
        budget->exceeded = true;
        tn_error_set("%zu more bytes would take the run past its memory limit of %" PRId64
                     "; the model's option memory_limit sets that",
                     bytes, budget->limit);
        return NULL;
    }
    size_t padded = bytes + sizeof(header) + alignment;
    char *block = bytes <= (size_t)PTRDIFF_MAX / 2 ? allocator->allocate(padded) : NULL;
    if (!block) {
        tn_error_set("out of memory: could not allocate %zu bytes", bytes);
        return NULL;
    }
    char *memory = block + sizeof(header);
    memory += -(uintptr_t)memory & (alignment - 1);
    ((header *)memory)[-1] = (header){block, allocator->free, bytes};
    if (budget) {
        budget->used += (int64_t)bytes;
    }
    if (alignment == HUGE_PAGE) {
        tn_advise_huge_pages(memory, bytes & ~(HUGE_PAGE - 1));
    }
    ASAN_POISON_MEMORY_REGION(block, padded);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

static bool array_bytes(size_t count, size_t item_size, size_t *bytes) {
    if (!tn_size_mul(count, item_size, bytes) || *bytes > (size_t)PTRDIFF_MAX / 2) {
        tn_error_set("out of memory: could not allocate %zu items of %zu bytes", count, item_size);
        return false;
    }
    return true;
}

void *tn_allocate_zeroed(size_t count, size_t item_size) {
    size_t bytes;
    void *memory = array_bytes(count, item_size, &bytes) ? tn_allocate(bytes) : NULL;
    return memory ? memset(memory, 0, bytes) : NULL;
}

void tn_free(void *memory) {
    if (memory) {
        const header *before = (header *)memory - 1;
        ASAN_UNPOISON_MEMORY_REGION(before, sizeof *before);
        if (current_budget) {
            current_budget->used -= (int64_t)before->bytes;
        }
        before->free(before->block);
    }
}

/* Takes `bytes` from a new block. Blocks double in size. A request that would fill most of one gets
 * its own, and the current block stays in use. */
static char *take_from_new_block(tn_region *region, size_t bytes) {
    size_t usual = region->blocks ? 2 * region->blocks->bytes : FIRST_BLOCK;
    usual = usual < LARGEST_BLOCK ? usual : LARGEST_BLOCK;
    size_t capacity = bytes > usual / 2 ? bytes : usual;
    struct tn_region_block *block = tn_allocate(sizeof *block + capacity);
    if (!block) {
        return NULL;
    }
    *block = (struct tn_region_block){region->blocks, usual};
    region->blocks = block;
    char *memory = (char *)(block + 1);
    ASAN_POISON_MEMORY_REGION(memory, capacity);
    if (capacity - bytes > region->left) {
        region->next = memory + bytes;
        region->left = capacity - bytes;
    }
    return memory;
}

void *tn_region_allocate(tn_region *region, size_t count, size_t item_size) {
    size_t bytes;
    if (!array_bytes(count, item_size, &bytes)) {
        return NULL;
    }
    size_t taken = (size_t)tn_round_up(tn_max((int64_t)bytes, 1), REGION_ALIGNMENT);
    char *memory = region->next;
    if (taken <= region->left) {
        region->next += taken;
        region->left -= taken;
    } else {
        memory = take_from_new_block(region, taken);
    }
    if (!memory) {
        return NULL;
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memset(memory, 0, bytes);
}

/* Room for `capacity` items, of which the first `count` are copied. */
static void *copy_into_room(tn_region *region, const void *items, size_t count, size_t capacity,
                            size_t item_size) {
    void *copy = tn_region_allocate(region, capacity, item_size);
    if (copy && count > 0 && item_size > 0) {
        memcpy(copy, items, count * item_size);
    }
    return copy;
}

void *tn_region_copy(tn_region *region, const void *items, size_t count, size_t item_size) {
    return copy_into_room(region, items, count, count, item_size);
}

char *tn_region_text(tn_region *region, const char *text, size_t length) {
    return copy_into_room(region, text, length, length + 1, 1);
}

void *tn_region_grow(tn_region *region, void *items, size_t count, size_t item_size) {
    if (!items) {
        return tn_region_allocate(region, FIRST_CAPACITY, item_size);
    }
    bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;
    return full ? copy_into_room(region, items, count, 2 * count, item_size) : items;
}

void tn_region_free(tn_region *region) {
    /* The region may itself lie in one of its blocks. */
    struct tn_region_block *block = region->blocks;
    *region = (tn_region){0};
    while (block) {
        struct tn_region_block *previous = block->previous;
        tn_free(block);
        block = previous;
    }
}
