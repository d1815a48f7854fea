/* Convolution as one product per group. Each row of the left side is the channels-last pixels under
 * one position of the window, read where they lie, so there is no matrix of patches. */
#include "base/checked.h"
#include "kernels/product.h"
#include "ops/conv_algorithms.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

typedef struct direct_state {
    tn_product product;
    tn_packed_input weights;
    tn_window window;
    bool padded;
    tn_tensor_desc source; /* what the product reads: x, or its padded copy in the workspace */
    size_t source_offset;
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

static tn_status prepare_weights(tn_call *call, tn_packed_input *packed) {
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
        tn_conv_depthwise_usable(call) || tn_conv_winograd_usable(call)) {
        return TN_OK;
    }
    *replaced |= 1U << 1;
    return prepare_weights(call, &(tn_packed_input){0});
}

static tn_status prepare_source(tn_call *call, direct_state *state) {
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
        state->source_offset = tn_reserve_floats(call, tn_desc_count(source));
    } else {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    return TN_OK;
}

/* Describes where the rows of the left side start, and the runs that each consists of. */
static tn_status prepare_rows(tn_call *call, direct_state *state) {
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

tn_status tn_conv_direct_prepare(tn_call *call) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    direct_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    state->window = tn_conv_window(call);
    state->product = (tn_product){.batch = params->group,
                                  .columns = w->shape[0] / params->group,
                                  .a_batch = tn_index_map_linear(params->group, w->shape[1]),
                                  .b_batch = tn_index_map_linear(params->group, group_floats(call)),
                                  .c_batch_stride = w->shape[0] / params->group,
                                  .c_row_stride = w->shape[0],
                                  .activation = params->activation};
    tn_conv_require_layouts(call);
    TN_TRY(prepare_source(call, state));
    TN_TRY(prepare_rows(call, state));
    TN_TRY(prepare_weights(call, &state->weights));
    tn_packed_input_adapt(call, &state->weights, &state->product);
    return TN_OK;
}

/* Zeroes the padding of `count` channels-last blocks that each span the axes from `axis` on. */
static void clear_border(const direct_state *state, float *block, int64_t count, int axis) {
    const tn_tensor_desc *source = &state->source;
    int i = TN_WINDOW_RANK - source->rank + axis;
    int64_t stride = source->strides[axis];
    int64_t begin = state->window.pads_begin[i] * stride;
    int64_t end = begin + state->window.input[i] * stride;
    int64_t size = source->shape[axis] * stride;
    for (; count > 0; count--, block += size) {
        memset(block, 0, (size_t)begin * sizeof(float));
        memset(block + end, 0, (size_t)(size - end) * sizeof(float));
        if (axis + 1 < source->rank) {
            clear_border(state, block + begin, state->window.input[i], axis + 1);
        }
    }
}

static const float *pad_input(const tn_call *call, const direct_state *state) {
    float *padded = tn_workspace_floats(call, state->source_offset);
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

tn_status tn_conv_direct_run(const tn_call *call) {
    direct_state *state = call->state;
    tn_product *product = &state->product;
    tn_packed_input_bind(call, &state->weights, product);
    product->a = state->padded ? pad_input(call, state) : call->inputs[0].data;
    product->c = call->outputs[0].data;
    product->bias = tn_call_input_data(call, TN_CONV_BIAS);
    product->residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    tn_product_run(call->threads, product);
    return TN_OK;
}
