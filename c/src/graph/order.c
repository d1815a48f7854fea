#include "graph/order.h"

typedef struct tn_dependency_list {
    size_t *needed;
    size_t count;
    size_t next; /* the first that the sort has not looked at */
    enum {
        UNSEEN,
        OPEN,
        PLACED
    } state;
} tn_dependency_list;

tn_status tn_dependencies_init(tn_dependencies *dependencies, tn_region *region, size_t count) {
    *dependencies = (tn_dependencies){
        region, count, tn_region_allocate(region, count, sizeof(tn_dependency_list))};
    return dependencies->lists ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_dependencies_add(tn_dependencies *dependencies, size_t item, size_t needed) {
    tn_dependency_list *list = &dependencies->lists[item];
    size_t *grown = tn_region_grow(dependencies->region, list->needed, list->count, sizeof(size_t));
    if (!grown) {
        return TN_OUT_OF_MEMORY;
    }
    list->needed = grown;
    list->needed[list->count++] = needed;
    return TN_OK;
}

/* A depth-first search with its own stack, since a chain may be as long as the graph. */
tn_status tn_dependencies_sort(tn_dependencies *dependencies, size_t **order, size_t *on_cycle) {
    tn_dependency_list *lists = dependencies->lists;
    size_t *stack = tn_region_allocate(dependencies->region, dependencies->count, sizeof(size_t));
    *order = tn_region_allocate(dependencies->region, dependencies->count, sizeof(size_t));
    if (!stack || !*order) {
        return TN_OUT_OF_MEMORY;
    }
    size_t placed = 0;
    for (size_t start = 0; start < dependencies->count; start++) {
        if (lists[start].state != UNSEEN) {
            continue;
        }
        size_t depth = 0;
        stack[depth++] = start;
        while (depth > 0) {
            tn_dependency_list *list = &lists[stack[depth - 1]];
            list->state = OPEN;
            if (list->next == list->count) {
                list->state = PLACED;
                (*order)[placed++] = stack[--depth];
                continue;
            }
            size_t needed = list->needed[list->next++];
            if (lists[needed].state == OPEN) {
                *on_cycle = needed;
                return TN_FAIL(TN_INVALID_MODEL, "it needs its own output: the graph has a cycle");
            }
            if (lists[needed].state == UNSEEN) {
                stack[depth++] = needed;
            }
        }
    }
    return TN_OK;
}
