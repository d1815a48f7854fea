/* Computes each element of a tensor from those at the same position in others.
 *
 * RANK.   LANES: the neighbours along the first axis that a thread takes.
 * INPUTS(X): X(number, type, stride along that axis if LANES is above 1) for each input.
 * STEPS: statements that read the inputs as v0, v1, ... and set `result`.   OUTPUT: its type. */
#include "cuda/kernels/functions.cuh"

template <typename T, int STRIDE>
inline pack<wide<T>, LANES> read(const tn_cuda_operand &operand, i64 offset) {
    if (STRIDE == 1) {
        return load<T, LANES>(operand.data, offset);
    }
    const auto value = load<T, 1>(operand.data, offset);
    pack<wide<T>, LANES> values;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        values[lane] = value[0];
    }
    return values;
}

#define COUNT(number, type, stride) +1
#define DATA(number, type, stride) , arguments.operands[1 + number].data
#define READ(number, type, stride)                                                                 \
    const auto input##number =                                                                     \
        read<type, stride>(arguments.operands[1 + number], offsets[1 + number]);
#define PICK(number, type, stride) const auto v##number = input##number[lane];

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_map_arguments) {
    const i64 index = global_thread();
    const auto offsets = locate<1 INPUTS(COUNT)>(index, arguments.axes, RANK, arguments.operands);
    await_inputs(offsets, arguments.axes.count, arguments.operands[0].data INPUTS(DATA));
    if (index >= arguments.axes.count) {
        return;
    }
    INPUTS(READ)
    pack<wide<OUTPUT>, LANES> results;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        auto &result = results[lane];
        INPUTS(PICK)
        STEPS
    }
    store<OUTPUT>(arguments.operands[0].data, offsets[0], results);
}
