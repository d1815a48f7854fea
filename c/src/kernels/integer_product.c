/* Products on the 16-bit integer tile. Each thread converts the rows of its task into its own
 * scratch memory, and keeps them for its next tasks, which mostly have the same rows. */
#include "kernels/integer_weights.h"

#include "kernels/blocking.h"
#include "kernels/integer_rows.h"
#include "kernels/sparse.h"
#include "kernels/strassen.h"

#include <string.h>

enum {
    A_BLOCK_WORDS = 49152,
    MIN_BLOCK_TILES = 16,
    /* What the other tiles take, which stream a block of a from the outer caches. */
    STREAMED_WORDS = 1 << 19,
    MAX_STRASSEN_TILES = 44,
    /* Below these, its sums cost more than it saves. It has been measured with AVX2 alone. */
    MIN_STRASSEN_ROWS = TN_LEAST_STRASSEN_ROWS + 6,
    MIN_STRASSEN_DEPTH = 96,
    MIN_STRASSEN_COLUMNS = 96,
    /* The columns of a row that cannot be quantized that are made at a time. */
    STRIP = 256
};

/* The start of a thread's scratch memory. */
typedef struct rows_held {
    int64_t key; /* which rows; -1 for none */
    bool all_fit;
    bool are_combined; /* for Strassen's tile */
} rows_held;

/* They all give the same result. */
typedef enum method {
    PLAIN,
    STRASSEN,
    SPARSE
} method;

typedef struct integer_blocking {
    tn_blocking plan;
    const tn_integer_tile_kernels *kernels;
    tn_blocks blocks;
    method how;
    int64_t row_words;
    int64_t line_floats; /* of a row that is gathered from its segments */
    /* Where the parts of a thread's scratch memory start, in words, and its size. */
    int64_t fits_at;
    int64_t line_at;
    int64_t balance_at;
    int64_t sums_at;
    int64_t rows_at;
    int64_t method_at;
    int64_t thread_words;
} integer_blocking;

/* Whether the rows leave room for Strassen's sums. That must not depend on how many there are of
 * them, or of the columns, since some callers cut those by the number of threads. */
static bool takes_half_range(const tn_product *p) {
    return p->kind == TN_PRODUCT_QUANTIZED && !p->needs_full_range &&
           p->segments * p->depth >= MIN_STRASSEN_DEPTH && tn_cpu_isa() == TN_ISA_AVX2;
}

static bool is_large_enough_for_strassen(const tn_product *p) {
    return takes_half_range(p) && p->rows >= MIN_STRASSEN_ROWS &&
           p->columns >= MIN_STRASSEN_COLUMNS;
}

static int64_t most_tiles(method how, int64_t words) {
    const int64_t tile_words = words * TN_TILE_ROWS;
    const int64_t tiles = how == PLAIN
                              ? A_BLOCK_WORDS / tile_words
                              : tn_min(how == SPARSE ? TN_SPARSE_TILES : MAX_STRASSEN_TILES,
                                       STREAMED_WORDS / tile_words);
    return tn_max(MIN_BLOCK_TILES, tiles);
}

static integer_blocking cut(const tn_threads *threads, const tn_product *p, method how) {
    int64_t depth = p->segments * p->depth;
    bool quantized = p->kind == TN_PRODUCT_QUANTIZED;
    integer_blocking job = {.kernels = tn_usable_integer_tile_kernels(), .how = how};
    const int64_t lanes = job.kernels->lanes;
    job.blocks = quantized ? tn_cut_blocks(depth) : (tn_blocks){depth, 0, tn_ceil_div(depth, 2)};
    job.plan = (tn_blocking){
        .product = p,
        .multiply = job.kernels->multiply,
        .panel_width = how == SPARSE ? tn_sparse_strip_width()
                                     : job.kernels->panel_width * (how == STRASSEN ? 2 : 1),
        .b_rows = quantized ? tn_quantized_words(job.blocks) : job.blocks.words,
        .b_header = quantized ? tn_balance_words(depth) : 0};
    job.row_words = tn_row_words(job.blocks, lanes);
    const int64_t words = tn_max(job.plan.b_rows, 1);
    const int64_t block_tiles = most_tiles(how, words);
    /* Only the plain tile needs a block of b to stay in the L2 cache. */
    tn_blocking_cut(&job.plan, threads, how == PLAIN ? words : 1, block_tiles);
    const int64_t block_rows =
        tn_round_up(tn_min(job.plan.tiles, block_tiles) * TN_TILE_ROWS, lanes);
    job.fits_at = 16;
    job.line_at = job.fits_at + tn_round_up(tn_ceil_div(block_rows, 4), 16);
    job.line_floats = p->segments == 1 ? 0 : tn_round_up(depth, 16);
    job.balance_at = job.line_at + lanes * job.line_floats;
    job.sums_at = job.balance_at + (quantized ? tn_balance_words(depth) : 0);
    job.rows_at = job.sums_at + STRIP;
    /* Combined rows are longer, so plain ones fit in their place. */
    job.method_at =
        job.rows_at + tn_round_up((how == STRASSEN ? lanes : block_rows) * job.row_words, 16);
    const int64_t method_words =
        how == STRASSEN ? tn_strassen_words(job.blocks, block_rows)
        : how == SPARSE ? tn_sparse_words(block_rows, job.blocks.count, job.blocks.words)
                        : 0;
    job.thread_words = tn_thread_stride(threads, job.method_at + method_words);
    return job;
}

int64_t tn_integer_product_thread_words(const tn_threads *threads, const tn_product *p) {
    return tn_max(
        cut(threads, p, PLAIN).thread_words,
        tn_max(is_large_enough_for_strassen(p) ? cut(threads, p, STRASSEN).thread_words : 0,
               tn_may_skip_zeros(p) ? cut(threads, p, SPARSE).thread_words : 0));
}

/* A row of floats in one piece: where it lies, or gathered into `line`. */
static const float *whole_row(const tn_product *p, const float *start, float *line) {
    if (p->segments == 1) {
        return start;
    }
    for (int64_t i = 0; i < p->segments; i++) {
        memcpy(line + i * p->depth, start + p->segment_offsets[i],
               (size_t)p->depth * sizeof(float));
    }
    return line;
}

static const float *matrix_of(const tn_product *p, const tn_product_task *task) {
    return p->b + tn_index_map_offset(&p->b_batch, task->item);
}

/* What the columns of a are multiplied by. */
static const float *balances_of(const integer_blocking *job, const tn_product_task *task,
                                float *scratch) {
    const tn_product *p = job->plan.product;
    const float *balances = matrix_of(p, task);
    if (!p->a_scales) {
        return balances;
    }
    float *scaled = scratch + job->balance_at;
    for (int64_t k = 0; k < job->blocks.depth; k++) {
        scaled[k] = balances[k] * p->a_scales[k];
    }
    return scaled;
}

/* Leaves the rows one after another, or else hands them to `strassen` a few at a time. */
static void quantize_rows(const integer_blocking *job, const tn_product_task *task, float *scratch,
                          const tn_strassen_work *strassen) {
    const tn_product *p = job->plan.product;
    rows_held *held = (rows_held *)scratch;
    bool *fits = (bool *)(scratch + job->fits_at);
    tn_float_rows rows = {.balance = balances_of(job, task, scratch),
                          .blocks = job->blocks,
                          .range = takes_half_range(p) ? TN_HALF_RANGE : INT16_MAX};
    const int64_t lanes = job->kernels->lanes;
    const float *a = p->a + tn_index_map_offset(&p->a_batch, task->item);
    tn_index_walk walk = tn_index_walk_from(&p->a_rows, task->first_row);
    rows.next_offset = p->segments == 1 ? lanes * walk.step : 0;
    for (int64_t row = 0; row < task->rows; row += rows.count) {
        rows.count = tn_min(lanes, task->rows - row);
        rows.words = scratch + job->rows_at + (strassen ? 0 : row * job->row_words);
        rows.fits = fits + row;
        for (int64_t i = 0; i < lanes; i++) {
            rows.x[i] = i < rows.count ? whole_row(p, a + tn_index_walk_next(&walk),
                                                   scratch + job->line_at + i * job->line_floats)
                                       : rows.x[0];
        }
        tn_usable_integer_rows_kernels()->quantize(&rows);
        if (strassen) {
            tn_strassen_take_rows(strassen, row, rows.count, rows.words);
        }
    }
    held->all_fit = !memchr(fits, false, (size_t)task->rows);
}

static void multiply_row_slowly(const integer_blocking *job, const tn_product_task *task,
                                int64_t row, float *scratch) {
    const tn_product *p = job->plan.product;
    const tn_tile *tile = &task->tile;
    const float *a = whole_row(p,
                               p->a + tn_index_map_offset(&p->a_batch, task->item) +
                                   tn_index_map_offset(&p->a_rows, task->first_row + row),
                               scratch + job->line_at);
    float *sums = scratch + job->sums_at;
    float *c = tile->c + row * tile->c_stride;
    for (int64_t first = 0; first < tile->columns; first += STRIP) {
        int64_t count = tn_min(STRIP, tile->columns - first);
        tn_multiply_row_slowly(a, p->a_scales, matrix_of(p, task), job->blocks.depth,
                               p->b_first_column + p->columns,
                               p->b_first_column + task->first_column + first, count, sums);
        for (int64_t n = first; n < first + count; n++) {
            c[n] = sums[n - first] + (tile->bias ? tile->bias[n] : 0) +
                   (tile->addend ? tile->addend[row * tile->c_stride + n] : 0);
        }
    }
    job->kernels->activate(p->activation, c, tile->columns);
}

static void multiply_quantized(const integer_blocking *job, const tn_product_task *task,
                               const tn_index_map *rows, float *scratch) {
    const bool *fits = (const bool *)(scratch + job->fits_at);
    for (int64_t row = 0, end = 0; row < task->rows; row = end + 1) {
        end = ((const rows_held *)scratch)->all_fit ? task->rows : row;
        while (end < task->rows && fits[end]) {
            end++;
        }
        tn_tile tile = task->tile;
        tile.c += row * tile.c_stride;
        tile.addend = tile.addend ? tile.addend + row * tile.c_stride : NULL;
        tn_blocking_run_tiles(&job->plan, tile, scratch + job->rows_at, rows, row, end - row,
                              task->next_b);
        if (end < task->rows) {
            multiply_row_slowly(job, task, end, scratch);
        }
    }
}

static void run_task(void *argument, size_t index, size_t thread) {
    const integer_blocking *job = argument;
    const tn_product *p = job->plan.product;
    tn_product_task task = tn_blocking_task(&job->plan, index);
    task.tile.segments = job->blocks.count;
    task.tile.depth = job->blocks.words;
    if (p->kind == TN_PRODUCT_INT16) {
        tn_blocking_run_tiles(&job->plan, task.tile,
                              p->a + tn_index_map_offset(&p->a_batch, task.item), &p->a_rows,
                              task.first_row, task.rows, task.next_b);
        return;
    }
    float *scratch = p->scratch + (int64_t)thread * job->thread_words;
    rows_held *held = (rows_held *)scratch;
    const tn_strassen_work strassen = {job->blocks, scratch + job->method_at, task.rows};
    if (held->key != task.row_block) {
        held->key = task.row_block;
        if (job->how == SPARSE) {
            tn_sparse_forget(scratch + job->method_at);
        }
        held->are_combined = job->how == STRASSEN && task.rows >= TN_LEAST_STRASSEN_ROWS;
        if (held->are_combined) {
            quantize_rows(job, &task, scratch, &strassen);
            held->are_combined = held->all_fit;
        }
        if (!held->are_combined) {
            quantize_rows(job, &task, scratch, NULL);
        }
    }
    task.tile.activation = p->activation;
    const tn_index_map rows = tn_index_map_linear(task.rows, job->row_words);
    if (held->are_combined) {
        tn_strassen_multiply(&strassen, &task);
    } else if (job->how == SPARSE && held->all_fit) {
        tn_sparse_rows sparse = {.are_integers = true,
                                 .a = scratch + job->rows_at,
                                 .map = &rows,
                                 .count = task.rows,
                                 .memory = scratch + job->method_at};
        tn_sparse_begin(&sparse, &task);
        tn_sparse_multiply(&job->plan, task.tile, &sparse, 0, task.next_b);
    } else {
        multiply_quantized(job, &task, &rows, scratch);
    }
}

static method choose_method(const tn_product *p) {
    if (tn_skipping_zeros_pays(p)) {
        return SPARSE;
    }
    const int64_t pair_width = 2 * tn_usable_integer_tile_kernels()->panel_width;
    return is_large_enough_for_strassen(p) && p->columns % pair_width == 0 ? STRASSEN : PLAIN;
}

void tn_integer_product_run(const tn_threads *threads, const tn_product *product) {
    integer_blocking job = cut(threads, product, choose_method(product));
    const int64_t holders = threads ? (int64_t)threads->count : 1;
    for (int64_t thread = 0; product->kind == TN_PRODUCT_QUANTIZED && thread < holders; thread++) {
        ((rows_held *)(product->scratch + thread * job.thread_words))->key = -1;
    }
    tn_parallel_for(threads, (size_t)job.plan.tasks, run_task, &job);
}
