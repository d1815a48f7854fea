/* How the CPU computes a reduction. The order of the additions depends on the shapes alone. */
#include "kernels/normalize.h"
#include "kernels/wide.h"
#include "ops/lines.h"
#include "ops/reduce.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <math.h>

/* Longer lines are cut into segments, whose results are reduced in turn. That bounds the rounding
 * error, and gives threads work where the lines are few. */
enum {
    ROW_SEGMENT = 4096,
    COLUMN_SEGMENT = 128,
    GRAIN = 16384
};

typedef struct reduce_state {
    tn_lines lines;
    const tn_reduce_kernels *kernels;
} reduce_state;

static tn_status prepare_lines(tn_call *call) {
    reduce_state *state = call->state;
    unsigned mask = 0;
    TN_TRY(tn_reduce_axes(call, &mask));
    state->lines = tn_lines_prepare(&call->inputs[0], mask);
    tn_lines_result_strides(&call->outputs[0], &call->inputs[0], mask);
    if (call->input_count > 1) {
        call->inputs[1].dtype = TN_DTYPE_UNDEFINED;
    }
    return TN_OK;
}

static tn_reduction reduction_of(const tn_call *call) {
    return ((const tn_reduce_params *)call->params)->reduction;
}

static tn_fold fold_of(tn_reduction reduction) {
    switch (reduction) {
    case TN_REDUCE_MAX:
        return TN_FOLD_MAX;
    case TN_REDUCE_MIN:
        return TN_FOLD_MIN;
    case TN_REDUCE_PROD:
        return TN_FOLD_PRODUCT;
    case TN_REDUCE_L1:
        return TN_FOLD_SUM_ABS;
    case TN_REDUCE_L2:
    case TN_REDUCE_SUM_SQUARE:
        return TN_FOLD_SUM_SQUARE;
    default:
        return TN_FOLD_SUM;
    }
}

/* One round, which replaces each segment of each line by its fold. */
typedef struct fold_round {
    const tn_reduce_kernels *kernels;
    tn_fold fold;
    tn_lines lines;
    int64_t segments;
    const float *x;
    float *y; /* [outer, segments, inner] */
} fold_round;

static int64_t segment_length(const tn_lines *lines) {
    return lines->inner == 1 ? ROW_SEGMENT : COLUMN_SEGMENT;
}

static void fold_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const fold_round *job = argument;
    int64_t inner = job->lines.inner;
    int64_t length = job->lines.length;
    int64_t segment = segment_length(&job->lines);
    while (begin < end) {
        int64_t row = begin / inner;
        int64_t column = begin % inner;
        int64_t start = row % job->segments * segment;
        bool whole_rows = inner == 1 && job->segments == 1;
        tn_line_block block = {whole_rows ? end - begin : tn_min(end - begin, inner - column),
                               tn_min(segment, length - start), inner};
        job->kernels->fold(job->fold, job->y + begin,
                           job->x + (row / job->segments * length + start) * inner + column, block);
        begin += block.count;
    }
}

static bool vector_usable(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32 && tn_desc_count(&call->inputs[0]) > 0;
}

static tn_status vector_prepare(tn_call *call) {
    TN_TRY(prepare_lines(call));
    reduce_state *state = call->state;
    state->kernels = tn_select_reduce_kernels();
    int64_t segment = segment_length(&state->lines);
    for (int64_t length = state->lines.length; length > segment;) {
        length = tn_ceil_div(length, segment);
        call->workspace_size += (size_t)(length * tn_desc_count(&call->outputs[0])) * sizeof(float);
    }
    return TN_OK;
}

static void finish_floats(tn_reduction reduction, float *y, int64_t count, int64_t length) {
    for (int64_t i = 0; reduction == TN_REDUCE_MEAN && i < count; i++) {
        y[i] /= (float)length;
    }
    for (int64_t i = 0; reduction == TN_REDUCE_L2 && i < count; i++) {
        y[i] = sqrtf(y[i]);
    }
    for (int64_t i = 0; reduction == TN_REDUCE_LOG_SUM && i < count; i++) {
        y[i] = logf(y[i]);
    }
}

static void log_sum_exp_lines(const tn_call *call, int64_t line, int64_t offset,
                              tn_line_block block) {
    tn_select_normalize_kernels()->log_sum_exp((float *)call->outputs[0].data + line,
                                               (const float *)call->inputs[0].data + offset, block);
}

static tn_status vector_run(const tn_call *call) {
    const reduce_state *state = call->state;
    if (reduction_of(call) == TN_REDUCE_LOG_SUM_EXP) {
        tn_lines_visit(call, &state->lines, log_sum_exp_lines);
        return TN_OK;
    }
    fold_round job = {.kernels = state->kernels,
                      .fold = fold_of(reduction_of(call)),
                      .lines = state->lines,
                      .x = call->inputs[0].data,
                      .y = call->workspace};
    int64_t count = job.lines.outer * job.lines.inner;
    int64_t segment = segment_length(&job.lines);
    do {
        job.segments = tn_ceil_div(job.lines.length, segment);
        if (job.segments == 1) {
            job.y = call->outputs[0].data;
        }
        int64_t grain = GRAIN / tn_min(segment, job.lines.length);
        tn_parallel_ranges(call->threads, count * job.segments,
                           job.lines.inner == 1 ? grain : tn_round_up(grain, 64), fold_range, &job);
        job.lines.length = job.segments;
        job.x = job.y;
        job.y += count * job.segments;
        if (job.fold == TN_FOLD_SUM_ABS || job.fold == TN_FOLD_SUM_SQUARE) {
            job.fold = TN_FOLD_SUM;
        }
    } while (job.segments > 1);
    finish_floats(reduction_of(call), call->outputs[0].data, count, state->lines.length);
    return TN_OK;
}

typedef union wide_value {
    double real;
    int64_t integer;
    uint64_t natural;
} wide_value;

/* Short rows are summed in registers. */
static double sum_doubles(const double *x, int64_t count) {
    enum {
        WAYS = 16
    };
    if (count > ROW_SEGMENT) {
        return sum_doubles(x, count / 2) + sum_doubles(x + count / 2, count - count / 2);
    }
    double partials[WAYS] = {0};
    for (; count >= WAYS; count -= WAYS, x += WAYS) {
        for (int i = 0; i < WAYS; i++) {
            partials[i] += x[i];
        }
    }
    double sum = 0;
    for (int i = 0; i < WAYS; i++) {
        sum += partials[i] + (i < count ? x[i] : 0);
    }
    return sum;
}

/* Folds a line that is not empty. With `peak`, it folds exp(x - *peak). */
static wide_value fold_wide(const tn_tensor_desc *x, int64_t offset, tn_line_block line,
                            tn_dtype wide, tn_fold fold, const double *peak) {
    static const tn_formula joins[] = {
        [TN_FOLD_SUM] = {.function = TN_FUNCTION_ADD},
        [TN_FOLD_SUM_ABS] = {.function = TN_FUNCTION_ADD},
        [TN_FOLD_SUM_SQUARE] = {.function = TN_FUNCTION_ADD},
        [TN_FOLD_PRODUCT] = {.function = TN_FUNCTION_MUL},
        [TN_FOLD_MAX] = {.function = TN_FUNCTION_MAX},
        [TN_FOLD_MIN] = {.function = TN_FUNCTION_MIN},
    };
    bool maps = fold == TN_FOLD_SUM_ABS || fold == TN_FOLD_SUM_SQUARE;
    bool in_place = x->dtype == wide && line.stride == 1 && !maps && !peak;
    if (in_place && wide == TN_F64 && fold == TN_FOLD_SUM) {
        return (wide_value){.real = sum_doubles((const double *)x->data + offset, line.length)};
    }
    tn_block partials;
    for (int64_t done = 0; done < line.length; done += TN_BLOCK) {
        tn_block later;
        tn_block *block = done == 0 ? &partials : &later;
        int64_t count = tn_min(TN_BLOCK, line.length - done);
        const char *elements = tn_desc_element(x, offset + done * line.stride);
        if (done > 0 && in_place) {
            tn_wide_apply(&joins[fold], wide, &partials, &partials, elements, count);
            continue;
        }
        tn_widen(wide, block, x->dtype, elements, line.stride, count);
        if (maps) {
            tn_formula first = {.function =
                                    fold == TN_FOLD_SUM_ABS ? TN_FUNCTION_ABS : TN_FUNCTION_SQUARE};
            tn_wide_apply(&first, wide, block, block, NULL, count);
        }
        for (int64_t i = 0; peak && i < count; i++) {
            block->doubles[i] = exp(block->doubles[i] - *peak);
        }
        if (done > 0) {
            tn_wide_apply(&joins[fold], wide, &partials, &partials, block, count);
        }
    }
    for (int64_t count = tn_min(TN_BLOCK, line.length); count > 1; count -= count / 2) {
        tn_wide_apply(&joins[fold], wide, &partials, &partials,
                      partials.integers + count - count / 2, count / 2);
    }
    wide_value result;
    tn_convert(wide, &result, wide, &partials, 1);
    return result;
}

/* The sum may have wrapped, but not its distance from what the mean in f64 accounts for. */
static wide_value mean_of_integers(const tn_tensor_desc *x, int64_t offset, tn_line_block line,
                                   tn_dtype wide, uint64_t sum) {
    double estimate =
        fold_wide(x, offset, line, TN_F64, TN_FOLD_SUM, NULL).real / (double)line.length;
    wide_value mean;
    tn_convert(wide, &mean, TN_F64, &estimate, 1);
    int64_t rest = (int64_t)(sum - mean.natural * (uint64_t)line.length);
    mean.natural += (uint64_t)(rest / line.length);
    rest %= line.length;
    bool negative = wide == TN_I64 && mean.integer < 0;
    /* Towards zero. */
    if (mean.natural != 0 && (negative ? rest > 0 : rest < 0)) {
        mean.natural += negative ? 1 : UINT64_MAX;
    }
    return mean;
}

static wide_value reduce_wide(tn_reduction reduction, const tn_tensor_desc *x, int64_t offset,
                              tn_line_block line, tn_dtype wide) {
    if (reduction == TN_REDUCE_LOG_SUM_EXP) {
        double peak = fold_wide(x, offset, line, wide, TN_FOLD_MAX, NULL).real;
        if (isfinite(peak)) {
            peak += log(fold_wide(x, offset, line, wide, TN_FOLD_SUM, &peak).real);
        }
        return (wide_value){.real = peak};
    }
    wide_value result = fold_wide(x, offset, line, wide, fold_of(reduction), NULL);
    if (reduction == TN_REDUCE_L2) {
        result.real = sqrt(result.real);
    } else if (reduction == TN_REDUCE_LOG_SUM) {
        result.real = log(result.real);
    } else if (reduction == TN_REDUCE_MEAN && wide == TN_F64) {
        result.real /= (double)line.length;
    } else if (reduction == TN_REDUCE_MEAN) {
        result = mean_of_integers(x, offset, line, wide, result.natural);
    }
    return result;
}

static void reduce_wide_lines(const tn_call *call, int64_t line, int64_t offset,
                              tn_line_block block) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_reduction reduction = reduction_of(call);
    bool real = reduction == TN_REDUCE_L2 || reduction == TN_REDUCE_LOG_SUM ||
                reduction == TN_REDUCE_LOG_SUM_EXP;
    tn_dtype wide = real ? TN_F64 : tn_wide_type(x->dtype);
    for (int64_t i = 0; i < block.count; i++) {
        wide_value result =
            reduce_wide(reduction, x, offset + tn_line_block_start(block, i), block, wide);
        tn_convert(x->dtype, tn_desc_element(&call->outputs[0], line + i), wide, &result, 1);
    }
}

/* An integer type takes the nearest value that it has, and 0 for NaN. */
static double result_of_nothing(tn_reduction reduction, tn_dtype dtype) {
    switch (reduction) {
    case TN_REDUCE_MEAN:
        return NAN;
    case TN_REDUCE_PROD:
        return 1;
    case TN_REDUCE_MIN:
        return INFINITY;
    case TN_REDUCE_MAX:
    case TN_REDUCE_LOG_SUM:
    case TN_REDUCE_LOG_SUM_EXP:
        return dtype == TN_BOOL ? 0 : -INFINITY;
    default:
        return 0;
    }
}

static tn_status wide_run(const tn_call *call) {
    const reduce_state *state = call->state;
    if (state->lines.length > 0) {
        tn_lines_visit(call, &state->lines, reduce_wide_lines);
        return TN_OK;
    }
    const tn_tensor_desc *y = &call->outputs[0];
    double result = result_of_nothing(reduction_of(call), y->dtype);
    tn_widen(y->dtype, y->data, TN_F64, &result, 0, tn_desc_count(y));
    return TN_OK;
}

const tn_algorithm tn_reduce_algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(reduce_state),
     .usable = vector_usable,
     .prepare = vector_prepare,
     .run = vector_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(reduce_state),
     .prepare = prepare_lines,
     .run = wide_run},
    {0},
};
