/* DepthToSpace and SpaceToDepth: one copy between two views of six axes. */
#include "ops/checks.h"
#include "tensor/relayout.h"

#include <inttypes.h>

#define LARGEST_BLOCK (1 << 16)

typedef struct block_params {
    int64_t size;
    bool to_space;
    bool channel_first; /* the mode CRD */
} block_params;

static tn_status parse(const tn_node *node, void *memory) {
    static const char *const modes[] = {"DCR", "CRD", NULL};
    block_params *params = memory;
    int mode = 0;
    TN_TRY(tn_read_choice(node, "mode", modes, &mode));
    params->to_space = *(const bool *)node->op->data;
    params->channel_first = mode == 1;
    return tn_read_bounded(node, "blocksize", 0, 1, LARGEST_BLOCK, &params->size);
}

static tn_status infer_shapes(tn_call *call) {
    const block_params *params = call->params;
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_require_rank(call, 0, 4, 4));
    tn_copy_shape(y, &call->inputs[0]);
    for (int axis = 1; axis < 4; axis++) {
        int64_t factor = axis == 1 ? params->size * params->size : params->size;
        int64_t *size = &y->shape[axis];
        if (*size == TN_UNKNOWN) {
            continue;
        }
        if ((axis == 1) != params->to_space) {
            if (!tn_i64_mul(*size, factor, size)) {
                return TN_FAIL(TN_LIMIT_EXCEEDED, "the output is too large on axis %d", axis);
            }
        } else if (*size % factor == 0) {
            *size /= factor;
        } else {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "axis %d has the size %" PRId64 "; expected a multiple of %" PRId64,
                           axis, *size, factor);
        }
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const block_params *params = call->params;
    const tn_tensor_desc *deep = params->to_space ? call->inputs : call->outputs;
    const tn_tensor_desc *wide = params->to_space ? call->outputs : call->inputs;
    int64_t block = params->size;
    int64_t channels = wide->shape[1];
    const int64_t *d = deep->strides;
    const int64_t *w = wide->strides;
    int64_t channel = params->channel_first ? block * block * d[1] : d[1];
    int64_t column = params->channel_first ? d[1] : channels * d[1];
    /* The sample, the channel, the block's row and the row in it, and the same for columns. */
    const int64_t shape[] = {deep->shape[0], channels,       deep->shape[2],
                             block,          deep->shape[3], block};
    const int64_t deep_strides[] = {d[0], channel, d[2], block * column, d[3], column};
    const int64_t wide_strides[] = {w[0], w[1], block * w[2], w[2], block * w[3], w[3]};
    tn_tensor_desc views[] = {call->outputs[0], call->inputs[0]};
    for (int i = 0; i < 2; i++) {
        views[i].rank = 6;
        memcpy(views[i].shape, shape, sizeof shape);
        memcpy(views[i].strides, (i == 0) == params->to_space ? wide_strides : deep_strides,
               sizeof shape);
    }
    tn_relayout(call->threads, &views[0], &views[1]);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec to_space_attributes[] = {
    {"blocksize", TN_ATTRIBUTE_INT, true, 0, 0},
    {"mode", TN_ATTRIBUTE_STRING, false, 11, 0},
    {0},
};

static const tn_attribute_spec to_depth_attributes[] = {
    {"blocksize", TN_ATTRIBUTE_INT, true, 0, 0},
    {0},
};

#define BLOCK_MOVE(op_name, to_space, specs)                                                       \
    {.name = (op_name),                                                                            \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .attributes = (specs),                                                                        \
     .data = &(const bool){to_space},                                                              \
     .params_size = sizeof(block_params),                                                          \
     .parse = parse,                                                                               \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_depth_to_space_ops[] = {
    BLOCK_MOVE("DepthToSpace", true, to_space_attributes),
    BLOCK_MOVE("SpaceToDepth", false, to_depth_attributes),
    {0},
};
