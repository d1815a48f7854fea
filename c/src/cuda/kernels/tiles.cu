/* A convolution or a gradient of one, with a tile of sums to a block and 4 x 4 to a thread. A
 * thread's rows are 16 apart, and so are its columns, so that neighbours touch neighbours in global
 * memory. In shared memory each four are together.
 *
 * The macros of conv.cuh. The gradient of x is not TILED. */
#include "cuda/kernels/conv.cuh"

constexpr int SIDE = TN_CUDA_CONV_STEP;
constexpr int EACH = TN_CUDA_CONV_TILE / SIDE;
static_assert(SIDE * SIDE == TN_CUDA_BLOCK);

using values = pack<SUM, EACH>;

KERNEL(TN_CUDA_BLOCK, 2, tn_cuda_conv_arguments) {
    __shared__ values left[SIDE][SIDE + 1];
    __shared__ values right[SIDE][SIDE];
    const conv_place place(arguments.places, blockIdx.x);
    const conv_product product(arguments, place.group, place.piece, place.split);
    const int low = threadIdx.x % SIDE;
    const int high = threadIdx.x / SIDE;
    const int first_row = place.row * TN_CUDA_CONV_TILE;
    const int column = place.column * TN_CUDA_CONV_TILE + low;
    /* Neighbours read neighbouring channels of `gathered`. */
    const int left_row = of_filter ? low : high;
    const int left_step = of_filter ? high : low;
    point rows[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        rows[i] = product.row(min(first_row + left_row + i * SIDE, arguments.rows - 1));
    }

    values next_left;
    values next_right;
    const auto fetch = [&](int k) {
        next_left = next_right = {};
        if (k + left_step < product.end) {
            const point step = product.step(k + left_step);
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                point source;
                if (product.gather(rows[i], step, source)) {
                    next_left[i] =
                        read(arguments.gathered, product.gathered_offset(rows[i], step, source));
                }
            }
        }
        if (k + high < product.end) {
            const i64 start = product.right_offset(product.step(k + high), column);
#pragma unroll
            for (int j = 0; j < EACH; j++) {
                if (column + j * SIDE < arguments.columns) {
                    next_right[j] =
                        read(product.right(), start + j * SIDE * product.right().strides[1]);
                }
            }
        }
    };

    await_inputs(arguments);
    values sums[EACH] = {};
    fetch(product.begin);
    for (int k = product.begin; k < product.end; k += SIDE) {
        left[left_step][left_row] = next_left;
        right[high][low] = next_right;
        __syncthreads();
        fetch(k + SIDE);
#pragma unroll
        for (int step = 0; step < SIDE; step++) {
            const values a = left[step][high];
            const values b = right[step][low];
#pragma unroll
            for (int i = 0; i < EACH * EACH; i++) {
                sums[i / EACH][i % EACH] += a[i / EACH] * b[i % EACH];
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH * EACH; i++) {
        const int row = first_row + high + i / EACH * SIDE;
        if (row < arguments.rows && column + i % EACH * SIDE < arguments.columns) {
            product.deliver(row, column + i % EACH * SIDE, sums[i / EACH][i % EACH]);
        }
    }
}
