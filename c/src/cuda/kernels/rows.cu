/* Softmax, LogSoftmax and the layer normalizations over contiguous rows.
 *
 * SOFTMAX, LOGARITHM, CENTERED: which of them.   TYPE.   LANES: the neighbours that move together.
 * TEAM: the threads of one row, which are a warp or a block.   THREADS: of a block.
 * HELD: the packs of a row that each thread keeps in registers; 0 reads it anew in each pass. */
#include "cuda/kernels/common.cuh"

using values = pack<f32, LANES>;

struct row {
    const TYPE *data; /* null stands for zeros */
    values held[HELD > 0 ? HELD : 1];

    row(const void *start, int length);

    values at(int slot, int column) const {
        return HELD > 0 ? held[slot] : read(column);
    }

    values read(int column) const {
        return data ? load<TYPE, LANES>(data, column) : values{};
    }
};

/* Calls visit(slot, column) for this thread's share of a row. */
template <typename Visit> inline void each_pack(int length, Visit visit) {
    const int first = threadIdx.x % TEAM * LANES;
    if (HELD > 0) {
#pragma unroll
        for (int slot = 0; slot < HELD; slot++) {
            if (first + slot * TEAM * LANES < length) {
                visit(slot, first + slot * TEAM * LANES);
            }
        }
    } else {
        for (int column = first; column < length; column += TEAM * LANES) {
            visit(0, column);
        }
    }
}

row::row(const void *start, int length) : data(static_cast<const TYPE *>(start)) {
    if (HELD > 0) {
        each_pack(length, [&](int slot, int column) { held[slot] = read(column); });
    }
}

/* Combines term(x) over the row, and gives every thread the result. */
template <typename Term, typename Combine>
inline f32 fold(const row &x, int length, f32 result, Term term, Combine combine) {
    const f32 identity = result;
    each_pack(length, [&](int slot, int column) {
        const values part = x.at(slot, column);
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            result = combine(result, term(part[lane]));
        }
    });
    const auto across_warp = [&] {
#pragma unroll
        for (int distance = 16; distance > 0; distance /= 2) {
            result = combine(result, __shfl_xor_sync(~0u, result, distance));
        }
    };
    across_warp();
    if (TEAM > 32) {
        __shared__ f32 partials[32]; /* one array for each use of this template */
        if (threadIdx.x % 32 == 0) {
            partials[threadIdx.x / 32] = result;
        }
        __syncthreads();
        result = threadIdx.x % 32 < TEAM / 32 ? partials[threadIdx.x % 32] : identity;
        across_warp();
    }
    return result;
}

KERNEL(THREADS, 1024 / THREADS, tn_cuda_rows_arguments) {
    const int length = arguments.length;
    const i64 index = global_thread() / TEAM;
    await_inputs(arguments);
    if (index >= arguments.rows) {
        return;
    }
    const row x(static_cast<const TYPE *>(arguments.x) + index * length, length);
    const auto same = [](f32 value) { return value; };
    const auto add = [](f32 a, f32 b) { return a + b; };
    const auto write = [&](auto function) {
        each_pack(length, [&](int slot, int column) {
            values part = x.at(slot, column);
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                part[lane] = function(part[lane], slot, column, lane);
            }
            store<TYPE>(arguments.y, index * length + column, part);
        });
    };
#if SOFTMAX
    const f32 peak = fold(x, length, -INFINITY, same, [](f32 a, f32 b) { return fmaxf(a, b); });
    const f32 total = fold(x, length, 0, [&](f32 value) { return expf(value - peak); }, add);
    const f32 factor = LOGARITHM ? logf(total) : 1.0f / total;
    write([&](f32 value, int, int, int) {
        return LOGARITHM ? value - peak - factor : expf(value - peak) * factor;
    });
#else
    const row scale(arguments.scale, length);
    const row bias(arguments.bias, length);
    const f32 mean = CENTERED ? fold(x, length, 0, same, add) / length : 0;
    const auto square = [&](f32 value) { return (value - mean) * (value - mean); };
    const f32 factor = rsqrtf(fold(x, length, 0, square, add) / length + arguments.epsilon);
    write([&](f32 value, int slot, int column, int lane) {
        return (value - mean) * factor * scale.at(slot, column)[lane] + bias.at(slot, column)[lane];
    });
#endif
}
