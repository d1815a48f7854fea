/* A 2-D convolution with one filter per channel and no dilation. The weights are [height, width,
 * channel].
 *
 * TYPE.   ACTIVATION.   LANES, ROWS, COLUMNS: the channels and the pixels of one thread.
 * KERNEL_HEIGHT, KERNEL_WIDTH, STRIDE_DOWN, STRIDE_ACROSS. */
#include "cuda/kernels/window.cuh"

using values = pack<f32, LANES>;

constexpr int SPAN = (COLUMNS - 1) * STRIDE_ACROSS + KERNEL_WIDTH;

KERNEL(TN_CUDA_BLOCK, 2, tn_cuda_window_arguments) {
    const tn_cuda_window &window = arguments.window;
    const window_place place(arguments, ROWS, COLUMNS);
    const i64 *strides = arguments.x_strides;
    const TYPE *corner = static_cast<const TYPE *>(arguments.x) + place.x_offset +
                         place.channel * strides[1] + place.corner[1] * strides[3] +
                         place.corner[2] * strides[4];
    const TYPE *filter = static_cast<const TYPE *>(arguments.w) + place.channel;
    await_inputs(arguments, corner, filter, place.y_offset);
    if (place.idle) {
        return;
    }
    const values bias = read_bias(arguments, place.channel);
    values sums[ROWS][COLUMNS] = {};
#pragma unroll
    for (int down = 0; down < (ROWS - 1) * STRIDE_DOWN + KERNEL_HEIGHT; down++) {
        values line[SPAN] = {};
#pragma unroll
        for (int across = 0; across < SPAN; across++) {
            if (u32(place.corner[1] + down) < u32(window.input[1]) &&
                u32(place.corner[2] + across) < u32(window.input[2])) {
                line[across] = load<TYPE, LANES>(corner, down * strides[3] + across * strides[4]);
            }
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const int tap_row = down - row * STRIDE_DOWN;
            if (tap_row < 0 || tap_row >= KERNEL_HEIGHT) {
                continue;
            }
#pragma unroll
            for (int tap = 0; tap < KERNEL_WIDTH; tap++) {
                const values weights = load<TYPE, LANES>(filter, i64(tap_row * KERNEL_WIDTH + tap) *
                                                                     arguments.channels);
#pragma unroll
                for (int i = 0; i < COLUMNS * LANES; i++) {
                    sums[row][i / LANES][i % LANES] +=
                        line[i / LANES * STRIDE_ACROSS + tap][i % LANES] * weights[i % LANES];
                }
            }
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        const int row = i / COLUMNS;
        const int column = i % COLUMNS;
        if (place.output[1] + row < window.output[1] &&
            place.output[2] + column < window.output[2]) {
            const i64 pixel = i64(row) * window.output[2] + column;
            sums[row][column] += bias;
            finish(arguments, place.y_offset + pixel * arguments.channels, sums[row][column]);
        }
    }
}
