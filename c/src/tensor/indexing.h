/* Addressing the elements of a strided tensor. */
#ifndef TN_TENSOR_INDEXING_H
#define TN_TENSOR_INDEXING_H

#include "tensor/layout.h"

#include <string.h>

/* The address that is `offset` elements from the tensor's data. */
static inline char *tn_desc_element(const tn_tensor_desc *desc, int64_t offset) {
    return (char *)desc->data + offset * (int64_t)tn_dtype_size(desc->dtype);
}

/* The offset, in elements, of position `index` when the axes from `begin` up to `end` are counted
 * through in row-major order. The index is below the product of their sizes. */
static inline int64_t tn_desc_offset(const tn_tensor_desc *desc, int begin, int end,
                                     int64_t index) {
    int64_t offset = 0;
    for (int axis = end - 1; axis > begin && index != 0; axis--) {
        offset += index % desc->shape[axis] * desc->strides[axis];
        index /= desc->shape[axis];
    }
    return begin < end ? offset + index * desc->strides[begin] : 0;
}

/* The element of an i32 or i64 tensor on the host that is `offset` elements from its start. */
static inline int64_t tn_read_index(const tn_tensor_desc *desc, int64_t offset) {
    return desc->dtype == TN_I64 ? ((const int64_t *)desc->data)[offset]
                                 : ((const int32_t *)desc->data)[offset];
}

/* Keeps `length` positions of one axis, from `start` on. Neither tensor is empty. */
static inline void tn_desc_narrow(tn_tensor_desc *desc, int axis, int64_t start, int64_t length) {
    desc->data = tn_desc_element(desc, start * desc->strides[axis]);
    desc->shape[axis] = length;
}

/* Leaves out an axis, which shows its first position. */
static inline void tn_desc_remove_axis(tn_tensor_desc *desc, int axis) {
    desc->rank--;
    for (; axis < desc->rank; axis++) {
        desc->shape[axis] = desc->shape[axis + 1];
        desc->strides[axis] = desc->strides[axis + 1];
    }
}

/* Shows one axis of a tensor that is not empty from its end. */
static inline void tn_desc_reverse(tn_tensor_desc *desc, int axis) {
    desc->data = tn_desc_element(desc, (desc->shape[axis] - 1) * desc->strides[axis]);
    desc->strides[axis] = -desc->strides[axis];
}

/* With a size that the compiler knows, a single element is a load and a store. */
static inline void tn_copy_block(char *to, const char *from, size_t bytes) {
    switch (bytes) {
    case 1:
        *to = *from;
        break;
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    default:
        memcpy(to, from, bytes);
    }
}

#endif
