#include "ops/lines.h"

/* The fewest elements that are worth waking a thread for. */
#define GRAIN 8192

static bool has_axis(unsigned mask, int axis) {
    return (mask >> axis & 1U) != 0;
}

/* Dense strides with the axes in `mask` innermost. */
static void move_axes_last(tn_tensor_desc *x, unsigned mask) {
    int64_t stride = 1;
    for (int masked = 1; masked >= 0; masked--) {
        for (int axis = x->rank - 1; axis >= 0; axis--) {
            if (has_axis(mask, axis) == masked) {
                x->strides[axis] = stride;
                stride *= tn_max(x->shape[axis], 1);
            }
        }
    }
}

tn_lines tn_lines_prepare(tn_tensor_desc *x, unsigned mask) {
    /* An empty tensor may have any strides at all. */
    if (!tn_desc_is_dense(x) || tn_desc_count(x) == 0) {
        tn_tensor_desc given = *x;
        tn_desc_set_dense_like(x, &given);
    }
    int64_t count = 1;
    int64_t length = 1;
    int64_t inner = INT64_MAX;
    int64_t span = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!has_axis(mask, axis)) {
            count *= x->shape[axis];
        } else if (x->shape[axis] != 1) {
            length *= x->shape[axis];
            inner = tn_min(inner, x->strides[axis]);
            span = tn_max(span, x->strides[axis] * x->shape[axis]);
        }
    }
    if (count == 0 || length == 0 || (length > 1 && span != inner * length)) {
        move_axes_last(x, mask);
        return (tn_lines){count, length, 1};
    }
    return length == 1 ? (tn_lines){1, 1, count} : (tn_lines){count / inner, length, inner};
}

void tn_lines_result_shape(tn_tensor_desc *y, const tn_tensor_desc *x, unsigned mask,
                           bool keepdims) {
    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (keepdims || !has_axis(mask, axis)) {
            y->shape[y->rank++] = has_axis(mask, axis) ? 1 : x->shape[axis];
        }
    }
}

void tn_lines_result_strides(tn_tensor_desc *y, const tn_tensor_desc *x, unsigned mask) {
    tn_tensor_desc kept = *y;
    tn_lines_result_shape(&kept, x, mask, true);
    tn_desc_set_dense_like(&kept, x);
    int next = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (y->rank == x->rank || !has_axis(mask, axis)) {
            y->strides[next++] = kept.strides[axis];
        }
    }
}

typedef struct visit {
    const tn_call *call;
    const tn_lines *lines;
    tn_lines_task task;
} visit;

static void visit_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const visit *job = argument;
    int64_t inner = job->lines->inner;
    while (begin < end) {
        int64_t count = inner == 1 ? end - begin : tn_min(end - begin, inner - begin % inner);
        job->task(job->call, begin, tn_line_start(job->lines, begin),
                  (tn_line_block){count, job->lines->length, inner});
        begin += count;
    }
}

void tn_lines_visit(const tn_call *call, const tn_lines *lines, tn_lines_task task) {
    visit job = {call, lines, task};
    int64_t count = lines->outer * lines->inner;
    if (count * lines->length <= GRAIN) {
        visit_range(&job, 0, count, 0);
        return;
    }
    /* Threads that split columns share no cache line. */
    int64_t grain = tn_round_up(tn_ceil_div(GRAIN, lines->length), lines->inner == 1 ? 1 : 64);
    tn_parallel_ranges(call->threads, count, grain, visit_range, &job);
}
