#include "kernels/gather.h"

#include "base/checked.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

enum {
    GRAIN_BYTES = 1 << 16
};

static inline int64_t position(const tn_tensor_desc *indices, int64_t i, int64_t size) {
    int64_t index = tn_read_index(indices, i);
    return index < 0 ? index + size : index;
}

/* Cuts y into blocks of `block` elements, and shares them out. */
static void for_blocks(const tn_threads *threads, tn_gather_job *job, int64_t block,
                       tn_range_function task) {
    int64_t bytes = block * (int64_t)tn_dtype_size(job->y->dtype);
    tn_parallel_ranges(threads, tn_desc_count(job->y) / block, tn_ceil_div(GRAIN_BYTES, bytes),
                       task, job);
}

static void gather_blocks(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_gather_job *job = argument;
    const tn_tensor_desc *x = job->x;
    int64_t element = (int64_t)tn_dtype_size(x->dtype);
    int64_t bytes = tn_desc_extent(x, job->axis + 1, x->rank) * element;
    int64_t size = x->shape[job->axis];
    int64_t step = x->strides[job->axis] * element;
    int64_t count = tn_desc_count(job->indices);
    char *to = (char *)job->y->data + begin * bytes;
    while (begin < end) {
        const char *from = tn_desc_element(x, tn_desc_offset(x, 0, job->axis, begin / count));
        int64_t first = begin % count;
        int64_t last = tn_min(count, first + end - begin);
        for (int64_t i = first; i < last; i++, to += bytes) {
            tn_copy_block(to, from + position(job->indices, i, size) * step, (size_t)bytes);
        }
        begin += last - first;
    }
}

/* One strided copy per index. */
static void gather_slices(const tn_threads *threads, const tn_gather_job *job) {
    int64_t count = tn_desc_count(job->indices);
    tn_tensor_desc y = *job->x;
    y.data = job->y->data;
    y.shape[job->axis] = count;
    tn_desc_set_contiguous(&y);
    for (int64_t i = 0; i < count; i++) {
        tn_tensor_desc from = *job->x;
        tn_tensor_desc to = y;
        tn_desc_narrow(&from, job->axis, position(job->indices, i, from.shape[job->axis]), 1);
        tn_desc_narrow(&to, job->axis, i, 1);
        tn_relayout(threads, &to, &from);
    }
}

void tn_gather(const tn_threads *threads, tn_gather_job job) {
    int64_t block = 1;
    for (int axis = job.x->rank - 1; axis > job.axis; axis--) {
        if (job.x->shape[axis] != 1 && job.x->strides[axis] != block) {
            gather_slices(threads, &job);
            return;
        }
        block *= job.x->shape[axis];
    }
    for_blocks(threads, &job, block, gather_blocks);
}

/* The common case: elements of four bytes, picked from one row by i64 indices. */
static void pick_words(char *restrict to, const char *from, const int64_t *indices, int64_t count,
                       int64_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + 4 * i, from + 4 * (indices[i] + (indices[i] < 0 ? size : 0)), 4);
    }
}

static void gather_element_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_gather_job *job = argument;
    int last = job->y->rank - 1;
    int64_t element = (int64_t)tn_dtype_size(job->x->dtype);
    int64_t length = job->y->shape[last];
    int64_t size = job->x->shape[job->axis];
    int64_t step = job->x->strides[job->axis];
    /* What every index would pick if it were zero. */
    tn_tensor_desc base = *job->x;
    memcpy(base.shape, job->y->shape, sizeof base.shape);
    base.strides[job->axis] = 0;
    for (int64_t row = begin; row < end; row++) {
        const char *from = tn_desc_element(&base, tn_desc_offset(&base, 0, last, row));
        char *to = tn_desc_element(job->y, row * length);
        if (element == 4 && job->axis == last && step == 1 && job->indices->dtype == TN_I64) {
            pick_words(to, from, (const int64_t *)job->indices->data + row * length, length, size);
            continue;
        }
        for (int64_t i = 0; i < length; i++) {
            int64_t offset =
                i * base.strides[last] + position(job->indices, row * length + i, size) * step;
            tn_copy_block(to + i * element, from + offset * element, (size_t)element);
        }
    }
}

void tn_gather_elements(const tn_threads *threads, tn_gather_job job) {
    for_blocks(threads, &job, job.y->shape[job.y->rank - 1], gather_element_rows);
}

static int tuple_length(const tn_gather_job *job) {
    return (int)job->indices->shape[job->indices->rank - 1];
}

static void gather_tuples(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_gather_job *job = argument;
    const tn_tensor_desc *x = job->x;
    int length = tuple_length(job);
    int64_t bytes =
        tn_desc_extent(x, job->axis + length, x->rank) * (int64_t)tn_dtype_size(x->dtype);
    int64_t per_batch = tn_desc_extent(job->indices, job->axis, job->indices->rank - 1);
    for (int64_t tuple = begin; tuple < end; tuple++) {
        int64_t block = tuple / per_batch;
        for (int i = 0; i < length; i++) {
            int64_t size = x->shape[job->axis + i];
            block = block * size + position(job->indices, tuple * length + i, size);
        }
        tn_copy_block((char *)job->y->data + tuple * bytes, (const char *)x->data + block * bytes,
                      (size_t)bytes);
    }
}

void tn_gather_nd(const tn_threads *threads, tn_gather_job job) {
    for_blocks(threads, &job, tn_desc_extent(job.x, job.axis + tuple_length(&job), job.x->rank),
               gather_tuples);
}
