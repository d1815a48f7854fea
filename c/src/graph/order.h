/* Sorting items so that each comes after those that it needs. */
#ifndef TN_GRAPH_ORDER_H
#define TN_GRAPH_ORDER_H

#include "base/memory.h"

typedef struct tn_dependencies {
    tn_region *region; /* holds the lists and the result */
    size_t count;
    struct tn_dependency_list *lists;
} tn_dependencies;

tn_status tn_dependencies_init(tn_dependencies *dependencies, tn_region *region, size_t count);
tn_status tn_dependencies_add(tn_dependencies *dependencies, size_t item, size_t needed);

/* Gives all the items in `order`. An item moves only to come before one that needs it. If there is
 * a cycle, it fails with TN_INVALID_MODEL and gives an item on it. Call it once. */
tn_status tn_dependencies_sort(tn_dependencies *dependencies, size_t **order, size_t *on_cycle);

#endif
