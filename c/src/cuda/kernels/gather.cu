/* The gathers and the scatters, which differ only in their strides.
 *
 * TYPE: of an element's size.   INDEX: the type of the indices. */
#include "cuda/kernels/common.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_gather_arguments) {
    const i64 position = global_thread();
    auto offsets = locate<3>(position, arguments.axes, arguments.axes.rank, arguments.operands);
    await_inputs(arguments, offsets);
    if (position >= arguments.axes.count) {
        return;
    }
    const INDEX *indices = static_cast<const INDEX *>(arguments.operands[2].data) + offsets[2];
    TYPE *picked = static_cast<TYPE *>(arguments.operands[0].data) + offsets[0];
    for (int i = 0; i < arguments.components; i++) {
        const i64 index = indices[i * arguments.component_stride];
        const i64 size = arguments.sizes[i];
        if (index < -size || index >= size) {
            *arguments.fault = {size, index};
            if (arguments.action == TN_CUDA_GATHER) {
                *picked = {};
            }
            return;
        }
        offsets[1] += (index < 0 ? index + size : index) * arguments.strides[i];
    }
    TYPE *element = static_cast<TYPE *>(arguments.operands[1].data) + offsets[1];
    if (arguments.action == TN_CUDA_GATHER) {
        *picked = *element;
    } else if (arguments.action == TN_CUDA_CLEAR_CLAIMS) {
        arguments.claims[offsets[1]] = 0;
    } else if (arguments.action == TN_CUDA_CLAIM) {
        atomicMax(arguments.claims + offsets[1], u32(position));
    } else if (arguments.claims[offsets[1]] == u32(position)) {
        *element = *picked;
    }
}
