/* Choosing offsets in an arena for blocks that come and go in a known order. */
#ifndef TN_EXEC_ARENA_LAYOUT_H
#define TN_EXEC_ARENA_LAYOUT_H

#include "base/memory.h"

/* A zeroed one, with a region, is empty. */
typedef struct tn_arena_layout {
    tn_region *region;
    /* Memory is used again only for a block of the same size. */
    bool by_size;
    struct tn_arena_gap *gaps; /* in order of offset */
    size_t gap_count;
    size_t gap_room;
    size_t size; /* what the arena needs so far */
} tn_arena_layout;

tn_status tn_arena_take(tn_arena_layout *layout, size_t bytes, size_t *offset);
tn_status tn_arena_give_back(tn_arena_layout *layout, size_t bytes, size_t offset);

#endif
