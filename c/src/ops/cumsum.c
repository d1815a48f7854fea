/* CumSum and CumProd, which accumulate in f64 or in 64-bit integers, but for f32 down columns. */
#include "kernels/wide.h"
#include "ops/lines.h"
#include "ops/reduce.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

/* With fewer, going down columns together does not pay. */
#define FEWEST_COLUMNS 8

static tn_status parse(const tn_node *node, void *params) {
    *(tn_cumsum_params *)params = (tn_cumsum_params){
        .exclusive = tn_node_int(node, "exclusive", 0) != 0,
        .reverse = tn_node_int(node, "reverse", 0) != 0,
        .multiplies = *(const bool *)node->op->data,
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

/* Stores the running results of `block` from `total` on, with or without each element itself. */
#define SCAN(type, operation)                                                                      \
    do {                                                                                           \
        type running = *(type *)total;                                                             \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type before = running;                                                                 \
            running = running operation((type *)block)[i];                                         \
            ((type *)block)[i] = exclusive ? before : running;                                     \
        }                                                                                          \
        *(type *)total = running;                                                                  \
    } while (0)

static void scan(tn_cumsum_params params, tn_dtype wide, tn_scalar *total, tn_block *block,
                 int64_t count) {
    bool exclusive = params.exclusive;
    if (wide == TN_F64 && params.multiplies) {
        SCAN(double, *);
    } else if (wide == TN_F64) {
        SCAN(double, +);
    } else if (params.multiplies) {
        SCAN(uint64_t, *);
    } else {
        SCAN(uint64_t, +);
    }
}

/* Along one line, whose elements are `step` apart. */
static void scan_line(const tn_call *call, int64_t offset, int64_t step, int64_t length) {
    const tn_cumsum_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_dtype wide = tn_wide_type(x->dtype);
    tn_scalar total;
    tn_convert(wide, &total, TN_BOOL, &params->multiplies, 1);
    for (int64_t done = 0; done < length; done += TN_BLOCK, offset += TN_BLOCK * step) {
        tn_block block;
        int64_t count = tn_min(TN_BLOCK, length - done);
        tn_widen(wide, &block, x->dtype, tn_desc_element(x, offset), step, count);
        scan(*params, wide, &total, &block, count);
        tn_narrow(x->dtype, tn_desc_element(&call->outputs[0], offset), step, wide, &block, count);
    }
}

static tn_dtype column_type(tn_dtype dtype) {
    return dtype == TN_F32 ? TN_F32 : tn_wide_type(dtype);
}

/* Down up to a block of neighbouring lines at once. */
static void scan_columns(const tn_call *call, int64_t offset, int64_t step, int64_t length,
                         int64_t count) {
    const tn_cumsum_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_formula formula = {.function = params->multiplies ? TN_FUNCTION_MUL : TN_FUNCTION_ADD};
    tn_dtype wide = column_type(x->dtype);
    tn_block blocks[2];
    tn_widen(wide, &blocks[0], TN_BOOL, &params->multiplies, 0, count);
    for (int64_t i = 0; i < length; i++, offset += step) {
        tn_block *before = &blocks[i % 2];
        tn_block *after = &blocks[1 - i % 2];
        tn_convert(wide, after, x->dtype, tn_desc_element(x, offset), count);
        tn_wide_apply(&formula, wide, after, before, after, count);
        tn_convert(x->dtype, tn_desc_element(&call->outputs[0], offset), wide,
                   params->exclusive ? before : after, count);
    }
}

/* Where each row of results is the next one's running total, any number of columns go together. */
static void scan_in_place(const tn_call *call, int64_t offset, int64_t step, tn_line_block block) {
    const tn_cumsum_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    tn_formula formula = {.function = params->multiplies ? TN_FUNCTION_MUL : TN_FUNCTION_ADD};
    tn_convert(x->dtype, tn_desc_element(y, offset), x->dtype, tn_desc_element(x, offset),
               block.count);
    for (int64_t i = 1; i < block.length; i++, offset += step) {
        tn_wide_apply(&formula, x->dtype, tn_desc_element(y, offset + step),
                      tn_desc_element(y, offset), tn_desc_element(x, offset + step), block.count);
    }
}

static void scan_lines(const tn_call *call, int64_t line, int64_t offset, tn_line_block block) {
    (void)line;
    const tn_cumsum_params *params = call->params;
    tn_dtype dtype = call->inputs[0].dtype;
    bool reverse = params->reverse;
    int64_t step = reverse ? -block.stride : block.stride;
    int64_t together = block.stride >= FEWEST_COLUMNS ? TN_BLOCK : 1;
    offset += reverse ? (block.length - 1) * block.stride : 0;
    if (together > 1 && !params->exclusive && column_type(dtype) == dtype) {
        scan_in_place(call, offset, step, block);
        return;
    }
    for (int64_t i = 0; i < block.count; i += together) {
        int64_t first = offset + tn_line_block_start(block, i);
        if (together > 1) {
            scan_columns(call, first, step, block.length, tn_min(together, block.count - i));
        } else {
            scan_line(call, first, step, block.length);
        }
    }
}

static tn_status run(const tn_call *call) {
    tn_lines_visit(call, call->state, scan_lines);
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

#define CUMULATIVE(op_name, since, multiplies)                                                     \
    {.name = (op_name),                                                                            \
     .first_opset = (since),                                                                       \
     .min_inputs = 2,                                                                              \
     .max_inputs = 2,                                                                              \
     .shape_inputs = 1U << 1,                                                                      \
     .attributes = attributes,                                                                     \
     .data = &(const bool){multiplies},                                                            \
     .params_size = sizeof(tn_cumsum_params),                                                      \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_cumsum_ops[] = {
    CUMULATIVE("CumSum", 11, false),
    CUMULATIVE("CumProd", 26, true),
    {0},
};
