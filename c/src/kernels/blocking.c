#include "kernels/blocking.h"

#include "base/checked.h"

enum {
    /* Two such blocks of b, this one and the next, take well under half of a 512 KB cache. */
    B_BLOCK_WORDS = 24576,
    /* Less work than this, in multiplications, is not worth a task of its own. */
    MIN_TASK_WORK = 1 << 17,
    TASKS_PER_THREAD = 8,
    /* Multiplying this many rows hides the fetching of the weights. */
    MIN_THREAD_ROWS = 32
};

/* Cuts the blocks finer until every thread has several. Threads take different rows where they
 * can, which they then find in their own caches in the next layer. With few rows they take
 * different columns, so that each weight is fetched once. */
static void share_out(tn_blocking *plan, int64_t threads) {
    const tn_product *p = plan->product;
    /* With few rows, fetching the weights takes longer than multiplying by them. */
    double work = (double)p->batch * (double)tn_max(p->rows, TN_TILE_ROWS) * (double)p->columns *
                  (double)plan->b_rows;
    int64_t wanted = threads * TASKS_PER_THREAD;
    if (work < (double)wanted * MIN_TASK_WORK) {
        wanted = (int64_t)(work / MIN_TASK_WORK);
    }
    wanted = tn_ceil_div(wanted, p->batch);
    if (wanted <= 1) {
        return;
    }
    if (p->rows >= threads * MIN_THREAD_ROWS && p->batch == 1) {
        int64_t blocks = p->rows >= p->columns ? tn_ceil_div(wanted, plan->column_blocks) : 1;
        plan->row_blocks =
            tn_min(plan->tiles, tn_round_up(tn_max(plan->row_blocks, blocks), threads));
    }
    int64_t blocks = tn_max(plan->column_blocks, tn_ceil_div(wanted, plan->row_blocks));
    plan->column_blocks =
        tn_min(plan->panels, plan->row_blocks == 1 ? tn_round_up(blocks, threads) : blocks);
    plan->row_blocks = tn_min(
        plan->tiles, tn_max(plan->row_blocks, tn_min(wanted, threads) / plan->column_blocks));
}

void tn_blocking_cut(tn_blocking *plan, const tn_threads *threads, int64_t pass_rows,
                     int64_t block_tiles) {
    const tn_product *p = plan->product;
    plan->tiles = tn_ceil_div(p->rows, TN_TILE_ROWS);
    plan->panels = tn_ceil_div(p->columns, plan->panel_width);
    /* If b is cached already, no next block is fetched. */
    const int64_t words = p->b_is_cached ? 2 * B_BLOCK_WORDS : B_BLOCK_WORDS;
    plan->column_blocks =
        tn_ceil_div(plan->panels, tn_max(1, words / (pass_rows * plan->panel_width)));
    plan->row_blocks = tn_ceil_div(plan->tiles, block_tiles);
    if (threads && threads->count > 1) {
        share_out(plan, (int64_t)threads->count);
    }
    plan->tasks = p->batch * plan->row_blocks * plan->column_blocks;
}

static int64_t first_column(const tn_blocking *plan, int64_t block) {
    return tn_min(plan->product->columns,
                  tn_part_start(plan->panels, plan->column_blocks, block) * plan->panel_width);
}

static int64_t first_row(const tn_blocking *plan, int64_t block) {
    return tn_min(plan->product->rows,
                  tn_part_start(plan->tiles, plan->row_blocks, block) * TN_TILE_ROWS);
}

static const float *b_block(const tn_blocking *plan, int64_t index) {
    const tn_product *p = plan->product;
    int64_t item = index / (plan->row_blocks * plan->column_blocks);
    return p->b + tn_index_map_offset(&p->b_batch, item) + plan->b_header +
           (p->b_first_column + first_column(plan, index % plan->column_blocks)) * plan->b_rows;
}

tn_product_task tn_blocking_task(const tn_blocking *plan, size_t task_index) {
    const tn_product *p = plan->product;
    int64_t index = (int64_t)task_index;
    int64_t column_block = index % plan->column_blocks;
    int64_t row_block = index / plan->column_blocks % plan->row_blocks;
    int64_t item = index / plan->column_blocks / plan->row_blocks;
    int64_t row = first_row(plan, row_block);
    int64_t column = first_column(plan, column_block);
    int64_t c_offset = item * p->c_batch_stride + row * p->c_row_stride + column;
    const float *b = b_block(plan, index);
    return (tn_product_task){.item = item,
                             .row_block = index / plan->column_blocks,
                             .first_row = row,
                             .rows = first_row(plan, row_block + 1) - row,
                             .first_column = column,
                             .tile = {.b = b,
                                      .b_rows = plan->b_rows,
                                      .columns = first_column(plan, column_block + 1) - column,
                                      .c = p->c ? p->c + c_offset : NULL,
                                      .c_stride = p->c_row_stride,
                                      .bias = p->bias ? p->bias + item * p->columns + column : NULL,
                                      .addend = p->residual ? p->residual + c_offset : NULL},
                             .next_b = index + 1 < plan->tasks ? b_block(plan, index + 1) : b};
}

void tn_blocking_run_tiles(const tn_blocking *plan, tn_tile tile, const float *a,
                           const tn_index_map *a_rows, int64_t first_row, int64_t rows,
                           const float *next_b) {
    /* Tiles of nearly equal height: one of a row or two would wait on its few sums. */
    int64_t tiles =
        plan->tile_rows ? tn_ceil_div(rows, plan->tile_rows) : tn_ceil_div(rows, TN_TILE_ROWS);
    int64_t height = rows / tn_max(tiles, 1);
    int64_t taller = rows - height * tiles;
    bool prefetches = next_b && next_b != tile.b && !plan->product->b_is_cached;
    tile.prefetch = (uintptr_t)(prefetches ? next_b : tile.b);
    tile.prefetch_step =
        prefetches ? (uintptr_t)tn_ceil_div(plan->panel_width * 4, tn_max(tiles, 2)) : 0;

    tn_index_walk walk = tn_index_walk_from(a_rows, first_row);
    /* A window's last segment is the one that no earlier row has read. */
    const uintptr_t lead =
        tile.next_a_step ? (uintptr_t)tile.segment_offsets[tile.segments - 1] * sizeof(float) : 0;
    float *c = tile.c;
    const float *addend = tile.addend;
    for (int64_t i = 0, row = 0; i < tiles; i++) {
        int64_t count = height + (i < taller);
        for (int64_t r = 0; r < count; r++) {
            tile.a[r] = a + tn_index_walk_next(&walk);
        }
        tile.next_a = (uintptr_t)a + (uintptr_t)walk.offset * sizeof(float) + lead;
        tile.c = c + row * tile.c_stride;
        tile.addend = addend ? addend + row * tile.c_stride : NULL;
        plan->multiply[count - 1](&tile);
        tile.prefetch += tile.prefetch_step * (uintptr_t)(tn_max(tile.segments, 1) * tile.depth);
        row += count;
    }
}
