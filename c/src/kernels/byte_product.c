/* Each thread gathers the rows of its task into its own scratch memory, clips them if the tile has
 * chains, and keeps them for its next tasks, which mostly have the same rows. */
#include "kernels/byte_product.h"

#include "kernels/blocking.h"
#include "kernels/byte_tile.h"

enum {
    /* A block of rows stays in the L1 cache if it is read once, and otherwise in L2. */
    NEAR_BLOCK_BYTES = 12288,
    FAR_BLOCK_BYTES = 131072,
    SMALL_MATRIX_BYTES = 65536,
    MIN_BLOCK_TILES = 16,
    /* The sums of several tiles are handed over together, while they fit the L1 cache. */
    MOST_SUMS = 1536,
    MOST_SUM_ROWS = 48,
    /* The chains' level is chosen from one row in this many. */
    SAMPLE_STEP = 11,
    /* With excesses in more than one byte of this many, no level would pay. */
    BYTES_PER_EXCESS = 8
};

/* The start of a thread's scratch memory. */
typedef struct rows_held {
    int64_t key; /* which rows; -1 for none */
    int level;
    int base;
    int64_t excesses;
} rows_held;

typedef struct byte_blocking {
    tn_blocking plan;
    const tn_byte_tile_kernels *kernels;
    int64_t depth;
    int64_t row_bytes;
    /* Where the parts of a thread's scratch memory start, in words, and its size. */
    int64_t start_at;
    int64_t sums_at;
    int64_t row_sums_at;
    int64_t marks_at;
    int64_t rows_at;
    int64_t excess_at;
    int64_t thread_words;
} byte_blocking;

static int64_t most_excesses(const byte_blocking *job, int64_t rows) {
    return rows * job->depth / BYTES_PER_EXCESS;
}

static byte_blocking cut(const tn_threads *threads, const tn_product *p) {
    byte_blocking job = {.kernels = tn_usable_byte_tile_kernels(), .depth = p->segments * p->depth};
    job.row_bytes = tn_round_up(tn_max(job.depth, 1), TN_BYTE_ROW_UNIT);
    job.plan = (tn_blocking){.product = p,
                             .panel_width = job.kernels->panel_width,
                             .b_rows = tn_byte_quads(job.depth),
                             .b_header = tn_byte_panels_offset(job.depth, p->columns)};
    int64_t bytes =
        job.depth * p->columns <= SMALL_MATRIX_BYTES ? NEAR_BLOCK_BYTES : FAR_BLOCK_BYTES;
    tn_blocking_cut(&job.plan, threads, tn_max(job.plan.b_rows, 1),
                    tn_max(MIN_BLOCK_TILES, bytes / (job.row_bytes * TN_TILE_ROWS)));
    int64_t rows = tn_min(p->rows, tn_ceil_div(job.plan.tiles, job.plan.row_blocks) * TN_TILE_ROWS);
    int64_t excesses = job.kernels->chains ? most_excesses(&job, rows) + TN_BYTE_ROW_UNIT : 0;
    job.start_at = 16;
    job.sums_at = job.start_at + TN_BYTE_STRIP;
    job.row_sums_at = job.sums_at + tn_min(rows, MOST_SUM_ROWS) * TN_BYTE_SUMS_STRIDE;
    job.marks_at = job.row_sums_at + tn_round_up(rows, 16);
    job.rows_at = job.marks_at + tn_round_up(rows * job.row_bytes / TN_BYTE_ROW_UNIT, 16) + 16;
    job.excess_at = job.rows_at + tn_round_up(rows * job.row_bytes / 4, 16);
    job.thread_words =
        tn_thread_stride(threads, job.excess_at + excesses * (int64_t)sizeof(tn_byte_excess) / 4);
    return job;
}

int64_t tn_byte_product_scratch_size(const tn_threads *threads, const tn_product *product) {
    return cut(threads, product).thread_words * (threads ? (int64_t)threads->count : 1);
}

/* One task, and its thread's memory. */
typedef struct work {
    const byte_blocking *job;
    tn_product_task task;
    const tn_byte_header *header;
    int32_t *scratch;
    rows_held *held;
    uint8_t *rows;
} work;

static void gather_rows(const work *w) {
    const tn_product *p = w->job->plan.product;
    const tn_index_map *map = &p->a_rows;
    const int axis = map->rank > 0 ? map->rank - 1 : 0;
    const uint8_t *a = p->bytes->a + tn_index_map_offset(&p->a_batch, w->task.item);
    tn_byte_runs runs = {0, p->depth, w->job->row_bytes, map->strides[axis], p->bytes->a_flip};
    for (int64_t row = 0; row < w->task.rows; row += runs.count) {
        const int64_t index = w->task.first_row + row;
        const uint8_t *first = a + tn_index_map_offset(map, index);
        runs.count = w->task.rows - row;
        if (axis > 0) {
            runs.count = tn_min(runs.count, map->sizes[axis] - index % map->sizes[axis]);
        }
        for (int64_t i = 0; i < p->segments; i++) {
            w->job->kernels->gather(w->rows + row * runs.to_stride + i * p->depth,
                                    first + (i ? p->segment_offsets[i] : 0), &runs);
        }
    }
}

/* Of a - a_zero, which is what the zero points of b multiply. */
static void sum_rows(const work *w) {
    const int64_t depth = w->job->depth;
    const uint32_t zero = (uint32_t)w->job->plan.product->bytes->a_zero;
    for (int64_t row = 0; row < w->task.rows; row++) {
        const uint8_t *bytes = w->rows + row * w->job->row_bytes;
        uint32_t sum = 0;
        for (int64_t i = 0; i < depth; i++) {
            sum += bytes[i];
        }
        w->scratch[w->job->row_sums_at + row] = (int32_t)(sum - zero * (uint32_t)depth);
    }
}

/* Most values lie near the zero point, so the limits are put around it, with more room below, where
 * the norm is no help. But after a Relu nothing is below, and `least` then says so. */
static void set_level(const work *w, tn_byte_rows *rows, int level, int least) {
    const int64_t limit = w->header->mean_limits[level];
    const int64_t base = tn_max(least, w->job->plan.product->bytes->a_zero - limit * 9 / 16);
    rows->level = level;
    rows->limits = w->header->limits + level * w->job->row_bytes / TN_BYTE_ROW_UNIT;
    rows->base = (int)tn_min(base, UINT8_MAX - limit);
}

/* Longer chains are faster, but leave more excesses. The costs are in cycles. */
static void choose_level(const work *w, tn_byte_rows *rows) {
    static const double per_product[TN_CHAIN_LEVELS] = {1 / 28.0, 1 / 37.0, 1 / 43.0,
                                                        1 / 47.0, 1 / 49.5, 1 / 51.0};
    const tn_byte_chain_kernels *chains = w->job->kernels->chains;
    const tn_product *p = w->job->plan.product;
    const double per_excess = 30 + (double)p->columns / 4;
    double lowest = 1 / 18.0; /* with no chains */

    const int64_t first = tn_min(rows->count, SAMPLE_STEP) / 2;
    tn_byte_rows sample = *rows;
    sample.first += first * rows->stride;
    sample.count = tn_ceil_div(rows->count - first, SAMPLE_STEP);
    sample.stride *= SAMPLE_STEP;
    const int64_t bytes = sample.count * sample.depth;
    const int least =
        p->bytes->a_zero > 0 ? (int)tn_min(chains->least(&sample), p->bytes->a_zero) : 0;
    for (int level = TN_CHAIN_LEVELS - 1; level >= 0 && per_product[level] < lowest; level--) {
        if (level > 0 && w->job->plan.b_rows <= 1 << (level - 1)) {
            continue;
        }
        set_level(w, &sample, level, least);
        const int64_t excesses = chains->count_excess(&sample);
        const double cost = per_product[level] +
                            (double)excesses * per_excess / ((double)bytes * (double)p->columns);
        if (cost < lowest && excesses * 2 * BYTES_PER_EXCESS <= bytes) {
            lowest = cost;
            set_level(w, rows, level, least);
        }
    }
}

static void hold_rows(const work *w, int64_t key) {
    const byte_blocking *job = w->job;
    *w->held = (rows_held){key, TN_NO_CHAINS, 0, 0};
    gather_rows(w);
    if (job->plan.product->bytes->b_zeros) {
        sum_rows(w);
    }
    tn_byte_rows rows = {.first = w->rows,
                         .count = w->task.rows,
                         .stride = job->row_bytes,
                         .depth = job->depth,
                         .level = TN_NO_CHAINS,
                         .marks = (uint32_t *)(w->scratch + job->marks_at)};
    if (job->kernels->chains && rows.depth > 0 && rows.depth * rows.count < INT32_MAX / 2) {
        choose_level(w, &rows);
    }
    if (rows.level == TN_NO_CHAINS) {
        return;
    }
    const int64_t most = most_excesses(job, rows.count);
    const int64_t excesses =
        job->kernels->chains->clip(&rows, (tn_byte_excess *)(w->scratch + job->excess_at), most);
    if (excesses <= most) {
        *w->held = (rows_held){key, rows.level, rows.base, excesses};
    } else {
        /* They had far more excesses than their sample. */
        gather_rows(w);
    }
}

/* Adds what the tile leaves out: the excesses, and the terms of b's zero points. `done` counts the
 * excesses of the rows so far. */
static void complete_sums(const work *w, const tn_byte_tile *tile, const tn_product_sums *block,
                          int64_t *done) {
    const tn_byte_operands *operands = w->job->plan.product->bytes;
    const int64_t first = block->first_row - w->task.first_row;
    const tn_byte_excess *excess = (const tn_byte_excess *)(w->scratch + w->job->excess_at);
    for (; *done < w->held->excesses && excess[*done].row < first + block->rows; ++*done) {
        w->job->kernels->chains->add_excess(
            tile, block->sums + (excess[*done].row - first) * block->stride, excess[*done]);
    }
    for (int64_t row = 0; operands->b_zeros && row < block->rows; row++) {
        int32_t *sums = block->sums + row * block->stride;
        w->job->kernels->subtract(sums, sums,
                                  operands->b_zeros + block->item * operands->item_stride +
                                      block->first_column,
                                  w->scratch[w->job->row_sums_at + first + row], block->columns);
    }
}

static void multiply_strip(const work *w, int64_t column) {
    const byte_blocking *job = w->job;
    const tn_product_task *task = &w->task;
    const tn_byte_operands *operands = job->plan.product->bytes;
    tn_product_sums block = {.sums = w->scratch + job->sums_at,
                             .stride = TN_BYTE_SUMS_STRIDE,
                             .item = task->item,
                             .first_column = task->first_column + column,
                             .columns = tn_min(TN_BYTE_STRIP, task->tile.columns - column)};
    const int32_t *column_sums =
        (const int32_t *)w->header + tn_byte_column_sums_offset(job->depth);
    const int64_t channel = task->item * operands->item_stride + block.first_column;
    job->kernels->subtract(
        w->scratch + job->start_at, operands->bias ? operands->bias + channel : NULL,
        column_sums + block.first_column, operands->a_zero - w->held->base, block.columns);

    const int64_t tiles = tn_ceil_div(task->rows, TN_TILE_ROWS);
    const int64_t height = task->rows / tiles;
    const int64_t taller = task->rows - height * tiles;
    const bool prefetches = task->next_b != task->tile.b && !job->plan.product->b_is_cached;
    tn_byte_tile tile = {
        .a_stride = job->row_bytes,
        .quads = job->plan.b_rows,
        .level = w->held->level,
        .b = (const int8_t *)(task->tile.b + column * job->plan.b_rows),
        .columns = tn_round_up(block.columns, job->kernels->lanes),
        .start = w->scratch + job->start_at,
        .sums = block.sums,
        .prefetch = (uintptr_t)task->next_b + (uintptr_t)(column * job->plan.b_rows * 4),
        .prefetch_step =
            prefetches ? (uintptr_t)tn_ceil_div(job->plan.panel_width * 4, tn_max(tiles, 2)) : 0};
    const int64_t most_rows = tn_min(MOST_SUM_ROWS, MOST_SUMS / tile.columns);
    int64_t excesses = 0;
    block.first_row = task->first_row;
    tile.a = w->rows;
    for (int64_t i = 0; i < tiles; i++) {
        const int64_t rows = height + (i < taller);
        tile.sums = block.sums + block.rows * block.stride;
        if (tile.level > 0) {
            job->kernels->chains->multiply(&tile, rows);
        } else {
            job->kernels->multiply[rows - 1](&tile);
        }
        tile.a += rows * job->row_bytes;
        tile.prefetch += tile.prefetch_step * (uintptr_t)tile.quads;
        block.rows += rows;
        if (i + 1 == tiles || block.rows + TN_TILE_ROWS > most_rows) {
            complete_sums(w, &tile, &block, &excesses);
            operands->take_sums(operands->argument, &block);
            block.first_row += block.rows;
            block.rows = 0;
        }
    }
}

static void run_task(void *argument, size_t index, size_t thread) {
    const byte_blocking *job = argument;
    const tn_product *p = job->plan.product;
    int32_t *scratch = (int32_t *)p->scratch + (int64_t)thread * job->thread_words;
    work w = {job,
              tn_blocking_task(&job->plan, index),
              NULL,
              scratch,
              (rows_held *)scratch,
              (uint8_t *)(scratch + job->rows_at)};
    w.header = (const tn_byte_header *)(p->b + tn_index_map_offset(&p->b_batch, w.task.item));
    const int64_t key = (int64_t)index / job->plan.column_blocks;
    if (w.held->key != key) {
        hold_rows(&w, key);
    }
    for (int64_t column = 0; column < w.task.tile.columns; column += TN_BYTE_STRIP) {
        multiply_strip(&w, column);
    }
}

void tn_byte_product_run(const tn_threads *threads, const tn_product *product) {
    byte_blocking job = cut(threads, product);
    for (int64_t thread = 0; thread < (threads ? (int64_t)threads->count : 1); thread++) {
        ((rows_held *)(product->scratch + thread * job.thread_words))->key = -1;
    }
    tn_parallel_for(threads, (size_t)job.plan.tasks, run_task, &job);
}
