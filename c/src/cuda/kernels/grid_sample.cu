/* GridSample, by the rules of ops/sampler.h.
 *
 * TYPE, GRID: the types of the two inputs.   AXES: those that are sampled.   TAPS: 1, 2 or 4.
 * ZEROS, REFLECTION: the padding, which is otherwise the border.   ALIGN_CORNERS.   RANK.
 * LANES: the neighbouring channels that a thread takes. */
#include "cuda/kernels/functions.cuh"

using values = pack<f32, LANES>;

/* A tap that is left out has the weight zero. */
struct taps {
    i64 offsets[TAPS] = {};
    f32 weights[TAPS] = {};

    static i64 element_for(i64 index, i64 size) {
        if (u64(index) < u64(size)) {
            return index;
        }
        if (!REFLECTION || size == 1) {
            return ZEROS ? -1 : index < 0 ? 0 : size - 1;
        }
        const i64 period = 2 * (size - ALIGN_CORNERS);
        index = modulo(index, period);
        return index < size ? index : period - index - !ALIGN_CORNERS;
    }

    static f32 weight_at(f32 d) {
        constexpr f32 A = -0.75f;
        if (TAPS < 4) {
            return TAPS == 1 ? 1 : 1 - d;
        }
        return d <= 1 ? (d - 1) * (((A + 2) * d - 1) * d - 1) : A * (d - 1) * (d - 2) * (d - 2);
    }

    void find(f32 coordinate, i64 size, i64 stride) {
        constexpr f64 MARGIN = 4;
        f64 at = (f64(product(coordinate + 1, f32(size - ALIGN_CORNERS))) - !ALIGN_CORNERS) / 2;
        if (!(at >= -MARGIN && at <= size + MARGIN)) {
            at = REFLECTION ? fmod(at, 2.0 * max(size - ALIGN_CORNERS, 1ll))
                            : minimum(maximum(at, -MARGIN), size + MARGIN);
        }
        if (at != at) {
            weights[0] = at;
            return;
        }
        const i64 first = TAPS == 1 ? i64(rint(at)) : i64(floor(at)) + 1 - TAPS / 2;
#pragma unroll
        for (int i = 0; i < TAPS; i++) {
            const i64 element = element_for(first + i, size);
            offsets[i] = element * stride;
            weights[i] = element < 0 ? 0 : weight_at(fabs(first + i - at));
        }
    }
};

template <int AXIS> inline values blend(const void *x, i64 from, const taps (&all)[AXES]) {
    if constexpr (AXIS < 0) {
        return load<TYPE, LANES>(x, from);
    } else {
        values sums = {};
#pragma unroll
        for (int i = 0; i < TAPS; i++) {
            const f32 weight = all[AXIS].weights[i];
            if (TAPS == 1 ? weight == 1 : weight != 0) {
                const values terms = blend<AXIS - 1>(x, from + all[AXIS].offsets[i], all);
#pragma unroll
                for (int lane = 0; lane < LANES; lane++) {
                    sums[lane] += weight * terms[lane];
                }
            }
        }
        return sums;
    }
}

KERNEL(TN_CUDA_BLOCK, 2, tn_cuda_sample_arguments) {
    const i64 index = global_thread();
    const auto offsets = locate<3>(index, arguments.axes, RANK, arguments.operands);
    await_inputs(arguments, offsets);
    if (index >= arguments.axes.count) {
        return;
    }
    taps all[AXES];
    bool has_taps = true;
#pragma unroll
    for (int axis = 0; axis < AXES; axis++) {
        const i64 entry = offsets[2] + axis * arguments.entry_stride;
        all[axis].find(load<GRID, 1>(arguments.operands[2].data, entry)[0], arguments.sizes[axis],
                       arguments.strides[axis]);
        bool any = false;
#pragma unroll
        for (int i = 0; i < TAPS; i++) {
            any |= all[axis].weights[i] != 0;
        }
        has_taps &= any;
    }
    store<TYPE>(arguments.operands[0].data, offsets[0],
                has_taps ? blend<AXES - 1>(arguments.operands[1].data, offsets[1], all) : values{});
}
