#include "cuda/window.h"

enum {
    LARGEST_EXTENT = 1 << 28
};

bool tn_cuda_window_is_narrow(const tn_window *window) {
    bool fits = true;
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        int64_t largest = tn_max(tn_max(window->input[axis], window->strides[axis]),
                                 tn_max(window->pads_begin[axis], window->pads_end[axis]));
        fits &= largest <= LARGEST_EXTENT &&
                window->kernel[axis] <= LARGEST_EXTENT / window->dilations[axis];
    }
    return fits;
}

bool tn_cuda_window_fits(const tn_call *call, const tn_window *window) {
    const tn_tensor_desc *x = &call->inputs[0];
    return tn_desc_count(x) > 0 && x->shape[1] <= LARGEST_EXTENT &&
           tn_desc_count(&call->outputs[0]) <= INT32_MAX - TN_CUDA_BLOCK &&
           tn_cuda_window_is_narrow(window);
}

tn_cuda_window tn_cuda_window_of(const tn_window *window) {
    tn_cuda_window narrow;
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        narrow.input[axis] = (int)window->input[axis];
        narrow.output[axis] = (int)window->output[axis];
        narrow.kernel[axis] = (int)window->kernel[axis];
        narrow.strides[axis] = (int)window->strides[axis];
        narrow.dilations[axis] = (int)window->dilations[axis];
        narrow.pads_begin[axis] = (int)window->pads_begin[axis];
        narrow.pads_end[axis] = (int)window->pads_end[axis];
    }
    return narrow;
}

void tn_cuda_window_strides(const tn_tensor_desc *desc, long long strides[5]) {
    for (int position = 0; position < 5; position++) {
        int axis = position < 2 ? position : position - (5 - desc->rank);
        bool present = position < 2 || axis >= 2;
        strides[position] = present && desc->shape[axis] > 1 ? desc->strides[axis] : 0;
    }
}

int tn_cuda_window_lanes(const tn_call *call) {
    bool possible = tn_cuda_has_lanes(&call->inputs[0], 1, 4);
    for (size_t i = 1; i < call->input_count; i++) {
        possible &= tn_cuda_is_aligned(tn_call_input_data(call, i),
                                       4 * tn_dtype_size(call->inputs[0].dtype));
    }
    return possible ? 4 : 1;
}

tn_cuda_window_arguments tn_cuda_window_begin(const tn_call *call, const tn_window *window,
                                              tn_cuda_source *source, int lanes, int rows,
                                              int columns) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_cuda_window_arguments arguments = {.window = tn_cuda_window_of(window),
                                          .x = call->inputs[0].data,
                                          .y = y->data,
                                          .channels = (int)y->shape[1]};
    tn_cuda_window_strides(&call->inputs[0], arguments.x_strides);
    int64_t sizes[] = {y->shape[1] / lanes, tn_ceil_div(window->output[2], columns),
                       tn_ceil_div(window->output[1], rows), window->output[0], y->shape[0]};
    tn_cuda_set_axes(&arguments.axes, sizes, 5);
    tn_cuda_source_begin(source);
    tn_cuda_define_text(source, "TYPE", tn_dtype_name(y->dtype));
    tn_cuda_define(source, "LANES", lanes);
    return arguments;
}
