/* Any convolution, one result to a thread. The weights are channels-last.
 *
 * TYPE.   ACTIVATION.   LANES: 1. */
#include "cuda/kernels/window.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_window_arguments) {
    const window_place place(arguments);
    await_inputs(arguments);
    if (place.idle) {
        return;
    }
    const int *kernel_size = arguments.window.kernel;
    const int inputs = arguments.group_inputs;
    const i64 first_tap = i64(place.channel) * kernel_size[0] * kernel_size[1] * kernel_size[2];
    const int first_input = place.channel / arguments.group_outputs * inputs;
    auto sum = read_bias(arguments, place.channel);
    place.each_tap(arguments, [&](i64 tap, i64 offset) {
        for (int i = 0; i < inputs; i++) {
            const i64 at = offset + (first_input + i) * arguments.x_strides[1];
            sum[0] += load<TYPE, 1>(arguments.x, at)[0] *
                      load<TYPE, 1>(arguments.w, (first_tap + tap) * inputs + i)[0];
        }
    });
    finish(arguments, place.y_offset, sum);
}
