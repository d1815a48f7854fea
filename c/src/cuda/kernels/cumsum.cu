/* Running sums. Each member of a team takes one stretch of the line, and starts from the total of
 * those before it. The output has the input's strides.
 *
 * TYPE.   VALUE: the type of the arithmetic.   EXCLUSIVE. */
#include "cuda/kernels/team.cuh"

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_lines_arguments) {
    __shared__ VALUE totals[TN_CUDA_BLOCK];
    const teammate self(arguments);
    const i64 start =
        locate<1>(self.line, arguments.lines, arguments.lines.rank, arguments.operands)[0];
    const i64 step = arguments.along.strides[0];
    const i64 count = self.line < arguments.lines.count ? arguments.elements.count : 0;
    const i64 stretch = (count + arguments.team - 1) / arguments.team;
    const i64 begin = self.member * stretch;
    const i64 end = min(begin + stretch, count);
    const auto element = [&](i64 i) {
        return VALUE(load<TYPE, 1>(arguments.along.data, start + i * step)[0]);
    };
    await_inputs(arguments, start, end);

    VALUE sum = 0;
    for (i64 i = begin; i < end && self.member + 1 < arguments.team; i++) {
        sum += element(i);
    }
    totals[threadIdx.x] = sum;
    __syncthreads();
    sum = 0;
    for (int distance = self.member; distance > 0; distance--) {
        sum += totals[threadIdx.x - distance * arguments.team_stride];
    }
    for (i64 i = begin; i < end; i++) {
        const VALUE before = sum;
        sum += element(i);
        store<TYPE, 1>(arguments.operands[0].data, start + i * step,
                       {convert<TYPE>(EXCLUSIVE ? before : sum)});
    }
}
