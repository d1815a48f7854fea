/* Range. Floats are computed in double, which is at least what any stash_type asks for. */
#include "ops/checks.h"
#include "tensor/convert.h"

#include <math.h>

enum {
    START,
    LIMIT,
    DELTA,
    INPUT_COUNT
};
enum {
    BLOCK = 128
};

static int64_t read_integer(const tn_tensor_desc *desc) {
    int64_t value = 0;
    tn_convert(TN_I64, &value, desc->dtype, desc->data, 1);
    return value;
}

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, START, TN_FLOAT_TYPES | TN_SIGNED_TYPES));
    call->outputs[0].dtype = call->inputs[START].dtype;
    return tn_require_same_type(call, START, INPUT_COUNT);
}

/* Distances are unsigned, since they may pass INT64_MAX. */
static uint64_t integer_count(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start) {
        return 0;
    }
    uint64_t distance =
        delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    return (distance - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = call->inputs;
    for (size_t i = START; i < INPUT_COUNT; i++) {
        TN_TRY(tn_require_scalar(call, i));
    }
    TN_TRY(tn_set_rank(&call->outputs[0], 1));
    if (!x[START].data || !x[LIMIT].data || !x[DELTA].data) {
        return TN_OK;
    }
    double delta = tn_read_double(&x[DELTA]);
    if (delta == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "delta is 0; expected any other step");
    }
    double count = tn_dtype_is_float(x[START].dtype)
                       ? ceil((tn_read_double(&x[LIMIT]) - tn_read_double(&x[START])) / delta)
                       : (double)integer_count(read_integer(&x[START]), read_integer(&x[LIMIT]),
                                               read_integer(&x[DELTA]));
    if (isnan(count)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "expected start, limit and delta to be finite");
    }
    if (count > (double)TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a range of %g elements is too large", count);
    }
    call->outputs[0].shape[0] = count > 0 ? (int64_t)count : 0;
    return TN_OK;
}

static void count_up(uint64_t *y, uint64_t value, uint64_t step, int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++, value += step) {
        y[i] = value;
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_tensor_desc *start = &call->inputs[START];
    const tn_tensor_desc *delta = &call->inputs[DELTA];
    bool is_float = tn_dtype_is_float(y->dtype);
    if (y->dtype == TN_I64) {
        count_up(y->data, (uint64_t)read_integer(start), (uint64_t)read_integer(delta),
                 y->shape[0]);
        return TN_OK;
    }
    for (int64_t done = 0; done < y->shape[0]; done += BLOCK) {
        int64_t length = tn_min(BLOCK, y->shape[0] - done);
        union {
            double reals[BLOCK];
            uint64_t integers[BLOCK];
        } block;
        if (is_float) {
            double first = tn_read_double(start);
            double step = tn_read_double(delta);
            for (int i = 0; i < (int)length; i++) {
                block.reals[i] = first + ((double)done + i) * step;
            }
        } else {
            uint64_t first = (uint64_t)read_integer(start);
            uint64_t step = (uint64_t)read_integer(delta);
            count_up(block.integers, first + (uint64_t)done * step, step, length);
        }
        tn_convert(y->dtype, tn_desc_element(y, done), is_float ? TN_F64 : TN_U64, &block, length);
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "stash_type", .type = TN_ATTRIBUTE_INT, .first_opset = 27},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "direct", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_range_ops[] = {
    {.name = "Range",
     .first_opset = 11,
     .min_inputs = INPUT_COUNT,
     .max_inputs = INPUT_COUNT,
     .shape_inputs = 1U << START | 1U << LIMIT | 1U << DELTA,
     .attributes = attributes,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
