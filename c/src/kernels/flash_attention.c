/* A task takes some rows, each a token and one head of its group, through a span of the keys. Many
 * rows go through the product driver, with each chunk packed for it. A few read the cache where it
 * lies, and then the keys are cut into spans for the threads. The cuts depend on shapes alone. */
#include "kernels/flash_attention.h"

#include "base/checked.h"
#include "kernels/flash_steps.h"
#include "kernels/product.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <float.h>
#include <math.h>

enum {
    FEW_ROWS = 12,
    BLOCK_ROWS = 24, /* whose scores stay in the L1 cache */
    MOST_TASK_ROWS = 12 * BLOCK_ROWS,
    SPAN = 2 * TN_KEY_CHUNK,
    PIECE = 16, /* keys that all the few rows read in turn, from the L1 cache */
    LOOKAHEAD_RUNS = 4,
    LINE_BYTES = 64,
    SCORE_STRIDE = TN_KEY_CHUNK + 16,
    MIN_SHARED_ELEMENTS = 8192
};

typedef struct flash_plan {
    const tn_flash_attention *job;
    const tn_flash_steps_kernels *kernels;
    int64_t size;
    int64_t rows; /* for one head of keys */
    int64_t task_rows;
    int64_t row_blocks;
    int64_t span;
    int64_t spans;
    int64_t tasks;
    /* In floats. A row's record is its sum, and then its tn_running_softmax. */
    int64_t record_floats;
    int64_t chunk_floats;
    int64_t thread_floats;
} flash_plan;

static bool is_direct(const flash_plan *plan) {
    return plan->rows <= FEW_ROWS;
}

static flash_plan cut(const tn_flash_attention *job) {
    const int64_t *shape = job->keys->shape;
    flash_plan plan = {.job = job,
                       .kernels = tn_select_flash_steps_kernels(),
                       .size = shape[3],
                       .rows = job->queries * job->group};
    plan.task_rows = is_direct(&plan) ? plan.rows
                                      : tn_min(tn_round_up(plan.rows / 8 + BLOCK_ROWS, BLOCK_ROWS),
                                               MOST_TASK_ROWS);
    plan.row_blocks = tn_ceil_div(plan.rows, plan.task_rows);
    plan.span = is_direct(&plan) ? SPAN : shape[2];
    plan.spans = tn_ceil_div(shape[2], plan.span);
    plan.tasks = shape[0] * shape[1] * plan.row_blocks * plan.spans;
    plan.record_floats = tn_round_up(plan.size + 2, 16);
    plan.chunk_floats = TN_KEY_CHUNK * tn_round_up(plan.size, 16);
    /* The scores and a row of the bias; keys and values, widened and packed; the records. */
    plan.thread_floats = (int64_t)(BLOCK_ROWS + 1) * SCORE_STRIDE + 4 * plan.chunk_floats +
                         plan.task_rows * plan.record_floats;
    return plan;
}

/* The records of several spans wait to be merged, before the threads' scratch memory. */
static int64_t shared_floats(const flash_plan *plan) {
    return plan->spans > 1 ? plan->tasks * plan->rows * plan->record_floats : 0;
}

int64_t tn_flash_attention_scratch_size(const tn_threads *threads, const tn_flash_attention *job) {
    flash_plan plan = cut(job);
    return shared_floats(&plan) + (int64_t)threads->count * plan.thread_floats;
}

typedef struct flash_task {
    const flash_plan *plan;
    int64_t head; /* of keys, counted through the batch */
    const tn_key_range *range;
    int64_t first_row;
    int64_t rows;
    const float *queries;
    float *scores;
    float *bias;
    float *widened;
    float *packed;
    float *records;
    /* The chunk at hand. */
    int64_t first_key;
    tn_chunk keys;
    tn_chunk values;
} flash_task;

static int64_t end_of_sight(const flash_task *task, int64_t row) {
    const tn_flash_attention *job = task->plan->job;
    int64_t position = task->range->first_query + (task->first_row + row) / job->group;
    return job->causal ? tn_min(position + 1, task->range->count) : task->range->count;
}

static int64_t begin_of_sight(const flash_task *task, int64_t end) {
    return task->plan->job->window > 0 ? tn_max(end - task->plan->job->window, 0) : 0;
}

static tn_chunk read_chunk(const flash_task *task, const tn_tensor_desc *cache, int64_t count,
                           float *widened) {
    const int64_t size = task->plan->size;
    int64_t at = tn_desc_offset(cache, 0, 2, task->head) + task->first_key * cache->strides[2];
    if (cache->dtype == TN_F32) {
        return (tn_chunk){(const float *)cache->data + at, count, size, cache->strides[2]};
    }
    for (int64_t i = 0; i < count; i++) {
        tn_convert(TN_F32, widened + i * size, cache->dtype,
                   tn_desc_element(cache, at + i * cache->strides[2]), size);
    }
    return (tn_chunk){widened, count, size, size};
}

static float *record_of(const flash_task *task, int64_t row) {
    return task->records + row * task->plan->record_floats;
}

static void weigh_row(const flash_task *task, int64_t row, float *scores) {
    const tn_flash_attention *job = task->plan->job;
    const int64_t count = task->keys.count;
    const int64_t end = end_of_sight(task, row);
    tn_score_row scored = {.scores = scores,
                           .count = count,
                           .begin = tn_min(begin_of_sight(task, end) - task->first_key, count),
                           .end = tn_max(tn_min(end - task->first_key, count), 0),
                           .softcap = job->softcap};
    if (job->bias) {
        int64_t token = (task->first_row + row) / job->group;
        int64_t head = task->head * job->group + (task->first_row + row) % job->group;
        int64_t at = tn_desc_offset(job->bias, 0, 3, head * job->queries + token) + task->first_key;
        tn_convert(TN_F32, task->bias, job->bias->dtype, tn_desc_element(job->bias, at), count);
        scored.bias = task->bias;
    }
    task->plan->kernels->weigh(&scored, record_of(task, row), task->plan->size);
}

/* Brings keys or values into the cache, a share at a time. They are never read here, and need not
 * be valid. Memory serves several distant runs much faster than one. */
typedef struct lookahead {
    uintptr_t next;
    uintptr_t due;
    uintptr_t share; /* of each run */
    uintptr_t gap;
} lookahead;

static lookahead plan_lookahead(const tn_chunk *chunk, int64_t first, int64_t count,
                                int64_t shares) {
    const int64_t row_bytes = chunk->stride * (int64_t)sizeof(float);
    const int64_t gap = count * row_bytes / LOOKAHEAD_RUNS;
    const uintptr_t start = (uintptr_t)chunk->rows + (uintptr_t)(first * row_bytes);
    return (lookahead){start, start, (uintptr_t)tn_ceil_div(gap, tn_max(shares, 1)),
                       (uintptr_t)gap};
}

static void look_ahead(lookahead *ahead) {
    for (ahead->due += ahead->share; ahead->next < ahead->due; ahead->next += LINE_BYTES) {
        for (uintptr_t run = 0; run < LOOKAHEAD_RUNS; run++) {
            __builtin_prefetch((const void *)(ahead->next + run * ahead->gap), 0, 2);
        }
    }
}

static tn_chunk piece_of(const tn_chunk *chunk, int64_t first) {
    return (tn_chunk){chunk->rows + first * chunk->stride, tn_min(PIECE, chunk->count - first),
                      chunk->size, chunk->stride};
}

/* The values are fetched while the keys are scored, and the next keys while the values are added.
 */
static void attend_directly(const flash_task *task) {
    const flash_plan *plan = task->plan;
    const int64_t count = task->keys.count;
    const int64_t calls = task->rows * tn_ceil_div(count, PIECE);
    lookahead ahead = plan_lookahead(&task->keys, 0, task->first_key == 0 ? count : 0, 1);
    look_ahead(&ahead);
    ahead = plan_lookahead(&task->values, 0, count, calls);
    for (int64_t first = 0; first < count; first += PIECE) {
        const tn_chunk keys = piece_of(&task->keys, first);
        for (int64_t row = 0; row < task->rows; row++) {
            look_ahead(&ahead);
            plan->kernels->score(task->scores + row * SCORE_STRIDE + first,
                                 task->queries + row * plan->size, &keys);
        }
    }
    for (int64_t row = 0; row < task->rows; row++) {
        weigh_row(task, row, task->scores + row * SCORE_STRIDE);
    }
    ahead =
        plan_lookahead(&task->keys, count,
                       tn_min(TN_KEY_CHUNK, task->range->count - task->first_key - count), calls);
    for (int64_t first = 0; first < count; first += PIECE) {
        const tn_chunk values = piece_of(&task->values, first);
        for (int64_t row = 0; row < task->rows; row++) {
            look_ahead(&ahead);
            plan->kernels->add_values(record_of(task, row),
                                      task->scores + row * SCORE_STRIDE + first, &values);
        }
    }
}

static void attend_by_products(const flash_task *task) {
    const flash_plan *plan = task->plan;
    const int64_t count = task->keys.count;
    float *values = task->packed + plan->chunk_floats;
    tn_pack_matrix(
        NULL, task->packed, plan->size, 0,
        &(tn_pack_source){task->keys.rows, plan->size, count, 1, task->keys.stride, 1.0F});
    tn_pack_matrix(
        NULL, values, count, 0,
        &(tn_pack_source){task->values.rows, count, plan->size, task->values.stride, 1, 1.0F});
    tn_product first = {.batch = 1,
                        .a_rows = tn_index_map_linear(BLOCK_ROWS, plan->size),
                        .depth = plan->size,
                        .segments = 1,
                        .b = task->packed,
                        .b_is_cached = true,
                        .c = task->scores,
                        .c_row_stride = SCORE_STRIDE};
    tn_product second = {.batch = 1,
                         .columns = plan->size,
                         .a = task->scores,
                         .a_rows = tn_index_map_linear(BLOCK_ROWS, SCORE_STRIDE),
                         .depth = count,
                         .segments = 1,
                         .b = values,
                         .b_is_cached = true,
                         .c_row_stride = plan->record_floats};
    for (int64_t row = 0; row < task->rows; row += BLOCK_ROWS) {
        first.rows = second.rows = tn_min(BLOCK_ROWS, task->rows - row);
        int64_t seen = end_of_sight(task, row + first.rows - 1) - task->first_key;
        if (seen <= 0 || begin_of_sight(task, end_of_sight(task, row)) >= task->first_key + count) {
            continue;
        }
        first.columns = tn_min(count, tn_round_up(seen, tn_select_tile_kernels()->panel_width));
        first.a = task->queries + row * plan->size;
        second.residual = second.c = record_of(task, row);
        tn_product_run(NULL, &first);
        for (int64_t i = 0; i < first.rows; i++) {
            weigh_row(task, row + i, task->scores + i * SCORE_STRIDE);
        }
        tn_product_run(NULL, &second);
    }
}

static tn_running_softmax *softmax_of(const flash_plan *plan, float *record) {
    return (tn_running_softmax *)(record + plan->size);
}

/* Merges a row's record of each span, `stride` apart, and writes its result. */
static void finish_row(const flash_plan *plan, int64_t head, int64_t row, float *record,
                       int64_t stride) {
    const tn_flash_attention *job = plan->job;
    const int64_t heads = job->keys->shape[1] * job->group;
    const int64_t query_head = head % job->keys->shape[1] * job->group + row % job->group;
    const float sink = job->sinks ? job->sinks[query_head] : -INFINITY;
    float peak = sink;
    for (int64_t span = 0; span < plan->spans; span++) {
        peak = fmaxf(peak, softmax_of(plan, record + span * stride)->peak);
    }
    float total = job->sinks ? expf(sink - peak) : 0.0F;
    for (int64_t span = 0; span < plan->spans; span++) {
        tn_running_softmax *softmax = softmax_of(plan, record + span * stride);
        softmax->peak = expf(softmax->peak - peak);
        total += softmax->peak * softmax->total;
    }
    for (int64_t span = 0; span < plan->spans; span++) {
        const float factor = softmax_of(plan, record + span * stride)->peak / total;
        for (int64_t k = 0; k < plan->size; k++) {
            record[k] = record[span * stride + k] * factor + (span > 0 ? record[k] : 0.0F);
        }
    }
    int64_t token = head / job->keys->shape[1] * job->queries + row / job->group;
    tn_convert(job->y->dtype, tn_desc_element(job->y, (token * heads + query_head) * plan->size),
               TN_F32, record, plan->size);
}

static flash_task begin_task(const flash_plan *plan, int64_t index, int64_t thread) {
    const tn_flash_attention *job = plan->job;
    flash_task task = {.plan = plan,
                       .head = index / plan->spans / plan->row_blocks,
                       .first_row = index / plan->spans % plan->row_blocks * plan->task_rows,
                       .scores = job->scratch + shared_floats(plan) + thread * plan->thread_floats};
    task.range = &job->ranges[task.head / job->keys->shape[1]];
    task.rows = tn_min(plan->task_rows, plan->rows - task.first_row);
    task.queries = job->scaled_queries + (task.head * plan->rows + task.first_row) * plan->size;
    task.bias = task.scores + (int64_t)BLOCK_ROWS * SCORE_STRIDE;
    task.widened = task.bias + SCORE_STRIDE;
    task.packed = task.widened + 2 * plan->chunk_floats;
    task.records = plan->spans > 1 ? job->scratch + index * plan->rows * plan->record_floats
                                   : task.packed + 2 * plan->chunk_floats;
    memset(task.records, 0, (size_t)(task.rows * plan->record_floats) * sizeof(float));
    for (int64_t row = 0; row < task.rows; row++) {
        /* Finite, so that a chunk that is all hidden weighs nothing. */
        softmax_of(plan, record_of(&task, row))->peak = -FLT_MAX;
    }
    return task;
}

static void run_task(void *argument, size_t index, size_t thread) {
    const flash_plan *plan = argument;
    flash_task task = begin_task(plan, (int64_t)index, (int64_t)thread);
    const int64_t span_start = (int64_t)index % plan->spans * plan->span;
    const int64_t end = tn_min(span_start + plan->span, end_of_sight(&task, task.rows - 1));
    task.first_key = tn_max(span_start, begin_of_sight(&task, end_of_sight(&task, 0)));
    for (; task.first_key < end; task.first_key += TN_KEY_CHUNK) {
        int64_t count = tn_min(TN_KEY_CHUNK, end - task.first_key);
        task.keys = read_chunk(&task, plan->job->keys, count, task.widened);
        task.values =
            read_chunk(&task, plan->job->values, count, task.widened + plan->chunk_floats);
        (is_direct(plan) ? attend_directly : attend_by_products)(&task);
    }
    for (int64_t row = 0; row < task.rows && plan->spans == 1; row++) {
        finish_row(plan, task.head, task.first_row + row, record_of(&task, row), 0);
    }
}

void tn_flash_attention_run(const tn_threads *threads, const tn_flash_attention *job) {
    flash_plan plan = cut(job);
    bool shares = !is_direct(&plan) || tn_desc_count(job->keys) >= MIN_SHARED_ELEMENTS;
    tn_parallel_for(shares ? threads : NULL, (size_t)plan.tasks, run_task, &plan);
    const int64_t span_floats = plan.rows * plan.record_floats;
    for (int64_t head = 0; plan.spans > 1 && head < plan.tasks / plan.spans; head++) {
        for (int64_t row = 0; row < plan.rows; row++) {
            finish_row(&plan, head, row,
                       job->scratch + head * plan.spans * span_floats + row * plan.record_floats,
                       span_floats);
        }
    }
}
