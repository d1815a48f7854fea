#include "exec/arena_layout.h"

#include "base/checked.h"

#include <string.h>

typedef struct tn_arena_gap {
    size_t begin;
    size_t end;
} gap;

/* Never zero, so that every block has an address inside the arena. */
static size_t padded(size_t bytes) {
    return (bytes / TN_ALIGNMENT + 1) * TN_ALIGNMENT;
}

static void remove_gap(tn_arena_layout *layout, size_t index) {
    layout->gap_count--;
    memmove(&layout->gaps[index], &layout->gaps[index + 1],
            (layout->gap_count - index) * sizeof(gap));
}

tn_status tn_arena_take(tn_arena_layout *layout, size_t bytes, size_t *offset) {
    size_t size = padded(bytes);
    gap *best = NULL;
    for (size_t i = 0; i < layout->gap_count; i++) {
        gap *candidate = &layout->gaps[i];
        size_t room = candidate->end - candidate->begin;
        if ((layout->by_size ? room == size : room >= size) &&
            (!best || room < best->end - best->begin)) {
            best = candidate;
        }
    }
    if (best) {
        *offset = best->begin;
        best->begin += size;
        if (best->begin == best->end) {
            remove_gap(layout, (size_t)(best - layout->gaps));
        }
        return TN_OK;
    }
    *offset = layout->size;
    if (!layout->by_size && layout->gap_count > 0 &&
        layout->gaps[layout->gap_count - 1].end == layout->size) {
        *offset = layout->gaps[--layout->gap_count].begin;
    }
    if (size < bytes || !tn_size_add(*offset, size, &layout->size)) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the intermediate values do not fit in memory");
    }
    return TN_OK;
}

tn_status tn_arena_give_back(tn_arena_layout *layout, size_t bytes, size_t offset) {
    gap freed = {offset, offset + padded(bytes)};
    size_t index = layout->gap_count;
    while (index > 0 && layout->gaps[index - 1].begin > offset) {
        index--;
    }
    if (!layout->by_size && index < layout->gap_count && layout->gaps[index].begin == freed.end) {
        freed.end = layout->gaps[index].end;
        remove_gap(layout, index);
    }
    if (!layout->by_size && index > 0 && layout->gaps[index - 1].end == freed.begin) {
        layout->gaps[index - 1].end = freed.end;
        return TN_OK;
    }
    if (layout->gap_count == layout->gap_room) {
        layout->gaps =
            tn_region_grow(layout->region, layout->gaps, layout->gap_room++, sizeof(gap));
        if (!layout->gaps) {
            return TN_OUT_OF_MEMORY;
        }
    }
    memmove(&layout->gaps[index + 1], &layout->gaps[index],
            (layout->gap_count++ - index) * sizeof(gap));
    layout->gaps[index] = freed;
    return TN_OK;
}
