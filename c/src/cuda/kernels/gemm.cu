/* y = activation(x . weights + bias + residual) on sm_90a, where a row of x may be the window of a
 * convolution. A block computes one tile of y. The blocks of a cluster split the depth between
 * them and add their sums in a fixed order.
 *
 * Each warp brings its own 16 rows of x through shared memory into registers, where it rounds them.
 * Two elements of 16 bits take the place of one of 32, and need no rounding.
 * The weights come packed as the tensor cores read them: see cuda/gemm_pack.c.
 *
 * WARPGROUPS, COLUMNS: the tile.   STAGES: the tiles of depth that are in flight.
 * RESIDENT: the blocks for which a multiprocessor has registers.
 * TYPE.   EXACT: only for f32.   RESIDUAL.   ACTIVATION.   ORDER: a tn_cuda_depth_order.
 * X_LANES: those of 16 bytes where elements can move so, else 1.   Y_LANES: likewise 4 or 1. */
#include "cuda/kernels/hopper.cuh"

constexpr int WORDS = TN_CUDA_GEMM_WORDS;
constexpr int DEPTH = WORDS * 4 / sizeof(TYPE); /* of one stage */
constexpr int ROWS = WARPGROUPS * TN_CUDA_GEMM_ROWS;
constexpr int WARPS = WARPGROUPS * 4;
constexpr int ROW_BYTES = WORDS * 4;
constexpr int PLANE_BYTES = 8 * ROW_BYTES;
constexpr int COLUMN_BYTES = (EXACT ? 2 : 1) * ROW_BYTES;
constexpr int WEIGHT_BYTES = COLUMNS * COLUMN_BYTES;
constexpr int STAGE_BYTES = WEIGHT_BYTES + ROWS * ROW_BYTES;
constexpr int SUMS = COLUMNS / 2; /* per thread, in quads of neighbouring columns */
constexpr int QUADS = SUMS / 4;

extern __shared__ __align__(1024) char shared[];

inline const TYPE *typed(const void *data) {
    return static_cast<const TYPE *>(data);
}

/* Keeps the compiler from working a value out again in every round of a loop. */
inline u32 keep(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

/* Where a byte of a warp's rows is in a stage. The swizzle avoids bank conflicts. */
inline u32 staged_offset(u32 row, u32 byte) {
    const u32 swizzle = (row & 1) << 2 | (row & 2);
    return WEIGHT_BYTES + (threadIdx.x / 32 * 16 + row) * ROW_BYTES + (byte ^ swizzle << 4);
}

/* The four rows of x from which one thread copies: every fourth of its warp's. */
struct row_reader {
    const tn_cuda_gemm_arguments &arguments;
    const TYPE *corners[4]; /* of the windows, which may be in the padding */
    int tops[4];
    int lefts[4];
    int rows_left; /* from the first of them on */
    u32 destination;

    row_reader(const tn_cuda_gemm_arguments &arguments, int first_row) : arguments(arguments) {
        const tn_cuda_window &window = arguments.window;
        const int *strides = arguments.x_strides;
        const int row = threadIdx.x % 32 / 8;
        rows_left = arguments.rows - first_row - row;
        destination = keep(staged_offset(row, threadIdx.x % 8 * X_LANES * sizeof(TYPE)));
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int index = first_row + row + 4 * i;
            lefts[i] = divide(index, arguments.output_width) * window.strides[2];
            tops[i] = divide(index, arguments.output_height) * window.strides[1];
            lefts[i] -= window.pads_begin[2];
            tops[i] -= window.pads_begin[1];
            corners[i] = typed(arguments.x) + (i64(index) * strides[0] + i64(tops[i]) * strides[2] +
                                               i64(lefts[i]) * strides[3]);
            asm volatile("" : "+l"(corners[i]));
        }
    }

    void copy(u32 stage, int tile) const {
        const tn_cuda_window &window = arguments.window;
        const int *strides = arguments.x_strides;
#pragma unroll
        for (int part = 0; part < DEPTH / 8 / X_LANES; part++) {
            int outer = tile * DEPTH + threadIdx.x % 8 * X_LANES + 8 * part;
            const bool within_depth = outer < arguments.depth;
            u32 channel = outer;
            u32 down = 0;
            u32 across = 0;
            if (ORDER != TN_CUDA_NO_WINDOW) {
                const int inner = divide(outer, arguments.inner);
                const int middle = divide(outer, arguments.middle);
                const bool innermost = ORDER == TN_CUDA_CHANNELS_INNERMOST;
                channel = innermost ? inner : outer;
                down = u32(innermost ? outer : middle) * window.dilations[1];
                across = u32(innermost ? middle : inner) * window.dilations[2];
            }
            const i64 step = i64(int(channel)) * (X_LANES > 1 ? 1 : strides[1]) +
                             i64(int(down)) * strides[2] + i64(int(across)) * strides[3];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                bool inside = within_depth && 4 * i < rows_left;
                if (ORDER != TN_CUDA_NO_WINDOW) {
                    inside &= tops[i] + down < u32(window.input[1]);
                    inside &= lefts[i] + across < u32(window.input[2]);
                }
                copy_async<X_LANES>(stage + (destination ^ u32(8 * sizeof(TYPE)) * part) +
                                        4 * i * ROW_BYTES,
                                    corners[i] + step, inside);
            }
        }
    }
};

struct left_tile {
    fragment<LEFT> steps[WORDS / 8];

    /* `offset` is that of this thread's first element. */
    void read(u32 offset) {
        pack<f32, 4> values[2][2];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const char *upper = shared + (offset ^ 64 * half);
            values[half][0] = load<f32, 4>(upper, 0);
            values[half][1] = load<f32, 4>(upper, 8 * WORDS);
            constexpr bool PAIRS = sizeof(TYPE) == 2;
            steps[2 * half].set_rows<PAIRS>(values[half][0], values[half][1], 0);
            steps[2 * half + 1].set_rows<PAIRS>(values[half][0], values[half][1], 2);
        }
        if (EXACT && __builtin_expect(may_be_infinite(), false)) {
#pragma unroll
            for (int i = 0; i < WORDS / 2; i++) {
                const f32 value = values[i / 8][i % 2][i / 2 % 4];
                if (!(fabsf(value) < 3e38f)) {
                    steps[i / 4].rounded[i % 4] = __float_as_uint(value);
                    steps[i / 4].correction[i % 4] = 0;
                }
            }
        }
    }

    /* One test for all the corrections: a sum of products is not finite if a factor is not. */
    bool may_be_infinite() const {
        u32 sum = 0;
#pragma unroll
        for (int i = 0; i < WORDS / 2; i += 2) {
            const u32 *pairs = steps[i / 4].correction + i % 4;
            asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(pairs[0]), "r"(pairs[1]));
        }
        return (sum & 0x7f800000) == 0x7f800000;
    }

    template <typename T, bool CORRECTION> void multiply(f32 (&sums)[SUMS], u32 stage) const {
        constexpr int N = COLUMNS < 128 ? COLUMNS : 128;
        const u64 weights = matrix_descriptor(stage + CORRECTION * PLANE_BYTES, 8 * COLUMN_BYTES);
        products_begin();
#pragma unroll
        for (int step = 0; step < WORDS / 8; step++) {
#pragma unroll
            for (int column = 0; column < COLUMNS; column += N) {
                warpgroup_multiply<N, T>(
                    sums + column / 2, CORRECTION ? steps[step].correction : steps[step].rounded,
                    weights + (column * COLUMN_BYTES + step * 32) / 16, !CORRECTION || step > 0);
            }
        }
    }
};

/* The sum that holds one lane of a quad. */
constexpr int sum_index(int quad, int lane) {
    return quad / 2 * 8 + quad % 2 * 2 + lane / 2 * 4 + lane % 2;
}

/* The first columns that this thread has in the upper or the lower of its two rows, in some warp of
 * the tile. Its others follow in steps of 16. */
struct row_place {
    i64 offset;
    int column;
    int count; /* of the columns from here on; none below the last row */

    row_place(const tn_cuda_gemm_arguments &arguments, int2 corner, int warp, int half) {
        const int row = corner.y + warp * 16 + half * 8 + threadIdx.x % 32 / 4;
        column = corner.x + threadIdx.x % 4 * 4;
        offset = i64(row) * arguments.columns + column;
        count = row < arguments.rows ? arguments.columns - column : 0;
    }

    pack<f32, 4> read(const TYPE *data, int step) const {
        pack<f32, 4> values = {};
#pragma unroll
        for (int lane = 0; lane < 4; lane += Y_LANES) {
            if (16 * step + lane < count) {
                reinterpret_cast<pack<f32, Y_LANES> &>(values[lane]) =
                    load<TYPE, Y_LANES>(data, 16 * step + lane);
            }
        }
        return values;
    }

    void finish(const tn_cuda_gemm_arguments &arguments, int step, pack<f32, 4> values) const {
        values = activate<ACTIVATION>(values, arguments.activation);
#pragma unroll
        for (int lane = 0; lane < 4; lane += Y_LANES) {
            if (16 * step + lane < count) {
                store<TYPE>(static_cast<TYPE *>(arguments.y) + offset, 16 * step + lane,
                            reinterpret_cast<pack<f32, Y_LANES> &>(values[lane]));
            }
        }
    }
};

/* Part of this thread's share of the bias and of the residual, from quad `first` on. */
struct addends {
    static constexpr int COUNT = COLUMNS == 256 ? 8 : QUADS;
    pack<f32, 4> biases[COUNT / 2] = {};
    pack<f32, 4> residuals[COUNT] = {};

    void read(const tn_cuda_gemm_arguments &arguments, const row_place (&places)[2], int first) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const row_place &place = places[i % 2];
            if (i % 2 == 0 && arguments.bias) {
                biases[i / 2] = place.read(typed(arguments.bias) + place.column, (first + i) / 2);
            }
            if (RESIDUAL) {
                residuals[i] =
                    place.read(typed(arguments.residual) + place.offset, (first + i) / 2);
            }
        }
    }

    void add_to(f32 (&totals)[SUMS], int first) const {
#pragma unroll
        for (int i = 0; i < 4 * COUNT; i++) {
            const f32 bias = biases[i / 8][i % 4];
            totals[sum_index(first + i / 4, i % 4)] +=
                RESIDUAL ? bias + residuals[i / 4][i % 4] : bias;
        }
    }
};

/* Each of the four threads of a row asks for every fourth of its cache lines. */
inline void prefetch_addends(const tn_cuda_gemm_arguments &arguments,
                             const row_place (&places)[2]) {
#pragma unroll
    for (int i = 0; i < COLUMNS / 64; i++) {
        const row_place &place = places[i % 2];
        const int ahead = i / 2 * 128 + threadIdx.x % 4 * 28;
        if (RESIDUAL && ahead < place.count) {
            prefetch(typed(arguments.residual) + place.offset + ahead);
        }
        if (i % 2 == 0 && threadIdx.x < 4 && arguments.bias && ahead < place.count) {
            prefetch(typed(arguments.bias) + place.column + ahead);
        }
    }
}

inline pack<f32, 4> quad_of(const f32 (&sums)[SUMS], int quad) {
    return {sums[sum_index(quad, 0)], sums[sum_index(quad, 1)], sums[sum_index(quad, 2)],
            sums[sum_index(quad, 3)]};
}

/* Deals the warps' quads out to the blocks of the cluster, each of which finishes its share. */
inline void finish_split(const tn_cuda_gemm_arguments &arguments, int2 corner, int split,
                         u32 received, const f32 (&totals)[SUMS]) {
    const int splits = int(arguments.splits.value);
    const int warp = threadIdx.x / 32;
    const char *partials = shared + arguments.partials_offset + threadIdx.x % 32 * 16;
    cluster_wait(); /* until every block has its barriers */
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
        int slot = quad * WARPS + warp;
        const int owner = divide(slot, arguments.splits);
        send(owner, __cvta_generic_to_shared(partials) + (slot * splits + split) * 512,
             quad_of(totals, quad), received);
    }
    barrier_wait(received, 0);
#pragma unroll 1
    for (int slot = warp; slot * splits + split < QUADS * WARPS; slot += WARPS) {
        pack<f32, 4> values = {};
#pragma unroll
        for (int from = 0; from < TN_CUDA_GEMM_SPLITS; from++) {
            if (from < splits) {
                values += load<f32, 4>(partials + (slot * splits + from) * 512, 0);
            }
        }
        const u32 unit = slot * splits + split;
        const u32 quad = unit / WARPS;
        row_place(arguments, corner, unit % WARPS, quad % 2).finish(arguments, quad / 2, values);
    }
}

KERNEL(WARPS * 32, RESIDENT, tn_cuda_gemm_arguments) {
    const int warp = threadIdx.x / 32;
    int block = blockIdx.x;
    const int split = divide(block, arguments.splits);
    int2 corner;
    corner.x = divide(block, arguments.column_tiles) * COLUMNS;
    corner.y = block * ROWS;

    int share = (arguments.depth + DEPTH - 1) / DEPTH;
    const int extra = divide(share, arguments.splits);
    const int first_tile = split * share + min(split, extra);
    const u32 tiles = share + (split < extra);

    const u32 stages = __cvta_generic_to_shared(shared);
    const u32 filled = stages + arguments.barriers_offset;
    const u32 emptied = filled + 8 * STAGES;
    const u32 received = emptied + 8 * STAGES;
    constexpr u32 STEP = TN_CUDA_GEMM_COLUMN_STEP;
    const int packed_columns = (arguments.columns + STEP - 1) / STEP * STEP;
    const u32 weight_bytes = min(COLUMNS, packed_columns - corner.x) * COLUMN_BYTES;
    const char *weights = static_cast<const char *>(arguments.weights) +
                          (i64(first_tile) * packed_columns + corner.x) * COLUMN_BYTES;
    const auto copy_weights = [&](u32 tile) {
        copy_bulk(stages + tile % STAGES * STAGE_BYTES,
                  weights + u64(tile) * u32(packed_columns * COLUMN_BYTES), weight_bytes,
                  filled + 8 * (tile % STAGES));
    };
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) {
            barrier_create(filled + 8 * stage, 1);
            barrier_create(emptied + 8 * stage, WARPS);
        }
        int share_of_units = QUADS * WARPS - 1 - split;
        divide(share_of_units, arguments.splits);
        barrier_create(received, 1);
        barrier_expect(received, (share_of_units + 1) * int(arguments.splits.value) * 512);
        barriers_publish();
#pragma unroll 1
        for (u32 tile = 0; tile < min(tiles, u32(STAGES)); tile++) {
            copy_weights(tile);
        }
    }
    const row_reader rows(arguments, corner.y + warp * 16);
    const auto copy_rows = [&](u32 tile) {
        if (tile < tiles) {
            rows.copy(stages + tile % STAGES * STAGE_BYTES, first_tile + tile);
        }
        copies_commit();
    };
    const row_place places[2] = {{arguments, corner, warp, 0}, {arguments, corner, warp, 1}};
    const u32 staged = keep(staged_offset(threadIdx.x % 32 / 4, threadIdx.x % 4 * 16));
    __syncthreads();
    if (arguments.splits.value > 1) {
        cluster_arrive();
    }
    await_inputs(arguments, rows.corners, rows.destination, places[0].offset, places[1].offset,
                 staged);
#pragma unroll 1
    for (u32 tile = 0; tile < STAGES; tile++) {
        copy_rows(tile);
    }
    /* A narrow tile has the registers to load its addends while it multiplies. */
    constexpr bool READS_EARLY = COLUMNS <= 64;
    addends early;
    if (split == 0) {
        READS_EARLY ? early.read(arguments, places, 0) : prefetch_addends(arguments, places);
    }
    f32 totals[SUMS] = {};

    /* Tensor cores truncate their sums, so `exact` lets them add up no more than one tile. */
    f32 tile_sums[SUMS];
    f32(&sums)[SUMS] = EXACT ? tile_sums : totals;
    const auto step = [&](u32 tile, const left_tile &current, left_tile &next) {
        const u32 stage = tile % STAGES;
        barrier_wait(filled + 8 * stage, tile / STAGES);
        __syncwarp();
        pin(sums);
        if (EXACT) {
            current.multiply<bf16, true>(sums, stages + stage * STAGE_BYTES);
        }
        current.multiply<TYPE, false>(sums, stages + stage * STAGE_BYTES);
        products_commit();

        copy_rows(tile + STAGES);
        if (threadIdx.x == 0 && tile > 0 && tile - 1 + STAGES < tiles) {
            barrier_wait(emptied + 8 * ((tile - 1) % STAGES), (tile - 1) / STAGES);
            copy_weights(tile - 1 + STAGES);
        }
        copies_wait<STAGES - 1>();
        if (tile + 1 < tiles) {
            next.read(staged + (tile + 1) % STAGES * STAGE_BYTES);
        }

        products_wait();
        pin(sums);
        if (threadIdx.x % 32 == 0) {
            barrier_arrive(emptied + 8 * stage);
        }
        if (EXACT) {
#pragma unroll
            for (int i = 0; i < SUMS; i++) {
                totals[i] += sums[i];
            }
        }
    };
    left_tile even;
    left_tile odd;
    copies_wait<STAGES - 1>();
    even.read(staged);
#pragma unroll 1
    for (u32 tile = 0; tile < tiles; tile += 2) {
        step(tile, even, odd);
        if (tile + 1 == tiles) {
            break;
        }
        step(tile + 1, odd, even);
    }

#pragma unroll
    for (int first = 0; first < QUADS; first += addends::COUNT) {
        if (split == 0) {
            addends extras = early;
            if (!READS_EARLY) {
                extras.read(arguments, places, first);
            }
            extras.add_to(totals, first);
        }
        pin(totals);
    }
    if (arguments.splits.value > 1) {
        finish_split(arguments, corner, split, received, totals);
        return;
    }
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
        places[quad % 2].finish(arguments, quad / 2, quad_of(totals, quad));
    }
}
