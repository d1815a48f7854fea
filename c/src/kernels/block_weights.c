#include "kernels/block_weights.h"

#include "base/checked.h"
#include "kernels/block_tile.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#define LOW_NIBBLES 0x0F0F0F0FU
#define SAMPLED_COLUMNS 64
#define LEAST_ENERGY_SHARE (1.0 / 1024)

void tn_block_format_complete(tn_block_format *format) {
    int64_t step_depth = tn_min(format->block_size, TN_STEP_DEPTH);
    format->blocks = tn_ceil_div(format->depth, format->block_size);
    format->planes = format->bits == 8 ? 2 : 1;
    format->block_steps =
        tn_ceil_div(tn_min(format->block_size, format->depth), step_depth) * format->planes;
    format->step_words = step_depth / TN_WORD_DEPTH;
    format->panel_width = tn_usable_block_tile_kernels()->panel_width;
    format->block_rows = 1 + format->block_steps * format->step_words;
    format->panel_rows = format->blocks * format->block_rows;
    if (format->zero_points != TN_ZERO_POINTS_MIDDLE) {
        format->panel_rows +=
            tn_ceil_div(format->blocks, format->zero_points == TN_ZERO_POINTS_BYTES ? 4 : 1);
    }
}

int64_t tn_block_weights_words(const tn_block_format *format) {
    return format->panel_rows * tn_round_up(format->columns, format->panel_width);
}

/* Four neighbouring elements, one in each byte. */
static uint32_t read_quad(const uint8_t *source, int64_t bits) {
    uint32_t x = source[0];
    if (bits == 2) {
        x = (x | x << 12) & 0x000F000FU;
        return (x | x << 6) & 0x03030303U;
    }
    if (bits == 4) {
        x |= (uint32_t)source[1] << 16;
        return (x | x << 4) & LOW_NIBBLES;
    }
    memcpy(&x, source, sizeof x);
    return x;
}

static void pack_elements(float *to, const uint8_t *from, const tn_block_format *format) {
    const int64_t bits = format->bits;
    const int64_t width = format->panel_width;
    const int64_t words = format->step_words;
    for (int64_t step = 0; step < format->block_steps; step += format->planes) {
        for (int64_t i = 0; i < words; i++, from += bits) {
            uint32_t first = read_quad(from, bits);
            uint32_t second = read_quad(from + bits / 2, bits);
            uint32_t low = (first & LOW_NIBBLES) | (second & LOW_NIBBLES) << 4;
            memcpy(to + (step * words + i) * width, &low, sizeof low);
            if (bits == 8) {
                uint32_t high = (first >> 4 & LOW_NIBBLES) | (second & ~LOW_NIBBLES);
                memcpy(to + ((step + 1) * words + i) * width, &high, sizeof high);
            }
        }
    }
}

static void read_float(float *value, const tn_tensor_desc *desc, int64_t index) {
    tn_convert(TN_F32, value, desc->dtype, tn_desc_element(desc, index), 1);
}

static void pack_column(float *panel, int64_t column, const tn_block_format *format,
                        const tn_block_source *source) {
    const int64_t width = format->panel_width;
    const int64_t lane = column % width;
    const int64_t bits = format->bits;
    float *zero_points = panel + tn_block_zero_points_at(format);
    for (int64_t block = 0; block < format->blocks; block++) {
        int64_t index = column * format->blocks + block;
        float *scale = panel + block * format->block_rows * width + lane;
        read_float(scale, source->scales, index);
        pack_elements(scale + width, source->elements + index * (format->block_size / 8 * bits),
                      format);
        if (format->zero_points == TN_ZERO_POINTS_FLOATS) {
            read_float(zero_points + block * width + lane, source->zero_points, index);
        } else if (format->zero_points == TN_ZERO_POINTS_BYTES) {
            const uint8_t *bytes = source->zero_points->data;
            unsigned byte =
                bytes[column * tn_ceil_div(format->blocks * bits, 8) + block * bits / 8];
            ((uint8_t *)zero_points)[block * width + lane] =
                (uint8_t)(byte >> (block * bits % 8) & ((1U << bits) - 1));
        }
    }
}

void tn_block_weights_pack(float *packed, const tn_block_format *format,
                           const tn_block_source *source) {
    const int64_t width = format->panel_width;
    for (int64_t first = 0; first < format->columns; first += width) {
        float *panel = packed + first * format->panel_rows;
        memset(panel, 0, (size_t)(format->panel_rows * width) * sizeof(float));
        for (int64_t column = first; column < tn_min(first + width, format->columns); column++) {
            pack_column(panel, column, format, source);
        }
    }
}

static float zero_point(const float *panel, const tn_block_format *format, int64_t index) {
    const float *stored = panel + tn_block_zero_points_at(format);
    if (format->zero_points == TN_ZERO_POINTS_MIDDLE) {
        return tn_block_middle(format);
    }
    return format->zero_points == TN_ZERO_POINTS_BYTES ? (float)((const uint8_t *)stored)[index]
                                                       : stored[index];
}

void tn_block_weights_read(float *values, const float *packed, const tn_block_format *format,
                           int64_t column, int64_t first, int64_t count) {
    const int64_t width = format->panel_width;
    const int64_t lane = column % width;
    const int block_shift = __builtin_ctzll((unsigned long long)format->block_size);
    const float *panel = packed + (column - lane) * format->panel_rows;
    for (int64_t k = first; k < first + count; k++) {
        int64_t block = k >> block_shift;
        int64_t word = (k & (format->block_size - 1)) / TN_WORD_DEPTH;
        int64_t within = word & (format->step_words - 1);
        const float *scale = panel + block * format->block_rows * width + lane;
        unsigned element = 0;
        for (int64_t plane = 0; plane < format->planes; plane++) {
            int64_t row =
                1 + (word - within) * format->planes + plane * format->step_words + within;
            unsigned byte = ((const uint8_t *)(scale + row * width))[k & 3];
            element |= (byte >> (k & 4) & 15) << (4 * plane);
        }
        *values++ = ((float)element - zero_point(panel, format, block * width + lane)) * *scale;
    }
}

bool tn_block_weights_are_balanced(const float *packed, const tn_block_format *format) {
    const int64_t stride = tn_ceil_div(format->columns, SAMPLED_COLUMNS);
    for (int64_t first = 0; first < format->depth; first += TN_STEP_DEPTH) {
        int64_t count = tn_min(TN_STEP_DEPTH, format->depth - first);
        double energies[TN_STEP_DEPTH] = {0};
        double total = 0;
        for (int64_t column = 0; column < format->columns; column += stride) {
            float values[TN_STEP_DEPTH];
            tn_block_weights_read(values, packed, format, column, first, count);
            for (int64_t k = 0; k < count; k++) {
                energies[k] += (double)values[k] * values[k];
                total += (double)values[k] * values[k];
            }
        }
        for (int64_t k = 0; k < count; k++) {
            if (!(energies[k] * (double)count >= total * LEAST_ENERGY_SHARE)) {
                return false;
            }
        }
    }
    return true;
}
