#include "kernels/byte_tile.h"

#include "simd/bytes.h"

#define VECTORS (TN_REGISTERS / 8)
#define PANEL_WIDTH ((int64_t)VECTORS * TN_LANES)
#define VECTOR_BYTES ((int64_t)4 * TN_LANES)

#if defined(TN_SIMD_AVX2)
#define HAS_CHAINS true
#define CHAIN_KERNELS (&tn_byte_chain_kernels_avx2)
#else
#define HAS_CHAINS false
#define CHAIN_KERNELS NULL
#endif

/* How far one panel's product has come. The sizes are constants. */
typedef struct cursor {
    int rows;
    int vectors;
    const uint8_t *a[2]; /* rows 0 and 3 */
    int64_t a_stride;
    const int8_t *b;
    uintptr_t ahead;
    uintptr_t ahead_step;
} cursor;

TN_ALWAYS_INLINE void step(bool clipped, tn_vf sums[TN_TILE_ROWS][VECTORS], cursor *at) {
    tn_vf weights[VECTORS];
    __builtin_prefetch((const void *)at->ahead, 0, 2);
    if (PANEL_WIDTH > 16) {
        __builtin_prefetch((const void *)(at->ahead + at->ahead_step / 2), 0, 2);
    }
    TN_UNROLL(4)
    for (int v = 0; v < at->vectors; v++) {
        weights[v] = tn_vf_load_bytes(at->b + v * VECTOR_BYTES);
    }
    TN_UNROLL(6)
    for (int r = 0; r < at->rows; r++) {
        tn_vf x = tn_vf_splat_quad(at->a[r / 3] + r % 3 * at->a_stride);
        TN_UNROLL(4)
        for (int v = 0; v < at->vectors; v++) {
            sums[r][v] = clipped ? tn_vf_dot_small_bytes(x, weights[v], sums[r][v])
                                 : tn_vf_dot_bytes(x, weights[v], sums[r][v]);
        }
    }
    at->a[0] += 4;
    at->a[1] += 4;
    at->b += at->vectors * VECTOR_BYTES;
    at->ahead += at->ahead_step;
    /* Keeps the compiler from giving each row a pointer of its own. */
    __asm__("" : "+r"(at->a[0]), "+r"(at->a[1]));
}

TN_ALWAYS_INLINE void run_steps(bool clipped, const tn_byte_tile *tile, int64_t column, cursor at) {
    tn_vf sums[TN_TILE_ROWS][VECTORS];
    TN_UNROLL(24)
    for (int i = 0; i < at.rows * at.vectors; i++) {
        sums[i / at.vectors][i % at.vectors] =
            tn_vf_load_bytes(tile->start + column + (int64_t)(i % at.vectors) * TN_LANES);
    }
    for (int64_t left = tile->quads; left > 0; left--) {
        step(clipped, sums, &at);
    }
    int32_t *result = tile->sums + column;
    TN_UNROLL(6)
    for (int64_t r = 0; r < at.rows; r++) {
        TN_UNROLL(4)
        for (int64_t v = 0; v < at.vectors; v++) {
            tn_vf_store_bytes(result + r * TN_BYTE_SUMS_STRIDE + v * TN_LANES, sums[r][v]);
        }
    }
}

TN_ALWAYS_INLINE void multiply_panel(const tn_byte_tile *tile, int64_t column, int rows,
                                     int vectors) {
    int64_t offset = column * tile->quads * 4;
    cursor at = {rows,
                 vectors,
                 {tile->a, tile->a + (rows > 3 ? 3 * tile->a_stride : 0)},
                 tile->a_stride,
                 tile->b + offset,
                 tile->prefetch + (uintptr_t)offset,
                 tile->prefetch_step};
    if (HAS_CHAINS && tile->level == 0) {
        run_steps(true, tile, column, at);
    } else {
        run_steps(false, tile, column, at);
    }
}

TN_ALWAYS_INLINE void multiply_rows(const tn_byte_tile *tile, int rows) {
    int64_t column = 0;
    for (; column + PANEL_WIDTH <= tile->columns; column += PANEL_WIDTH) {
        multiply_panel(tile, column, rows, VECTORS);
    }
    TN_UNROLL(4)
    for (int vectors = 1; vectors < VECTORS; vectors++) {
        if (tile->columns - column == (int64_t)vectors * TN_LANES) {
            multiply_panel(tile, column, rows, vectors);
        }
    }
}

#define DEFINE_MULTIPLY(rows)                                                                      \
    static void multiply_##rows(const tn_byte_tile *tile) {                                        \
        multiply_rows(tile, rows);                                                                 \
    }

DEFINE_MULTIPLY(1)
DEFINE_MULTIPLY(2)
DEFINE_MULTIPLY(3)
DEFINE_MULTIPLY(4)
DEFINE_MULTIPLY(5)
DEFINE_MULTIPLY(6)

static void sum_columns(int32_t *sums, const int8_t *panels, int64_t quads, int64_t columns) {
    const tn_vf ones = tn_vf_splat_quad(&(uint32_t){0x01010101});
    for (int64_t column = 0; column < columns; column += TN_LANES) {
        int64_t first = column - column % PANEL_WIDTH;
        int64_t width = tn_min(PANEL_WIDTH, columns - first);
        const int8_t *words = panels + (first * quads + column - first) * 4;
        tn_vf sum = tn_vf_zero();
        for (int64_t quad = 0; quad < quads; quad++) {
            sum = tn_vf_dot_small_bytes(ones, tn_vf_load_bytes(words + quad * width * 4), sum);
        }
        tn_vf_store_bytes(sums + column, sum);
    }
}

static void subtract(int32_t *y, const int32_t *x, const int32_t *terms, int32_t factor,
                     int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = (int32_t)((x ? (uint32_t)x[i] : 0) - (uint32_t)factor * (uint32_t)terms[i]);
    }
}

/* `size` is a constant. */
TN_ALWAYS_INLINE void copy_piece(uint8_t *to, const uint8_t *from, int64_t size, tn_vf flips) {
    if (size == VECTOR_BYTES) {
        tn_vf_store_bytes(to, tn_vf_xor(tn_vf_load_bytes(from), flips));
        return;
    }
    uint64_t piece = 0;
    uint64_t mask = 0;
    const size_t bytes = size < 8 ? (size_t)size : sizeof piece;
    memcpy(&piece, from, bytes);
    memcpy(&mask, &flips, sizeof mask);
    piece ^= mask;
    memcpy(to, &piece, bytes);
}

/* The last piece of a run may overlap the one before. */
TN_ALWAYS_INLINE void copy_runs(uint8_t *to, const uint8_t *from, tn_byte_runs runs, int64_t size) {
    const tn_vf flips = tn_vf_splat_quad(&(uint32_t){runs.flip * 0x01010101U});
    const int64_t last = runs.length - size;
    for (int64_t run = 0; run < runs.count; run++) {
        uint8_t *destination = to + run * runs.to_stride;
        const uint8_t *source = from + run * runs.from_stride;
        for (int64_t i = 0; i < last; i += size) {
            copy_piece(destination + i, source + i, size, flips);
            /* Vectorizing so short a loop only slows it. */
            __asm__("");
        }
        copy_piece(destination + last, source + last, size, flips);
    }
}

static void gather(uint8_t *to, const uint8_t *from, const tn_byte_runs *runs) {
    if (runs->length >= VECTOR_BYTES) {
        copy_runs(to, from, *runs, VECTOR_BYTES);
    } else if (runs->length >= 8) {
        copy_runs(to, from, *runs, 8);
    } else if (runs->length > 0) {
        copy_runs(to, from, *runs, 1);
    }
}

const tn_byte_tile_kernels TN_ISA_KERNELS(byte_tile) = {
    .lanes = TN_LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = {multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6},
    .sum_columns = sum_columns,
    .subtract = subtract,
    .gather = gather,
    .chains = CHAIN_KERNELS,
};
