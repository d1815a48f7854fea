/* TopK, with a block for each line. An element's key has its order and then its position, so that
 * no two are equal. The block finds the least key that is wanted, a byte at a time from the top,
 * and then ranks the keys from there up.
 *
 * TYPE: of up to 4 bytes. */
#include "cuda/kernels/functions.cuh"

constexpr int DIGITS = 256;

extern __shared__ u64 chosen[];

KERNEL(1024, 1, tn_cuda_top_arguments) {
    __shared__ int tally[DIGITS];
    __shared__ int found;
    const auto offsets =
        locate<2>(blockIdx.x, arguments.lines, arguments.lines.rank, arguments.operands);
    const TYPE *x = static_cast<const TYPE *>(arguments.operands[1].data) + offsets[1];
    const auto each_key = [&](auto visit) {
#pragma unroll 4
        for (int i = threadIdx.x; i < arguments.length; i += blockDim.x) {
            const u32 order = order_of(wide<TYPE>(x[i * arguments.steps[1]]));
            visit(u64(arguments.largest ? order : ~order) << 32 | ~u32(i));
        }
    };
    if (threadIdx.x == 0) {
        found = 0;
    }
    await_inputs(arguments, offsets);

    u64 least = 0;
    u64 settled = 0; /* the bits of `least` that are known */
    int wanted = arguments.count;
    for (int shift = 56, among = arguments.length; among > wanted; shift -= 8) {
        for (int digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) {
            tally[digit] = 0;
        }
        __syncthreads();
        each_key([&](u64 key) {
            if ((key & settled) == least) {
                atomicAdd(tally + (key >> shift) % DIGITS, 1);
            }
        });
        __syncthreads();
        int digit = DIGITS - 1;
        for (; tally[digit] < wanted; digit--) {
            wanted -= tally[digit];
        }
        among = tally[digit];
        least |= u64(digit) << shift;
        settled |= u64(DIGITS - 1) << shift;
        __syncthreads();
    }

    __syncthreads();
    each_key([&](u64 key) {
        if (key >= least) {
            chosen[atomicAdd(&found, 1)] = key;
        }
    });
    __syncthreads();
    for (int i = threadIdx.x; i < arguments.count; i += blockDim.x) {
        const u64 key = chosen[i];
        int rank = 0;
        for (int other = 0; other < arguments.count; other++) {
            rank += chosen[other] > key;
        }
        const i64 place = offsets[0] + rank * arguments.steps[0];
        const i64 position = ~u32(key);
        static_cast<TYPE *>(arguments.operands[0].data)[place] = x[position * arguments.steps[1]];
        if (arguments.indices) {
            arguments.indices[place] = position;
        }
    }
}
