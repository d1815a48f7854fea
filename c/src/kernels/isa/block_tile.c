#include "kernels/block_tile.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"
#include "simd/bytes.h"

#include <float.h>

#define VECTORS (TN_REGISTERS / 8)
#define PANEL_WIDTH ((int64_t)VECTORS * TN_LANES)
#define STEP_VECTORS (TN_STEP_DEPTH / TN_LANES)
#define LINE_FLOATS 16
/* A row or two wait on memory, which serves several distant runs much faster than one. */
#define STREAMED_ROWS 2
#define STREAMS 4
#define PREFETCH_BYTES 1024

typedef tn_vf panel_row[VECTORS];

/* Rounds a step to bytes, and leaves in x what is lost, in units of the scale that it returns. */
TN_ALWAYS_INLINE float round_step(float *entry, tn_vf x[STEP_VECTORS], float unit) {
    tn_vf peaks = tn_vf_abs(x[0]);
    TN_UNROLL(8)
    for (int i = 1; i < STEP_VECTORS; i++) {
        peaks = tn_vf_max(peaks, tn_vf_abs(x[i]));
    }
    float scale = tn_vf_largest(peaks) * (1.0F / INT8_MAX);
    tn_vf factor = tn_vf_splat(scale < FLT_MIN ? 0.0F : 1.0F / scale);
    tn_vf sums = tn_vf_zero();
    tn_vf rounded[STEP_VECTORS];
    TN_UNROLL(8)
    for (int i = 0; i < STEP_VECTORS; i++) {
        tn_vf scaled = tn_vf_mul(x[i], factor);
        rounded[i] = tn_vf_round(scaled);
        x[i] = tn_vf_sub(scaled, rounded[i]);
        sums = tn_vf_sub(sums, rounded[i]);
    }
    TN_UNROLL(2)
    for (int64_t i = 0; i < STEP_VECTORS; i += 4) {
        tn_vf bytes =
            tn_vf_round_to_bytes(rounded[i], rounded[i + 1], rounded[(i + 2) % STEP_VECTORS],
                                 rounded[(i + 3) % STEP_VECTORS], 128);
        tn_vwords signed_bytes = (tn_vwords)bytes ^ 0x80808080U;
        memcpy(entry + i / 4 * TN_LANES, &signed_bytes,
               (size_t)tn_min(sizeof bytes, TN_STEP_DEPTH));
    }
    /* A value that is not finite reaches the result through the sum. */
    entry[TN_BYTE_ENTRY_WORDS - 2] = scale * unit;
    entry[TN_BYTE_ENTRY_WORDS - 1] = tn_vf_sum(sums);
    return scale * unit;
}

TN_ALWAYS_INLINE void load_step(tn_vf x[STEP_VECTORS], const float *row, int64_t first,
                                const tn_block_format *format) {
    int64_t count = tn_min(tn_block_step_depth(format), format->depth - first);
    TN_UNROLL(8)
    for (int64_t i = 0; i < STEP_VECTORS; i++) {
        int64_t rest = count - i * TN_LANES;
        x[i] = rest >= TN_LANES ? tn_vf_load(row + first + i * TN_LANES)
               : rest > 0       ? tn_vf_load_partial(row + first + i * TN_LANES, rest)
                                : tn_vf_zero();
    }
}

static void stage_floats(float *entry, const float *row, const tn_block_format *format) {
    const int64_t steps = format->blocks * format->block_steps;
    for (int64_t step = 0; step < steps; step++, entry += TN_FLOAT_ENTRY_WORDS) {
        bool high = (step & (format->planes - 1)) != 0;
        tn_vf x[STEP_VECTORS];
        tn_vf sums = tn_vf_zero();
        load_step(x, row, (step >> (format->planes - 1)) * tn_block_step_depth(format), format);
        TN_UNROLL(8)
        for (int64_t i = 0; i < STEP_VECTORS; i++) {
            tn_vf_store(entry + i * TN_LANES, tn_vf_mul(x[i], tn_vf_splat(high ? 16.0F : 1.0F)));
            sums = tn_vf_sub(sums, x[i]);
        }
        entry[TN_STEP_DEPTH] = high ? 0.0F : tn_vf_sum(sums);
    }
}

static void stage(float *entries, const float *row, const tn_block_operands *operands) {
    const tn_block_format *format = &operands->weights;
    const int64_t steps = format->blocks * format->block_steps;
    if (operands->terms == 0) {
        stage_floats(entries, row, format);
        return;
    }
    for (int64_t step = 0, k = 0; step < steps;
         step += format->planes, k += tn_block_step_depth(format)) {
        tn_vf x[STEP_VECTORS];
        load_step(x, row, k, format);
        float unit = 1.0F;
        for (int64_t term = 0; term < operands->terms; term++) {
            float *entry = entries + (term * steps + step) * TN_BYTE_ENTRY_WORDS;
            unit = round_step(entry, x, unit);
            if (format->planes == 2) {
                memcpy(entry + TN_BYTE_ENTRY_WORDS, entry, TN_STEP_DEPTH);
                entry[2 * TN_BYTE_ENTRY_WORDS - 2] = 16.0F * unit;
                entry[2 * TN_BYTE_ENTRY_WORDS - 1] = 0.0F;
            }
        }
    }
}

TN_ALWAYS_INLINE void load_zero_points(panel_row zeros, const float *panel, int64_t block,
                                       const tn_block_format *format) {
    const float *stored = panel + tn_block_zero_points_at(format);
    TN_UNROLL(4)
    for (int64_t v = 0; v < VECTORS; v++) {
        int64_t index = block * PANEL_WIDTH + v * TN_LANES;
        zeros[v] = format->zero_points == TN_ZERO_POINTS_BYTES
                       ? tn_vf_from_int32(tn_vf_widen_bytes((const uint8_t *)stored + index))
                       : tn_vf_load(stored + index);
    }
}

TN_ALWAYS_INLINE void fill_row(panel_row row, float value) {
    TN_UNROLL(4)
    for (int v = 0; v < VECTORS; v++) {
        row[v] = tn_vf_splat(value);
    }
}

TN_ALWAYS_INLINE void prefetch_row(const float *row, uintptr_t ahead) {
    TN_UNROLL(4)
    for (int64_t i = 0; i < PANEL_WIDTH; i += LINE_FLOATS) {
        __builtin_prefetch((const void *)((uintptr_t)row + (uintptr_t)i * sizeof(float) + ahead));
    }
}

/* The operands of one step of one panel. */
typedef struct step_operands {
    const float *const *a;
    int64_t entry; /* its offset in each row */
    const float *b;
    const float *scales;
    const tn_vf *zeros;
} step_operands;

TN_ALWAYS_INLINE void add_byte_step(panel_row *sums, step_operands s, int64_t words, int rows) {
    panel_row chains[TN_BYTE_TILE_ROWS];
    TN_UNROLL(8)
    for (int64_t half = 0; half < 2 * words; half++) {
        panel_row nibbles;
        const float *b = s.b + half / 2 * PANEL_WIDTH;
        if (half % 2 == 0) {
            prefetch_row(b, PREFETCH_BYTES);
        } else if (rows > 3) {
            /* Loading the words again is cheaper than keeping them. */
            __asm__("" : "+r"(b));
        }
        TN_UNROLL(4)
        for (int64_t v = 0; v < VECTORS; v++) {
            tn_vf word = tn_vf_load_bytes(b + v * TN_LANES);
            nibbles[v] = half % 2 ? tn_vf_high_nibbles(word) : tn_vf_low_nibbles(word);
        }
        TN_UNROLL(6)
        for (int r = 0; r < rows; r++) {
            tn_vf quad = tn_vf_splat(s.a[r][s.entry + half]);
            TN_UNROLL(4)
            for (int v = 0; v < VECTORS; v++) {
                chains[r][v] =
                    tn_vf_dot_more(nibbles[v], quad, half ? chains[r][v] : tn_vf_dot_begin());
            }
        }
    }
    TN_UNROLL(6)
    for (int r = 0; r < rows; r++) {
        tn_vf scale = tn_vf_splat(s.a[r][s.entry + TN_BYTE_ENTRY_WORDS - 2]);
        tn_vf minus_sum = tn_vf_splat(s.a[r][s.entry + TN_BYTE_ENTRY_WORDS - 1]);
        TN_UNROLL(4)
        for (int64_t v = 0; v < VECTORS; v++) {
            tn_vf dot = tn_vf_from_int32(tn_vf_dot_total(chains[r][v]));
            sums[r][v] =
                tn_vf_fma(tn_vf_fma(s.zeros[v], minus_sum, dot),
                          tn_vf_mul(scale, tn_vf_load(s.scales + v * TN_LANES)), sums[r][v]);
        }
    }
}

/* The element of a word that its nibble `place` holds. */
static inline int64_t element_at(int place) {
    return place / 2 + place % 2 * 4;
}

/* Nibble `place` of each word, times 16 ^ (place % 4). Not shifting it down saves an operation. */
TN_ALWAYS_INLINE tn_vf nibble_in_place(tn_vf words, int place) {
    return tn_vf_from_int32((tn_vf)((tn_vwords)words >> (place / 4 * 16) & 15U << (place % 4 * 4)));
}

static inline tn_vf place_factor(int place) {
    return tn_vf_splat(1.0F / (float)(1 << (place % 4 * 4)));
}

TN_ALWAYS_INLINE void add_float_step(panel_row *sums, step_operands s, int64_t words) {
    const float *a = s.a[0] + s.entry;
    panel_row parts[4];
    TN_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        fill_row(parts[i], 0.0F);
    }
#pragma GCC unroll 1
    for (int64_t word = 0; word < words; word++) {
        const float *b = s.b + word * PANEL_WIDTH;
        prefetch_row(b, PREFETCH_BYTES);
        TN_UNROLL(8)
        for (int place = 0; place < TN_WORD_DEPTH; place++) {
            tn_vf x = tn_vf_splat(a[word * TN_WORD_DEPTH + element_at(place)]);
            TN_UNROLL(4)
            for (int64_t v = 0; v < VECTORS; v++) {
                tn_vf weight = nibble_in_place(tn_vf_load_bytes(b + v * TN_LANES), place);
                parts[place % 4][v] = tn_vf_fma(weight, x, parts[place % 4][v]);
            }
        }
    }
    TN_UNROLL(4)
    for (int64_t v = 0; v < VECTORS; v++) {
        tn_vf dot = tn_vf_fma(s.zeros[v], tn_vf_splat(a[TN_STEP_DEPTH]), parts[0][v]);
        TN_UNROLL(4)
        for (int i = 1; i < 4; i++) {
            dot = tn_vf_fma(parts[i][v], place_factor(i), dot);
        }
        sums[0][v] = tn_vf_fma(dot, tn_vf_load(s.scales + v * TN_LANES), sums[0][v]);
    }
}

/* Adds the bias and the addend to rows of one panel, and stores them. */
__attribute__((noinline)) static void finish(const tn_tile *tile, const panel_row *sums, int rows,
                                             int64_t column) {
    const int64_t count = tn_min(PANEL_WIDTH, tile->columns - column);
    for (int64_t i = 0; i < count; i += TN_LANES) {
        const int64_t lanes = tn_min(TN_LANES, count - i);
        tn_vf bias = tile->bias ? tn_vf_load_partial(tile->bias + column + i, lanes) : tn_vf_zero();
        for (int64_t r = 0, at = column + i; r < rows; r++, at += tile->c_stride) {
            tn_vf y = tn_vf_add(sums[r][i / TN_LANES], bias);
            y = tile->addend ? tn_vf_add(y, tn_vf_load_partial(tile->addend + at, lanes)) : y;
            tn_vf_store_partial(tile->c + at, y, lanes);
        }
    }
}

/* Takes the panels at `column` and at each `gap` after it, a block of each in turn. */
TN_ALWAYS_INLINE void multiply_panels(const tn_tile *tile, int64_t column, int64_t gap, int rows,
                                      bool floats, int64_t words) {
    const tn_block_operands *operands = tile->format;
    const tn_block_format *format = &operands->weights;
    const int64_t panels = rows > STREAMED_ROWS ? 1 : tn_ceil_div(tile->columns - column, gap);
    const int64_t entry_words = floats ? TN_FLOAT_ENTRY_WORDS : TN_BYTE_ENTRY_WORDS;
    panel_row sums[STREAMS][TN_BYTE_TILE_ROWS];
    panel_row zeros;
    fill_row(zeros, tn_block_middle(format));
    for (int64_t p = 0; p < panels; p++) {
        TN_UNROLL(6)
        for (int r = 0; r < rows; r++) {
            fill_row(sums[p][r], 0.0F);
            prefetch_row(tile->c + r * tile->c_stride + column + p * gap, 0);
            if (tile->addend) {
                prefetch_row(tile->addend + r * tile->c_stride + column + p * gap, 0);
            }
        }
    }
    for (int64_t term = 0, entry = 0; term < (floats ? 1 : operands->terms); term++) {
        for (int64_t block = 0; block < format->blocks; block++) {
            const float *panel = tile->b + column * tile->b_rows;
            for (int64_t p = 0; p < panels; p++) {
                panel += p > 0 ? gap * tile->b_rows : 0;
                if (format->zero_points != TN_ZERO_POINTS_MIDDLE) {
                    load_zero_points(zeros, panel, block, format);
                }
                const float *scales = panel + block * format->block_rows * PANEL_WIDTH;
                step_operands s = {tile->a, entry, scales + PANEL_WIDTH, scales, zeros};
                prefetch_row(scales, PREFETCH_BYTES);
                for (int64_t step = 0; step < format->block_steps; step++) {
                    if (floats) {
                        add_float_step(sums[p], s, words);
                    } else {
                        add_byte_step(sums[p], s, words, rows);
                    }
                    s.entry += entry_words;
                    s.b += words * PANEL_WIDTH;
                }
            }
            entry += format->block_steps * entry_words;
        }
    }
    for (int64_t p = 0; p < panels; p++) {
        finish(tile, sums[p], rows, column + p * gap);
    }
}

__attribute__((noinline)) static void activate(const tn_tile *tile, int rows) {
    tn_activate_rows(tile->activation, tile->c, tile->c, rows, tile->columns, tile->c_stride);
}

TN_ALWAYS_INLINE void multiply_rows(const tn_tile *tile, int rows, bool floats) {
    const int64_t words = ((const tn_block_operands *)tile->format)->weights.step_words;
    const int64_t gap =
        tn_round_up(tn_ceil_div(tile->columns, rows > STREAMED_ROWS ? 1 : STREAMS), PANEL_WIDTH);
    for (int64_t column = 0; column < gap; column += PANEL_WIDTH) {
        if (floats) {
            multiply_panels(tile, column, gap, rows, true, words);
        } else if (words == 4) {
            multiply_panels(tile, column, gap, rows, false, 4);
        } else {
            multiply_panels(tile, column, gap, rows, false, 2);
        }
    }
    if (tile->activation.kind != TN_ACTIVATION_IDENTITY) {
        activate(tile, rows);
    }
}

#define DEFINE_MULTIPLY(name, rows, floats)                                                        \
    static void name(const tn_tile *tile) {                                                        \
        multiply_rows(tile, rows, floats);                                                         \
    }

DEFINE_MULTIPLY(multiply_floats, 1, true)
/* The four-lane sets multiply floats faster than bytes. */
#if TN_LANES > 4
DEFINE_MULTIPLY(multiply_1, 1, false)
DEFINE_MULTIPLY(multiply_2, 2, false)
DEFINE_MULTIPLY(multiply_3, 3, false)
DEFINE_MULTIPLY(multiply_4, 4, false)
DEFINE_MULTIPLY(multiply_5, 5, false)
#endif

/* Writes the elements of one vector of words, and of their high nibbles if `high` is not null. */
TN_ALWAYS_INLINE void dequantize_words(float *rows, int64_t stride, const float *low,
                                       const float *high, tn_vf zero, tn_vf scale) {
    TN_UNROLL(8)
    for (int place = 0; place < TN_WORD_DEPTH; place++) {
        tn_vf element = nibble_in_place(tn_vf_load_bytes(low), place);
        if (high) {
            element = tn_vf_fma(nibble_in_place(tn_vf_load_bytes(high), place), tn_vf_splat(16.0F),
                                element);
        }
        tn_vf_store(rows + element_at(place) * stride,
                    tn_vf_mul(tn_vf_fma(element, place_factor(place), tn_vf_neg(zero)), scale));
    }
}

static void dequantize(float *rows, int64_t stride, int64_t columns, const float *panel,
                       const tn_block_format *format) {
    const int64_t step_floats = format->step_words * PANEL_WIDTH;
    panel_row zeros;
    fill_row(zeros, tn_block_middle(format));
    for (int64_t block = 0, k = 0; block < format->blocks; block++) {
        if (format->zero_points != TN_ZERO_POINTS_MIDDLE) {
            load_zero_points(zeros, panel, block, format);
        }
        const float *scales = panel + block * format->block_rows * PANEL_WIDTH;
        for (int64_t step = 0; step < format->block_steps; step += format->planes) {
            const float *b = scales + PANEL_WIDTH + step * step_floats;
            for (int64_t word = 0; word < format->step_words && k < format->depth;
                 word++, b += PANEL_WIDTH, k += TN_WORD_DEPTH) {
                prefetch_row(b, PREFETCH_BYTES);
                for (int64_t i = 0; i < columns; i += TN_LANES) {
                    dequantize_words(rows + k * stride + i, stride, b + i,
                                     format->planes == 2 ? b + step_floats + i : NULL,
                                     zeros[i / TN_LANES], tn_vf_load(scales + i));
                }
            }
        }
    }
}

const tn_block_tile_kernels TN_ISA_KERNELS(block_tile) = {
    .panel_width = PANEL_WIDTH,
    .stage = stage,
#if TN_LANES > 4
    .multiply_bytes = {multiply_1, multiply_2, multiply_3, multiply_4, multiply_5},
#endif
    .multiply_floats = multiply_floats,
    .dequantize = dequantize,
};
