/* A reduction over any axes. Teams of threads make each result, in a fixed order. Where several
 * share a line, a second launch joins what they made.
 *
 * TYPE, OUTPUT.   VALUE: the type of the arithmetic.   NUMBER: of a partial result.
 * LINE_RANK, ELEMENT_RANK.
 * START, TERM of x and its position i, COMBINE of a and b, FINISH of a and count: expressions.
 * SECOND: optionally one more like the last, for a plane of results after the first. */
#include "cuda/kernels/team.cuh"

using value = VALUE;
using pair = pack<value, 2>;

/* Of two with equal merit, the one with the lower position is the better. */
struct candidate {
    u64 merit;
    i64 position;
};

inline candidate better(candidate a, candidate b) {
    return a.merit > b.merit || (a.merit == b.merit && a.position < b.position) ? a : b;
}

/* Each pair is a peak, and a sum of exp(x - peak). */
template <typename T> inline pack<T, 2> add_exponentials(pack<T, 2> a, pack<T, 2> b) {
    const T peak = maximum(a[0], b[0]);
    return {peak, isfinite(peak) ? a[1] * exp(a[0] - peak) + b[1] * exp(b[0] - peak) : 1};
}

using number = NUMBER;

inline number combine(number a, number b) {
    return COMBINE;
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_lines_arguments) {
    __shared__ number shared[TN_CUDA_BLOCK];
    const teammate self(arguments);
    const int team = arguments.team;
    const auto offsets = locate<2>(self.line, arguments.lines, LINE_RANK, arguments.operands);
    const i64 count = self.line < arguments.lines.count ? arguments.elements.count : 0;
    number *partials = static_cast<number *>(arguments.partials);
    await_inputs(arguments, offsets, count, self.member);

    number a = START;
    if (arguments.joins) {
        for (int i = self.member; i < arguments.joins && count > 0; i += team) {
            a = combine(a, partials[self.line * arguments.joins + i]);
        }
    } else {
        const i64 step = team * arguments.splits.value;
#pragma unroll 4
        for (i64 i = self.split * team + self.member; i < count; i += step) {
            const i64 offset = locate<1>(i, arguments.elements, ELEMENT_RANK, &arguments.along)[0];
            const value x = load<TYPE, 1>(arguments.along.data, offsets[1] + offset)[0];
            a = combine(a, TERM);
        }
    }
    for (int half = team / 2; half > 0; half /= 2) {
        if (self.member >= half && self.member < 2 * half) {
            shared[threadIdx.x] = a;
        }
        __syncthreads();
        if (self.member < half) {
            a = combine(a, shared[threadIdx.x + half * arguments.team_stride]);
        }
    }
    if (self.member > 0 || count == 0) {
        return;
    }
    if (arguments.splits.value > 1) {
        partials[self.line * arguments.splits.value + self.split] = a;
        return;
    }
    void *y = arguments.operands[0].data;
    store<OUTPUT, 1>(y, offsets[0], {convert<OUTPUT>(FINISH)});
#ifdef SECOND
    store<OUTPUT, 1>(y, offsets[0] + arguments.lines.count, {convert<OUTPUT>(SECOND)});
#endif
}
