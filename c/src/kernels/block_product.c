/* The block tiles take the left side as bytes, or as a few rows of floats. For more floats, a task
 * dequantizes its columns in the cache, and they go through the float tile. */
#include "kernels/block_product.h"

#include "base/checked.h"
#include "kernels/blocking.h"

enum {
    FEW_FLOAT_ROWS = 4,
    /* The rows that a task takes, as the memory that they fill. */
    STAGED_BLOCK_WORDS = 24576,
    FLOAT_BLOCK_WORDS = 131072,
    MIN_BLOCK_TILES = 16,
    STREAMED_WORDS = 262144,
    SHARED_ELEMENTS = 16384
};

typedef struct block_blocking {
    tn_blocking plan;
    const tn_block_product *job;
    const tn_block_tile_kernels *kernels;
    int64_t row_words; /* staged */
} block_blocking;

static bool dequantizes(const tn_block_product *job) {
    return job->operands.terms == 0 && job->product.rows > FEW_FLOAT_ROWS;
}

static int64_t staged_row_words(const tn_block_operands *operands) {
    return operands->weights.blocks * operands->weights.block_steps *
           (operands->terms ? operands->terms * TN_BYTE_ENTRY_WORDS : TN_FLOAT_ENTRY_WORDS);
}

static block_blocking cut(const tn_threads *threads, const tn_block_product *job) {
    const tn_product *p = &job->product;
    const tn_block_format *format = &job->operands.weights;
    block_blocking b = {.job = job,
                        .kernels = tn_usable_block_tile_kernels(),
                        .row_words = staged_row_words(&job->operands)};
    bool bytes = job->operands.terms > 0;
    b.plan =
        (tn_blocking){.product = p,
                      .multiply = bytes ? b.kernels->multiply_bytes : &b.kernels->multiply_floats,
                      .tile_rows = bytes ? TN_BYTE_TILE_ROWS : 1,
                      .panel_width = format->panel_width,
                      .b_rows = format->panel_rows};
    /* One tile of rows uses each weight once, so they need not stay in any cache. */
    int64_t pass_rows = p->rows <= b.plan.tile_rows ? 1 : format->panel_rows;
    int64_t block_rows = STAGED_BLOCK_WORDS / b.row_words;
    if (dequantizes(job)) {
        b.plan.panel_width = tn_select_tile_kernels()->panel_width;
        pass_rows = p->depth;
        block_rows = FLOAT_BLOCK_WORDS / p->depth;
    }
    tn_blocking_cut(&b.plan, threads, pass_rows,
                    tn_max(MIN_BLOCK_TILES, block_rows / TN_TILE_ROWS));
    if (p->rows <= b.plan.tile_rows && b.plan.tasks > 1) {
        /* Each task starts its runs through memory cold, so a thread gets few. */
        int64_t each =
            tn_ceil_div(p->columns * format->panel_rows, (int64_t)threads->count * STREAMED_WORDS);
        b.plan.tasks = b.plan.column_blocks = tn_min(b.plan.panels, each * (int64_t)threads->count);
        b.plan.row_blocks = 1;
    }
    return b;
}

/* One thread's dequantized columns, and the rows of padding after the last panel. */
static int64_t dequantized_floats(const tn_blocking *plan) {
    return (tn_ceil_div(plan->panels, plan->column_blocks) * plan->product->depth + TN_WORD_DEPTH) *
           plan->panel_width;
}

int64_t tn_block_product_scratch_size(const tn_threads *threads, const tn_block_product *job) {
    if (!dequantizes(job)) {
        return job->product.rows * staged_row_words(&job->operands);
    }
    block_blocking b = cut(threads, job);
    return (int64_t)threads->count * dequantized_floats(&b.plan);
}

static void stage_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const block_blocking *b = argument;
    const tn_product *p = b->plan.product;
    for (int64_t row = begin; row < end; row++) {
        b->kernels->stage(p->scratch + row * b->row_words,
                          p->a + tn_index_map_offset(&p->a_rows, row), &b->job->operands);
    }
}

static void multiply_staged(void *argument, size_t index, size_t thread) {
    (void)thread;
    const block_blocking *b = argument;
    const tn_product *p = b->plan.product;
    tn_product_task task = tn_blocking_task(&b->plan, index);
    task.tile.format = &b->job->operands;
    task.tile.activation = p->activation;
    tn_index_map rows = tn_index_map_linear(p->rows, b->row_words);
    tn_blocking_run_tiles(&b->plan, task.tile, p->scratch, &rows, task.first_row, task.rows, NULL);
}

static void multiply_dequantized(void *argument, size_t index, size_t thread) {
    const block_blocking *b = argument;
    const tn_block_format *format = &b->job->operands.weights;
    tn_product_task task = tn_blocking_task(&b->plan, index);
    tn_product part = *b->plan.product;
    float *packed = part.scratch + (int64_t)thread * dequantized_floats(&b->plan);
    /* A panel of floats is wider than one of blocks where only the floats can use AVX-512. */
    int64_t columns = tn_packed_size(1, task.tile.columns);
    for (int64_t panel = 0; panel < columns; panel += b->plan.panel_width) {
        int64_t width = tn_min(b->plan.panel_width, columns - panel);
        for (int64_t i = 0; i < width; i += format->panel_width) {
            b->kernels->dequantize(packed + panel * part.depth + i, width,
                                   tn_min(format->panel_width, width - i),
                                   task.tile.b + (panel + i) * format->panel_rows, format);
        }
    }
    part.rows = task.rows;
    part.columns = task.tile.columns;
    part.a += tn_index_map_offset(&part.a_rows, task.first_row);
    part.b = packed;
    part.b_is_cached = true;
    part.c = task.tile.c;
    part.bias = task.tile.bias;
    part.residual = task.tile.addend;
    tn_product_run(NULL, &part);
}

static void multiply_pair(void *argument, size_t index, size_t thread) {
    block_blocking *pair = argument;
    for (int i = 0; i < 2; i++) {
        (dequantizes(pair->job) ? multiply_dequantized : multiply_staged)(&pair[i], index, thread);
    }
    const tn_product_task task = tn_blocking_task(&pair->plan, index);
    const float *factors = pair[1].job->product.c + (task.tile.c - pair->job->product.c);
    for (int64_t row = 0; row < task.rows; row++) {
        float *restrict y = task.tile.c + row * task.tile.c_stride;
        for (int64_t i = 0; i < task.tile.columns; i++) {
            y[i] *= factors[row * task.tile.c_stride + i];
        }
    }
}

void tn_block_product_run(const tn_threads *threads, const tn_block_product *job,
                          const tn_block_product *factor) {
    block_blocking pair[2] = {cut(threads, job)};
    if (!dequantizes(job)) {
        tn_parallel_ranges(threads, job->product.rows, SHARED_ELEMENTS / job->product.depth,
                           stage_rows, pair);
    }
    tn_task_function task = dequantizes(job) ? multiply_dequantized : multiply_staged;
    if (factor) {
        pair[1] = cut(threads, factor);
        task = multiply_pair;
    }
    tn_parallel_for(threads, (size_t)pair->plan.tasks, task, pair);
}
