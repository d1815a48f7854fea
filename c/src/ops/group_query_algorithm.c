/* How GroupQueryAttention runs: the new keys and values join the cache, and the queries then attend
 * to it. Lengths and positions that do not fit fail the run before anything is written. */
#include "kernels/flash_attention.h"
#include "kernels/normalize.h"
#include "kernels/rotary.h"
#include "ops/checks.h"
#include "ops/group_query_attention.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"
#include "tensor/relayout.h"

#include <inttypes.h>
#include <math.h>

#define SHARED_ELEMENTS 16384
/* In a thread's scratch memory: a head, the weights of its norm, and the cosines and sines. */
#define SCRATCH_HEADS 3

/* Offsets in the workspace. */
typedef struct gqa_state {
    size_t presents[2]; /* of those that are not outputs */
    size_t ranges;
    size_t queries;
    size_t sinks;
    size_t heads;
    size_t scratch;
} gqa_state;

typedef struct gqa_run {
    const tn_call *call;
    tn_tensor_desc presents[2];
    tn_key_range *ranges;
    float *queries;
} gqa_run;

static tn_flash_attention attention_of(const tn_call *call, const tn_tensor_desc *keys) {
    const tn_gqa_params *params = call->params;
    return (tn_flash_attention){.group = params->query_heads / params->key_heads,
                                .queries = call->inputs[TN_GQA_QUERY].shape[1],
                                .keys = keys,
                                .causal = params->causal,
                                .window = params->window,
                                .softcap = params->softcap};
}

static int64_t head_floats(int64_t size) {
    return tn_round_up(SCRATCH_HEADS * size, 16);
}

static tn_status prepare(tn_call *call) {
    gqa_state *state = call->state;
    for (size_t i = 0; i < call->input_count; i++) {
        tn_tensor_desc *x = &call->inputs[i];
        bool any_strides = i == TN_GQA_PAST_KEY || i == TN_GQA_PAST_VALUE;
        if (x->rank > 0 && !any_strides &&
            (i == TN_GQA_LAST_KEYS || x->strides[x->rank - 1] != 1)) {
            tn_desc_set_contiguous(x);
        }
    }
    const tn_tensor_desc present = tn_gqa_present(call);
    for (size_t i = 0; i < 2; i++) {
        if (!tn_call_has_output(call, TN_GQA_PRESENT_KEY + i)) {
            state->presents[i] = tn_reserve_bytes(call, tn_desc_bytes(&present));
        }
    }
    state->ranges = tn_reserve_bytes(call, (size_t)present.shape[0] * sizeof(tn_key_range));
    state->queries = tn_reserve_floats(call, tn_desc_count(&call->outputs[TN_GQA_RESULT]));
    state->sinks = tn_reserve_floats(call, ((const tn_gqa_params *)call->params)->query_heads);
    state->heads =
        tn_reserve_floats(call, (int64_t)call->threads->count * head_floats(present.shape[3]));
    tn_flash_attention attention = attention_of(call, &present);
    if (attention.queries > 0) {
        state->scratch =
            tn_reserve_floats(call, tn_flash_attention_scratch_size(call->threads, &attention));
    }
    return TN_OK;
}

static int64_t past_length(const tn_call *call) {
    return tn_call_has_input(call, TN_GQA_PAST_KEY) ? call->inputs[TN_GQA_PAST_KEY].shape[2] : 0;
}

/* Tokens that are the whole sequence start it, and may end in padding. */
static bool is_first_prompt(const tn_call *call) {
    return tn_read_index(&call->inputs[TN_GQA_TOTAL_LENGTH], 0) ==
           call->inputs[TN_GQA_QUERY].shape[1];
}

static int64_t position_of(const gqa_run *run, int64_t item, int64_t token) {
    const tn_call *call = run->call;
    if (!tn_call_has_input(call, TN_GQA_POSITIONS)) {
        return run->ranges[item].first_query + token;
    }
    const tn_tensor_desc *positions = &call->inputs[TN_GQA_POSITIONS];
    return tn_read_index(positions, item * positions->strides[0] + token);
}

static tn_status read_range(const gqa_run *run, int64_t item) {
    const tn_call *call = run->call;
    const int64_t tokens = call->inputs[TN_GQA_QUERY].shape[1];
    const int64_t total = tn_read_index(&call->inputs[TN_GQA_TOTAL_LENGTH], 0);
    const int64_t last = tn_read_index(&call->inputs[TN_GQA_LAST_KEYS], item);
    const int64_t least = is_first_prompt(call) ? tn_min(tokens, 1) : tokens;
    const int64_t most = tn_min(total, past_length(call) + tokens);
    if (last < least - 1 || last >= most) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "seqlens_k is %" PRId64 " for item %" PRId64 "; expected %" PRId64
                       " to %" PRId64 " with %" PRId64 " past and %" PRId64
                       " new tokens. An attention mask must have a 1 for each of them",
                       last, item, least - 1, most - 1, past_length(call), tokens);
    }
    run->ranges[item] = (tn_key_range){is_first_prompt(call) ? 0 : last + 1 - tokens, last + 1};
    for (int64_t token = 0; token < tokens && ((const tn_gqa_params *)call->params)->rotary;
         token++) {
        int64_t position = position_of(run, item, token);
        int64_t limit = call->inputs[TN_GQA_COSINES].shape[0];
        if (position < 0 || position >= limit) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "position %" PRId64 " is not in cos_cache; expected 0 to %" PRId64,
                           position, limit - 1);
        }
    }
    return TN_OK;
}

/* Fills all of one item's present keys or values but the new ones. */
static void keep_past(const gqa_run *run, size_t which, int64_t item) {
    const tn_call *call = run->call;
    tn_tensor_desc present = run->presents[which];
    const tn_tensor_desc *given = &call->inputs[TN_GQA_PAST_KEY + which];
    const int64_t kept = run->ranges[item].first_query;
    const bool in_place = past_length(call) > 0 && given->data == present.data;
    tn_desc_narrow(&present, 0, item, 1);
    int64_t end =
        tn_max(kept + call->inputs[TN_GQA_QUERY].shape[1], in_place ? past_length(call) : 0);
    for (int64_t head = 0; head < present.shape[1]; head++) {
        for (int64_t i = end; i < present.shape[2]; i++) {
            memset(tn_desc_element(&present, head * present.strides[1] + i * present.strides[2]), 0,
                   (size_t)present.shape[3] * tn_dtype_size(present.dtype));
        }
    }
    if (kept > 0 && !in_place) {
        tn_tensor_desc past = *given;
        tn_desc_narrow(&past, 0, item, 1);
        past.shape[2] = present.shape[2] = kept;
        tn_relayout(call->threads, &present, &past);
    }
}

static void read_floats(float *floats, const tn_tensor_desc *x, int64_t offset, int64_t count) {
    tn_convert(TN_F32, floats, x->dtype, tn_desc_element(x, offset), count);
}

/* One token on its way in. */
typedef struct new_token {
    const tn_call *call;
    int64_t item;
    int64_t token;
    int64_t size;
    float *norm;
    tn_rotation rotation;
} new_token;

/* Reads a head of the queries, the keys or the values, as the cache or the product wants it. */
static void read_head(float *head, const new_token *t, size_t input, int64_t index) {
    const tn_call *call = t->call;
    const tn_gqa_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[input];
    if (!tn_call_has_input(call, input)) {
        x = &call->inputs[TN_GQA_QUERY];
        index += params->query_heads + (input == TN_GQA_VALUE ? params->key_heads : 0);
    }
    read_floats(head, x, t->item * x->strides[0] + t->token * x->strides[1] + index * t->size,
                t->size);
    if (input == TN_GQA_VALUE) {
        return;
    }
    if (tn_call_has_input(call, TN_GQA_QUERY_NORM)) {
        read_floats(t->norm, &call->inputs[TN_GQA_QUERY_NORM + input], 0, t->size);
        tn_select_normalize_kernels()->layer(true, head, head, (tn_line_block){1, t->size, 1},
                                             t->norm, NULL, params->epsilons[input],
                                             &(tn_moments){0});
    }
    if (params->rotary) {
        tn_select_rotary_kernels()->rotate(head, &t->rotation);
    }
}

static tn_rotation read_rotation(const tn_call *call, int64_t position, float *angles) {
    const int64_t pairs = call->inputs[TN_GQA_COSINES].shape[1];
    for (int64_t i = 0; i < 2; i++) {
        const tn_tensor_desc *table = &call->inputs[TN_GQA_COSINES + i];
        read_floats(angles + i * pairs, table, position * table->strides[0], pairs);
    }
    return (tn_rotation){angles, angles + pairs, pairs,
                         ((const tn_gqa_params *)call->params)->interleaved};
}

static void take_tokens(void *argument, int64_t begin, int64_t end, size_t thread) {
    const gqa_run *run = argument;
    const tn_call *call = run->call;
    const tn_gqa_params *params = call->params;
    const int64_t tokens = call->inputs[TN_GQA_QUERY].shape[1];
    const int64_t size = run->presents[0].shape[3];
    const int64_t group = params->query_heads / params->key_heads;
    const float scale = params->scale != 0 ? params->scale : 1.0F / sqrtf((float)size);
    float *head = tn_workspace_floats(call, ((const gqa_state *)call->state)->heads) +
                  (int64_t)thread * head_floats(size);
    for (int64_t i = begin; i < end; i++) {
        new_token t = {.call = call,
                       .item = i / tokens,
                       .token = i % tokens,
                       .size = size,
                       .norm = head + size};
        if (params->rotary) {
            t.rotation = read_rotation(call, position_of(run, t.item, t.token), head + 2 * size);
        }
        for (int64_t h = 0; h < params->key_heads; h++) {
            float *queries =
                run->queries + ((t.item * params->key_heads + h) * tokens + t.token) * group * size;
            for (int64_t g = 0; g < group; g++) {
                read_head(queries + g * size, &t, TN_GQA_QUERY, h * group + g);
            }
            for (int64_t k = 0; k < group * size; k++) {
                queries[k] *= scale;
            }
            for (size_t which = 0; which < 2; which++) {
                const tn_tensor_desc *cache = &run->presents[which];
                int64_t at = t.item * cache->strides[0] + h * cache->strides[1] +
                             (run->ranges[t.item].first_query + t.token) * cache->strides[2];
                read_head(head, &t, TN_GQA_KEY + which, h);
                tn_convert(cache->dtype, tn_desc_element(cache, at), TN_F32, head, size);
            }
        }
    }
}

static void attend(const gqa_run *run) {
    const tn_call *call = run->call;
    const tn_gqa_params *params = call->params;
    const gqa_state *state = call->state;
    tn_flash_attention attention = attention_of(call, &run->presents[0]);
    attention.values = &run->presents[1];
    attention.scaled_queries = run->queries;
    attention.ranges = run->ranges;
    attention.y = &call->outputs[TN_GQA_RESULT];
    attention.scratch = tn_workspace_floats(call, state->scratch);
    tn_tensor_desc bias;
    if (tn_call_has_input(call, TN_GQA_BIAS)) {
        bias = call->inputs[TN_GQA_BIAS];
        bias.shape[0] = run->presents[0].shape[0];
        bias.shape[1] = params->query_heads;
        bias = tn_desc_broadcast(&call->inputs[TN_GQA_BIAS], &bias);
        attention.bias = &bias;
    }
    float *sinks = tn_workspace_floats(call, state->sinks);
    if (tn_call_has_input(call, TN_GQA_SINKS)) {
        read_floats(sinks, &call->inputs[TN_GQA_SINKS], 0, params->query_heads);
        attention.sinks = sinks;
    } else if (params->smooth) {
        attention.sinks = memset(sinks, 0, (size_t)params->query_heads * sizeof(float));
    }
    tn_flash_attention_run(call->threads, &attention);
}

static tn_status run(const tn_call *call) {
    const gqa_state *state = call->state;
    const tn_tensor_desc *q = &call->inputs[TN_GQA_QUERY];
    gqa_run self = {.call = call,
                    .ranges = (tn_key_range *)tn_workspace_floats(call, state->ranges),
                    .queries = tn_workspace_floats(call, state->queries)};
    for (int64_t item = 0; item < q->shape[0]; item++) {
        TN_TRY(read_range(&self, item));
    }
    for (size_t which = 0; which < 2; which++) {
        if (tn_call_has_output(call, TN_GQA_PRESENT_KEY + which)) {
            self.presents[which] = call->outputs[TN_GQA_PRESENT_KEY + which];
        } else {
            self.presents[which] = tn_gqa_present(call);
            self.presents[which].data = tn_workspace_floats(call, state->presents[which]);
            tn_desc_set_contiguous(&self.presents[which]);
        }
        for (int64_t item = 0; item < q->shape[0]; item++) {
            keep_past(&self, which, item);
        }
    }
    if (q->shape[1] > 0) {
        tn_parallel_ranges(call->threads, q->shape[0] * q->shape[1], SHARED_ELEMENTS / q->shape[2],
                           take_tokens, &self);
        attend(&self);
    }
    return TN_OK;
}

const tn_algorithm tn_gqa_algorithms[] = {
    {.name = "flash",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(gqa_state),
     .prepare = prepare,
     .run = run},
    {0},
};
