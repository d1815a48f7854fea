/* Packing the right side of a product of 8-bit integers. */
#include "kernels/byte_product.h"
#include "kernels/byte_tile.h"

#include <string.h>

#define LINE_WORDS 16
#define GRAIN_BYTES (1 << 15)
/* The rows whose offsets are found at a time. */
#define CHUNK 256

int64_t tn_byte_column_sums_offset(int64_t rows) {
    const int64_t limits = TN_CHAIN_LEVELS * tn_ceil_div(rows, TN_BYTE_ROW_UNIT);
    return ((int64_t)sizeof(tn_byte_header) + limits * (int64_t)sizeof(tn_byte_limits)) / 4;
}

int64_t tn_byte_panels_offset(int64_t rows, int64_t columns) {
    return tn_byte_column_sums_offset(rows) + tn_round_up(columns, LINE_WORDS);
}

static int64_t padded_columns(int64_t columns) {
    return tn_round_up(columns, tn_usable_byte_tile_kernels()->lanes);
}

int64_t tn_byte_packed_size(int64_t rows, int64_t columns) {
    return tn_byte_panels_offset(rows, columns) +
           tn_round_up(tn_byte_quads(rows) * padded_columns(columns), LINE_WORDS);
}

typedef struct packing {
    const tn_byte_matrix *source;
    int32_t *column_sums;
    uint32_t *panels;
} packing;

/* Packs a quad of `count` columns, whose first `rows` bytes are at these offsets. */
static void pack_quad(uint32_t *words, const tn_byte_matrix *source, const uint8_t *first,
                      const int64_t *offsets, int64_t rows, int64_t count) {
    const int64_t stride = source->column_stride;
    const uint32_t flips = source->flip * 0x01010101U;
    if (rows >= 4) {
        const uint8_t *at[] = {first + offsets[0], first + offsets[1], first + offsets[2],
                               first + offsets[3]};
        const bool together = at[1] - at[0] == 1 && at[2] - at[1] == 1 && at[3] - at[2] == 1;
        for (int64_t i = 0; i < count; i++) {
            uint32_t word = 0;
            if (together) {
                memcpy(&word, at[0] + i * stride, sizeof word);
            } else {
                word = at[0][i * stride] | (uint32_t)at[1][i * stride] << 8 |
                       (uint32_t)at[2][i * stride] << 16 | (uint32_t)at[3][i * stride] << 24;
            }
            words[i] = word ^ flips;
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        words[i] = 0;
        for (int64_t row = 0; row < rows; row++) {
            words[i] |= (uint32_t)(first[offsets[row] + i * stride] ^ source->flip) << (8 * row);
        }
    }
}

static void pack_columns(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const packing *job = argument;
    const tn_byte_matrix *source = job->source;
    const tn_byte_tile_kernels *kernels = tn_usable_byte_tile_kernels();
    const int64_t quads = tn_byte_quads(source->rows);
    for (int64_t first = 0; first < source->rows; first += CHUNK) {
        int64_t offsets[CHUNK];
        const int64_t rows = tn_min(CHUNK, source->rows - first);
        for (int64_t row = 0; row < rows; row++) {
            offsets[row] = tn_index_map_offset(&source->row_offsets, first + row);
        }
        for (int64_t column = begin; column < end; column += kernels->panel_width) {
            const int64_t count = tn_min(kernels->panel_width, end - column);
            const int64_t width = padded_columns(count);
            uint32_t *words = job->panels + column * quads + first / 4 * width;
            for (int64_t row = 0; row < tn_round_up(rows, 8); row += 4, words += width) {
                pack_quad(words, source, source->data + column * source->column_stride,
                          offsets + row, rows - row, count);
                for (int64_t i = count; i < width; i++) {
                    words[i] = 0;
                }
            }
        }
    }
    kernels->sum_columns(job->column_sums + begin, (const int8_t *)(job->panels + begin * quads),
                         quads, padded_columns(end - begin));
}

void tn_pack_byte_matrix(const tn_threads *threads, void *packed, const tn_byte_matrix *source) {
    const tn_byte_tile_kernels *kernels = tn_usable_byte_tile_kernels();
    packing job = {source, (int32_t *)packed + tn_byte_column_sums_offset(source->rows),
                   (uint32_t *)packed + tn_byte_panels_offset(source->rows, source->columns)};
    const int64_t grain = tn_ceil_div(GRAIN_BYTES, tn_max(source->rows, 1));
    tn_parallel_ranges(threads, source->columns, tn_round_up(grain, kernels->panel_width),
                       pack_columns, &job);
    if (kernels->chains) {
        kernels->chains->find_limits(packed, (const int8_t *)job.panels, source->rows,
                                     padded_columns(source->columns));
    }
}
