/* The random operators. Each execution of a node has a key: with a `seed`, a hash of it and of the
 * number of executions so far, and without one a fresh key. Each block of the output has its own
 * generator, made from that key and its position, so the threads do not change the result. */
#include "base/hash.h"
#include "kernels/wide.h"
#include "ops/checks.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

enum {
    GRAIN_BLOCKS = 16
};

typedef struct random_params {
    tn_dtype dtype; /* or undefined, for the input's */
    double offset;  /* a sample is offset + scale * a standard one */
    double scale;
    bool seeded;
    uint32_t seed; /* the bits of the float */
    /* The one thing in a compiled model that runs change. */
    _Atomic uint64_t executions;
} random_params;

/* Stores the samples for the output's elements from `first` on. */
typedef void (*sampler)(const tn_call *call, uint64_t generator, int64_t first, double *samples,
                        int64_t count);

typedef struct random_rule {
    sampler sample;
    unsigned input_types;
    unsigned output_types;
    tn_dtype default_type;
} random_rule;

/* SplitMix64. The result is a multiple of 2^-bits in [0, 1). */
static inline double next_uniform(uint64_t *generator, int bits) {
    *generator += UINT64_C(0x9E3779B97F4A7C15);
    int64_t drawn = (int64_t)(tn_mix_bits(*generator) >> (64 - bits));
    return (double)drawn * (1 / (double)(INT64_C(1) << bits));
}

static uint64_t next_key(const tn_call *call) {
    static _Atomic uint64_t unseeded_executions;
    random_params *params = call->node->params;
    if (params->seeded) {
        return tn_mix_bits(tn_mix_bits(params->seed + UINT64_C(1)) +
                           atomic_fetch_add(&params->executions, 1));
    }
    /* The clock also sets forked processes apart. */
    uint64_t origin = tn_mix_bits(tn_now_ns()) ^ (uintptr_t)params;
    return tn_mix_bits(tn_mix_bits(origin) + atomic_fetch_add(&unseeded_executions, 1));
}

static void sample_uniform(const tn_call *call, uint64_t generator, int64_t first, double *samples,
                           int64_t count) {
    (void)first;
    const random_params *params = call->params;
    double offset = params->offset;
    double scale = params->scale;
    /* With more bits than the type has, a sample could round up to 1. */
    tn_dtype dtype = call->outputs[0].dtype;
    int bits = dtype == TN_F64 ? 53 : dtype == TN_F32 ? 24 : dtype == TN_F16 ? 11 : 8;
    for (int64_t i = 0; i < count; i++) {
        samples[i] = offset + scale * next_uniform(&generator, bits);
    }
}

/* Marsaglia's polar method, which turns each point of the unit disc into two samples. */
static void sample_normal(const tn_call *call, uint64_t generator, int64_t first, double *samples,
                          int64_t count) {
    (void)first;
    const random_params *params = call->params;
    for (int64_t i = 0; i < count;) {
        double u = samples[i] = 2 * next_uniform(&generator, 53) - 1;
        double v = samples[i + 1] = 2 * next_uniform(&generator, 53) - 1;
        double square = u * u + v * v;
        i += 2 * (int64_t)((square < 1) & (square > 0));
    }
    for (int64_t i = 0; i < count; i += 2) {
        double square = samples[i] * samples[i] + samples[i + 1] * samples[i + 1];
        double factor = params->scale * sqrt(-2 * log(square) / square);
        samples[i] = params->offset + factor * samples[i];
        samples[i + 1] = params->offset + factor * samples[i + 1];
    }
}

static void sample_bernoulli(const tn_call *call, uint64_t generator, int64_t first,
                             double *samples, int64_t count) {
    const tn_tensor_desc *x = &call->inputs[0];
    bool drawn[TN_BLOCK];
    tn_convert(TN_F64, samples, x->dtype, tn_desc_element(x, first), count);
    for (int64_t i = 0; i < count; i++) {
        drawn[i] = next_uniform(&generator, 53) < samples[i];
    }
    tn_convert(TN_F64, samples, TN_BOOL, drawn, count);
}

static tn_status parse(const tn_node *node, void *memory) {
    const random_rule *rule = node->op->data;
    random_params *params = memory;
    TN_TRY(tn_read_type(node, "dtype", rule->output_types, rule->default_type, &params->dtype));
    bool uniform = rule->sample == sample_uniform;
    params->offset = tn_node_float(node, uniform ? "low" : "mean", 0);
    params->scale =
        uniform ? tn_node_float(node, "high", 1) - params->offset : tn_node_float(node, "scale", 1);
    params->seeded = tn_node_attribute(node, "seed") != NULL;
    float seed = tn_node_float(node, "seed", 0);
    memcpy(&params->seed, &seed, sizeof seed);
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    const random_rule *rule = call->node->op->data;
    tn_dtype dtype = ((const random_params *)call->params)->dtype;
    call->outputs[0].dtype = dtype ? dtype : call->inputs[0].dtype;
    return tn_require_type(call, 0, dtype ? rule->input_types : TN_FLOAT_TYPES);
}

static tn_status infer_given_shape(tn_call *call) {
    const tn_attribute *shape = tn_node_attribute(call->node, "shape");
    TN_TRY(tn_set_rank(&call->outputs[0], (int64_t)shape->count));
    for (size_t axis = 0; axis < shape->count; axis++) {
        int64_t size = call->outputs[0].shape[axis] = shape->value.ints[axis];
        if (size < 0) {
            return TN_FAIL(TN_INVALID_MODEL, "'shape' has the size %" PRId64 "; expected 0 or more",
                           size);
        }
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    const random_rule *rule = call->node->op->data;
    if (rule->sample == sample_bernoulli) {
        tn_desc_set_contiguous(&call->inputs[0]);
    } else if (call->input_count > 0) {
        call->inputs[0].dtype = TN_DTYPE_UNDEFINED;
    }
    return TN_OK;
}

typedef struct execution {
    const tn_call *call;
    uint64_t key;
} execution;

static void sample_blocks(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const execution *job = argument;
    const random_rule *rule = job->call->node->op->data;
    const tn_tensor_desc *y = &job->call->outputs[0];
    for (int64_t first = begin * TN_BLOCK; first < end * TN_BLOCK; first += TN_BLOCK) {
        double samples[TN_BLOCK];
        int64_t count = tn_min(TN_BLOCK, tn_desc_count(y) - first);
        rule->sample(job->call, tn_mix_bits(job->key + (uint64_t)first), first, samples, count);
        tn_convert(y->dtype, tn_desc_element(y, first), TN_F64, samples, count);
    }
}

static tn_status run(const tn_call *call) {
    execution job = {call, next_key(call)};
    tn_parallel_ranges(call->threads, tn_ceil_div(tn_desc_count(&call->outputs[0]), TN_BLOCK),
                       GRAIN_BLOCKS, sample_blocks, &job);
    return TN_OK;
}

static tn_status infer_multinomial_shape(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, 2));
    int64_t samples = tn_node_int(call->node, "sample_size", 1);
    if (samples < 0) {
        return TN_FAIL(TN_INVALID_MODEL, "'sample_size' is %" PRId64 "; expected 0 or more",
                       samples);
    }
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    call->outputs[0].shape[1] = samples;
    return TN_OK;
}

static tn_status prepare_multinomial(tn_call *call) {
    call->workspace_size = (size_t)call->inputs[0].shape[1] * sizeof(double);
    return TN_OK;
}

/* Turns log-probabilities into running sums of probabilities, and gives the last. */
static double accumulate(double *values, int64_t count) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        peak = values[i] > peak ? values[i] : peak;
    }
    double sum = 0;
    for (int64_t done = 0; done < count; done += TN_BLOCK) {
        float block[TN_BLOCK];
        int64_t length = tn_min(TN_BLOCK, count - done);
        for (int64_t i = 0; i < length; i++) {
            block[i] = (float)(values[done + i] - peak);
        }
        tn_wide_apply(&(tn_formula){.function = TN_FUNCTION_EXP}, TN_F32, block, block, NULL,
                      length);
        for (int64_t i = 0; i < length; i++) {
            values[done + i] = sum += block[i];
        }
    }
    return sum;
}

/* The first sum above `target`, which the last one is. */
static int64_t search(const double *sums, int64_t count, double target) {
    int64_t first = 0;
    for (; count > 1; count -= count / 2) {
        first += sums[first + count / 2 - 1] <= target ? count / 2 : 0;
    }
    return first;
}

static tn_status run_multinomial(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    int64_t classes = x->shape[1];
    double *sums = call->workspace;
    uint64_t generator = next_key(call);
    for (int64_t row = 0; row < y->shape[0]; row++) {
        tn_convert(TN_F64, sums, x->dtype, tn_desc_element(x, row * classes), classes);
        double total = accumulate(sums, classes);
        if (!(total > 0)) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "row %" PRId64 " is no distribution; expected a finite log-probability, "
                           "and none that is NaN or +infinity",
                           row);
        }
        for (int64_t done = 0; done < y->shape[1]; done += TN_BLOCK) {
            int64_t picks[TN_BLOCK];
            int64_t count = tn_min(TN_BLOCK, y->shape[1] - done);
            for (int64_t i = 0; i < count; i++) {
                picks[i] = search(sums, classes, total * next_uniform(&generator, 52));
            }
            tn_convert(y->dtype, tn_desc_element(y, row * y->shape[1] + done), TN_I64, picks,
                       count);
        }
    }
    return TN_OK;
}

#define SHAPE {.name = "shape", .type = TN_ATTRIBUTE_INTS, .required = true}
#define FLOAT(attribute) {.name = (attribute), .type = TN_ATTRIBUTE_FLOAT}
#define COMMON {.name = "dtype", .type = TN_ATTRIBUTE_INT}, FLOAT("seed")

/* The Like forms and Bernoulli have all but the first. */
static const tn_attribute_spec normal[] = {SHAPE, FLOAT("mean"), FLOAT("scale"), COMMON, {0}};
static const tn_attribute_spec uniform[] = {SHAPE, FLOAT("low"), FLOAT("high"), COMMON, {0}};
static const tn_attribute_spec multinomial[] = {
    {.name = "sample_size", .type = TN_ATTRIBUTE_INT}, COMMON, {0}};

static const tn_algorithm algorithms[] = {
    {.name = "blocks",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare,
     .run = run},
    {0},
};
static const tn_algorithm multinomial_algorithms[] = {
    {.name = "search",
     .flags = TN_ALGORITHM_NAIVE,
     .prepare = prepare_multinomial,
     .run = run_multinomial},
    {0},
};

/* The last arguments initialize the rule. */
#define RANDOM(op_name, inputs, specs, infer, ...)                                                 \
    .name = (op_name), .flags = TN_OP_IMPURE, .min_inputs = (inputs), .max_inputs = (inputs),      \
    .attributes = (specs), .data = &(const random_rule){__VA_ARGS__},                              \
    .params_size = sizeof(random_params), .parse = parse, .infer_types = infer_types,              \
    .infer_shapes = (infer)
#define SHAPED(op_name, specs, sample)                                                             \
    {RANDOM(op_name, 0, specs, infer_given_shape, sample, 0, TN_FLOAT_TYPES, TN_F32),              \
     .algorithms = algorithms}
#define LIKE(op_name, specs, ...)                                                                  \
    RANDOM(op_name, 1, (specs) + 1, tn_infer_same_shape, __VA_ARGS__, TN_DTYPE_UNDEFINED),         \
        .algorithms = algorithms

const tn_op tn_random_ops[] = {
    SHAPED("RandomNormal", normal, sample_normal),
    SHAPED("RandomUniform", uniform, sample_uniform),
    {LIKE("RandomNormalLike", normal, sample_normal, TN_ALL_TYPES, TN_FLOAT_TYPES)},
    {LIKE("RandomUniformLike", uniform, sample_uniform, TN_ALL_TYPES, TN_FLOAT_TYPES)},
    {LIKE("Bernoulli", multinomial, sample_bernoulli, TN_FLOAT_TYPES, TN_ALL_TYPES),
     .first_opset = 15},
    {RANDOM("Multinomial", 1, multinomial, infer_multinomial_shape, NULL, TN_FLOAT_TYPES,
            TN_INDEX_TYPES, TN_I32),
     .algorithms = multinomial_algorithms},
    {0},
};
