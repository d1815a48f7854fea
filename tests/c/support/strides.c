#include "strides.h"

#include <stdlib.h>
#include <string.h>

tn_tensor_desc random_desc(int64_t max_count) {
    static const tn_dtype types[] = {TN_U8, TN_F16, TN_F32, TN_I64};
    static const int64_t limits[] = {1, 2, 4, 9, 40, 300};
    tn_tensor_desc desc = {.device = {TN_DEVICE_CPU, 0}, .dtype = types[random_int(0, 3)]};
    desc.rank = (int32_t)random_int(0, random_int(0, 1) ? 4 : TN_MAX_RANK);
    for (int axis = 0; axis < desc.rank; axis++) {
        int64_t limit = limits[random_int(0, 5)];
        int64_t size = random_int(1, limit < max_count ? limit : max_count);
        max_count /= size;
        int other = (int)random_int(0, axis);
        desc.shape[axis] = desc.shape[other];
        desc.shape[other] = random_int(0, 60) ? size : 0;
    }
    return desc;
}

size_t randomize_strides(tn_tensor_desc *desc, bool repeats, size_t *start) {
    CHECK(desc->rank >= 0 && desc->rank <= TN_MAX_RANK);
    int order[TN_MAX_RANK] = {0};
    bool permutes = random_int(0, 2) > 0;
    bool regular = random_int(0, 1);
    for (int axis = 0; axis < desc->rank; axis++) {
        int other = permutes ? (int)random_int(0, axis) : axis;
        order[axis] = order[other];
        order[other] = axis;
    }
    int64_t extent = regular || random_int(0, 3) ? 1 : 2;
    int64_t first = 0;
    for (int i = desc->rank - 1; i >= 0; i--) {
        int axis = order[i];
        int64_t size = desc->shape[axis] ? desc->shape[axis] : 1;
        if (repeats && !regular && random_int(0, 4) == 0) {
            desc->strides[axis] = 0;
            continue;
        }
        bool reversed = !regular && random_int(0, 4) == 0;
        desc->strides[axis] = reversed ? -extent : extent;
        first += reversed ? (size - 1) * extent : 0;
        extent = extent * size + (!regular && random_int(0, 3) == 0);
    }
    size_t element_size = tn_dtype_bits(desc->dtype) / 8;
    *start = (size_t)first * element_size;
    return (size_t)extent * element_size;
}

int64_t element_offset(const tn_tensor_desc *desc, int64_t index) {
    CHECK(desc->rank >= 0 && desc->rank <= TN_MAX_RANK);
    int64_t offset = 0;
    for (int axis = desc->rank - 1; axis >= 0; axis--) {
        offset += index % desc->shape[axis] * desc->strides[axis];
        index /= desc->shape[axis];
    }
    return offset;
}

void copy_elements(const tn_tensor_desc *destination, const tn_tensor_desc *source) {
    int64_t size = (int64_t)tn_dtype_bits(source->dtype) / 8;
    int64_t count = 1;
    for (int axis = 0; axis < source->rank; axis++) {
        count *= source->shape[axis];
    }
    for (int64_t i = 0; i < count; i++) {
        memcpy((char *)destination->data + element_offset(destination, i) * size,
               (char *)source->data + element_offset(source, i) * size, (size_t)size);
    }
}

unsigned char *random_bytes(size_t count) {
    unsigned char *bytes = malloc(count);
    CHECK(bytes);
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (unsigned char)random_int(0, 255);
    }
    return bytes;
}
