/* CausalConvWithState: a depthwise convolution along the past state and then the input. */
#include "kernels/wide.h"
#include "ops/checks.h"
#include "ops/staged.h"

enum {
    X,
    WEIGHTS,
    BIAS,
    PAST,
    INPUTS
};

enum {
    GRAIN = 4096 /* the fewest outputs that are worth waking a thread for */
};

typedef struct causal_state {
    tn_staged inputs[INPUTS];
    tn_staged outputs[2];
} causal_state;

static tn_status parse(const tn_node *node, void *params) {
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    return tn_read_choice(node, "activation", activations, params);
}

static tn_status infer_types(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[X].dtype;
    }
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES & ~TN_TYPE(TN_F64)));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status infer_shapes(tn_call *call) {
    const int64_t *x = call->inputs[X].shape;
    TN_TRY(tn_require_rank(call, X, 3, 3));
    TN_TRY(tn_require_shape("'weight'", &call->inputs[WEIGHTS],
                            &(tn_tensor_desc){.rank = 3, .shape = {x[1], 1, TN_UNKNOWN}}));
    int64_t taps = call->inputs[WEIGHTS].shape[2];
    if (taps == 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the kernel is empty; expected at least one weight");
    }
    if (tn_call_has_input(call, BIAS)) {
        TN_TRY(tn_require_shape("'bias'", &call->inputs[BIAS],
                                &(tn_tensor_desc){.rank = 1, .shape = {x[1]}}));
    }
    tn_tensor_desc past = {.rank = 3, .shape = {x[0], x[1], taps == TN_UNKNOWN ? taps : taps - 1}};
    if (tn_call_has_input(call, PAST)) {
        TN_TRY(tn_require_shape("'past_state'", &call->inputs[PAST], &past));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], i == 0 ? &call->inputs[X] : &past);
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    causal_state *state = call->state;
    for (size_t i = 0; i < INPUTS; i++) {
        state->inputs[i] = tn_stage_input(call, i, TN_F32);
    }
    for (size_t i = 0; i < call->output_count; i++) {
        state->outputs[i] = tn_stage(call, &call->outputs[i], TN_F32);
    }
    return TN_OK;
}

typedef struct causal_job {
    const tn_call *call;
    const float *inputs[INPUTS];
    float *outputs[2];
} causal_job;

/* Element `at` of the past, which has `held` elements and is zero if null, followed by x. */
static inline float joined(const float *past, int64_t held, const float *x, int64_t at) {
    return at >= held ? x[at - held] : past ? past[at] : 0;
}

static inline void convolve_row(float *restrict y, const float *restrict x, const float *past,
                                const float *w, float bias, int64_t held, int64_t length) {
    for (int64_t t = 0; t < tn_min(held, length); t++) {
        float sum = bias;
        for (int64_t j = 0; j <= held; j++) {
            sum += w[j] * joined(past, held, x, t + j);
        }
        y[t] = sum;
    }
    for (int64_t t = held; t < length; t++) {
        y[t] = bias + w[0] * x[t - held];
    }
    for (int64_t j = 1; j <= held && held < length; j++) {
        for (int64_t t = held; t < length; t++) {
            y[t] += w[j] * x[t - held + j];
        }
    }
}

static void convolve_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const causal_job *job = argument;
    int64_t channels = job->call->inputs[X].shape[1];
    int64_t length = job->call->inputs[X].shape[2];
    int64_t held = job->call->inputs[WEIGHTS].shape[2] - 1;
    for (int64_t row = begin, channel = begin % channels; row < end; row++) {
        const float *x = job->inputs[X] + row * length;
        const float *past = job->inputs[PAST] ? job->inputs[PAST] + row * held : NULL;
        convolve_row(job->outputs[0] + row * length, x, past,
                     job->inputs[WEIGHTS] + channel * (held + 1),
                     job->inputs[BIAS] ? job->inputs[BIAS][channel] : 0, held, length);
        for (int64_t i = 0; job->outputs[1] && i < held; i++) {
            job->outputs[1][row * held + i] = joined(past, held, x, length + i);
        }
        channel = channel + 1 < channels ? channel + 1 : 0;
    }
    if (*(const int *)job->call->params != 0) {
        float *y = job->outputs[0] + begin * length;
        tn_wide_apply(&(tn_formula){.activation = {TN_ACTIVATION_SWISH, 1, 0}}, TN_F32, y, y, NULL,
                      (end - begin) * length);
    }
}

static tn_status run(const tn_call *call) {
    const causal_state *state = call->state;
    const int64_t *shape = call->inputs[X].shape;
    causal_job job = {.call = call};
    for (size_t i = 0; i < INPUTS; i++) {
        job.inputs[i] = tn_staged_input(call, i, state->inputs[i]);
    }
    for (size_t i = 0; i < call->output_count; i++) {
        job.outputs[i] = (float *)tn_staged_data(call, state->outputs[i], &call->outputs[i]);
    }
    tn_parallel_ranges(call->threads, shape[0] * shape[1], tn_ceil_div(GRAIN, shape[2] + 4),
                       convolve_rows, &job);
    for (size_t i = 0; i < call->output_count; i++) {
        tn_staged_store(call, state->outputs[i], &call->outputs[i]);
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "activation", .type = TN_ATTRIBUTE_STRING},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "rows",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(causal_state),
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_causal_conv_ops[] = {
    {.name = "CausalConvWithState",
     .first_opset = 27,
     .min_inputs = 2,
     .max_inputs = INPUTS,
     .max_outputs = 2,
     .attributes = attributes,
     .params_size = sizeof(int),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
