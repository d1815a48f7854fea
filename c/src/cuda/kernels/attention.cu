/* softmax(scale * q . keys + mask) . v, with the softmax kept running over the keys. A warp takes
 * 16 queries, and reads its operands straight into the layout of the tensor cores: any order will
 * do along an axis as long as both sides of a product agree on it.
 *
 * KEY_SIZE, VALUE_SIZE: of one head; multiples of 4.   WARPS: per block.   EXACT.   MASKED.
 * SPLIT: whether the warps of a block share their queries and split the keys.
 * LANES: 4 where the inputs' elements can move in aligned fours, else 1. */
#include "cuda/kernels/tensor_core.cuh"

constexpr int KEY_PARTS = (KEY_SIZE + 15) / 16;
constexpr int VALUE_PARTS = (VALUE_SIZE + 31) / 32;
constexpr int GROUPS = 2; /* of eight keys, in one round */
constexpr int MERGE_ROW = VALUE_PARTS * 32 + 4;

using quad = pack<f32, 4>;

inline void multiply_add(quad &sums, const fragment<LEFT> &a, const fragment<RIGHT> &b) {
#define MMA(shape, part)                                                                           \
    asm("mma.sync.aligned." shape " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"                 \
        " {%0, %1, %2, %3};"                                                                       \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a.part[0]), "r"(a.part[1]), "r"(a.part[2]), "r"(a.part[3]), "r"(b.part[0]),          \
          "r"(b.part[1]))
    if (EXACT) {
        MMA("m16n8k16.row.col.f32.bf16.bf16.f32", correction);
    }
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", rounded);
}

inline fragment<RIGHT> right_fragment(f32 first, f32 second) {
    fragment<RIGHT> result;
    result.set(0, first);
    result.set(1, second);
    return result;
}

inline quad read(const f32 *data, bool inside) {
    if (!inside) {
        return {};
    }
    return LANES == 4 ? load<f32, 4>(data, 0) : quad{data[0], data[1], data[2], data[3]};
}

/* A row in which every key is masked has no peak to measure from. */
inline f32 weight(f32 score, f32 peak) {
    return __expf(score - (peak == -INFINITY ? 0.0f : peak));
}

inline quad normalize(quad values, f32 total, bool nan_to_zero) {
    const f32 factor = 1.0f / total;
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        values[lane] = nan_to_zero && !(total > 0) ? 0.0f : values[lane] * factor;
    }
    return values;
}

/* Each warp has left its rows here: the sums, then the peak and the total. */
extern __shared__ __align__(16) f32 merging[];

inline void merge(const tn_cuda_attention_arguments &arguments, f32 *y, int first_query) {
    __syncthreads();
    for (int i = threadIdx.x; i < 16 * VALUE_SIZE / 4; i += WARPS * 32) {
        const int row = i / (VALUE_SIZE / 4);
        const int column = i % (VALUE_SIZE / 4) * 4;
        f32 peak = -INFINITY;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            peak = fmaxf(peak, merging[(warp * 16 + row + 1) * MERGE_ROW - 4]);
        }
        quad sums = {};
        f32 total = 0;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            const f32 *part = merging + (warp * 16 + row) * MERGE_ROW;
            const f32 factor = weight(part[MERGE_ROW - 4], peak);
            const quad values = load<f32, 4>(part, column);
            total += factor * part[MERGE_ROW - 3];
#pragma unroll
            for (int lane = 0; lane < 4; lane++) {
                sums[lane] += factor * values[lane];
            }
        }
        if (first_query + row < arguments.query_count) {
            store<f32>(y, (first_query + row) * arguments.y.strides[2] + column,
                       normalize(sums, total, arguments.nan_to_zero));
        }
    }
}

KERNEL(WARPS * 32, tn_cuda_attention_arguments) {
    const int warp = threadIdx.x / 32;
    const int line = threadIdx.x % 32 / 4; /* a row on the left, a column on the right */
    const int member = threadIdx.x % 4;
    int batch = SPLIT ? blockIdx.x : blockIdx.x * WARPS + warp;
    const bool idle = batch >= arguments.tiles.count;
    const int first_query = divide(batch, arguments.tiles.sizes[0]) * 16;
    const int head = divide(batch, arguments.tiles.sizes[1]);
    const auto head_of = [&](const tn_cuda_heads &tensor) {
        return tensor.data + batch * tensor.strides[0] + head * tensor.strides[1];
    };
    const f32 *keys = head_of(arguments.keys);
    const f32 *v = head_of(arguments.v);
    const f32 *q[2];
    const f32 *mask[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const int query = min(first_query + line + 8 * half, arguments.query_count - 1);
        q[half] = head_of(arguments.q) + query * arguments.q.strides[2];
        mask[half] = head_of(arguments.mask) + query * arguments.mask.strides[2];
    }
    await_inputs();
    if (idle) {
        return;
    }

    fragment<LEFT> queries[KEY_PARTS][2];
#pragma unroll
    for (int part = 0; part < KEY_PARTS; part++) {
        const int k = 16 * part + 4 * member;
        const bool inside = KEY_SIZE % 16 == 0 || k < KEY_SIZE;
        const quad upper = read(q[0] + k, inside);
        const quad lower = read(q[1] + k, inside);
        queries[part][0].set_rows(upper, lower, 0);
        queries[part][1].set_rows(upper, lower, 2);
    }

    f32 peaks[2] = {-INFINITY, -INFINITY};
    f32 totals[2] = {};
    quad sums[VALUE_PARTS][4] = {};
    const int last_key = arguments.key_count - 1;
    for (int first = SPLIT ? warp * 8 * GROUPS : 0; first <= last_key;
         first += (SPLIT ? WARPS : 1) * 8 * GROUPS) {
        quad key_rows[GROUPS][KEY_PARTS];
        quad value_rows[GROUPS][2][VALUE_PARTS];
        quad biases[GROUPS] = {};
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            const f32 *row =
                keys + min(first + 8 * group + line, last_key) * arguments.keys.strides[3];
#pragma unroll
            for (int part = 0; part < KEY_PARTS; part++) {
                const int k = 16 * part + 4 * member;
                key_rows[group][part] = read(row + k, KEY_SIZE % 16 == 0 || k < KEY_SIZE);
            }
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int key = first + 8 * group + 2 * member + i;
#pragma unroll
                for (int part = 0; part < VALUE_PARTS; part++) {
                    const int column = 32 * part + 4 * line;
                    value_rows[group][i][part] =
                        read(v + key * arguments.v.strides[2] + column,
                             key <= last_key && (VALUE_SIZE % 32 == 0 || column < VALUE_SIZE));
                }
                if (MASKED && key <= last_key) {
                    biases[group][i] = mask[0][key * arguments.mask.strides[3]];
                    biases[group][2 + i] = mask[1][key * arguments.mask.strides[3]];
                }
            }
        }

        quad scores[GROUPS] = {};
#pragma unroll
        for (int step = 0; step < 2 * KEY_PARTS; step++) {
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                const quad &row = key_rows[group][step / 2];
                multiply_add(scores[group], queries[step / 2][step % 2],
                             right_fragment(row[step % 2 * 2], row[step % 2 * 2 + 1]));
            }
        }

        f32 decays[2];
        fragment<LEFT> weights[GROUPS];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            f32 peak = peaks[half];
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; i++) {
                f32 &score = scores[i / 2][2 * half + i % 2];
                score = score * arguments.scale + biases[i / 2][2 * half + i % 2];
                score = first + i / 2 * 8 + 2 * member + i % 2 <= last_key ? score : -INFINITY;
                peak = fmaxf(peak, score);
            }
            peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
            peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
            decays[half] = weight(peaks[half], peak);
            peaks[half] = peak;
            totals[half] *= decays[half];
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; i++) {
                const f32 value = weight(scores[i / 2][2 * half + i % 2], peak);
                totals[half] += value;
                weights[i / 2].set(half + i % 2 * 2, value);
            }
        }

        /* Tensor cores truncate their sums, so they add up no more than one round. */
#pragma unroll
        for (int i = 0; i < 4 * VALUE_PARTS; i++) {
            quad round = {};
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                multiply_add(round, weights[group],
                             right_fragment(value_rows[group][0][i / 4][i % 4],
                                            value_rows[group][1][i / 4][i % 4]));
            }
#pragma unroll
            for (int lane = 0; lane < 4; lane++) {
                f32 &sum = sums[i / 4][i % 4][lane];
                sum = sum * decays[lane / 2] + round[lane];
            }
        }
    }

    f32 *y = head_of(arguments.y);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        f32 total = totals[half] + __shfl_xor_sync(~0u, totals[half], 1);
        total += __shfl_xor_sync(~0u, total, 2);
        const int query = first_query + line + 8 * half;
        f32 *merged = merging + (warp * 16 + line + 8 * half) * MERGE_ROW;
        if (SPLIT && member == 0) {
            merged[MERGE_ROW - 4] = peaks[half];
            merged[MERGE_ROW - 3] = total;
        }
#pragma unroll
        for (int i = 0; i < 2 * VALUE_PARTS; i++) {
            const quad(&part)[4] = sums[i / 2];
            const int lane = 2 * half + i % 2;
            const quad values = {part[0][lane], part[1][lane], part[2][lane], part[3][lane]};
            const int column = i / 2 * 32 + 8 * member + i % 2 * 4;
            if (SPLIT) {
                store<f32>(merged, column, values);
            } else if (query < arguments.query_count && column < VALUE_SIZE) {
                store<f32>(y, query * arguments.y.strides[2] + column,
                           normalize(values, total, arguments.nan_to_zero));
            }
        }
    }
    if (SPLIT) {
        merge(arguments, y, first_query);
    }
}
