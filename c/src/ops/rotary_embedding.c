/* RotaryEmbedding, as ONNX and as ONNX Runtime define it. A position that the tables lack fails the
 * run. */
#include "kernels/rotary.h"
#include "ops/checks.h"
#include "ops/widened.h"

#include <inttypes.h>

#define SHARED_ELEMENTS 16384

/* The two definitions differ mostly in the order of their inputs. The sines follow the cosines. */
typedef struct rotary_params {
    size_t cosines;
    size_t positions;
    int64_t heads;   /* 0 if not given */
    int64_t rotated; /* elements of each head; 0 is all */
    bool interleaved;
} rotary_params;

static tn_status parse(const tn_node *node, void *memory) {
    rotary_params *params = memory;
    *params = (rotary_params){.cosines = node->op->domain ? 2 : 1,
                              .positions = node->op->domain ? 1 : 3,
                              .heads = tn_node_int(node, "num_heads", 0),
                              .rotated = tn_node_int(node, "rotary_embedding_dim", 0),
                              .interleaved = tn_node_int(node, "interleaved", 0) != 0};
    if (params->heads < 0 || params->rotated < 0) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "expected num_heads and rotary_embedding_dim not to be negative");
    }
    if (tn_node_int(node, "is_packed_batching", 0) != 0) {
        return TN_FAIL(TN_UNSUPPORTED, "is_packed_batching is not supported; expected 0");
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    const rotary_params *params = call->params;
    tn_dtype dtype = call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES & ~TN_TYPE(TN_F64)));
    TN_TRY(tn_require_type(call, params->cosines, TN_TYPE(dtype)));
    TN_TRY(tn_require_type(call, params->cosines + 1, TN_TYPE(dtype)));
    return tn_require_type(call, params->positions, TN_INDEX_TYPES);
}

static int64_t table_width(const tn_call *call) {
    const tn_tensor_desc *table = &call->inputs[((const rotary_params *)call->params)->cosines];
    return table->shape[table->rank - 1];
}

/* Without num_heads, a head is as long as the tables can turn. */
static int64_t head_size(const tn_call *call) {
    const rotary_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    if (x->rank == 4) {
        return x->shape[3];
    }
    return params->heads > 0 ? x->shape[2] / params->heads : 2 * table_width(call);
}

static tn_status check_heads(const tn_call *call) {
    const rotary_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t width = x->shape[x->rank - 1];
    if (width <= 0 || table_width(call) == TN_UNKNOWN) {
        return TN_OK;
    }
    int64_t size = head_size(call);
    if (size == 0 || width % size != 0 ||
        (x->rank == 3 && params->heads > 0 && width % params->heads != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "cannot split %" PRId64 " elements into heads; expected num_heads, or else "
                       "twice the width of the tables, to divide them",
                       width);
    }
    int64_t rotated = params->rotated > 0 ? params->rotated : size;
    if (rotated > size || rotated != 2 * table_width(call)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "cannot turn %" PRId64 " of a head's %" PRId64
                       " elements with tables of width %" PRId64
                       "; expected at most all, and twice that width",
                       rotated, size, table_width(call));
    }
    return TN_OK;
}

/* [batch, length] */
static tn_tensor_desc tokens_of(const tn_tensor_desc *x) {
    return (tn_tensor_desc){
        .dtype = TN_I64, .rank = 2, .shape = {x->shape[0], x->shape[x->rank - 2]}};
}

/* ONNX Runtime also takes just the position of the first token. */
static bool has_first_position(const tn_call *call) {
    return call->node->op->domain && call->inputs[1].rank < 2;
}

static tn_status infer_shapes(tn_call *call) {
    const rotary_params *params = call->params;
    const tn_tensor_desc *cosines = &call->inputs[params->cosines];
    bool has_positions = tn_call_has_input(call, params->positions);
    int table_rank = has_positions ? 2 : 3;
    TN_TRY(tn_require_rank(call, 0, 3, 4));
    TN_TRY(tn_require_rank(call, params->cosines, table_rank, table_rank));
    TN_TRY(tn_require_shape("the table of sines", cosines + 1, cosines));
    TN_TRY(check_heads(call));
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    if (has_first_position(call)) {
        return tn_require_scalar(call, params->positions);
    }
    tn_tensor_desc tokens = tokens_of(&call->inputs[0]);
    tn_tensor_desc given = has_positions ? call->inputs[params->positions] : *cosines;
    given.rank -= !has_positions;
    return tn_require_broadcast(&given, &tokens);
}

/* The row of the tables for a token, counted through the batch. */
static int64_t table_row(const tn_call *call, int64_t token) {
    const rotary_params *params = call->params;
    tn_tensor_desc tokens = tokens_of(&call->inputs[0]);
    if (!tn_call_has_input(call, params->positions)) {
        const int64_t *sizes = call->inputs[params->cosines].shape;
        return token / tokens.shape[1] % sizes[0] * sizes[1] + token % sizes[1];
    }
    tn_tensor_desc positions = tn_desc_broadcast(&call->inputs[params->positions], &tokens);
    uint64_t position =
        (uint64_t)tn_read_index(&positions, tn_desc_offset(&positions, 0, 2, token));
    return (int64_t)(position + (uint64_t)(has_first_position(call) ? token % tokens.shape[1] : 0));
}

static void rotate_tokens(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const rotary_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_rotary_kernels *kernels = tn_select_rotary_kernels();
    int64_t length = x->shape[x->rank - 2];
    int64_t size = head_size(call);
    int64_t heads = x->rank == 4 ? x->shape[1] : x->shape[2] / size;
    int64_t head_stride = x->rank == 4 ? length * size : size;
    for (int64_t token = begin; token < end; token++) {
        int64_t row = table_row(call, token) * table_width(call);
        tn_rotation rotation = {(const float *)call->inputs[params->cosines].data + row,
                                (const float *)call->inputs[params->cosines + 1].data + row,
                                table_width(call), params->interleaved};
        int64_t at =
            token / length * heads * length * size + token % length * x->shape[x->rank - 1];
        for (int64_t head = 0; head < heads; head++, at += head_stride) {
            float *y = (float *)call->outputs[0].data + at;
            memcpy(y, (const float *)x->data + at, (size_t)size * sizeof(float));
            kernels->rotate(y, &rotation);
        }
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *table = &call->inputs[((const rotary_params *)call->params)->cosines];
    int64_t tokens = x->shape[0] * x->shape[x->rank - 2];
    int64_t rows = tn_desc_extent(table, 0, table->rank - 1);
    for (int64_t token = 0; token < tokens; token++) {
        int64_t row = table_row(call, token);
        if (row < 0 || row >= rows) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "position %" PRId64 " is out of range; expected 0 to %" PRId64, row,
                           rows - 1);
        }
    }
    tn_parallel_ranges(call->threads, tokens, SHARED_ELEMENTS / (tn_desc_count(x) / tokens),
                       rotate_tokens, (void *)call);
    return TN_OK;
}

static bool is_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32;
}

static const tn_algorithm algorithms[] = {
    {.name = "vector", .usable = is_f32, .run = run},
    TN_WIDENED_ALGORITHM,
    {0},
};

/* ONNX lacks the first two. */
static const tn_attribute_spec attributes[] = {
    {.name = "is_packed_batching", .type = TN_ATTRIBUTE_INT},
    {.name = "scale", .type = TN_ATTRIBUTE_FLOAT}, /* has no effect */
    {.name = "interleaved", .type = TN_ATTRIBUTE_INT},
    {.name = "num_heads", .type = TN_ATTRIBUTE_INT},
    {.name = "rotary_embedding_dim", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define ROTARY_EMBEDDING                                                                           \
    .name = "RotaryEmbedding", .max_inputs = 4, .params_size = sizeof(rotary_params),              \
    .parse = parse, .infer_types = infer_types, .infer_shapes = infer_shapes,                      \
    .algorithms = algorithms

const tn_op tn_rotary_embedding_ops[] = {
    {ROTARY_EMBEDDING, .first_opset = 23, .min_inputs = 3, .attributes = attributes + 2},
    {ROTARY_EMBEDDING, .domain = "com.microsoft", .min_inputs = 4, .attributes = attributes},
    {0},
};
