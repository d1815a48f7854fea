#include "kernels/streamed_product.h"

#include "base/checked.h"

enum {
    BLOCK_FLOATS = 32768,
    /* For a few rows, a block is long in the direction in which b runs along memory. */
    SHALLOW = 32,
    DEEP = 1024,
    FEW_ROWS = 32,
    MANY_ITEMS = 8,
    /* Threads take different columns, and each block of them reads all of a. */
    MANY_COLUMNS = 256,
    CACHED_A_FLOATS = 1 << 21,
    /* Less work than this, in multiplications, is not worth a second thread. */
    MIN_SHARED_WORK = 1 << 18
};

bool tn_streaming_pays(int64_t batch, int64_t rows, int64_t depth, int64_t columns) {
    if (depth * columns <= BLOCK_FLOATS) {
        return batch >= MANY_ITEMS;
    }
    return rows <= FEW_ROWS ||
           (columns >= tn_max(MANY_COLUMNS, rows / 2) && rows <= CACHED_A_FLOATS / depth);
}

static int64_t block_floats(const tn_streamed_product *job) {
    return job->depth * job->columns;
}

int64_t tn_streamed_product_plan(const tn_threads *threads, tn_streamed_product *job) {
    const tn_product *p = job->product;
    int64_t width = tn_select_tile_kernels()->panel_width;
    bool is_wide =
        job->b_column_stride == 1 && p->rows <= FEW_ROWS && p->depth * p->columns > BLOCK_FLOATS;
    int64_t most = is_wide ? tn_max(SHALLOW, BLOCK_FLOATS / p->columns) : DEEP;
    job->depth = tn_ceil_div(p->depth, tn_ceil_div(p->depth, most));
    int64_t blocks = tn_ceil_div(p->columns, tn_max(width, BLOCK_FLOATS / job->depth));
    if (p->batch < (int64_t)threads->count) {
        blocks = tn_round_up(blocks, (int64_t)threads->count);
    }
    job->columns = tn_round_up(tn_ceil_div(p->columns, blocks), width);
    return (int64_t)threads->count * block_floats(job);
}

static void run_columns(void *argument, size_t task, size_t thread) {
    const tn_streamed_product *job = argument;
    const tn_product *whole = job->product;
    int64_t blocks = tn_ceil_div(whole->columns, job->columns);
    int64_t item = (int64_t)task / blocks;
    int64_t column = (int64_t)task % blocks * job->columns;
    int64_t c_offset = item * whole->c_batch_stride + column;
    float *packed = whole->scratch + (int64_t)thread * block_floats(job);
    tn_product part = {.batch = 1,
                       .rows = whole->rows,
                       .columns = tn_min(job->columns, whole->columns - column),
                       .a_rows = whole->a_rows,
                       .segments = 1,
                       .b = packed,
                       .b_is_cached = true,
                       .c = whole->c + c_offset,
                       .c_row_stride = whole->c_row_stride,
                       .bias = whole->bias ? whole->bias + item * whole->columns + column : NULL,
                       .residual = whole->residual ? whole->residual + c_offset : NULL};
    const float *b =
        whole->b + tn_index_map_offset(&whole->b_batch, item) + column * job->b_column_stride;
    const uint64_t mode = tn_flush_denormals();
    for (int64_t k = 0; k < whole->depth; k += part.depth) {
        part.depth = tn_min(job->depth, whole->depth - k);
        part.a = whole->a + tn_index_map_offset(&whole->a_batch, item) + k;
        if (k + part.depth == whole->depth) {
            part.activation = whole->activation;
        }
        tn_pack_source source = {b + k * job->b_row_stride, part.depth,           part.columns,
                                 job->b_row_stride,         job->b_column_stride, job->scale};
        tn_select_tile_kernels()->pack(packed, part.depth, 0, &source);
        tn_product_run(NULL, &part);
        part.bias = NULL;
        part.residual = part.c;
    }
    tn_set_float_mode(mode);
}

void tn_streamed_product_run(const tn_threads *threads, const tn_streamed_product *job) {
    const tn_product *p = job->product;
    double work =
        (double)p->batch * (double)tn_max(p->rows, TN_TILE_ROWS) * (double)(p->depth * p->columns);
    tn_parallel_for(work < MIN_SHARED_WORK ? NULL : threads,
                    (size_t)(p->batch * tn_ceil_div(p->columns, job->columns)), run_columns,
                    (void *)job);
}
