/* Float32 convolution as a product with the patches under the window. */
#include "ops/conv_algorithms.h"
#include "ops/conv_patches.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"

typedef struct direct_state {
    tn_conv_patches patches;
    tn_packed_input weights;
} direct_state;

bool tn_conv_direct_usable(const tn_call *call) {
    return tn_conv_is_plain_f32(call);
}

/* One matrix per group, whose rows are the channels of each tap in turn. */
static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    const tn_tensor_desc filter = tn_conv_filter(call);
    const tn_tensor_desc *w = &filter;
    int64_t groups = ((const tn_conv_params *)call->params)->group;
    int64_t taps = tn_desc_extent(w, 2, w->rank);
    tn_pack_source source = {NULL,          w->shape[1],   w->shape[0] / groups,
                             w->strides[1], w->strides[0], 1.0F};
    int64_t rows = taps * source.rows;
    for (int64_t group = 0; group < groups && tn_desc_count(w) > 0; group++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            source.data = (const float *)w->data + group * source.columns * w->strides[0] +
                          tn_desc_offset(w, 2, w->rank, tap);
            tn_pack_matrix(call->threads,
                           (float *)destination + group * tn_packed_size(rows, source.columns),
                           rows, tap * source.rows, &source);
        }
    }
}

static int64_t group_floats(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return tn_packed_size(tn_desc_extent(w, 1, w->rank),
                          w->shape[0] / ((const tn_conv_params *)call->params)->group);
}

tn_status tn_conv_direct_prepare_filter(tn_call *call, tn_packed_input *packed) {
    const tn_tensor_desc *w = &call->inputs[1];
    int64_t groups = ((const tn_conv_params *)call->params)->group;
    tn_packed_form form = {
        "filter",     tn_conv_filter_variant(call, groups), groups * group_floats(call),
        fill_weights, tn_desc_extent(w, 1, w->rank),        w->shape[0] / groups};
    return tn_packed_input_prepare(call, 1, &form, packed);
}

tn_status tn_conv_direct_pack(tn_call *call, uint32_t *replaced) {
    const tn_tensor_desc *w = &call->inputs[1];
    /* Where the shapes will choose the algorithm, the form is made once they are known. */
    if (!call->constants[1] || !tn_conv_direct_usable(call) || w->rank < 3 ||
        w->shape[0] % ((const tn_conv_params *)call->params)->group != 0 ||
        tn_conv_depthwise_usable(call) || tn_conv_narrow_groups_usable(call) ||
        tn_conv_winograd4_usable(call) || tn_conv_line_winograd_fits_filter(call) ||
        tn_conv_spread_fits_filter(call) || tn_conv_taps_fits_filter(call)) {
        return TN_OK;
    }
    *replaced |= 1U << 1;
    return tn_conv_direct_prepare_filter(call, &(tn_packed_input){0});
}

tn_status tn_conv_direct_prepare(tn_call *call) {
    direct_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_require_layouts(call);
    TN_TRY(tn_conv_patches_prepare(call, group_floats(call), &state->patches));
    TN_TRY(tn_conv_direct_prepare_filter(call, &state->weights));
    state->patches.product.activation = ((const tn_conv_params *)call->params)->activation;
    state->patches.product.skips_zeros = state->weights.is_finite;
    tn_packed_input_adapt(call, &state->weights, &state->patches.product);
    return TN_OK;
}

tn_status tn_conv_direct_run(const tn_call *call) {
    direct_state *state = call->state;
    tn_product *product = &state->patches.product;
    tn_packed_input_bind(call, &state->weights, product);
    product->a = tn_padded_input_get(call, &state->patches.source);
    product->c = call->outputs[0].data;
    product->bias = tn_call_input_data(call, TN_CONV_BIAS);
    product->residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    tn_product_run(call->threads, product);
    return TN_OK;
}
