/* ConvBias on int8, with exact sums. */
#include "ops/conv_int8.h"

#include "kernels/integer_product.h"
#include "kernels/requantize.h"
#include "ops/conv_algorithms.h"
#include "ops/conv_patches.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"

/* No more products than this, each at most 2^14, can overflow an int32. */
#define MAX_DEPTH ((1 << 17) - 1)

typedef struct int8_state {
    tn_conv_patches patches;
    tn_packed_input weights;
} int8_state;

static int64_t depth_of(const tn_tensor_desc *w) {
    return tn_desc_extent(w, 1, w->rank);
}

bool tn_conv_int8_usable(const tn_call *call) {
    return call->inputs[0].dtype == TN_I8 && depth_of(&call->inputs[1]) <= MAX_DEPTH;
}

static int64_t group_floats(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return tn_integer_packed_size(depth_of(w), w->shape[0] / tn_conv_groups(call));
}

void tn_conv_int8_widen_filter(const tn_call *call, int16_t *filter) {
    tn_tensor_desc given = tn_conv_filter(call);
    tn_tensor_desc wide = given;
    wide.dtype = TN_I16;
    wide.data = filter;
    tn_desc_set_channels_last(&wide);
    tn_convert_tensor(call->threads, &wide, &given);
}

/* The packed matrices are followed by room for the widened filter. */
static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    int64_t groups = tn_conv_groups(call);
    int64_t columns = call->inputs[1].shape[0] / groups;
    int64_t depth = depth_of(&call->inputs[1]);
    int16_t *filter = (int16_t *)((float *)destination + groups * group_floats(call));
    tn_conv_int8_widen_filter(call, filter);
    for (int64_t group = 0; group < groups; group++) {
        tn_pack_integer_matrix((float *)destination + group * group_floats(call),
                               filter + group * columns * depth, depth, columns);
    }
}

void tn_conv_int8_finish(const tn_call *call, int64_t pixel, int64_t channel, const int32_t *sums,
                         int64_t count) {
    const tn_conv_params *params = call->params;
    const int32_t *bias = tn_call_input_data(call, TN_CONV_BIAS);
    const int8_t *z = tn_call_input_data(call, TN_CONV_RESIDUAL);
    tn_requantization how = {params->scales.x, params->scales.w, params->scales.z, params->scales.y,
                             params->activation.kind};
    int64_t at = pixel + channel;
    int64_t bias_at = tn_conv_has_full_bias(call) ? at : channel;
    tn_select_requantize_kernels()->row(&how, (int8_t *)call->outputs[0].data + at, sums,
                                        bias ? bias + bias_at : NULL, z ? z + at : NULL, count);
}

static void take_sums(const void *argument, const tn_product_sums *block) {
    const tn_call *call = argument;
    const tn_product *product = &((const int8_state *)call->state)->patches.product;
    for (int64_t row = 0; row < block->rows; row++) {
        tn_conv_int8_finish(call, (block->first_row + row) * product->c_row_stride,
                            block->item * product->columns + block->first_column,
                            block->sums + row * block->columns, block->columns);
    }
}

tn_status tn_conv_int8_prepare(tn_call *call) {
    int8_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_require_layouts(call);
    int64_t groups = tn_conv_groups(call);
    tn_packed_form form = {.format = "int8 filter",
                           .variant = tn_conv_filter_variant(call, groups),
                           .floats = groups * group_floats(call) +
                                     tn_desc_count(&call->inputs[1]) / 2 + 1,
                           .fill = fill_weights};
    TN_TRY(tn_conv_patches_prepare(call, group_floats(call), &state->patches));
    TN_TRY(tn_packed_input_prepare(call, 1, &form, &state->weights));
    state->patches.product.kind = TN_PRODUCT_INT8;
    state->patches.product.take_sums = take_sums;
    tn_packed_input_adapt(call, &state->weights, &state->patches.product);
    return TN_OK;
}

tn_status tn_conv_int8_run(const tn_call *call) {
    int8_state *state = call->state;
    tn_product *product = &state->patches.product;
    tn_packed_input_bind(call, &state->weights, product);
    product->a_int8 = tn_padded_input_get(call, &state->patches.source);
    product->sums_argument = call;
    tn_product_run(call->threads, product);
    return TN_OK;
}
