/* Resize, by a table of taps for each axis that changes.
 *
 * TYPE.   NEAREST: whether it only copies.   RESIZED: the number of those axes.   RANK.
 * LANES: the neighbours along the first axis, which is then kept, that a thread takes. */
#include "cuda/kernels/common.cuh"

using values = pack<wide<TYPE>, LANES>;
using places = pack<i64, 2 + RESIZED>;

template <int AXIS>
inline values blend(const tn_cuda_resize_arguments &arguments, const places &offsets, i64 from) {
    if constexpr (AXIS < 0) {
        return load<TYPE, LANES>(arguments.operands[1].data, from);
    } else {
        const auto *taps =
            static_cast<const tn_cuda_tap *>(arguments.operands[2 + AXIS].data) + offsets[2 + AXIS];
        if (NEAREST) {
            return blend<AXIS - 1>(arguments, offsets, from + taps->offset);
        }
        values sums = {};
        for (int i = 0; i < arguments.most_taps[AXIS] && taps[i].offset >= 0; i++) {
            const values terms = blend<AXIS - 1>(arguments, offsets, from + taps[i].offset);
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                sums[lane] += taps[i].weight * terms[lane];
            }
        }
        return sums;
    }
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_resize_arguments) {
    const i64 index = global_thread();
    const auto offsets = locate<2 + RESIZED>(index, arguments.axes, RANK, arguments.operands);
    await_inputs(arguments, offsets);
    if (index < arguments.axes.count) {
        store<TYPE>(arguments.operands[0].data, offsets[0],
                    blend<RESIZED - 1>(arguments, offsets, offsets[1]));
    }
}
