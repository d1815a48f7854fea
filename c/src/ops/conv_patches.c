#include "ops/conv_patches.h"

#include "base/checked.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

static tn_status prepare_source(tn_call *call, tn_conv_patches *state) {
    tn_tensor_desc *source = &state->source;
    *source = call->inputs[0];
    for (int axis = 2; axis < source->rank; axis++) {
        int i = TN_WINDOW_RANK - source->rank + axis;
        int64_t pads = state->window.pads_begin[i] + state->window.pads_end[i];
        source->shape[axis] += pads;
        state->padded |= pads > 0;
    }
    TN_TRY(tn_desc_check_shape(source));
    tn_desc_set_channels_last(source);
    if (state->padded) {
        state->source_offset =
            tn_reserve_floats(call, tn_ceil_div((int64_t)tn_desc_bytes(source), 4));
    } else {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    return TN_OK;
}

/* Describes where the rows of the left side start, and the runs that each consists of. */
static tn_status prepare_rows(tn_call *call, tn_conv_patches *state) {
    const tn_window *window = &state->window;
    const tn_tensor_desc *source = &state->source;
    tn_product *product = &state->product;
    tn_index_map taps = {0};
    tn_index_map_append(&product->a_rows, source->shape[0], source->strides[0]);
    product->rows = source->shape[0];
    product->segments = 1;
    product->depth = call->inputs[1].shape[1];
    for (int axis = 2; axis < source->rank; axis++) {
        int i = TN_WINDOW_RANK - source->rank + axis;
        int64_t stride = source->strides[axis];
        /* A step that is never taken may be too large to multiply. */
        tn_index_map_append(&product->a_rows, window->output[i],
                            window->output[i] > 1 ? window->strides[i] * stride : 0);
        product->rows *= window->output[i];
        if (axis == source->rank - 1 && product->batch == 1 && window->dilations[i] == 1) {
            product->depth *= window->kernel[i];
        } else if (window->kernel[i] > 1 && product->depth > 0) {
            tn_index_map_append(&taps, window->kernel[i], window->dilations[i] * stride);
            product->segments *= window->kernel[i];
        }
    }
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
    state->window = tn_conv_window(call);
    state->product = (tn_product){.batch = params->group,
                                  .columns = w->shape[0] / params->group,
                                  .a_batch = tn_index_map_linear(params->group, w->shape[1]),
                                  .b_batch = tn_index_map_linear(params->group, group_floats),
                                  .c_batch_stride = w->shape[0] / params->group,
                                  .c_row_stride = w->shape[0]};
    TN_TRY(prepare_source(call, state));
    return prepare_rows(call, state);
}

/* Zeroes the padding of `count` channels-last blocks that each span the axes from `axis` on. */
static void clear_border(const tn_conv_patches *state, char *block, int64_t count, int axis) {
    const tn_tensor_desc *source = &state->source;
    int i = TN_WINDOW_RANK - source->rank + axis;
    int64_t stride = source->strides[axis] * (int64_t)tn_dtype_size(source->dtype);
    int64_t begin = state->window.pads_begin[i] * stride;
    int64_t end = begin + state->window.input[i] * stride;
    int64_t size = source->shape[axis] * stride;
    for (; count > 0; count--, block += size) {
        memset(block, 0, (size_t)begin);
        memset(block + end, 0, (size_t)(size - end));
        if (axis + 1 < source->rank) {
            clear_border(state, block + begin, state->window.input[i], axis + 1);
        }
    }
}

const void *tn_conv_patches_source(const tn_call *call, const tn_conv_patches *state) {
    if (!state->padded) {
        return call->inputs[0].data;
    }
    char *padded = (char *)call->workspace + state->source_offset;
    tn_tensor_desc inside = state->source;
    if (tn_desc_count(&inside) == 0) {
        return padded;
    }
    clear_border(state, padded, inside.shape[0], 2);
    inside.data = padded;
    for (int axis = 2; axis < inside.rank; axis++) {
        int i = TN_WINDOW_RANK - inside.rank + axis;
        tn_desc_narrow(&inside, axis, state->window.pads_begin[i], state->window.input[i]);
    }
    tn_relayout(call->threads, &inside, &call->inputs[0]);
    return padded;
}
