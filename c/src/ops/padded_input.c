#include "ops/padded_input.h"

#include "base/checked.h"
#include "ops/packed_weights.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

/* The window's index for an axis of the input. */
static int slot(const tn_padded_input *input, int axis) {
    return TN_WINDOW_RANK - input->layout.rank + axis;
}

tn_status tn_padded_input_prepare(tn_call *call, const tn_window *window, int64_t gap,
                                  tn_padded_input *input) {
    *input = (tn_padded_input){.window = *window, .layout = call->inputs[0]};
    tn_tensor_desc *layout = &input->layout;
    for (int axis = 2; axis < layout->rank; axis++) {
        int64_t pads = window->pads_begin[slot(input, axis)] + window->pads_end[slot(input, axis)];
        layout->shape[axis] += pads;
        input->copied |= pads > 0;
    }
    layout->shape[1] += input->copied ? gap : 0;
    TN_TRY(tn_desc_check_shape(layout));
    tn_desc_set_channels_last(layout);
    if (input->copied) {
        input->workspace_offset = tn_reserve_bytes(call, tn_desc_bytes(layout));
        layout->shape[1] -= gap;
    } else {
        tn_desc_set_channels_last(&call->inputs[0]);
    }
    return TN_OK;
}

/* Here and below, a step that is never taken may be too large to multiply. */
tn_index_map tn_padded_input_windows(const tn_padded_input *input) {
    const tn_tensor_desc *layout = &input->layout;
    tn_index_map windows = {0};
    tn_index_map_append(&windows, layout->shape[0], layout->strides[0]);
    for (int axis = 2; axis < layout->rank; axis++) {
        int i = slot(input, axis);
        if (input->window.output[i] > 1) {
            tn_index_map_append(&windows, input->window.output[i],
                                input->window.strides[i] * layout->strides[axis]);
        }
    }
    return windows.rank > 0 ? windows : tn_index_map_linear(1, 0);
}

tn_index_map tn_padded_input_segments(const tn_padded_input *input, bool whole_rows,
                                      int64_t *count) {
    tn_index_map segments = {0};
    *count = 1;
    for (int axis = 2; axis < input->layout.rank - whole_rows; axis++) {
        int i = slot(input, axis);
        /* With no channels, nothing bounds the kernel's size. */
        if (input->window.kernel[i] > 1 && input->layout.shape[1] > 0) {
            tn_index_map_append(&segments, input->window.kernel[i],
                                input->window.dilations[i] * input->layout.strides[axis]);
            *count *= input->window.kernel[i];
        }
    }
    return segments;
}

/* Fills the padding of `count` blocks that each span the axes from `axis` on. */
static void clear_border(const tn_padded_input *input, char *block, int64_t count, int axis) {
    const tn_tensor_desc *layout = &input->layout;
    int i = slot(input, axis);
    int64_t stride = layout->strides[axis] * (int64_t)tn_dtype_size(layout->dtype);
    int64_t begin = input->window.pads_begin[i] * stride;
    int64_t end = begin + input->window.input[i] * stride;
    int64_t size = layout->shape[axis] * stride;
    for (; count > 0; count--, block += size) {
        memset(block, input->padding, (size_t)begin);
        memset(block + end, input->padding, (size_t)(size - end));
        if (axis + 1 < layout->rank) {
            clear_border(input, block + begin, input->window.input[i], axis + 1);
        }
    }
}

const void *tn_padded_input_get(const tn_call *call, const tn_padded_input *input) {
    if (!input->copied) {
        return call->inputs[0].data;
    }
    char *padded = (char *)call->workspace + input->workspace_offset;
    tn_tensor_desc inside = input->layout;
    if (tn_desc_count(&inside) == 0) {
        return padded;
    }
    clear_border(input, padded, inside.shape[0], 2);
    inside.data = padded;
    for (int axis = 2; axis < inside.rank; axis++) {
        int i = slot(input, axis);
        tn_desc_narrow(&inside, axis, input->window.pads_begin[i], input->window.input[i]);
    }
    tn_relayout(call->threads, &inside, &call->inputs[0]);
    return padded;
}
