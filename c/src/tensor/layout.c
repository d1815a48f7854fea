#include "tensor/layout.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static tn_status check_rank(int32_t rank) {
    if (rank < 0 || rank > TN_MAX_RANK) {
        return TN_FAIL(rank < 0 ? TN_INVALID_ARGUMENT : TN_LIMIT_EXCEEDED,
                       "the rank is %d; expected 0 to %d", (int)rank, TN_MAX_RANK);
    }
    return TN_OK;
}

tn_status tn_desc_check_shape(const tn_tensor_desc *desc) {
    int64_t bytes = (int64_t)tn_dtype_size(desc->dtype);
    if (tn_dtype_is_nibble(desc->dtype)) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "%s is supported only for the initializers of GatherBlockQuantized",
                       tn_dtype_name(desc->dtype));
    }
    if (bytes == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%d is not an element type", (int)desc->dtype);
    }
    TN_TRY(check_rank(desc->rank));
    for (int axis = 0; axis < desc->rank; axis++) {
        int64_t size = desc->shape[axis];
        if (size < 0) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "axis %d has the negative size %" PRId64, axis,
                           size);
        }
        if (!tn_i64_mul(bytes, tn_max(size, 1), &bytes) || bytes > TN_MAX_TENSOR_BYTES ||
            (uint64_t)bytes > SIZE_MAX / 2) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "%s is too large: the limit is %" PRId64 " bytes",
                           tn_desc_format(desc).text, TN_MAX_TENSOR_BYTES);
        }
    }
    return TN_OK;
}

tn_status tn_desc_check(const tn_tensor_desc *desc) {
    if (!desc) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the tensor descriptor is null");
    }
    TN_TRY(tn_desc_check_shape(desc));
    if (tn_desc_count(desc) == 0) {
        return TN_OK;
    }
    if (!desc->data) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%s has a null data pointer",
                       tn_desc_format(desc).text);
    }
    int64_t size = (int64_t)tn_dtype_size(desc->dtype);
    int64_t room = TN_MAX_TENSOR_BYTES - size;
    for (int axis = 0; axis < desc->rank; axis++) {
        int64_t reach;
        if (!tn_i64_mul(desc->strides[axis], (desc->shape[axis] - 1) * size, &reach) ||
            reach > room || reach < -room) {
            return TN_FAIL(TN_LIMIT_EXCEEDED, "the strides of %s span more than %" PRId64 " bytes",
                           tn_desc_format(desc).text, TN_MAX_TENSOR_BYTES);
        }
        room -= llabs(reach);
    }
    return TN_OK;
}

int64_t tn_desc_extent(const tn_tensor_desc *desc, int begin, int end) {
    int64_t product = 1;
    for (int axis = begin; axis < end; axis++) {
        product *= desc->shape[axis];
    }
    return product;
}

int64_t tn_desc_count(const tn_tensor_desc *desc) {
    return tn_desc_extent(desc, 0, desc->rank);
}

size_t tn_desc_bytes(const tn_tensor_desc *desc) {
    size_t count = (size_t)tn_desc_count(desc);
    return tn_dtype_is_nibble(desc->dtype) ? (count + 1) / 2 : count * tn_dtype_size(desc->dtype);
}

void tn_desc_span(const tn_tensor_desc *desc, int64_t *low, int64_t *high) {
    *low = *high = 0;
    if (tn_desc_count(desc) == 0) {
        return;
    }
    int64_t size = (int64_t)tn_dtype_size(desc->dtype);
    *high = size;
    for (int axis = 0; axis < desc->rank; axis++) {
        int64_t reach = (desc->shape[axis] - 1) * size * desc->strides[axis];
        *(reach < 0 ? low : high) += reach;
    }
}

bool tn_desc_spans_overlap(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    int64_t a_low;
    int64_t a_high;
    int64_t b_low;
    int64_t b_high;
    tn_desc_span(a, &a_low, &a_high);
    tn_desc_span(b, &b_low, &b_high);
    int64_t distance = (intptr_t)((uintptr_t)b->data - (uintptr_t)a->data);
    return a_high > 0 && b_high > 0 && distance < a_high - b_low && distance > a_low - b_high;
}

bool tn_desc_same_shape(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++) {
        same = a->shape[axis] == b->shape[axis];
    }
    return same;
}

bool tn_desc_same_strides(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != 1 && a->strides[axis] != b->strides[axis]) {
            return tn_desc_count(a) == 0;
        }
    }
    return true;
}

void tn_desc_memory_order(const tn_tensor_desc *desc, int order[TN_MAX_RANK]) {
    int slots[TN_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < desc->rank; axis++) {
        order[axis] = axis;
        if (desc->shape[axis] <= 1 || desc->strides[axis] == 0) {
            continue;
        }
        slots[count] = axis;
        int at = count++;
        /* Negated magnitudes cannot overflow, even for the unchecked strides of an empty tensor. */
        int64_t key = desc->strides[axis] > 0 ? -desc->strides[axis] : desc->strides[axis];
        for (; at > 0; at--) {
            int64_t before = desc->strides[order[slots[at - 1]]];
            if ((before > 0 ? -before : before) <= key) {
                break;
            }
            order[slots[at]] = order[slots[at - 1]];
        }
        order[slots[at]] = axis;
    }
}

static const int row_major[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

static void channels_last_order(int rank, int order[TN_MAX_RANK]) {
    order[0] = 0;
    for (int i = 1; i < rank; i++) {
        order[i] = i + 1 < rank ? i + 1 : 1;
    }
}

static bool is_dense_in_order(const tn_tensor_desc *desc, const int *order) {
    int64_t expected = 1;
    for (int i = desc->rank - 1; i >= 0; i--) {
        int axis = order[i];
        if (desc->shape[axis] != 1 && desc->strides[axis] != expected) {
            return tn_desc_count(desc) == 0;
        }
        expected *= desc->shape[axis];
    }
    return true;
}

static void set_dense_in_order(tn_tensor_desc *desc, const int *order) {
    int64_t stride = 1;
    for (int i = desc->rank - 1; i >= 0; i--) {
        desc->strides[order[i]] = stride;
        stride *= tn_max(desc->shape[order[i]], 1);
    }
}

bool tn_desc_is_contiguous(const tn_tensor_desc *desc) {
    return is_dense_in_order(desc, row_major);
}

bool tn_desc_is_channels_last(const tn_tensor_desc *desc) {
    int order[TN_MAX_RANK];
    channels_last_order(desc->rank, order);
    return is_dense_in_order(desc, order);
}

bool tn_desc_is_dense(const tn_tensor_desc *desc) {
    int order[TN_MAX_RANK];
    tn_desc_memory_order(desc, order);
    return is_dense_in_order(desc, order);
}

bool tn_desc_may_overlap_itself(const tn_tensor_desc *desc) {
    if (tn_desc_count(desc) == 0) {
        return false;
    }
    int order[TN_MAX_RANK];
    tn_desc_memory_order(desc, order);
    int64_t reach = 0;
    for (int i = desc->rank - 1; i >= 0; i--) {
        int axis = order[i];
        if (desc->shape[axis] > 1) {
            int64_t step = llabs(desc->strides[axis]);
            if (step <= reach) {
                return true;
            }
            reach += step * (desc->shape[axis] - 1);
        }
    }
    return false;
}

void tn_desc_set_contiguous(tn_tensor_desc *desc) {
    set_dense_in_order(desc, row_major);
}

void tn_desc_set_channels_last(tn_tensor_desc *desc) {
    int order[TN_MAX_RANK];
    channels_last_order(desc->rank, order);
    set_dense_in_order(desc, order);
}

void tn_desc_set_dense_like(tn_tensor_desc *desc, const tn_tensor_desc *like) {
    int order[TN_MAX_RANK] = {0};
    tn_desc_memory_order(like, order);
    set_dense_in_order(desc, order);
}

tn_status tn_desc_set_shape(tn_tensor_desc *desc, int32_t rank, const int64_t *shape) {
    TN_TRY(check_rank(rank));
    if (rank > 0 && !shape) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the shape is null, but the rank is %d", (int)rank);
    }
    desc->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        desc->shape[axis] = shape[axis];
    }
    TN_TRY(tn_desc_check_shape(desc));
    tn_desc_set_contiguous(desc);
    return TN_OK;
}

bool tn_desc_reshape_view(const tn_tensor_desc *source, tn_tensor_desc *view) {
    if (tn_desc_is_contiguous(source)) {
        tn_desc_set_contiguous(view);
        return true;
    }
    /* From the inside out, each axis of the view is cut from a run of evenly spaced elements. */
    int next = source->rank - 1;
    int64_t run = 1;
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        int64_t size = view->shape[axis];
        for (; run % size != 0; next--) {
            if (next < 0) {
                return false;
            }
            if (run == 1) {
                stride = source->strides[next];
            } else if (source->shape[next] != 1 && source->strides[next] != run * stride) {
                return false;
            }
            run *= source->shape[next];
        }
        view->strides[axis] = stride;
        stride *= size;
        run /= size;
    }
    return true;
}

tn_tensor_desc tn_desc_broadcast(const tn_tensor_desc *source, const tn_tensor_desc *like) {
    tn_tensor_desc result = *source;
    result.rank = like->rank;
    for (int axis = 0; axis < like->rank; axis++) {
        int own = axis - (like->rank - source->rank);
        bool kept = own >= 0 && source->shape[own] == like->shape[axis];
        result.shape[axis] = like->shape[axis];
        result.strides[axis] = kept ? source->strides[own] : 0;
    }
    return result;
}

tn_desc_text tn_desc_format(const tn_tensor_desc *desc) {
    /* Eight sizes of 19 digits fit. */
    tn_desc_text out;
    bool ranked = desc->rank >= 0 && desc->rank <= TN_MAX_RANK;
    int used = snprintf(out.text, sizeof out.text, "%s[%s", tn_dtype_name(desc->dtype),
                        ranked ? "" : "...");
    for (int axis = 0; ranked && axis < desc->rank; axis++) {
        const char *comma = axis > 0 ? ", " : "";
        char *end = out.text + used;
        size_t room = sizeof out.text - (size_t)used;
        used += desc->shape[axis] < 0 ? snprintf(end, room, "%s?", comma)
                                      : snprintf(end, room, "%s%" PRId64, comma, desc->shape[axis]);
    }
    out.text[used] = ']';
    out.text[used + 1] = '\0';
    return out;
}
