#include "kernels/wide.h"
#include "ops/lines.h"
#include "ops/reduce.h"
#include "tensor/indexing.h"

static tn_status parse(const tn_node *node, void *params) {
    *(tn_cumsum_params *)params = (tn_cumsum_params){
        .exclusive = tn_node_int(node, "exclusive", 0) != 0,
        .reverse = tn_node_int(node, "reverse", 0) != 0,
    };
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_NUMBER_TYPES));
    return tn_infer_data_and_indices(call);
}

static tn_status read_axis(const tn_call *call, int *axis) {
    return tn_normalize_axis(tn_read_index(&call->inputs[1], 0), call->inputs[0].rank, axis);
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_scalar(call, 1));
    if (call->inputs[1].data) {
        int axis = 0;
        TN_TRY(read_axis(call, &axis));
    }
    return tn_infer_same_shape(call);
}

static tn_status prepare(tn_call *call) {
    int axis = 0;
    TN_TRY(read_axis(call, &axis));
    *(tn_lines *)call->state = tn_lines_prepare(&call->inputs[0], 1U << axis);
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    call->inputs[1].dtype = TN_DTYPE_UNDEFINED;
    return TN_OK;
}

static void sum_line(const tn_call *call, int64_t offset, int64_t step, int64_t length) {
    bool exclusive = ((const tn_cumsum_params *)call->params)->exclusive;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_dtype wide = tn_wide_type(x->dtype);
    double real_sum = 0;
    uint64_t integer_sum = 0;
    for (int64_t done = 0; done < length; done += TN_BLOCK) {
        tn_block block;
        int64_t count = tn_min(TN_BLOCK, length - done);
        tn_widen(wide, &block, x->dtype, tn_desc_element(x, offset + done * step), step, count);
        for (int64_t i = 0; wide == TN_F64 && i < count; i++) {
            double before = real_sum;
            real_sum += block.doubles[i];
            block.doubles[i] = exclusive ? before : real_sum;
        }
        for (int64_t i = 0; wide != TN_F64 && i < count; i++) {
            uint64_t before = integer_sum;
            integer_sum += (uint64_t)block.integers[i];
            block.integers[i] = (int64_t)(exclusive ? before : integer_sum);
        }
        tn_narrow(x->dtype, tn_desc_element(&call->outputs[0], offset + done * step), step, wide,
                  &block, count);
    }
}

static void sum_lines(const tn_call *call, int64_t line, int64_t offset, tn_line_block block) {
    (void)line;
    bool reverse = ((const tn_cumsum_params *)call->params)->reverse;
    int64_t first = reverse ? (block.length - 1) * block.stride : 0;
    for (int64_t i = 0; i < block.count; i++) {
        sum_line(call, offset + tn_line_block_start(block, i) + first,
                 reverse ? -block.stride : block.stride, block.length);
    }
}

static tn_status run(const tn_call *call) {
    tn_lines_visit(call, call->state, sum_lines);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_lines),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"exclusive", TN_ATTRIBUTE_INT, false, 0, 0},
    {"reverse", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

const tn_op tn_cumsum_ops[] = {
    {.name = "CumSum",
     .first_opset = 11,
     .min_inputs = 2,
     .max_inputs = 2,
     .shape_inputs = 1U << 1,
     .attributes = attributes,
     .params_size = sizeof(tn_cumsum_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
