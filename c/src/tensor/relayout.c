#include "tensor/relayout.h"

#include "base/checked.h"
#include "tensor/iterate.h"
#include "tensor/transpose.h"

#include <string.h>

/* Less than this is not worth another thread. */
#define GRAIN_BYTES ((int64_t)32 << 10)
/* A block of a transpose is this long on each side, unless the other side is shorter. */
#define BLOCK_SIDE ((int64_t)64)
#define SMALLEST_PLANE 16
/* A larger result would not stay in the cache anyway. */
#define STREAMING_BYTES ((int64_t)16 << 20)
#define STREAMED_ROWS 4096
#define STREAMED_ROW_BYTES 1024

enum {
    DESTINATION,
    SOURCE
};

static inline __attribute__((always_inline)) void
copy_sized(char *const *data, const int64_t *steps, int64_t length, int64_t size) {
    char *restrict destination = data[DESTINATION];
    const char *restrict source = data[SOURCE];
    const int64_t destination_step = steps[DESTINATION];
    const int64_t source_step = steps[SOURCE];
    if (destination_step == size && source_step == size) {
        memcpy(destination, source, (size_t)(length * size));
    } else if (destination_step == size && source_step == 0) {
        for (int64_t i = 0; i < length; i++) {
            memcpy(destination + i * size, source, (size_t)size);
        }
    } else if (destination_step == size && source_step == 2 * size) {
        for (int64_t i = 0; i < length; i++) {
            memcpy(destination + i * size, source + 2 * i * size, (size_t)size);
        }
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; i++) {
            memcpy(destination + i * destination_step, source + i * source_step, (size_t)size);
        }
    }
}

static void copy_run(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    switch (*(const int64_t *)argument) {
    case 1:
        copy_sized(data, steps, length, 1);
        break;
    case 2:
        copy_sized(data, steps, length, 2);
        break;
    case 4:
        copy_sized(data, steps, length, 4);
        break;
    default:
        copy_sized(data, steps, length, 8);
        break;
    }
}

/* Takes a short innermost run that is contiguous on both sides as one wider element. */
static int64_t widen_elements(tn_iteration *iteration, int64_t size) {
    int inner = iteration->rank - 1;
    int64_t run = iteration->shape[inner] * size;
    const int64_t *steps = iteration->steps[inner];
    if (inner == 0 || steps[DESTINATION] != size || steps[SOURCE] != size ||
        (run != 2 && run != 4 && run != 8)) {
        return size;
    }
    iteration->count /= iteration->shape[inner];
    iteration->rank--;
    return run;
}

/* The axis along which the source is contiguous, if the destination is along the innermost and the
 * source is not; else -1. */
static int find_transposed_axis(const tn_iteration *iteration, int64_t size) {
    int inner = iteration->rank - 1;
    const int64_t *steps = iteration->steps[inner];
    /* Taking every second element is a vector loop too. */
    if (steps[DESTINATION] != size || steps[SOURCE] == size || steps[SOURCE] == 0 ||
        (steps[SOURCE] == 2 * size && iteration->shape[inner] >= SMALLEST_PLANE)) {
        return -1;
    }
    for (int axis = inner - 1; axis >= 0; axis--) {
        if (iteration->steps[axis][SOURCE] == size &&
            iteration->shape[axis] * iteration->shape[inner] >= SMALLEST_PLANE) {
            return axis;
        }
    }
    return -1;
}

typedef struct transposition {
    tn_iteration blocks;
    void *const *data;
    int64_t size;
    int row_axis;
    tn_transpose_block whole; /* one plane, without its pointers */
    int64_t block_rows;
    int64_t block_columns;
    bool streams;
} transposition;

static void transpose_blocks(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const transposition *self = argument;
    for (int64_t i = begin; i < end; i++) {
        char *addresses[TN_MAX_OPERANDS];
        int64_t index[TN_MAX_RANK];
        tn_iteration_locate(&self->blocks, self->data, i, addresses, index);
        tn_transpose_block block = self->whole;
        block.destination = addresses[DESTINATION];
        block.source = addresses[SOURCE];
        block.rows -= index[self->row_axis] * self->block_rows;
        block.rows = tn_min(block.rows, self->block_rows);
        block.columns -= index[self->blocks.rank - 1] * self->block_columns;
        block.columns = tn_min(block.columns, self->block_columns);
        (self->streams ? tn_transpose_streaming : tn_transpose)(&block, self->size);
    }
}

/* Makes an axis count blocks in place of elements. */
static void cut_into_blocks(tn_iteration *iteration, int axis, int64_t length) {
    iteration->count /= iteration->shape[axis];
    iteration->shape[axis] = tn_ceil_div(iteration->shape[axis], length);
    iteration->count *= iteration->shape[axis];
    iteration->steps[axis][DESTINATION] *= length;
    iteration->steps[axis][SOURCE] *= length;
}

static void transpose(const tn_threads *threads, const tn_iteration *iteration, void *const *data,
                      int64_t size, int row_axis) {
    int inner = iteration->rank - 1;
    transposition self = {.blocks = *iteration, .data = data, .size = size, .row_axis = row_axis};
    self.whole.destination_pitch = iteration->steps[row_axis][DESTINATION];
    self.whole.source_pitch = iteration->steps[inner][SOURCE];
    self.whole.rows = iteration->shape[row_axis];
    self.whole.columns = iteration->shape[inner];
    self.streams = iteration->count * size >= STREAMING_BYTES &&
                   tn_min(self.whole.rows, self.whole.columns) * size >= BLOCK_SIDE;
    self.block_rows =
        self.streams ? STREAMED_ROWS : BLOCK_SIDE * tn_max(BLOCK_SIDE / self.whole.columns, 1);
    self.block_columns = self.streams ? tn_min(STREAMED_ROW_BYTES / size, TN_MAX_STREAMED_COLUMNS)
                                      : BLOCK_SIDE * tn_max(BLOCK_SIDE / self.whole.rows, 1);
    cut_into_blocks(&self.blocks, row_axis, self.block_rows);
    cut_into_blocks(&self.blocks, inner, self.block_columns);
    int64_t grain = tn_ceil_div(GRAIN_BYTES, iteration->count * size / self.blocks.count);
    tn_parallel_ranges(threads, self.blocks.count, grain, transpose_blocks, &self);
}

void tn_relayout(const tn_threads *threads, const tn_tensor_desc *destination,
                 const tn_tensor_desc *source) {
    int64_t size = (int64_t)tn_dtype_size(destination->dtype);
    int64_t bytes = tn_desc_count(destination) * size;
    if (bytes == 0) {
        return;
    }
    if (bytes <= GRAIN_BYTES && tn_desc_is_contiguous(destination) &&
        tn_desc_is_contiguous(source)) {
        memcpy(destination->data, source->data, (size_t)bytes);
        return;
    }
    void *data[] = {destination->data, source->data};
    tn_iteration iteration;
    tn_iteration_init(&iteration, (const tn_tensor_desc *[]){destination, source}, 2);
    size = widen_elements(&iteration, size);
    int row_axis = find_transposed_axis(&iteration, size);
    if (row_axis >= 0) {
        transpose(threads, &iteration, data, size, row_axis);
    } else {
        tn_iterate(threads, &iteration, data, GRAIN_BYTES / size, copy_run, &size);
    }
}
