#define MULTIPLY_FEW_ROWS multiply_side_by_side
#include "kernels/isa/tile_template.h"

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum) {
    return tn_vf_fma(a, b, sum);
}

TN_ALWAYS_INLINE void multiply_panel(const tn_tile *tile, int64_t column, extent e) {
    tn_vf sums[TN_TILE_ROWS][VECTORS];
    cursor at = begin(tile, sums, column, e);
    at.prefetches_a = true;
    if (tile->depth == 1) {
#pragma GCC unroll 2
        for (int64_t segment = 0; segment < tile->segments; segment++) {
            accumulate(sums, tile->a, tile->segment_offsets[segment],
                       at.b + segment * e.vectors * TN_LANES, e);
        }
    } else {
        for (int64_t segment = 0; segment < tile->segments; segment++) {
            accumulate_run(tile, sums, tile->segment_offsets[segment], tile->depth, &at, e);
        }
    }
    finish(tile, sums, column, e);
}

/* A row or two have too few sums to keep the multipliers busy, and read b as fast as it comes.
 * Several panels at once give more sums, and more streams from memory. */
TN_ALWAYS_INLINE int64_t multiply_side_by_side(const tn_tile *tile, int rows) {
    const extent e = {rows, VECTORS, TN_LANES, false};
    const int panels = rows <= TN_FEW_ROWS ? 4 / rows : 0;
    int64_t column = 0;
    for (; panels && column + panels * PANEL_WIDTH <= tile->columns;
         column += panels * PANEL_WIDTH) {
        tn_vf sums[4][TN_TILE_ROWS][VECTORS];
        const float *b[4];
        TN_UNROLL(4)
        for (int p = 0; p < panels; p++) {
            b[p] = begin(tile, sums[p], column + p * PANEL_WIDTH, e).b;
        }
        for (int64_t segment = 0, at = 0; segment < tile->segments; segment++) {
            const int64_t offset = tile->segment_offsets[segment];
            for (int64_t k = offset; k < offset + tile->depth; k++, at += PANEL_WIDTH) {
                TN_UNROLL(4)
                for (int p = 0; p < panels; p++) {
                    accumulate(sums[p], tile->a, k, b[p] + at, e);
                }
            }
        }
        TN_UNROLL(4)
        for (int p = 0; p < panels; p++) {
            finish(tile, sums[p], column + p * PANEL_WIDTH, e);
        }
    }
    return column;
}

/* Packs up to one vector of columns, which start at `from`, into rows `width` apart. */
static void pack_vector(float *to, int64_t width, const float *from, int64_t lanes,
                        const tn_pack_source *source) {
    const int64_t rows = source->rows;
    const int64_t row_stride = source->row_stride;
    const int64_t column_stride = source->column_stride;
    tn_vf scale = tn_vf_splat(source->scale);
    int64_t row = 0;
    for (; row_stride == 1 && row + TN_LANES <= rows; row += TN_LANES) {
        tn_vf block[TN_LANES];
        TN_UNROLL(16)
        for (int i = 0; i < TN_LANES; i++) {
            block[i] = i < lanes ? tn_vf_load(from + i * column_stride + row) : tn_vf_zero();
        }
        tn_vf_transpose(block);
        TN_UNROLL(16)
        for (int i = 0; i < TN_LANES; i++) {
            tn_vf_store(to + (row + i) * width, tn_vf_mul(block[i], scale));
        }
    }
    for (; row < rows; row++) {
        tn_vf_store(to + row * width, tn_vf_zero());
        for (int64_t i = 0; i < lanes; i++) {
            to[row * width + i] = from[row * row_stride + i * column_stride] * source->scale;
        }
    }
}

#define STREAMS 8

TN_ALWAYS_INLINE void copy_rows(float *to, const float *from, int64_t rows, int64_t columns,
                                const tn_pack_source *source) {
    const int64_t row_stride = source->row_stride;
    const tn_vf scale = tn_vf_splat(source->scale);
    for (int64_t row = 0; row < rows; row++, from += row_stride) {
        int64_t i = 0;
        TN_UNROLL(4)
        for (; i + TN_LANES <= columns; i += TN_LANES, to += TN_LANES) {
            tn_vf_store(to, tn_vf_mul(tn_vf_load(from + i), scale));
        }
        if (i < columns) {
            tn_vf_store(to, tn_vf_mul(tn_vf_load_partial(from + i, columns - i), scale));
            to += TN_LANES;
        }
    }
}

/* For adjacent columns. A few rows at a time are read along memory, so that they are prefetched. */
static void pack_rows(float *packed, int64_t packed_rows, int64_t first_row,
                      const tn_pack_source *source) {
    const int64_t step = source->columns > 4 * PANEL_WIDTH ? STREAMS : source->rows;
    for (int64_t row = 0; row < source->rows; row += step) {
        const int64_t rows = tn_min(step, source->rows - row);
        const float *from = source->data + row * source->row_stride;
        int64_t column = 0;
        for (; column + PANEL_WIDTH <= source->columns; column += PANEL_WIDTH) {
            copy_rows(packed + column * packed_rows + (first_row + row) * PANEL_WIDTH,
                      from + column, rows, PANEL_WIDTH, source);
        }
        const int64_t rest = source->columns - column;
        if (rest > 0) {
            copy_rows(packed + column * packed_rows +
                          (first_row + row) * tn_round_up(rest, TN_LANES),
                      from + column, rows, rest, source);
        }
    }
}

static void pack(float *packed, int64_t packed_rows, int64_t first_row,
                 const tn_pack_source *source) {
    if (source->column_stride == 1) {
        pack_rows(packed, packed_rows, first_row, source);
        return;
    }
    for (int64_t column = 0; column < source->columns; column += TN_LANES) {
        int64_t panel = column - column % PANEL_WIDTH;
        int64_t width = tn_min(PANEL_WIDTH, tn_round_up(source->columns - panel, TN_LANES));
        pack_vector(packed + panel * packed_rows + first_row * width + (column - panel), width,
                    source->data + column * source->column_stride,
                    tn_min(TN_LANES, source->columns - column), source);
    }
}

const tn_tile_kernels TN_ISA_KERNELS(tile) = {
    .lanes = TN_LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = TILE_MULTIPLIERS,
    .pack = pack,
};
