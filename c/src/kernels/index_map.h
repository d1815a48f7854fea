/* The offset of the i-th item of a strided array with several axes. */
#ifndef TN_KERNELS_INDEX_MAP_H
#define TN_KERNELS_INDEX_MAP_H

#include "tenon/tensor.h"

/* The last axis varies fastest. A zeroed one maps everything to 0. */
typedef struct tn_index_map {
    int rank;
    int64_t sizes[TN_MAX_RANK];
    int64_t strides[TN_MAX_RANK];
} tn_index_map;

/* Adds a faster axis, merging it with the last one if their strides allow. */
static inline void tn_index_map_append(tn_index_map *map, int64_t size, int64_t stride) {
    if (size == 1) {
        return;
    }
    if (map->rank == 0 || map->strides[map->rank - 1] != size * stride) {
        map->sizes[map->rank++] = 1;
    }
    map->sizes[map->rank - 1] *= size;
    map->strides[map->rank - 1] = stride;
}

static inline tn_index_map tn_index_map_linear(int64_t size, int64_t stride) {
    return (tn_index_map){1, {size}, {stride}};
}

static inline int64_t tn_index_map_offset(const tn_index_map *map, int64_t index) {
    int64_t offset = 0;
    for (int axis = map->rank - 1; axis > 0; axis--) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): no rank is above a tensor's
        offset += index % map->sizes[axis] * map->strides[axis];
        index /= map->sizes[axis];
    }
    return offset + index * map->strides[0];
}

/* Gives the offsets of one index after another. They are a step apart while any are left along the
 * last axis. */
typedef struct tn_index_walk {
    const tn_index_map *map;
    int64_t index;
    int64_t offset;
    int64_t left;
    int64_t step;
} tn_index_walk;

static inline tn_index_walk tn_index_walk_from(const tn_index_map *map, int64_t index) {
    return (tn_index_walk){map, index, 0, 0, map->strides[map->rank > 0 ? map->rank - 1 : 0]};
}

static inline int64_t tn_index_walk_next(tn_index_walk *walk) {
    if (__builtin_expect(walk->left == 0, 0)) {
        const int axis = walk->map->rank - 1;
        walk->offset = tn_index_map_offset(walk->map, walk->index);
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): as above
        const int64_t size = axis > 0 ? walk->map->sizes[axis] : INT64_MAX / 2;
        walk->left = size - walk->index % size;
        walk->index += walk->left;
    }
    walk->left--;
    walk->offset += walk->step;
    return walk->offset - walk->step;
}

#endif
