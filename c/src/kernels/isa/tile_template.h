/* The tile, for a file that defines multiply_add and multiply_panel. It gives that file
 * TILE_MULTIPLIERS, for tn_tile_kernels.multiply. */
#ifndef TN_KERNELS_ISA_TILE_TEMPLATE_H
#define TN_KERNELS_ISA_TILE_TEMPLATE_H

#include "base/checked.h"
#include "kernels/isa/activate.h"
#include "kernels/isa/tile_steps.h"

TN_ALWAYS_INLINE void multiply_panel(const tn_tile *tile, int64_t column, extent e);
#ifdef MULTIPLY_FEW_ROWS
/* Optional. Takes some whole panels in its own way, and gives the number of columns done. */
TN_ALWAYS_INLINE int64_t MULTIPLY_FEW_ROWS(const tn_tile *tile, int rows);
#endif

TN_ALWAYS_INLINE tn_vf load_column(const float *row, int64_t vector, extent e) {
    const float *source = row + vector * TN_LANES;
    return e.partial && vector == e.vectors - 1 ? tn_vf_load_partial(source, e.last_lanes)
                                                : tn_vf_load(source);
}

TN_ALWAYS_INLINE void finish(const tn_tile *tile, tn_vf sums[TN_TILE_ROWS][VECTORS], int64_t column,
                             extent e) {
    int64_t stride = tile->c_stride;
    if (tile->addend) {
        const float *addend = tile->addend + column;
        TN_UNROLL(6)
        for (int r = 0; r < e.rows; r++, addend += stride) {
            TN_OPAQUE(addend);
            TN_UNROLL(4)
            for (int v = 0; v < e.vectors; v++) {
                sums[r][v] = tn_vf_add(sums[r][v], load_column(addend, v, e));
            }
        }
    }
    if (tile->activation.kind == TN_ACTIVATION_CLIP) {
        TN_UNROLL(6)
        for (int r = 0; r < e.rows; r++) {
            TN_UNROLL(4)
            for (int v = 0; v < e.vectors; v++) {
                sums[r][v] = tn_vf_clamp(sums[r][v], tile->activation.alpha, tile->activation.beta);
            }
        }
    }
    float *c = tile->c + column;
    TN_UNROLL(6)
    for (int r = 0; r < e.rows; r++, c += stride) {
        TN_OPAQUE(c);
        TN_UNROLL(4)
        for (int64_t v = 0; v < e.vectors; v++) {
            if (e.partial && v == e.vectors - 1) {
                tn_vf_store_partial(c + v * TN_LANES, sums[r][v], e.last_lanes);
            } else {
                tn_vf_store(c + v * TN_LANES, sums[r][v]);
            }
        }
    }
}

TN_ALWAYS_INLINE void prefetch_result(const float *row, int64_t stride, extent e) {
    TN_UNROLL(6)
    for (int r = 0; r < e.rows; r++, row += stride) {
        TN_OPAQUE(row);
        TN_UNROLL(4)
        for (int i = 0; i < e.vectors * TN_LANES; i += LINE_FLOATS) {
            __builtin_prefetch(row + i);
        }
    }
}

/* Starts the sums at the bias. */
TN_ALWAYS_INLINE cursor begin(const tn_tile *tile, tn_vf sums[TN_TILE_ROWS][VECTORS],
                              int64_t column, extent e) {
    TN_UNROLL(4)
    for (int v = 0; v < e.vectors; v++) {
        tn_vf start = tile->bias ? load_column(tile->bias + column, v, e) : tn_vf_zero();
        TN_UNROLL(6)
        for (int r = 0; r < e.rows; r++) {
            sums[r][v] = start;
        }
    }
    prefetch_result(tile->c + column, tile->c_stride, e);
    if (tile->addend) {
        prefetch_result(tile->addend + column, tile->c_stride, e);
    }
    return (cursor){tile->b + column * tile->b_rows + tile->b_first_row * e.vectors * TN_LANES,
                    tile->prefetch + (uintptr_t)(column * tile->b_rows) * sizeof(float), false,
                    tile->next_a};
}

__attribute__((noinline)) static void activate(const tn_tile *tile, int rows) {
    tn_activate_rows(tile->activation, tile->c, tile->c, rows, tile->columns, tile->c_stride);
}

TN_ALWAYS_INLINE void multiply_rows(const tn_tile *restrict tile, int rows) {
    int64_t column = 0;
#ifdef MULTIPLY_FEW_ROWS
    column = MULTIPLY_FEW_ROWS(tile, rows);
#endif
    for (; column + PANEL_WIDTH <= tile->columns; column += PANEL_WIDTH) {
        TN_OPAQUE(column);
        multiply_panel(tile, column, (extent){rows, VECTORS, TN_LANES, false});
    }
    int64_t rest = tile->columns - column;
    TN_UNROLL(4)
    for (int vectors = 1; vectors <= VECTORS; vectors++) {
        int64_t last_lanes = rest - (int64_t)(vectors - 1) * TN_LANES;
        if (last_lanes > 0 && last_lanes <= TN_LANES) {
            multiply_panel(tile, column, (extent){rows, vectors, last_lanes, true});
        }
    }
    if (tn_activation_is_costly(tile->activation)) {
        activate(tile, rows);
    }
}

#define DEFINE_MULTIPLY(rows)                                                                      \
    static void multiply_##rows(const tn_tile *tile) {                                             \
        multiply_rows(tile, rows);                                                                 \
    }

DEFINE_MULTIPLY(1)
DEFINE_MULTIPLY(2)
DEFINE_MULTIPLY(3)
DEFINE_MULTIPLY(4)
DEFINE_MULTIPLY(5)
DEFINE_MULTIPLY(6)

#define TILE_MULTIPLIERS {multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6}

#endif
