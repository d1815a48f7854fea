/* Trilu, on contiguous tensors.
 *
 * TYPE: of an element's size. */
#include "cuda/kernels/common.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_triangle_arguments) {
    const i64 index = global_thread();
    i64 rest = index;
    const i64 column = divide(rest, arguments.axes.sizes[0]);
    const i64 above = column - divide(rest, arguments.axes.sizes[1]) - arguments.diagonal;
    await_inputs(arguments, above);
    if (index < arguments.axes.count) {
        const bool kept = arguments.upper ? above >= 0 : above <= 0;
        static_cast<TYPE *>(arguments.y)[index] =
            kept ? static_cast<const TYPE *>(arguments.x)[index] : 0;
    }
}
