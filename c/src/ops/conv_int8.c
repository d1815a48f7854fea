/* ConvBias on int8, with exact sums. */
#include "ops/conv_int8.h"

#include "kernels/quantize.h"
#include "ops/byte_operands.h"
#include "ops/conv_algorithms.h"

/* No more products than this, each at most 2^14, can overflow an int32. */
#define MAX_DEPTH ((1 << 17) - 1)

bool tn_conv_int8_usable(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return call->inputs[0].dtype == TN_I8 && tn_desc_extent(w, 1, w->rank) <= MAX_DEPTH;
}

tn_requantization tn_conv_int8_requantization(const tn_call *call) {
    const tn_conv_params *params = call->params;
    return tn_requantization_of(params->scales.x, params->scales.w, params->scales.z,
                                params->scales.y, params->activation.kind);
}

void tn_conv_int8_finish(const tn_call *call, const tn_requantization *how, int64_t pixel,
                         int64_t channel, const int32_t *sums, int64_t count) {
    const int32_t *bias = tn_call_input_data(call, TN_CONV_BIAS);
    const int8_t *z = tn_call_input_data(call, TN_CONV_RESIDUAL);
    int64_t at = pixel + channel;
    int64_t bias_at = tn_conv_has_full_bias(call) ? at : channel;
    tn_select_requantize_kernels()->row(how, (int8_t *)call->outputs[0].data + at, sums,
                                        bias ? bias + bias_at : NULL, z ? z + at : NULL, count);
}

static void take_sums(const void *argument, const tn_product_sums *block) {
    const tn_call *call = argument;
    const tn_product *product = &((const tn_byte_plan *)call->state)->patches.product;
    const tn_requantization how = tn_conv_int8_requantization(call);
    for (int64_t row = 0; row < block->rows; row++) {
        tn_conv_int8_finish(call, &how, (block->first_row + row) * product->c_row_stride,
                            block->item * product->columns + block->first_column,
                            block->sums + row * block->stride, block->columns);
    }
}

tn_status tn_conv_int8_prepare(tn_call *call) {
    call->state = tn_region_allocate(call->region, 1, sizeof(tn_byte_plan));
    return call->state ? tn_byte_conv_prepare(call, call->state) : TN_OUT_OF_MEMORY;
}

tn_status tn_conv_int8_run(const tn_call *call) {
    tn_byte_plan_run(call, call->state,
                     (tn_byte_operands){.a_flip = TN_SIGN_BIT,
                                        .a_zero = TN_SIGN_BIT,
                                        .take_sums = take_sums,
                                        .argument = call});
    return TN_OK;
}
