/* ArgMax, ArgMin, and Hardmax, which marks what ArgMax finds. */
#include "kernels/pad.h"
#include "kernels/ranking.h"
#include "ops/lines.h"
#include "ops/reduce.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

static tn_status parse(const tn_node *node, void *params) {
    *(tn_arg_params *)params = (tn_arg_params){
        .axis = tn_node_int(node, "axis", 0),
        .keepdims = tn_node_int(node, "keepdims", 1) != 0,
        .select_last_index = tn_node_int(node, "select_last_index", 0) != 0,
        .smallest = *(const bool *)node->op->data,
    };
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_I64;
    return tn_require_type(call, 0, TN_NUMBER_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_arg_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, x->rank, &axis));
    tn_lines_result_shape(&call->outputs[0], x, 1U << axis, params->keepdims);
    if (x->shape[axis] == 0 && tn_known_extent(&call->outputs[0], 0, call->outputs[0].rank) > 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "axis %d is empty, but it needs at least one element",
                       axis);
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    const tn_arg_params *params = call->params;
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, call->inputs[0].rank, &axis));
    *(tn_lines *)call->state = tn_lines_prepare(&call->inputs[0], 1U << axis);
    tn_lines_result_strides(&call->outputs[0], &call->inputs[0], 1U << axis);
    return TN_OK;
}

static bool vector_usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return x->dtype == TN_F32 &&
           tn_desc_count(x) / tn_max(tn_desc_count(&call->outputs[0]), 1) <= TN_MAX_ARG_LENGTH;
}

static void locate_floats(const tn_call *call, int64_t line, int64_t offset, tn_line_block block) {
    const tn_arg_params *params = call->params;
    tn_select_reduce_kernels()->locate(params->smallest ? TN_FOLD_MIN : TN_FOLD_MAX,
                                       params->select_last_index,
                                       (int64_t *)call->outputs[0].data + line,
                                       (const float *)call->inputs[0].data + offset, block);
}

static tn_status vector_run(const tn_call *call) {
    tn_lines_visit(call, call->state, locate_floats);
    return TN_OK;
}

/* A number that is larger the better an element is. */
static uint64_t merit(const tn_block *block, int64_t i, tn_dtype wide, bool smallest) {
    uint64_t order = tn_order_key(block, i, wide);
    return smallest && !(wide == TN_F64 && order == UINT64_MAX) ? ~order : order;
}

/* For a row of i64. Flipping all bits reverses their order. */
static int64_t locate_integer(const int64_t *x, int64_t length, const tn_arg_params *params) {
    int64_t flip = params->smallest ? -1 : 0;
    int64_t best = x[0] ^ flip;
    int64_t position = 0;
    bool last = params->select_last_index;
#pragma GCC unroll 4
    for (int64_t i = 1; i < length; i++) {
        int64_t next = x[i] ^ flip;
        if (__builtin_expect(next >= best, 0) && (next > best || last)) {
            best = next;
            position = i;
        }
    }
    return position;
}

static int64_t locate_wide(const tn_call *call, int64_t offset, tn_line_block line) {
    const tn_arg_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_dtype wide = tn_wide_type(x->dtype);
    if (x->dtype == TN_I64 && line.stride == 1) {
        return locate_integer((const int64_t *)x->data + offset, line.length, params);
    }
    uint64_t best = 0;
    int64_t position = 0;
    for (int64_t done = 0; done < line.length; done += TN_BLOCK) {
        tn_block block;
        int64_t count = tn_min(TN_BLOCK, line.length - done);
        tn_widen(wide, &block, x->dtype, tn_desc_element(x, offset + done * line.stride),
                 line.stride, count);
        for (int64_t i = 0; i < count; i++) {
            uint64_t next = merit(&block, i, wide, params->smallest);
            if (__builtin_expect(next >= best, 0) && (next > best || params->select_last_index)) {
                best = next;
                position = done + i;
            }
        }
    }
    return position;
}

static void locate_wide_lines(const tn_call *call, int64_t line, int64_t offset,
                              tn_line_block block) {
    int64_t *y = call->outputs[0].data;
    for (int64_t i = 0; i < block.count; i++) {
        y[line + i] = locate_wide(call, offset + tn_line_block_start(block, i), block);
    }
}

static tn_status wide_run(const tn_call *call) {
    tn_lines_visit(call, call->state, locate_wide_lines);
    return TN_OK;
}

static tn_status parse_hardmax(const tn_node *node, void *params) {
    *(tn_arg_params *)params =
        (tn_arg_params){.axis = tn_node_int(node, "axis", node->opset < 13 ? 1 : -1)};
    return TN_OK;
}

static tn_status infer_hardmax_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 0, TN_FLOAT_TYPES);
}

static tn_status infer_hardmax_shapes(tn_call *call) {
    int axis = 0;
    TN_TRY(tn_normalize_axis(((const tn_arg_params *)call->params)->axis, call->inputs[0].rank,
                             &axis));
    return tn_infer_same_shape(call);
}

static tn_status prepare_hardmax(tn_call *call) {
    int rank = call->inputs[0].rank;
    int axis = tn_valid_axis(((const tn_arg_params *)call->params)->axis, rank);
    *(tn_lines *)call->state =
        tn_lines_prepare(&call->inputs[0], tn_axis_range(axis, call->opset < 13 ? rank : axis + 1));
    return TN_OK;
}

static void mark_lines(const tn_call *call, int64_t line, int64_t offset, tn_line_block block) {
    (void)line;
    const tn_tensor_desc *y = &call->outputs[0];
    bool vector = y->dtype == TN_F32 && block.length <= TN_MAX_ARG_LENGTH;
    tn_scalar one;
    tn_convert(y->dtype, &one, TN_F64, &(double){1}, 1);
    for (int64_t done = 0; done < block.count; done += TN_BLOCK) {
        int64_t positions[TN_BLOCK];
        tn_call locating = *call;
        locating.outputs = &(tn_tensor_desc){.data = positions};
        tn_line_block part = {tn_min(TN_BLOCK, block.count - done), block.length, block.stride};
        int64_t first = offset + tn_line_block_start(block, done);
        (vector ? locate_floats : locate_wide_lines)(&locating, 0, first, part);
        for (int64_t i = 0; i < part.count; i++) {
            int64_t at = first + tn_line_block_start(part, i) + positions[i] * part.stride;
            tn_copy_block(tn_desc_element(y, at), (const char *)&one, tn_dtype_size(y->dtype));
        }
    }
}

static tn_status run_hardmax(const tn_call *call) {
    tn_fill(call->threads, &call->outputs[0], &(tn_scalar){.u64 = 0});
    tn_lines_visit(call, call->state, mark_lines);
    return TN_OK;
}

static const tn_algorithm hardmax_algorithms[] = {
    {.name = "mark",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_lines),
     .prepare = prepare_hardmax,
     .run = run_hardmax},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_lines),
     .usable = vector_usable,
     .prepare = prepare,
     .run = vector_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_lines),
     .prepare = prepare,
     .run = wide_run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"axis", TN_ATTRIBUTE_INT, false, 0, 0},
    {"keepdims", TN_ATTRIBUTE_INT, false, 0, 0},
    {"select_last_index", TN_ATTRIBUTE_INT, false, 12, 0},
    {0},
};

static const tn_attribute_spec hardmax_attributes[] = {{"axis", TN_ATTRIBUTE_INT, false, 0, 0},
                                                       {0}};

#define ARG_EXTREME(op_name, smallest)                                                             \
    {.name = (op_name),                                                                            \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .attributes = attributes,                                                                     \
     .data = &(const bool){smallest},                                                              \
     .params_size = sizeof(tn_arg_params),                                                         \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_arg_extreme_ops[] = {
    ARG_EXTREME("ArgMax", false),
    ARG_EXTREME("ArgMin", true),
    {.name = "Hardmax",
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = hardmax_attributes,
     .params_size = sizeof(tn_arg_params),
     .parse = parse_hardmax,
     .infer_types = infer_hardmax_types,
     .infer_shapes = infer_hardmax_shapes,
     .algorithms = hardmax_algorithms},
    {0},
};
