/* MaxPool and AveragePool.
 *
 * TYPE.   LANES: the channels of one thread.   AVERAGE.   COUNT_PADDING. */
#include "cuda/kernels/window.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_window_arguments) {
    const tn_cuda_window &window = arguments.window;
    const window_place place(arguments);
    await_inputs(arguments, place.corner, place.x_offset, place.y_offset);
    if (place.idle) {
        return;
    }
    pack<f32, LANES> results;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        results[lane] = AVERAGE ? 0.0f : -INFINITY;
    }
    place.each_tap(arguments, [&](i64 offset) {
        const auto x =
            load<TYPE, LANES>(arguments.x, offset + place.channel * arguments.x_strides[1]);
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            results[lane] = AVERAGE ? results[lane] + x[lane] : maximum(results[lane], x[lane]);
        }
    });
    if (AVERAGE) {
        const f32 count = place.divisor(window, COUNT_PADDING);
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            results[lane] /= count;
        }
    }
    store<TYPE>(arguments.y, place.y_offset, results);
}
