/* Gather, GatherElements and GatherND, which differ only in their strides.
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
    TYPE *output = static_cast<TYPE *>(arguments.operands[0].data) + offsets[0];
    for (int i = 0; i < arguments.components; i++) {
        const i64 index = indices[i * arguments.component_stride];
        const i64 size = arguments.sizes[i];
        if (index < -size || index >= size) {
            *arguments.fault = {size, index};
            *output = {};
            return;
        }
        offsets[1] += (index < 0 ? index + size : index) * arguments.strides[i];
    }
    *output = static_cast<const TYPE *>(arguments.operands[1].data)[offsets[1]];
}
