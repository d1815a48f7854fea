/* The plain algorithm of QuantizedMatMul and QuantizedConv, an element at a time. */
#include "ops/quantized_product.h"
#include "tensor/convert.h"

#include <math.h>

bool tn_quantized_naive_usable(const tn_call *call) {
    return call->node->part_count == 0;
}

static int32_t byte_at(const tn_tensor_desc *desc, int64_t offset) {
    return desc->dtype == TN_I8 ? ((const int8_t *)desc->data)[offset]
                                : ((const uint8_t *)desc->data)[offset];
}

/* The scales, the zero points and the bias of one element, by their inputs' numbers. */
typedef struct numbers {
    double at[TN_QUANTIZED_INPUTS];
} numbers;

static numbers numbers_of(const tn_call *call, const tn_tensor_desc *y, int64_t index) {
    numbers found = {0};
    for (size_t i = TN_QUANTIZED_BIAS; i < TN_QUANTIZED_INPUTS; i++) {
        if (!tn_call_has_input(call, i)) {
            continue;
        }
        tn_tensor_desc given = call->inputs[i];
        int64_t offset = 0;
        if (!tn_quantized_params_of(call)->is_conv) {
            given = tn_quantized_parameter(call, i);
            given = tn_desc_broadcast(&given, y);
            offset = tn_desc_offset(&given, 0, y->rank, index);
        } else if (tn_desc_count(&given) > 1) {
            offset = index / y->strides[1] % y->shape[1];
        }
        tn_convert(TN_F64, &found.at[i], given.dtype, tn_desc_element(&given, offset), 1);
    }
    return found;
}

static uint32_t term(const tn_call *call, const numbers *given, int64_t x_offset,
                     int64_t w_offset) {
    return (uint32_t)((byte_at(&call->inputs[TN_QUANTIZED_X], x_offset) -
                       (int32_t)given->at[TN_QUANTIZED_X_ZERO]) *
                      (byte_at(&call->inputs[TN_QUANTIZED_W], w_offset) -
                       (int32_t)given->at[TN_QUANTIZED_W_ZERO]));
}

static uint32_t matmul_sum(const tn_call *call, const tn_tensor_desc *y, const numbers *given,
                           int64_t index) {
    const int row_axis = y->rank > 2 ? y->rank - 2 : 0;
    const int column_axis = row_axis + 1;
    tn_tensor_desc x = tn_product_operand(call, TN_QUANTIZED_X);
    tn_tensor_desc w = tn_product_operand(call, TN_QUANTIZED_W);
    x = tn_product_broadcast(&x, y);
    w = tn_product_broadcast(&w, y);
    const int64_t row = index / y->shape[column_axis];
    const int64_t x_offset = tn_desc_offset(&x, 0, column_axis, row);
    const int64_t w_offset = tn_desc_offset(&w, 0, row_axis, row / y->shape[row_axis]) +
                             index % y->shape[column_axis] * w.strides[column_axis];
    uint32_t sum = 0;
    for (int64_t k = 0; k < x.shape[column_axis]; k++) {
        sum += term(call, given, x_offset + k * x.strides[column_axis],
                    w_offset + k * w.strides[row_axis]);
    }
    return sum;
}

static uint32_t conv_sum(const tn_call *call, const tn_tensor_desc *y, const numbers *given,
                         int64_t index) {
    const tn_tensor_desc *x = &call->inputs[TN_QUANTIZED_X];
    const tn_tensor_desc *w = &call->inputs[TN_QUANTIZED_W];
    const tn_window window = tn_conv_window(call);
    const int64_t filter = index / y->strides[1] % y->shape[1];
    const int64_t group = filter / (y->shape[1] / tn_conv_groups(call));
    const int64_t first =
        index / y->strides[0] * x->strides[0] + group * w->shape[1] * x->strides[1];
    uint32_t sum = 0;
    for (int64_t tap = 0; w->shape[1] > 0 && tap < w->strides[1]; tap++) {
        const int64_t source = tn_window_source(&window, index % y->strides[1], tap);
        for (int64_t channel = 0; source >= 0 && channel < w->shape[1]; channel++) {
            sum += term(call, given, first + channel * x->strides[1] + source,
                        filter * w->strides[0] + channel * w->strides[1] + tap);
        }
    }
    return sum;
}

static double scaled(const tn_call *call, const numbers *given, int32_t sum, float bias) {
    const bool quantizes = tn_call_has_input(call, TN_QUANTIZED_Y_SCALE);
    const float step = quantizes ? (float)given->at[TN_QUANTIZED_Y_SCALE] : 1;
    const float scale =
        (float)given->at[TN_QUANTIZED_X_SCALE] * (float)given->at[TN_QUANTIZED_W_SCALE] / step;
    const float value = fmaf((float)sum, scale, bias / step);
    return quantizes ? rintf(value) + given->at[TN_QUANTIZED_Y_ZERO] : value;
}

static void run_elements(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const bool is_conv = tn_quantized_params_of(call)->is_conv;
    const bool adds_integers = tn_quantized_has_integer_bias(call);
    const tn_tensor_desc y = is_conv ? call->outputs[0] : tn_product_result(call);
    for (int64_t i = begin; i < end; i++) {
        const numbers given = numbers_of(call, &y, i);
        const double bias = given.at[TN_QUANTIZED_BIAS];
        const int32_t sum = (int32_t)((is_conv ? conv_sum : matmul_sum)(call, &y, &given, i) +
                                      (uint32_t)(adds_integers ? (int32_t)bias : 0));
        const double value =
            y.dtype == TN_I32 ? sum : scaled(call, &given, sum, adds_integers ? 0 : (float)bias);
        tn_convert(y.dtype, tn_desc_element(&y, i), TN_F64, &value, 1);
    }
}

tn_status tn_quantized_naive_run(const tn_call *call) {
    tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), 256, run_elements,
                       (void *)call);
    return TN_OK;
}
