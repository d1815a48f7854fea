/* A copy between layouts that are contiguous along different axes, in tiles of 32 by 32.
 *
 * TYPE: of an element's size. */
#include "cuda/kernels/common.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_transpose_arguments) {
    __shared__ TYPE tile[32][33];
    const tn_cuda_axes &tiles = arguments.tiles;
    const auto offsets = locate<2>(blockIdx.x, tiles, tiles.rank, arguments.operands);
    TYPE *destination = static_cast<TYPE *>(arguments.operands[0].data) + offsets[0];
    const TYPE *source = static_cast<const TYPE *>(arguments.operands[1].data) + offsets[1];
    i64 index = blockIdx.x;
    const i64 width = arguments.width - divide(index, tiles.sizes[0]) * 32;
    const i64 height = arguments.height - divide(index, tiles.sizes[1]) * 32;
    const int lane = threadIdx.x % 32;
    await_inputs(source, destination, width, height);
#pragma unroll
    for (int i = 0; i < 32; i += TN_CUDA_BLOCK / 32) {
        const int column = i + threadIdx.x / 32;
        if (column < width && lane < height) {
            tile[column][lane] = source[column * (arguments.operands[1].strides[0] / 32) + lane];
        }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 32; i += TN_CUDA_BLOCK / 32) {
        const int row = i + threadIdx.x / 32;
        if (row < height && lane < width) {
            destination[row * (arguments.operands[0].strides[1] / 32) + lane] = tile[lane][row];
        }
    }
}
