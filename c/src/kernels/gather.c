#include "kernels/gather.h"

#include "base/checked.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <stdatomic.h>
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

typedef struct element_job {
    tn_gather_job job;
    atomic_bool failed;
} element_job;

typedef struct element_row {
    char *to;
    const char *from;
    const void *indices;
    int64_t length;
    int64_t size; /* of the axis that the indices count on */
} element_row;

/* Callers pass constants where they can. False at the first index that is out of range. */
static inline __attribute__((always_inline)) bool
pick_elements(element_row row, bool wide_indices, int64_t element, int64_t across, int64_t step) {
    for (int64_t i = 0; i < row.length; i++) {
        int64_t index =
            wide_indices ? ((const int64_t *)row.indices)[i] : ((const int32_t *)row.indices)[i];
        index += index < 0 ? row.size : 0;
        if ((uint64_t)index >= (uint64_t)row.size) {
            return false;
        }
        tn_copy_block(row.to + i * element, row.from + (i * across + index * step) * element,
                      (size_t)element);
    }
    return true;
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
        element_row own = {tn_desc_element(job->y, row * length),
                           tn_desc_element(&base, tn_desc_offset(&base, 0, last, row)),
                           tn_desc_element(job->indices, row * length), length, size};
        bool wide = job->indices->dtype == TN_I64;
        bool valid = !wide || element != 4
                         ? pick_elements(own, wide, element, base.strides[last], step)
                     : job->axis == last && step == 1
                         ? pick_elements(own, true, 4, 0, 1)
                         : pick_elements(own, true, 4, base.strides[last], step);
        if (!valid) {
            atomic_store(&((element_job *)argument)->failed, true);
            return;
        }
    }
}

bool tn_gather_elements(const tn_threads *threads, tn_gather_job job) {
    element_job shared = {job, false};
    for_blocks(threads, &shared.job, job.y->shape[job.y->rank - 1], gather_element_rows);
    return !atomic_load(&shared.failed);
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
