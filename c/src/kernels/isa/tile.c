#include "kernels/isa/tile_template.h"

TN_ALWAYS_INLINE tn_vf multiply_add(tn_vf a, tn_vf b, tn_vf sum) {
    return tn_vf_fma(a, b, sum);
}

TN_ALWAYS_INLINE void multiply_panel(const tn_tile *tile, int64_t column, extent e) {
    tn_vf sums[TN_TILE_ROWS][VECTORS];
    cursor at = begin(tile, sums, column, e);
    for (int64_t segment = 0; segment < tile->segments; segment++) {
        accumulate_run(tile, sums, tile->segment_offsets[segment], tile->depth, &at, e);
    }
    finish(tile, sums, column, e);
}

/* Packs up to one vector of columns, which start at `from`, into rows `width` apart. */
static void pack_vector(float *to, int64_t width, const float *from, int64_t lanes,
                        const tn_pack_source *source) {
    const int64_t rows = source->rows;
    const int64_t row_stride = source->row_stride;
    const int64_t column_stride = source->column_stride;
    tn_vf scale = tn_vf_splat(source->scale);
    int64_t row = 0;
    if (column_stride == 1) {
        for (; row < rows; row++) {
            tn_vf values = lanes == TN_LANES ? tn_vf_load(from + row * row_stride)
                                             : tn_vf_load_partial(from + row * row_stride, lanes);
            tn_vf_store(to + row * width, tn_vf_mul(values, scale));
        }
    }
    for (; row_stride == 1 && row + TN_LANES <= rows; row += TN_LANES) {
        tn_vf block[TN_LANES];
#pragma GCC unroll 16
        for (int i = 0; i < TN_LANES; i++) {
            block[i] = i < lanes ? tn_vf_load(from + i * column_stride + row) : tn_vf_zero();
        }
        tn_vf_transpose(block);
#pragma GCC unroll 16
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

static void pack(float *packed, int64_t packed_rows, int64_t first_row,
                 const tn_pack_source *source) {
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
