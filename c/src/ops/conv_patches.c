#include "ops/conv_patches.h"

/* Describes where the rows of the left side start, and the runs that each consists of. */
static tn_status prepare_rows(tn_call *call, tn_conv_patches *state) {
    const tn_window *window = &state->source.window;
    tn_product *product = &state->product;
    bool whole_rows = product->batch == 1 && window->dilations[2] == 1;
    tn_index_map taps = tn_padded_input_segments(&state->source, whole_rows, &product->segments);
    product->a_rows = tn_padded_input_windows(&state->source);
    product->rows = call->inputs[0].shape[0] * tn_window_volume(window->output);
    product->depth = call->inputs[1].shape[1] * (whole_rows ? window->kernel[2] : 1);
    int64_t *offsets = tn_region_allocate(call->region, (size_t)product->segments, sizeof *offsets);
    if (!offsets) {
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t i = 0; i < product->segments; i++) {
        offsets[i] = tn_index_map_offset(&taps, i);
    }
    product->segment_offsets = offsets;
    return TN_OK;
}

tn_status tn_conv_patches_prepare(tn_call *call, int64_t group_floats, tn_conv_patches *state) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    tn_window window = tn_conv_window(call);
    state->product = (tn_product){.batch = params->group,
                                  .columns = w->shape[0] / params->group,
                                  .a_batch = tn_index_map_linear(params->group, w->shape[1]),
                                  .b_batch = tn_index_map_linear(params->group, group_floats),
                                  .c_batch_stride = w->shape[0] / params->group,
                                  .c_row_stride = w->shape[0]};
    TN_TRY(tn_padded_input_prepare(call, &window, 0, &state->source));
    return prepare_rows(call, state);
}
