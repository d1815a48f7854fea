/* MaxPoolBackward and AveragePoolBackward, in two launches. The first notes what each window gives
 * back. In the second each element of x collects that from the windows over it, in a fixed order.
 * x, y and their gradients are channels-last.
 *
 * TYPE.   LANES: 1.   AVERAGE.   COUNT_PADDING.   COLLECT: whether this is the second. */
#include "cuda/kernels/window.cuh"

inline void note_share(const tn_cuda_pool_backward_arguments &arguments) {
    const tn_cuda_window_arguments &forward = arguments.forward;
    const window_place place(forward);
    if (place.idle) {
        return;
    }
    tn_cuda_share share = {load<TYPE, 1>(arguments.dy, place.y_offset)[0], -1};
    if (AVERAGE) {
        share.value /= place.divisor(forward.window, COUNT_PADDING);
    } else {
        f32 best = 0;
        place.each_tap(forward, [&](i64 offset) {
            const f32 x = load<TYPE, 1>(forward.x, offset + place.channel)[0];
            if (share.winner < 0 || x > best || (x != x && best == best)) {
                best = x;
                share.winner = int(offset + place.channel);
            }
        });
    }
    arguments.shares[place.y_offset] = share;
}

/* Calls visit(position in y) for each window that has a tap at `at`, along one axis. */
template <typename Visit>
inline void each_window(const tn_cuda_window &window, int axis, int at, Visit visit) {
    const int stride = window.strides[axis];
    const int dilation = window.dilations[axis];
    const int padded = at + window.pads_begin[axis];
    const int first = (max(padded - (window.kernel[axis] - 1) * dilation, 0) + stride - 1) / stride;
    const int last = min(padded / stride, window.output[axis] - 1);
    for (int output = first; output <= last; output++) {
        if (dilation == 1 || (padded - output * stride) % dilation == 0) {
            visit(output);
        }
    }
}

inline void collect(const tn_cuda_pool_backward_arguments &arguments) {
    const tn_cuda_window &window = arguments.forward.window;
    const int element = int(global_thread());
    if (element >= arguments.elements.count) {
        return;
    }
    int sample = element;
    const int channel = divide(sample, arguments.elements.sizes[0]);
    const int width = divide(sample, arguments.elements.sizes[1]);
    const int height = divide(sample, arguments.elements.sizes[2]);
    const int depth = divide(sample, arguments.elements.sizes[3]);
    f32 sum = 0;
    each_window(window, 0, depth, [&](int d) {
        each_window(window, 1, height, [&](int h) {
            const int row = (sample * window.output[0] + d) * window.output[1] + h;
            each_window(window, 2, width, [&](int w) {
                const int pixel = row * window.output[2] + w;
                const tn_cuda_share share =
                    arguments.shares[pixel * arguments.forward.channels + channel];
                sum += AVERAGE || share.winner == element ? share.value : 0;
            });
        });
    });
    store<TYPE, 1>(arguments.dx, element, {sum});
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_pool_backward_arguments) {
    await_inputs(arguments);
    if (COLLECT) {
        collect(arguments);
    } else {
        note_share(arguments);
    }
}
