#include "kernels/sparse_tile.h"

#include "kernels/isa/activate.h"
#include "simd/bytes.h"

#define PANEL_VECTORS (TN_REGISTERS / 8)
#define PANEL_WIDTH ((int64_t)PANEL_VECTORS * TN_LANES)
#define PANELS (TN_STRIP_VECTORS / PANEL_VECTORS)
#define STRIP_WIDTH ((int64_t)TN_STRIP_VECTORS * TN_LANES)
#define LINE_BYTES 64

/* For each byte, the places of its set bits, a byte each. */
#define PLACE(m, i)                                                                                \
    ((uint64_t)((m) >> (i) & 1) * (i) << 8 * __builtin_popcount((m) & ((1 << (i)) - 1)))
#define PLACES(m)                                                                                  \
    (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) |           \
     PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint64_t places[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

TN_ALWAYS_INLINE void prefetch_run(uintptr_t start, int64_t words) {
    for (uintptr_t at = 0; at < (uintptr_t)words * sizeof(float); at += LINE_BYTES) {
        __builtin_prefetch((const void *)(start + at));
    }
}

TN_ALWAYS_INLINE uint8_t *list_vector(uint8_t *end, tn_vf words, int64_t first) {
    const unsigned all = tn_vf_nonzero_lanes(words);
    TN_UNROLL(2)
    for (int lane = 0; lane < TN_LANES; lane += 8) {
        const unsigned some = all >> lane & 0xFF;
        const uint64_t eight = places[some] + (uint64_t)(first + lane) * 0x0101010101010101U;
        memcpy(end, &eight, sizeof eight);
        end += __builtin_popcount(some);
    }
    return end;
}

static void list(const tn_sparse_piece *given) {
    const tn_sparse_piece piece = *given;
    uint8_t *slot = piece.lists;
    for (int64_t r = 0; r < piece.rows; r++, slot += tn_list_bytes(piece.words)) {
        const float *a = piece.a + piece.row_offsets[r];
        prefetch_run((uintptr_t)(piece.a + piece.row_offsets[r + TN_ROWS_AHEAD]), piece.words);
        uint8_t *end = slot + 1;
        int64_t k = 0;
        for (; k + TN_LANES <= piece.words; k += TN_LANES) {
            end = list_vector(end, tn_vf_load(a + k), k);
        }
        if (k < piece.words) {
            end = list_vector(end, tn_vf_load_partial(a + k, piece.words - k), k);
        }
        *slot = (uint8_t)(end - slot - 1);
    }
}

TN_ALWAYS_INLINE void accumulate(tn_vf *sums, const float *a, const uint8_t *slot,
                                 const float *const *panels, bool integers) {
    for (const uint8_t *place = slot + 1, *end = place + *slot; place < end; place++) {
        const tn_vf x = tn_vf_splat(a[*place]);
        int64_t row = *place * PANEL_WIDTH;
        TN_OPAQUE(row);
        TN_UNROLL(8)
        for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
            const tn_vf w =
                tn_vf_load(panels[v / PANEL_VECTORS] + row + v % PANEL_VECTORS * TN_LANES);
            sums[v] = integers ? tn_vf_dot(x, w, sums[v]) : tn_vf_fma(x, w, sums[v]);
        }
    }
}

TN_ALWAYS_INLINE void finish_row(const tn_tile *result, int64_t row, tn_vf *sums) {
    const int64_t at = row * result->c_stride;
    const uintptr_t ahead = (uintptr_t)(at + TN_ROWS_AHEAD * result->c_stride) * sizeof(float);
    float *c = result->c + at;
    prefetch_run((uintptr_t)result->c + ahead, STRIP_WIDTH);
    if (result->addend) {
        prefetch_run((uintptr_t)result->addend + ahead, STRIP_WIDTH);
        TN_UNROLL(8)
        for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
            sums[v] = tn_vf_add(sums[v], tn_vf_load(result->addend + at + v * TN_LANES));
        }
    }
    if (result->activation.kind == TN_ACTIVATION_CLIP) {
        TN_UNROLL(8)
        for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
            sums[v] = tn_vf_clamp(sums[v], result->activation.alpha, result->activation.beta);
        }
    }
    TN_UNROLL(8)
    for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
        tn_vf_store(c + v * TN_LANES, sums[v]);
    }
}

__attribute__((noinline)) static void activate(const tn_tile *result, int64_t rows) {
    tn_activate_rows(result->activation, result->c, result->c, rows, STRIP_WIDTH, result->c_stride);
}

TN_ALWAYS_INLINE void multiply(tn_sparse_tile tile, bool integers) {
    const tn_sparse_piece piece = tile.piece;
    const float *panels[PANELS];
    TN_UNROLL(4)
    for (int64_t i = 0; i < PANELS; i++) {
        panels[i] = tile.b + i * tile.panel_stride;
        TN_OPAQUE(panels[i]);
    }
    const uintptr_t share = (uintptr_t)tn_ceil_div(
        (piece.words + integers) * PANEL_WIDTH * (int64_t)sizeof(float), piece.rows);
    uintptr_t due = tile.next_b;
    const uint8_t *slot = piece.lists;
    for (int64_t r = 0; r < piece.rows; r++) {
        const float *a = piece.a + piece.row_offsets[r];
        prefetch_run((uintptr_t)(piece.a + piece.row_offsets[r + TN_ROWS_AHEAD]),
                     piece.words + integers);
        for (due += share; tile.next_b < due; tile.next_b += LINE_BYTES) {
            TN_UNROLL(4)
            for (int64_t i = 0; i < PANELS; i++) {
                __builtin_prefetch((const void *)(tile.next_b + (uintptr_t)(i * tile.panel_stride) *
                                                                    sizeof(float)),
                                   0, 2);
            }
        }
        tn_vf sums[TN_STRIP_VECTORS];
        TN_UNROLL(8)
        for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
            sums[v] = integers ? tn_vf_zero() : tn_vf_load(tile.start + v * TN_LANES);
        }
        accumulate(sums, a, slot, panels, integers);
        if (integers) {
            const tn_vf factor = tn_vf_splat(a[piece.words]);
            TN_UNROLL(8)
            for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
                const tn_vf own = tn_vf_load(panels[v / PANEL_VECTORS] + piece.words * PANEL_WIDTH +
                                             v % PANEL_VECTORS * TN_LANES);
                sums[v] = tn_vf_fma(tn_vf_mul(tn_vf_from_int32(sums[v]), own), factor,
                                    tn_vf_load(tile.start + v * TN_LANES));
            }
        }
        if (tile.result) {
            finish_row(tile.result, r, sums);
        } else {
            TN_UNROLL(8)
            for (int64_t v = 0; v < TN_STRIP_VECTORS; v++) {
                tn_vf_store(tile.totals + v * TN_LANES, sums[v]);
            }
        }
        slot += tn_list_bytes(piece.words);
        tile.start += tile.start_stride;
        tile.totals += STRIP_WIDTH;
    }
    if (tile.result && tn_activation_is_costly(tile.result->activation)) {
        activate(tile.result, piece.rows);
    }
}

static void multiply_floats(const tn_sparse_tile *tile) {
    multiply(*tile, false);
}

static void multiply_integers(const tn_sparse_tile *tile) {
    multiply(*tile, true);
}

const tn_sparse_tile_kernels TN_ISA_KERNELS(sparse_tile) = {list, multiply_floats,
                                                            multiply_integers};
