/* A reduction over any axes. A team of threads makes each result, in a fixed order.
 *
 * TYPE.   NUMBER: the type of the arithmetic.   KEPT_RANK, REDUCED_RANK.
 * START, TERM of x, COMBINE of a and b, FINISH of a and count: expressions. */
#include "cuda/kernels/common.cuh"

using number = NUMBER;

inline number combine(number a, number b) {
    return COMBINE;
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_reduce_arguments) {
    __shared__ number partials[TN_CUDA_BLOCK];
    const int team = arguments.team;
    const int stride = arguments.team_stride;
    const int member = threadIdx.x / stride % team;
    const i64 index = i64(blockIdx.x) * (TN_CUDA_BLOCK / team) +
                      (stride == 1 ? threadIdx.x / team : threadIdx.x % stride);
    const auto offsets = locate<2>(index, arguments.kept, KEPT_RANK, arguments.operands);
    const i64 count = index < arguments.kept.count ? arguments.reduced.count : 0;
    await_inputs(arguments, offsets, count, member);

    number a = START;
#pragma unroll 4
    for (i64 i = member; i < count; i += team) {
        const i64 offset = locate<1>(i, arguments.reduced, REDUCED_RANK, &arguments.along)[0];
        const number x = load<TYPE, 1>(arguments.along.data, offsets[1] + offset)[0];
        a = combine(a, TERM);
    }
    for (int half = team / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) {
            partials[threadIdx.x] = a;
        }
        __syncthreads();
        if (member < half) {
            a = combine(a, partials[threadIdx.x + half * stride]);
        }
    }
    if (member == 0 && count > 0) {
        store<TYPE, 1>(arguments.operands[0].data, offsets[0], {wide<TYPE>(FINISH)});
    }
}
