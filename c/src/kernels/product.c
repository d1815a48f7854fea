/* A task is a block of rows times a block of columns. The task's block of b stays in the L2 cache
 * while tiles of a pass through L1, and meanwhile the next block of b is fetched, since weights
 * mostly come from main memory. */
#include "kernels/product.h"

#include "base/checked.h"

enum {
    MAX_DEPTH = 768,
    B_BLOCK_FLOATS = 24576,
    A_BLOCK_FLOATS = 262144,
    /* Less work than this, in multiplications, is not worth waking a thread for. */
    MIN_TASK_WORK = 1 << 17,
    TASKS_PER_THREAD = 8
};

typedef struct blocking {
    const tn_product *product;
    const tn_tile_kernels *kernels;
    /* A block of the depth is several whole segments, or a piece of one. */
    int64_t block_segments;
    int64_t block_depth;
    int64_t tiles;
    int64_t panels;
    int64_t row_blocks;
    int64_t column_blocks;
    int64_t tasks;
} blocking;

static int64_t first_column(const blocking *plan, int64_t column_block) {
    return tn_min(plan->product->columns,
                  tn_part_start(plan->panels, plan->column_blocks, column_block) *
                      plan->kernels->panel_width);
}

static const float *b_block(const blocking *plan, int64_t task) {
    const tn_product *p = plan->product;
    int64_t item = task / (plan->row_blocks * plan->column_blocks);
    return p->b + tn_index_map_offset(&p->b_batch, item) +
           first_column(plan, task % plan->column_blocks) * p->segments * p->depth;
}

/* What one pass over the tiles of a task works on. */
typedef struct pass {
    const float *a;
    float *c;
    const float *addend;
    int64_t first_row;
    int64_t rows;
    const float *next_b; /* or null */
} pass;

static void run_tiles(const blocking *plan, tn_tile *tile, const pass *work) {
    const tn_product *p = plan->product;
    /* Tiles of nearly equal height: one of a row or two would wait on its few sums. */
    int64_t tiles = tn_ceil_div(work->rows, TN_TILE_ROWS);
    int64_t height = work->rows / tiles;
    int64_t taller = work->rows % tiles;
    tile->prefetch = (uintptr_t)(work->next_b ? work->next_b : tile->b);
    tile->prefetch_step =
        work->next_b ? (uintptr_t)tn_ceil_div(plan->kernels->panel_width * 4, tn_max(tiles, 2)) : 0;
    int64_t row = work->first_row;
    for (int64_t i = 0; i < tiles; i++) {
        int64_t rows = height + (i < taller);
        for (int64_t r = 0; r < rows; r++) {
            tile->a[r] = work->a + tn_index_map_offset(&p->a_rows, row + r);
        }
        tile->c = work->c + row * p->c_row_stride;
        tile->addend = work->addend ? work->addend + row * p->c_row_stride : NULL;
        plan->kernels->multiply[rows - 1](tile);
        tile->prefetch += tile->prefetch_step * (uintptr_t)(tile->segments * tile->depth);
        row += rows;
    }
}

static void run_task(void *argument, size_t index, size_t thread) {
    (void)thread;
    static const int64_t no_offset = 0;
    const blocking *plan = argument;
    const tn_product *p = plan->product;
    int64_t task = (int64_t)index;
    int64_t column_block = task % plan->column_blocks;
    int64_t row_block = task / plan->column_blocks % plan->row_blocks;
    int64_t item = task / plan->column_blocks / plan->row_blocks;
    int64_t column = first_column(plan, column_block);
    int64_t c_offset = item * p->c_batch_stride + column;
    const float *a = p->a + tn_index_map_offset(&p->a_batch, item);

    tn_tile tile = {.b = b_block(plan, task),
                    .b_rows = p->segments * p->depth,
                    .columns = first_column(plan, column_block + 1) - column,
                    .c_stride = p->c_row_stride,
                    .bias = p->bias ? p->bias + item * p->columns + column : NULL};
    pass work = {.c = p->c + c_offset,
                 .addend = p->residual ? p->residual + c_offset : NULL,
                 .first_row =
                     tn_part_start(plan->tiles, plan->row_blocks, row_block) * TN_TILE_ROWS};
    work.rows = tn_min(p->rows,
                       tn_part_start(plan->tiles, plan->row_blocks, row_block + 1) * TN_TILE_ROWS) -
                work.first_row;
    const float *next_task_b = task + 1 < plan->tasks ? b_block(plan, task + 1) : tile.b;
    int64_t segment = 0;
    int64_t k = 0;
    for (bool last = false; !last;) {
        tile.segment_offsets = p->segment_offsets ? p->segment_offsets + segment : &no_offset;
        tile.segments = tn_min(plan->block_segments, p->segments - segment);
        tile.depth = tn_min(plan->block_depth, p->depth - k);
        int64_t next_row = tile.b_first_row + tile.segments * tile.depth;
        last = next_row == tile.b_rows;
        work.a = a + k;
        work.next_b = last ? next_task_b : tile.b + next_row * plan->kernels->panel_width;
        if (p->b_is_cached || work.next_b == tile.b) {
            work.next_b = NULL;
        }
        if (last) {
            tile.activation = p->activation;
        }
        run_tiles(plan, &tile, &work);
        tile.bias = NULL;
        tile.b_first_row = next_row;
        work.addend = work.c;
        k += tile.depth;
        if (k == p->depth) {
            k = 0;
            segment += tile.segments;
        }
    }
}

/* Cuts the blocks finer until every thread has several. Threads take different rows where they
 * can, which they then find in their own caches in the next layer. With few rows they take
 * different columns, so that each weight is fetched once. */
static void share_out(blocking *plan, int64_t threads) {
    const tn_product *p = plan->product;
    double work = (double)p->batch * (double)p->rows * (double)p->columns * (double)p->segments *
                  (double)p->depth;
    int64_t wanted = threads * TASKS_PER_THREAD;
    if (work < (double)wanted * MIN_TASK_WORK) {
        wanted = (int64_t)(work / MIN_TASK_WORK);
    }
    wanted = tn_ceil_div(wanted, p->batch);
    if (wanted <= 1) {
        return;
    }
    if (p->rows >= p->columns) {
        int64_t blocks = tn_max(plan->row_blocks, tn_ceil_div(wanted, plan->column_blocks));
        plan->row_blocks = tn_min(plan->tiles, tn_round_up(blocks, threads));
    }
    int64_t blocks = tn_max(plan->column_blocks, tn_ceil_div(wanted, plan->row_blocks));
    plan->column_blocks =
        tn_min(plan->panels, plan->row_blocks == 1 ? tn_round_up(blocks, threads) : blocks);
    plan->row_blocks = tn_min(
        plan->tiles, tn_max(plan->row_blocks, tn_min(wanted, threads) / plan->column_blocks));
}

void tn_product_run(const tn_threads *threads, const tn_product *p) {
    blocking plan = {.product = p, .kernels = tn_select_tile_kernels()};
    int64_t depth = tn_max(p->depth, 1);
    plan.block_depth = tn_ceil_div(depth, tn_ceil_div(depth, MAX_DEPTH));
    plan.block_segments = tn_min(p->segments, tn_max(1, MAX_DEPTH / depth));
    int64_t block_rows = plan.block_segments * plan.block_depth;
    int64_t width = plan.kernels->panel_width;
    plan.tiles = tn_ceil_div(p->rows, TN_TILE_ROWS);
    plan.panels = tn_ceil_div(p->columns, width);
    plan.column_blocks = tn_ceil_div(plan.panels, tn_max(1, B_BLOCK_FLOATS / (block_rows * width)));
    plan.row_blocks =
        tn_ceil_div(plan.tiles, tn_max(16, A_BLOCK_FLOATS / (depth * p->segments * TN_TILE_ROWS)));
    if (threads && threads->count > 1) {
        share_out(&plan, (int64_t)threads->count);
    }
    plan.tasks = p->batch * plan.row_blocks * plan.column_blocks;
    tn_parallel_for(threads, (size_t)plan.tasks, run_task, &plan);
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
