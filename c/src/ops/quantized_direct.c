/* QuantizedMatMul and QuantizedConv on the product driver. */
#include "ops/byte_operands.h"
#include "ops/quantized_tables.h"

typedef struct product_state {
    tn_channel_tables tables;
    tn_byte_plan plan;
    int64_t item_channels; /* how far each item's channels are from the last's */
} product_state;

tn_status tn_quantized_product_pack(tn_call *call, uint32_t *replaced) {
    const tn_quantized_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[TN_QUANTIZED_W];
    if (!call->constants[TN_QUANTIZED_W] || w->rank < (params->is_conv ? 3 : 1) ||
        (params->is_conv && w->shape[0] % params->conv.group != 0) ||
        !tn_quantized_is_per_channel(call) || tn_quantized_depthwise_usable(call) ||
        tn_quantized_winograd_fits_filter(call) || tn_desc_count(w) == 0) {
        return TN_OK;
    }
    *replaced |= 1U << TN_QUANTIZED_W;
    return (params->is_conv ? tn_byte_conv_weights : tn_byte_matmul_weights)(call,
                                                                             &(tn_packed_input){0});
}

tn_status tn_quantized_product_prepare(tn_call *call) {
    product_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(tn_channel_tables_prepare(call, &state->tables));
    if (!tn_quantized_params_of(call)->is_conv) {
        return tn_byte_matmul_prepare(call, &state->plan);
    }
    state->item_channels = tn_quantized_channels(call) / tn_conv_groups(call);
    return tn_byte_conv_prepare(call, &state->plan);
}

static void take_sums(const void *argument, const tn_product_sums *sums) {
    const product_state *state = argument;
    const tn_product *product = &state->plan.patches.product;
    const tn_finish_block block = {sums->sums,
                                   sums->stride,
                                   sums->rows,
                                   sums->columns,
                                   sums->item * state->item_channels + sums->first_column,
                                   sums->item * product->c_batch_stride +
                                       sums->first_row * product->c_row_stride +
                                       sums->first_column};
    tn_select_quantize_kernels()->finish(&state->tables.finish, &block);
}

tn_status tn_quantized_product_run(const tn_call *call) {
    product_state *state = call->state;
    const tn_channel_tables *tables = &state->tables;
    tn_channel_tables_fill(call, &state->tables);
    tn_byte_plan_run(call, &state->plan,
                     (tn_byte_operands){.a_flip = tables->x.flip,
                                        .a_zero = tables->x.zero,
                                        .b_zeros = tables->weight_zeros,
                                        .bias = tables->integer_bias,
                                        .item_stride = state->item_channels,
                                        .take_sums = take_sums,
                                        .argument = state});
    return TN_OK;
}
