/* The input is copied into the output once. That region then grows axis by axis, each border being
 * a strided copy of what is already there. */
#include "kernels/pad.h"

#include "base/checked.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

typedef struct padding {
    const tn_threads *threads;
    tn_border border;
    const void *value;
} padding;

static tn_tensor_desc repeat_value(tn_tensor_desc like, const void *value) {
    like.data = (void *)value;
    memset(like.strides, 0, sizeof like.strides);
    return like;
}

void tn_fill(const tn_threads *threads, const tn_tensor_desc *y, const void *value) {
    tn_tensor_desc repeated = repeat_value(*y, value);
    tn_relayout(threads, y, &repeated);
}

/* What comes after the end of one axis of `filled`, for `width` positions or as far as `filled`
 * can tell. In that case it adds a whole number of periods, so the next call may go on from it. */
static tn_tensor_desc continuation(const padding *job, tn_tensor_desc filled, int axis,
                                   int64_t width) {
    int64_t size = filled.shape[axis];
    if (job->border == TN_BORDER_CONSTANT) {
        filled.shape[axis] = width;
        return repeat_value(filled, job->value);
    }
    if (job->border == TN_BORDER_EDGE || size == 1) {
        tn_desc_narrow(&filled, axis, size - 1, width);
        filled.strides[axis] = 0;
    } else if (job->border == TN_BORDER_REFLECT) {
        tn_desc_reverse(&filled, axis);
        tn_desc_narrow(&filled, axis, 1, tn_min(width, size - 1));
    } else {
        filled.shape[axis] = tn_min(width, size);
    }
    return filled;
}

/* Fills `width` positions past the end of one axis of `filled`. */
static void extend(const padding *job, tn_tensor_desc filled, int axis, int64_t width) {
    while (width > 0) {
        tn_tensor_desc from = continuation(job, filled, axis, width);
        tn_tensor_desc to = filled;
        tn_desc_narrow(&to, axis, filled.shape[axis], from.shape[axis]);
        if (to.strides[axis] < 0) {
            /* Writing forwards lets the copy move whole runs. */
            tn_desc_reverse(&to, axis);
            tn_desc_reverse(&from, axis);
        }
        tn_relayout(job->threads, &to, &from);
        filled.shape[axis] += to.shape[axis];
        width -= to.shape[axis];
    }
}

void tn_pad(const tn_threads *threads, const tn_tensor_desc *y, const tn_tensor_desc *x,
            const int64_t *before, tn_border border, const void *value) {
    padding job = {threads, border, value};
    tn_tensor_desc filled = *y;
    for (int axis = 0; axis < y->rank; axis++) {
        tn_desc_narrow(&filled, axis, before[axis], x->shape[axis]);
    }
    tn_relayout(threads, &filled, x);
    for (int axis = y->rank; axis-- > 0;) {
        extend(&job, filled, axis, y->shape[axis] - before[axis] - x->shape[axis]);
        tn_tensor_desc mirrored = filled;
        tn_desc_reverse(&mirrored, axis);
        extend(&job, mirrored, axis, before[axis]);
        tn_desc_narrow(&filled, axis, -before[axis], y->shape[axis]);
    }
}
