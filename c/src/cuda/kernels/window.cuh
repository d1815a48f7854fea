/* What pooling and depthwise convolution share. */
#pragma once

#include "cuda/kernels/common.cuh"

/* The first of the results that a thread makes, which are LANES channels of a tile of pixels. */
struct window_place {
    bool idle;
    int channel;
    int output[3];
    int corner[3]; /* of its window in the input */
    i64 x_offset;  /* of its sample */
    i64 y_offset;

    window_place(const tn_cuda_window_arguments &arguments, int rows = 1, int columns = 1) {
        const tn_cuda_window &window = arguments.window;
        int index = int(global_thread());
        idle = index >= arguments.axes.count;
        channel = divide(index, arguments.axes.sizes[0]) * LANES;
        output[2] = divide(index, arguments.axes.sizes[1]) * columns;
        output[1] = divide(index, arguments.axes.sizes[2]) * rows;
        output[0] = divide(index, arguments.axes.sizes[3]);
        x_offset = index * arguments.x_strides[0];
        i64 pixel = index;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            corner[axis] = output[axis] * window.strides[axis] - window.pads_begin[axis];
            pixel = pixel * window.output[axis] + output[axis];
        }
        y_offset = pixel * arguments.channels + channel;
    }

    /* The taps along an axis, from x up to y, that fall between two positions of the input. */
    int2 taps(const tn_cuda_window &window, int axis, int low, int high) const {
        const int dilation = window.dilations[axis];
        const auto before = [&](int limit) {
            const int distance = max(limit - corner[axis], 0);
            return min(window.kernel[axis],
                       dilation == 1 ? distance : (distance + dilation - 1) / dilation);
        };
        return {before(low), before(high)};
    }

    /* What an average divides by; never zero. */
    f32 divisor(const tn_cuda_window &window, bool with_padding) const {
        f32 count = 1;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            const int2 range = taps(window, axis, -with_padding * window.pads_begin[axis],
                                    window.input[axis] + with_padding * window.pads_end[axis]);
            count *= range.y - range.x;
        }
        return fmaxf(count, 1);
    }

    /* Calls visit(offset in x) for each tap that is inside the input. */
    template <typename Visit>
    void each_tap(const tn_cuda_window_arguments &arguments, Visit visit) const {
        const tn_cuda_window &window = arguments.window;
        const auto offset = [&](int axis, int tap) {
            return (corner[axis] + tap * window.dilations[axis]) * arguments.x_strides[2 + axis];
        };
        const int2 depth = taps(window, 0, 0, window.input[0]);
        const int2 height = taps(window, 1, 0, window.input[1]);
        const int2 width = taps(window, 2, 0, window.input[2]);
        for (int d = depth.x; d < depth.y; d++) {
            for (int h = height.x; h < height.y; h++) {
                const i64 start = x_offset + offset(0, d) + offset(1, h);
#pragma unroll 3
                for (int w = width.x; w < width.y; w++) {
                    visit(start + offset(2, w));
                }
            }
        }
    }
};

#ifdef ACTIVATION
inline pack<f32, LANES> read_bias(const tn_cuda_window_arguments &arguments, int channel) {
    return arguments.bias ? load<TYPE, LANES>(arguments.bias, channel) : pack<f32, LANES>{};
}

inline void finish(const tn_cuda_window_arguments &arguments, i64 offset, pack<f32, LANES> sums) {
    if (arguments.residual) {
        sums += load<TYPE, LANES>(arguments.residual, offset);
    }
    store<TYPE>(arguments.y, offset, activate<ACTIVATION>(sums, arguments.activation));
}
#endif
