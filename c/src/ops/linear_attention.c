/* LinearAttention, token by token in f32. `chunk_size` is a hint, and is ignored. */
#include "kernels/linear_attention.h"

#include "kernels/wide.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "ops/staged.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>

enum {
    QUERY,
    KEY,
    VALUE,
    PAST,
    DECAY,
    BETA,
    INPUTS
};

enum {
    GRAIN = 1024 /* the fewest rows of strips that are worth waking a thread for */
};

typedef struct linear_params {
    int64_t query_heads;
    int64_t heads;
    float scale; /* 0 for the default */
} linear_params;

typedef struct linear_state {
    tn_staged inputs[INPUTS]; /* but for the past and the decay */
    tn_staged y;
    size_t decay_offset;
    tn_per_thread strips;
} linear_state;

static bool has_input(const tn_node *node, size_t input) {
    return input < node->input_count && node->inputs[input];
}

static tn_status parse(const tn_node *node, void *memory) {
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
    linear_params *params = memory;
    int rule = 0;
    TN_TRY(tn_read_choice(node, "update_rule", rules, &rule));
    TN_TRY(tn_read_bounded(node, "q_num_heads", 0, 1, INT32_MAX, &params->query_heads));
    TN_TRY(tn_read_bounded(node, "kv_num_heads", 0, 1, INT32_MAX, &params->heads));
    params->scale = tn_node_float(node, "scale", 0);
    if (params->query_heads % params->heads != 0) {
        return TN_FAIL(TN_INVALID_MODEL, "'q_num_heads' is not a multiple of 'kv_num_heads'");
    }
    bool gated = rule < 2;
    bool delta = rule % 2 == 0;
    if (has_input(node, DECAY) != gated || has_input(node, BETA) != delta) {
        return TN_FAIL(TN_INVALID_MODEL, "the rule '%s' takes %s 'decay' and %s 'beta'",
                       rules[rule], gated ? "a" : "no", delta ? "a" : "no");
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->inputs[QUERY].dtype;
    for (size_t i = 0; i < INPUTS; i++) {
        bool any = i == QUERY || i == PAST;
        TN_TRY(tn_require_type(call, i, any ? TN_FLOAT_TYPES & ~TN_TYPE(TN_F64) : TN_TYPE(dtype)));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype =
            i > 0 && tn_call_has_input(call, PAST) ? call->inputs[PAST].dtype : dtype;
    }
    return TN_OK;
}

static tn_status read_head_size(const tn_call *call, size_t input, int64_t heads, int64_t *size) {
    int64_t width = call->inputs[input].shape[2];
    if (width != TN_UNKNOWN && (width == 0 || width % heads != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "input %zu has the width %" PRId64 "; expected a multiple of its %" PRId64
                       " heads",
                       input, width, heads);
    }
    *size = width == TN_UNKNOWN ? TN_UNKNOWN : width / heads;
    return TN_OK;
}

static tn_status require_width(const tn_call *call, size_t input, int64_t one, int64_t other) {
    int64_t width = tn_call_has_input(call, input) ? call->inputs[input].shape[2] : TN_UNKNOWN;
    if (tn_sizes_differ(width, one) && tn_sizes_differ(width, other)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "input %zu has the width %" PRId64 "; expected %" PRId64 " or %" PRId64,
                       input, width, one, other);
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const linear_params *params = call->params;
    TN_TRY(tn_require_rank(call, QUERY, 3, 3));
    tn_tensor_desc y = call->inputs[QUERY];
    y.shape[2] = TN_UNKNOWN;
    for (size_t i = KEY; i < call->input_count; i++) {
        if (i != PAST && tn_call_has_input(call, i)) {
            TN_TRY(tn_require_shape("an input", &call->inputs[i], &y));
        }
    }
    tn_tensor_desc state = {.rank = 4, .shape = {y.shape[0], params->heads}};
    int64_t depth = 0;
    TN_TRY(read_head_size(call, QUERY, params->query_heads, &depth));
    TN_TRY(read_head_size(call, KEY, params->heads, &state.shape[2]));
    TN_TRY(read_head_size(call, VALUE, params->heads, &state.shape[3]));
    if (tn_sizes_differ(depth, state.shape[2])) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the heads of the query and of the key differ in size");
    }
    TN_TRY(require_width(call, DECAY, params->heads, call->inputs[KEY].shape[2]));
    TN_TRY(require_width(call, BETA, params->heads, 1));
    if (tn_call_has_input(call, PAST)) {
        TN_TRY(tn_require_shape("'past_state'", &call->inputs[PAST], &state));
    }
    if (state.shape[3] != TN_UNKNOWN &&
        !tn_i64_mul(params->query_heads, state.shape[3], &y.shape[2])) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the output is too large");
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], i == 0 ? &y : &state);
    }
    return TN_OK;
}

static int64_t head_size(const tn_call *call, size_t input) {
    return call->inputs[input].shape[2] / ((const linear_params *)call->params)->heads;
}

static tn_status prepare(tn_call *call) {
    linear_state *state = call->state;
    for (size_t i = 0; i < INPUTS; i++) {
        state->inputs[i] =
            i == PAST || i == DECAY ? (tn_staged){0} : tn_stage_input(call, i, TN_F32);
    }
    state->y = tn_stage(call, &call->outputs[0], TN_F32);
    if (tn_call_has_input(call, DECAY)) {
        state->decay_offset = tn_reserve_floats(call, tn_desc_count(&call->inputs[DECAY]));
    }
    state->strips =
        tn_reserve_per_thread(call, head_size(call, KEY) * TN_STRIP_COLUMNS, sizeof(float));
    return TN_OK;
}

typedef struct linear_job {
    const tn_call *call;
    const float *inputs[INPUTS]; /* the decay as factors */
    float *y;
} linear_job;

/* Takes one strip of one head of one sample through the sequence. */
static void run_strip(const linear_job *job, int64_t sample, int64_t head, int64_t column,
                      float *strip) {
    static const float no_decay = 1;
    const tn_call *call = job->call;
    const linear_params *params = call->params;
    const tn_tensor_desc *inputs = call->inputs;
    int64_t depth = head_size(call, KEY);
    int64_t width = head_size(call, VALUE);
    int64_t start = (sample * params->heads + head) * depth * width + column;
    tn_strip_step step = {.strip = strip,
                          .depth = depth,
                          .columns = tn_min(TN_STRIP_COLUMNS, width - column),
                          .decay = &no_decay,
                          .decay_step = job->inputs[DECAY] && head_size(call, DECAY) > 1,
                          .queries = params->query_heads / params->heads,
                          .scale =
                              params->scale != 0 ? params->scale : (float)(1 / sqrt((double)depth)),
                          .y_stride = width};
    memset(strip, 0, (size_t)depth * TN_STRIP_COLUMNS * sizeof *strip);
    for (int64_t i = 0; tn_call_has_input(call, PAST) && i < depth; i++) {
        tn_convert(TN_F32, strip + i * TN_STRIP_COLUMNS, inputs[PAST].dtype,
                   tn_desc_element(&inputs[PAST], start + i * width), step.columns);
    }
    const tn_linear_attention_kernels *kernels = tn_select_linear_attention_kernels();
    int64_t length = inputs[QUERY].shape[1];
    for (int64_t token = sample * length; token < (sample + 1) * length; token++) {
        int64_t at = token * params->heads + head;
        step.query = job->inputs[QUERY] + at * step.queries * depth;
        step.key = job->inputs[KEY] + at * depth;
        step.value = job->inputs[VALUE] + at * width + column;
        step.y = job->y + at * step.queries * width + column;
        if (job->inputs[DECAY]) {
            step.decay = job->inputs[DECAY] + (step.decay_step ? at * depth : at);
        }
        if (job->inputs[BETA]) {
            step.beta = job->inputs[BETA] + (inputs[BETA].shape[2] == 1 ? token : at);
        }
        kernels->step(&step);
    }
    for (int64_t i = 0; tn_call_has_output(call, 1) && i < depth; i++) {
        tn_convert(call->outputs[1].dtype, tn_desc_element(&call->outputs[1], start + i * width),
                   TN_F32, strip + i * TN_STRIP_COLUMNS, step.columns);
    }
}

static int64_t strips_per_head(const tn_call *call) {
    return tn_ceil_div(head_size(call, VALUE), TN_STRIP_COLUMNS);
}

static void run_strips(void *argument, int64_t begin, int64_t end, size_t thread) {
    const linear_job *job = argument;
    const tn_call *call = job->call;
    int64_t heads = ((const linear_params *)call->params)->heads;
    int64_t strips = strips_per_head(call);
    float *strip = tn_per_thread_data(call, ((const linear_state *)call->state)->strips, thread);
    for (int64_t i = begin; i < end; i++) {
        run_strip(job, i / strips / heads, i / strips % heads, i % strips * TN_STRIP_COLUMNS,
                  strip);
    }
}

static tn_status run(const tn_call *call) {
    const linear_state *state = call->state;
    const int64_t *shape = call->inputs[QUERY].shape;
    linear_job job = {.call = call,
                      .y = (float *)tn_staged_data(call, state->y, &call->outputs[0])};
    for (size_t i = 0; i < INPUTS; i++) {
        job.inputs[i] = tn_staged_input(call, i, state->inputs[i]);
    }
    if (tn_call_has_input(call, DECAY)) {
        const tn_tensor_desc *decay = &call->inputs[DECAY];
        float *factors = tn_workspace_floats(call, state->decay_offset);
        tn_convert(TN_F32, factors, decay->dtype, decay->data, tn_desc_count(decay));
        tn_wide_apply(&(tn_formula){.function = TN_FUNCTION_EXP}, TN_F32, factors, factors, NULL,
                      tn_desc_count(decay));
        job.inputs[DECAY] = factors;
    }
    int64_t heads = ((const linear_params *)call->params)->heads;
    tn_parallel_ranges(call->threads, shape[0] * heads * strips_per_head(call),
                       tn_ceil_div(GRAIN, (shape[1] + 1) * head_size(call, KEY)), run_strips, &job);
    tn_staged_store(call, state->y, &call->outputs[0]);
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "chunk_size", .type = TN_ATTRIBUTE_INT},
    {.name = "kv_num_heads", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "q_num_heads", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "scale", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "update_rule", .type = TN_ATTRIBUTE_STRING},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "strips", .state_size = sizeof(linear_state), .prepare = prepare, .run = run},
    {0},
};

const tn_op tn_linear_attention_ops[] = {
    {.name = "LinearAttention",
     .first_opset = 27,
     .min_inputs = 3,
     .max_inputs = INPUTS,
     .max_outputs = 2,
     .attributes = attributes,
     .params_size = sizeof(linear_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
