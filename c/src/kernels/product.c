/* The float32 product, and the packing of its right side. */
#include "kernels/product.h"

#include "base/checked.h"
#include "kernels/blocking.h"
#include "kernels/byte_product.h"
#include "kernels/sparse.h"

enum {
    /* At this depth a tile's rows of a fit the L1 cache. */
    MAX_DEPTH = 1024,
    A_BLOCK_FLOATS = 262144,
    MIN_BLOCK_TILES = 16
};

typedef struct float_blocking {
    tn_blocking plan;
    /* A pass along the depth is several whole segments, or a piece of one. */
    int64_t pass_segments;
    int64_t pass_depth;
    bool prefetches_a;
    int64_t sparse_words; /* of each thread's scratch memory, if zeros are skipped */
} float_blocking;

static void run_task(void *argument, size_t index, size_t thread) {
    static const int64_t no_offset = 0;
    const float_blocking *job = argument;
    const tn_product *p = job->plan.product;
    tn_product_task task = tn_blocking_task(&job->plan, index);
    tn_tile *tile = &task.tile;
    const float *a = p->a + tn_index_map_offset(&p->a_batch, task.item);
    tile->next_a_step = job->prefetches_a ? 64 : 0;
    /* Tiny weights would otherwise make the sums, and the next layer's inputs, denormal. */
    const uint64_t mode = p->b_is_cached ? 0 : tn_flush_denormals();
    tn_sparse_rows rows = {.a = a, .map = &p->a_rows, .first = task.first_row, .count = task.rows};
    if (job->sparse_words) {
        rows.memory = p->scratch + (int64_t)thread * job->sparse_words;
        tn_sparse_begin(&rows, &task);
    }
    int64_t segment = 0;
    int64_t k = 0;
    for (bool last = false; !last;) {
        tile->segment_offsets = p->segment_offsets ? p->segment_offsets + segment : &no_offset;
        tile->segments = tn_min(job->pass_segments, p->segments - segment);
        tile->depth = tn_min(job->pass_depth, p->depth - k);
        int64_t next_row = tile->b_first_row + tile->segments * tile->depth;
        last = next_row == tile->b_rows;
        if (last) {
            tile->activation = p->activation;
        }
        const int64_t width = tn_min(tn_select_tile_kernels()->panel_width, tile->columns);
        const float *next_b = last ? task.next_b : tile->b + next_row * width;
        if (job->sparse_words) {
            tn_sparse_multiply(&job->plan, *tile, &rows, k, next_b);
        } else {
            tn_blocking_run_tiles(&job->plan, *tile, a + k, &p->a_rows, task.first_row, task.rows,
                                  next_b);
        }
        tile->bias = NULL;
        tile->b_first_row = next_row;
        tile->addend = tile->c;
        k += tile->depth;
        if (k == p->depth) {
            k = 0;
            segment += tile->segments;
        }
    }
    if (!p->b_is_cached) {
        tn_set_float_mode(mode);
    }
}

static int64_t sparse_words(const tn_threads *threads, const tn_product *p) {
    const int64_t rows = tn_min(p->rows, (int64_t)TN_SPARSE_TILES * TN_TILE_ROWS);
    return tn_thread_stride(threads, tn_sparse_words(rows, p->segments, p->depth));
}

int64_t tn_product_scratch_size(const tn_threads *threads, const tn_product *p) {
    const int64_t holders = threads ? (int64_t)threads->count : 1;
    switch (p->kind) {
    case TN_PRODUCT_FLOAT:
        return tn_may_skip_zeros(p) ? holders * sparse_words(threads, p) : 0;
    case TN_PRODUCT_QUANTIZED:
        return holders * tn_integer_product_thread_words(threads, p);
    case TN_PRODUCT_BYTES:
        return tn_byte_product_scratch_size(threads, p);
    case TN_PRODUCT_INT16:
        break;
    }
    return 0;
}

void tn_product_run(const tn_threads *threads, const tn_product *p) {
    if (p->kind != TN_PRODUCT_FLOAT) {
        (p->kind == TN_PRODUCT_BYTES ? tn_byte_product_run : tn_integer_product_run)(threads, p);
        return;
    }
    const tn_tile_kernels *kernels = tn_select_tile_kernels();
    int64_t depth = tn_max(p->depth, 1);
    float_blocking job = {.plan = {.product = p,
                                   .multiply = kernels->multiply,
                                   .panel_width = kernels->panel_width,
                                   .b_rows = p->segments * p->depth},
                          .pass_segments = tn_min(p->segments, tn_max(1, MAX_DEPTH / depth)),
                          .pass_depth = tn_ceil_div(depth, tn_ceil_div(depth, MAX_DEPTH))};
    /* The tile fetches along memory, so the rows that come next must lie there with no gaps. */
    job.prefetches_a = job.pass_depth == p->depth && p->segments > 0 && p->a_rows.rank > 0 &&
                       p->depth > 1 && p->a_rows.strides[p->a_rows.rank - 1] <= p->depth;
    if (tn_skipping_zeros_pays(p)) {
        job.sparse_words = sparse_words(threads, p);
        for (int64_t thread = 0; thread < (threads ? (int64_t)threads->count : 1); thread++) {
            tn_sparse_forget(p->scratch + thread * job.sparse_words);
        }
        job.plan.panel_width = tn_sparse_strip_width();
        tn_blocking_cut(&job.plan, threads, 1, TN_SPARSE_TILES);
    } else {
        /* A few rows use each weight once, so b need not stay in any cache. */
        tn_blocking_cut(
            &job.plan, threads, p->rows <= TN_FEW_ROWS ? 1 : job.pass_segments * job.pass_depth,
            tn_max(MIN_BLOCK_TILES, A_BLOCK_FLOATS / (depth * p->segments * TN_TILE_ROWS)));
    }
    tn_parallel_for(threads, (size_t)job.plan.tasks, run_task, &job);
}

int64_t tn_packed_size(int64_t rows, int64_t columns) {
    return rows * tn_round_up(columns, tn_select_tile_kernels()->lanes);
}

typedef struct packing {
    float *packed;
    int64_t packed_rows;
    int64_t first_row;
    const tn_pack_source *source;
} packing;

static void pack_columns(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const packing *job = argument;
    tn_pack_source part = *job->source;
    part.data += begin * part.column_stride;
    part.columns = end - begin;
    tn_select_tile_kernels()->pack(job->packed + begin * job->packed_rows, job->packed_rows,
                                   job->first_row, &part);
}

void tn_pack_matrix(const tn_threads *threads, float *packed, int64_t packed_rows,
                    int64_t first_row, const tn_pack_source *source) {
    if (source->rows == 0) {
        return;
    }
    packing job = {packed, packed_rows, first_row, source};
    int64_t grain =
        tn_round_up(tn_ceil_div(1 << 14, source->rows), tn_select_tile_kernels()->panel_width);
    tn_parallel_ranges(threads, source->columns, grain, pack_columns, &job);
}
