/* The gradient with respect to x where the windows tile it, as in a U-Net's upsampling. A row of dy
 * times a row of the filter is then a row of x, which the product writes in place. */
#include "ops/conv_algorithms.h"
#include "tensor/indexing.h"

#include <string.h>

/* Each row of dy fetches the filter anew, so the filter must stay cached, or the row be long. */
#define CACHED_FLOATS 65536
#define LONG_ROW 96

typedef struct blocks_state {
    tn_product product;
    tn_packed_input weights;
    size_t bias_offset;
} blocks_state;

bool tn_conv_data_blocks_usable(const tn_call *call) {
    if (!tn_conv_is_filled_f32(call) || tn_conv_groups(call) != 1 ||
        tn_conv_operands_of(call).w->rank != 4) {
        return false;
    }
    const tn_window window = tn_conv_window(call);
    bool tiles = true;
    for (int axis = 1; axis < TN_WINDOW_RANK; axis++) {
        tiles &= window.kernel[axis] == window.strides[axis] && window.dilations[axis] == 1 &&
                 window.pads_begin[axis] == 0 &&
                 window.input[axis] == window.output[axis] * window.strides[axis];
    }
    return tiles;
}

bool tn_conv_data_blocks_preferred(const tn_call *call) {
    const tn_conv_operands given = tn_conv_operands_of(call);
    const int64_t width = given.y->shape[3];
    return given.w->shape[1] * given.w->shape[3] >= tn_select_tile_kernels()->lanes &&
           width >= (tn_desc_count(given.w) <= CACHED_FLOATS ? 2 * TN_TILE_ROWS : LONG_ROW);
}

static int64_t matrix_floats(const tn_tensor_desc *w) {
    return tn_packed_size(w->shape[0], w->shape[1] * w->shape[3]);
}

static void fill_weights(void *destination, const void *call) {
    const tn_tensor_desc w = tn_conv_filter(call);
    for (int64_t i = 0; i < w.shape[2]; i++) {
        tn_tensor_desc row = w;
        tn_desc_narrow(&row, 2, i, 1);
        tn_conv_pack_columns(call, &row, (float *)destination + i * matrix_floats(&w));
    }
}

tn_status tn_conv_data_blocks_prepare(tn_call *call) {
    blocks_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_conv_operands given = tn_conv_operands_of(call);
    const int64_t *w = given.w->shape;
    const int64_t lines = given.y->shape[0] * given.y->shape[2];
    const int64_t width = given.y->shape[3];
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(given.y);
    state->product = (tn_product){.batch = lines * w[2],
                                  .rows = width,
                                  .columns = w[1] * w[3],
                                  .a_batch = {2, {lines, w[2]}, {width * w[0], 0}},
                                  .a_rows = tn_index_map_linear(width, w[0]),
                                  .depth = w[0],
                                  .segments = 1,
                                  .b_batch = {2, {lines, w[2]}, {0, matrix_floats(given.w)}},
                                  .c_batch_stride = width * w[1] * w[3],
                                  .c_row_stride = w[1] * w[3]};
    if (tn_conv_has_bias(call)) {
        state->bias_offset = tn_reserve_floats(call, state->product.batch * state->product.columns);
    }
    const tn_packed_form form = {.format = "filter rows",
                                 .variant = tn_conv_filter_variant(call, 0),
                                 .floats = w[2] * matrix_floats(given.w),
                                 .fill = fill_weights};
    return tn_packed_input_prepare(call, (size_t)(given.w - call->inputs), &form, &state->weights);
}

tn_status tn_conv_data_blocks_run(const tn_call *call) {
    const blocks_state *state = call->state;
    const tn_conv_operands given = tn_conv_operands_of(call);
    tn_product product = state->product;
    product.a = given.y->data;
    product.b = tn_packed_input_get(call, &state->weights);
    product.c = given.x->data;
    if (tn_conv_has_bias(call)) {
        const int64_t channels = given.x->shape[1];
        float *biases = tn_workspace_floats(call, state->bias_offset);
        for (int64_t at = 0; at < product.batch * product.columns; at += channels) {
            memcpy(biases + at, call->inputs[TN_CONV_BIAS].data, (size_t)channels * sizeof(float));
        }
        product.bias = biases;
    }
    tn_product_run(call->threads, &product);
    return TN_OK;
}
