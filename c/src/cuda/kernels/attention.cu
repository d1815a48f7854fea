/* softmax(scale * q . keys + mask) . v, with the softmax kept running over the keys. A block brings
 * the keys and values of one head through shared memory in chunks. A warp takes 16 queries, and
 * reads its operands in fours: any order will do along an axis if both sides of a product agree.
 *
 * KEY_SIZE, VALUE_SIZE: of one head; multiples of 4.   TYPE.
 * EXACT: only for f32, since TF32 holds the other types as they are.
 * MASKED.   MASK_STRIDE: along the keys, 0 or 1.
 * QUERY_WARPS: the warps of a block that have different queries.
 * KEY_WARPS: those that share their queries, and split the keys.
 * CHUNK, STAGES: the keys in one chunk, and the chunks in flight.
 * KEY_ROW, VALUE_ROW: the length of a row in shared memory.
 * LANES: 4 where the inputs' elements can move in aligned fours, else 1. */
#include "cuda/kernels/tensor_core.cuh"

constexpr int THREADS = QUERY_WARPS * KEY_WARPS * 32;
constexpr int KEY_PARTS = (KEY_SIZE + 15) / 16;
constexpr int VALUE_PARTS = (VALUE_SIZE + 31) / 32;
constexpr int GROUPS = 2; /* of eight keys, in one round */
constexpr int STAGE = CHUNK * (KEY_ROW + VALUE_ROW);

extern __shared__ __align__(16) f32 shared[];

/* The host gives room for stages of f32, which `merge` needs too. */
inline TYPE *stage_of(u32 chunk) {
    return reinterpret_cast<TYPE *>(shared) + chunk % STAGES * STAGE;
}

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

inline quad read(const TYPE *data, bool inside) {
    if (!inside) {
        return {};
    }
    return LANES == 4 ? load<TYPE, 4>(data, 0)
                      : quad{f32(data[0]), f32(data[1]), f32(data[2]), f32(data[3])};
}

/* A row in which every key is masked has no peak to measure from. */
inline f32 weight(f32 score, f32 peak) {
    f32 result;
    asm("ex2.approx.ftz.f32 %0, %1;"
        : "=f"(result)
        : "f"((score - (peak == -INFINITY ? 0.0f : peak)) * 1.44269504f));
    return result;
}

inline quad normalize(quad values, f32 total, bool nan_to_zero) {
    const f32 factor = 1.0f / total;
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        values[lane] = nan_to_zero && !(total > 0) ? 0.0f : values[lane] * factor;
    }
    return values;
}

/* Copies this thread's share of each chunk in turn. Rows and chunks are filled up with zeros. */
template <int SIZE, int PADDED, int ROW> struct chunk_reader {
    static constexpr int PACKS = PADDED / LANES;
    static constexpr int ACROSS = (PACKS | 32) & -(PACKS | 32); /* the threads of one row */
    static constexpr int DOWN = THREADS / ACROSS;
    const int row = threadIdx.x / ACROSS;
    const int column = threadIdx.x % ACROSS * LANES;
    const TYPE *next;
    i64 step;

    chunk_reader(const TYPE *rows, i64 stride) : next(rows + row * stride + column), step(stride) {
    }

    void copy(TYPE *chunk, int count) {
        const u32 destination = __cvta_generic_to_shared(chunk + row * ROW + column);
#pragma unroll
        for (int down = 0; down < CHUNK; down += DOWN) {
#pragma unroll
            for (int across = 0; across < PADDED; across += ACROSS * LANES) {
                if (DOWN <= CHUNK || row < CHUNK) {
                    copy_async<LANES>(
                        destination + sizeof(TYPE) * (down * ROW + across), next + across,
                        row + down < count && (SIZE == PADDED || column + across < SIZE));
                }
            }
            next += (DOWN < CHUNK ? DOWN : CHUNK) * step;
        }
    }
};

/* What a thread has of its warp's queries: two rows, which it shares with three other threads. */
struct query_tile {
    const int line = threadIdx.x % 32 / 4; /* a row on the left, a column on the right */
    const int member = threadIdx.x % 4;
    fragment<LEFT> queries[KEY_PARTS][2];
    const TYPE *masks[2];
    f32 peaks[2] = {-INFINITY, -INFINITY};
    f32 totals[2] = {};
    quad sums[VALUE_PARTS][4] = {};

    void read_queries(const TYPE *const (&rows)[2]) {
#pragma unroll
        for (int part = 0; part < KEY_PARTS; part++) {
            const int k = 16 * part + 4 * member;
            const bool inside = KEY_SIZE % 16 == 0 || k < KEY_SIZE;
            const quad upper = read(rows[0] + k, inside);
            const quad lower = read(rows[1] + k, inside);
            queries[part][0].set_rows(upper, lower, 0);
            queries[part][1].set_rows(upper, lower, 2);
        }
    }

    /* The mask for one round. It also hides the keys past the last. */
    void read_biases(int first, int key_count, quad (&biases)[GROUPS]) const {
        first += 2 * member;
#pragma unroll
        for (int i = 0; i < 4 * GROUPS; i++) {
            const int ahead = i / 4 * 8 + i % 2;
            const TYPE *row = masks[i / 2 % 2] + first * MASK_STRIDE;
            biases[i / 4][i % 4] = ahead >= key_count - first ? -INFINITY
                                   : MASKED                   ? f32(row[ahead * MASK_STRIDE])
                                                              : 0;
        }
    }

    void attend(const TYPE *keys, const TYPE *values, const quad (&biases)[GROUPS], f32 scale) {
        quad scores[GROUPS] = {};
#pragma unroll
        for (int i = 0; i < KEY_PARTS * GROUPS; i++) {
            const int part = i / GROUPS;
            const int group = i % GROUPS;
            const quad row =
                load<TYPE, 4>(keys, (8 * group + line) * KEY_ROW + 16 * part + 4 * member);
            multiply_add(scores[group], queries[part][0], right_fragment(row[0], row[1]));
            multiply_add(scores[group], queries[part][1], right_fragment(row[2], row[3]));
        }

        f32 decays[2];
        fragment<LEFT> weights[GROUPS];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            f32 peak = peaks[half];
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; i++) {
                f32 &score = scores[i / 2][2 * half + i % 2];
                score = score * scale + biases[i / 2][2 * half + i % 2];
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
        for (int part = 0; part < VALUE_PARTS; part++) {
            quad rounds[4] = {};
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                const int at = (8 * group + 2 * member) * VALUE_ROW + 32 * part + 4 * line;
                const quad even = load<TYPE, 4>(values, at);
                const quad odd = load<TYPE, 4>(values, at + VALUE_ROW);
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    multiply_add(rounds[i], weights[group], right_fragment(even[i], odd[i]));
                }
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                f32 &sum = sums[part][i / 4][i % 4];
                sum = sum * decays[i % 4 / 2] + rounds[i / 4][i % 4];
            }
        }
    }

    /* Calls visit(row, column, sums, peak, total) for each four of this thread's results. */
    template <typename Visit> void each_result(Visit visit) const {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            f32 total = totals[half] + __shfl_xor_sync(~0u, totals[half], 1);
            total += __shfl_xor_sync(~0u, total, 2);
#pragma unroll
            for (int i = 0; i < 2 * VALUE_PARTS; i++) {
                const quad(&part)[4] = sums[i / 2];
                const int lane = 2 * half + i % 2;
                visit(line + 8 * half, i / 2 * 32 + 8 * member + i % 2 * 4,
                      quad{part[0][lane], part[1][lane], part[2][lane], part[3][lane]}, peaks[half],
                      total);
            }
        }
    }
};

/* Joins the results of the warps that split the keys. In shared memory, each of their rows has the
 * sums, and then the peak and the total. */
template <typename Finish> inline void merge(const query_tile &tile, Finish finish) {
    constexpr int PEAK = VALUE_PARTS * 32;
    constexpr int QUADS = VALUE_SIZE / 4;
    tile.each_result([](int row, int column, const quad &sums, f32 peak, f32 total) {
        f32 *part = shared + (threadIdx.x / 32 * 16 + row) * VALUE_ROW;
        store<f32>(part, column, sums);
        if (column == 0) {
            store<f32, 2>(part, PEAK, {peak, total});
        }
    });
    __syncthreads();
    for (int i = threadIdx.x; i < QUERY_WARPS * 16 * QUADS; i += THREADS) {
        const f32 *parts = shared + i / QUADS * VALUE_ROW;
        f32 peak = -INFINITY;
#pragma unroll
        for (int split = 0; split < KEY_WARPS; split++) {
            peak = fmaxf(peak, parts[split * QUERY_WARPS * 16 * VALUE_ROW + PEAK]);
        }
        quad sums = {};
        f32 total = 0;
#pragma unroll
        for (int split = 0; split < KEY_WARPS; split++) {
            const f32 *part = parts + split * QUERY_WARPS * 16 * VALUE_ROW;
            const f32 factor = weight(part[PEAK], peak);
            const quad values = load<f32, 4>(part, i % QUADS * 4);
            total += factor * part[PEAK + 1];
#pragma unroll
            for (int lane = 0; lane < 4; lane++) {
                sums[lane] += factor * values[lane];
            }
        }
        finish(i / QUADS, i % QUADS * 4, sums, total);
    }
}

KERNEL(THREADS, KEY_WARPS == 1 && KEY_SIZE + VALUE_SIZE <= 128 ? 4 - EXACT : 1,
       tn_cuda_attention_arguments) {
    int batch = blockIdx.x;
    const int first_query = divide(batch, arguments.blocks.sizes[0]) * QUERY_WARPS * 16;
    int mask_batch = batch;
    const int mask_head = divide(mask_batch, arguments.mask_heads);
    const int head = divide(batch, arguments.blocks.sizes[1]);
    const auto matrix = [](const tn_cuda_heads &tensor, int outer, int inner) {
        return static_cast<TYPE *>(tensor.data) + outer * tensor.strides[0] +
               inner * tensor.strides[1];
    };
    const auto head_of = [&](const tn_cuda_heads &tensor) { return matrix(tensor, batch, head); };
    chunk_reader<KEY_SIZE, KEY_PARTS * 16, KEY_ROW> keys(head_of(arguments.keys),
                                                         arguments.keys.strides[3]);
    chunk_reader<VALUE_SIZE, VALUE_PARTS * 32, VALUE_ROW> values(head_of(arguments.v),
                                                                 arguments.v.strides[2]);
    const auto copy_keys = [&](u32 chunk) {
        const int count = arguments.key_count - chunk * CHUNK;
        if (count > 0) {
            keys.copy(stage_of(chunk), count);
            values.copy(stage_of(chunk) + CHUNK * KEY_ROW, count);
        }
        copies_commit();
    };
    const int own_query = threadIdx.x / 32 % QUERY_WARPS * 16;
    const int own_key = threadIdx.x / 32 / QUERY_WARPS * 8 * GROUPS;
    query_tile tile;
    const TYPE *q[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const int query =
            min(first_query + own_query + tile.line + 8 * half, arguments.query_count - 1);
        q[half] = head_of(arguments.q) + query * arguments.q.strides[2];
        tile.masks[half] =
            matrix(arguments.mask, mask_batch, mask_head) + query * arguments.mask.strides[2];
    }
    await_inputs(arguments, q, tile.masks, keys.next, values.next);
#pragma unroll 1
    for (int chunk = 0; chunk < STAGES - 1; chunk++) {
        copy_keys(chunk);
    }
    tile.read_queries(q);

    constexpr int ROUND = KEY_WARPS * 8 * GROUPS;
    const int key_count = first_query + own_query < arguments.query_count ? arguments.key_count : 0;
    for (u32 chunk = 0; chunk * CHUNK < arguments.key_count; chunk++) {
        const int first = chunk * CHUNK + own_key;
        quad biases[CHUNK / ROUND][GROUPS];
#pragma unroll
        for (int round = 0; round < CHUNK / ROUND; round++) {
            tile.read_biases(first + round * ROUND, key_count, biases[round]);
        }
        copies_wait<STAGES - 2>();
        __syncthreads();
        copy_keys(chunk + STAGES - 1);
        const TYPE *stage = stage_of(chunk);
#pragma unroll
        for (int round = 0; round < CHUNK / ROUND; round++) {
            const int key = own_key + round * ROUND;
            if (first + round * ROUND < key_count) {
                tile.attend(stage + key * KEY_ROW, stage + CHUNK * KEY_ROW + key * VALUE_ROW,
                            biases[round], arguments.scale);
            }
        }
    }

    const auto finish = [&](int row, int column, const quad &sums, f32 total) {
        if (first_query + row < arguments.query_count && column < VALUE_SIZE) {
            store<TYPE>(head_of(arguments.y), (first_query + row) * arguments.y.strides[2] + column,
                        normalize(sums, total, arguments.nan_to_zero));
        }
    };
    if (KEY_WARPS > 1) {
        __syncthreads();
        merge(tile, finish);
    } else {
        tile.each_result([&](int row, int column, const quad &sums, f32, f32 total) {
            finish(own_query + row, column, sums, total);
        });
    }
}
