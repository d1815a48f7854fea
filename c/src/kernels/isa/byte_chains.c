/* The limits under which AVX2's 16-bit sums of byte products are exact; see kernels/byte_tile.h. */
#include "kernels/byte_tile.h"

#if defined(TN_SIMD_AVX2)

#include "simd/bytes.h"

#define PANEL_WIDTH 16
#define UNIT_QUADS (TN_BYTE_ROW_UNIT / 4)
/* Half squares are rounded up, but for that of 255, which this keeps from passing. */
#define MOST_HALF_SQUARES ((int64_t)UINT8_MAX * INT8_MAX)

static __m256i load(const void *source) {
    return _mm256_loadu_si256(source);
}

/* Of the positive weights of each chain in one unit of the depth, and of its negative ones: the
 * magnitude of their sum, and a quarter of the sum of their squares. Level i's chains start at
 * UNIT_QUADS >> i. Each word holds two chains, one of its first pair of bytes and one of its
 * second. */
typedef struct measures {
    __m256i sums[2 * UNIT_QUADS];
    __m256i squares[2 * UNIT_QUADS];
} measures;

/* Raises `largest` by the weights of one sign, for one vector of columns. */
TN_ALWAYS_INLINE void measure_unit(measures *largest, const int8_t *words, int64_t stride,
                                   int64_t quads, bool negative) {
    const __m256i zero = _mm256_setzero_si256();
    measures own;
#pragma GCC unroll 16
    for (int64_t i = 2 * UNIT_QUADS - 1; i > 0; i--) {
        if (i >= UNIT_QUADS) {
            __m256i w = i - UNIT_QUADS < quads ? load(words + (i - UNIT_QUADS) * stride) : zero;
            w = negative ? _mm256_min_epi8(w, zero) : _mm256_max_epi8(w, zero);
            const __m256i size = _mm256_abs_epi8(w);
            const __m256i squares = _mm256_abs_epi16(_mm256_maddubs_epi16(size, w));
            own.sums[i] = _mm256_maddubs_epi16(size, _mm256_set1_epi8(1));
            own.squares[i] = _mm256_avg_epu16(_mm256_avg_epu16(squares, zero), zero);
        } else {
            own.sums[i] = _mm256_add_epi16(own.sums[2 * i], own.sums[2 * i + 1]);
            own.squares[i] = _mm256_adds_epu16(own.squares[2 * i], own.squares[2 * i + 1]);
        }
        largest->sums[i] = _mm256_max_epu16(largest->sums[i], own.sums[i]);
        largest->squares[i] = _mm256_max_epu16(largest->squares[i], own.squares[i]);
    }
}

/* Over the columns, for each half of a word. */
static void find_largest(__m256i columns, uint16_t largest[2]) {
    __m128i v =
        _mm_max_epu16(_mm256_castsi256_si128(columns), _mm256_extracti128_si256(columns, 1));
    v = _mm_max_epu16(v, _mm_shuffle_epi32(v, 0x4E));
    _mm_storeu_si32(largest, _mm_max_epu16(v, _mm_shuffle_epi32(v, 0xB1)));
}

/* No byte of a is negative, so a sum is at most the largest byte times the sum of the positive
 * weights and, by the Cauchy-Schwarz inequality, at most the product of the two norms. */
static void set_limits(tn_byte_limits *limits, const measures *largest, int level) {
    const int64_t length = 1 << level;
    for (int64_t first = 0; first < UNIT_QUADS; first += length) {
        uint16_t sums[2] = {0};
        uint16_t squares[2] = {0};
        find_largest(largest->sums[(UNIT_QUADS + first) >> level], sums);
        find_largest(largest->squares[(UNIT_QUADS + first) >> level], squares);
        for (int half = 0; half < 2; half++) {
            const uint32_t byte = INT16_MAX / (uint32_t)tn_max(sums[half], 128);
            const uint32_t norm = (uint32_t)INT16_MAX * INT16_MAX / (8 * (squares[half] + 1U));
            for (int64_t pair = 2 * first + half; pair < 2 * (first + length); pair += 2) {
                limits->bytes[2 * pair] = limits->bytes[2 * pair + 1] = (uint8_t)byte;
                limits->half_squares[pair] = (int16_t)tn_min(norm, MOST_HALF_SQUARES);
            }
        }
    }
}

static void find_limits(tn_byte_header *header, const int8_t *panels, int64_t depth,
                        int64_t columns) {
    const int64_t quads = tn_byte_quads(depth);
    const int64_t units = tn_ceil_div(depth, TN_BYTE_ROW_UNIT);
    int64_t totals[TN_CHAIN_LEVELS] = {0};
    for (int64_t unit = 0; unit < units; unit++) {
        const int64_t quad = unit * UNIT_QUADS;
        measures largest = {0};
        for (int64_t column = 0; column < columns; column += TN_LANES) {
            const int64_t first = column - column % PANEL_WIDTH;
            const int64_t width = tn_min(PANEL_WIDTH, columns - first);
            const int8_t *words = panels + (first * quads + quad * width + column - first) * 4;
            measure_unit(&largest, words, width * 4, quads - quad, false);
            measure_unit(&largest, words, width * 4, quads - quad, true);
        }
        for (int level = 0; level < TN_CHAIN_LEVELS; level++) {
            tn_byte_limits *limits = &header->limits[level * units + unit];
            set_limits(limits, &largest, level);
            for (int64_t i = 0; i < tn_min(TN_BYTE_ROW_UNIT, depth - quad * 4); i++) {
                totals[level] += limits->bytes[i];
            }
        }
    }
    for (int level = 0; level < TN_CHAIN_LEVELS; level++) {
        header->mean_limits[level] = (int32_t)(totals[level] / tn_max(depth, 1));
    }
}

/* Clips the unit of a row that starts at `at`. Gives a bit for each byte that has an excess. */
TN_ALWAYS_INLINE uint32_t clip_unit(const tn_byte_rows *rows, int level, const uint8_t *row,
                                    int64_t at, __m256i *clipped) {
    const tn_byte_limits *limits = &rows->limits[(uint64_t)at / TN_BYTE_ROW_UNIT];
    const __m256i base = _mm256_set1_epi8((char)rows->base);
    const __m256i x = load(row + at);
    const __m256i above = _mm256_subs_epu8(x, base);
    const __m256i halves =
        _mm256_min_epu8(_mm256_avg_epu8(above, _mm256_setzero_si256()), _mm256_set1_epi8(INT8_MAX));
    __m256i norms = _mm256_maddubs_epi16(above, halves);
    norms = level > 0 ? _mm256_adds_epi16(norms, _mm256_shuffle_epi32(norms, 0xB1)) : norms;
    norms = level > 1 ? _mm256_adds_epi16(norms, _mm256_shuffle_epi32(norms, 0x4E)) : norms;
    norms =
        level > 2 ? _mm256_adds_epi16(norms, _mm256_permute2x128_si256(norms, norms, 1)) : norms;
    const __m256i safe = _mm256_cmpgt_epi16(load(limits->half_squares), norms);
    *clipped = _mm256_min_epu8(above, _mm256_or_si256(safe, load(limits->bytes)));
    const uint32_t changed =
        ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_add_epi8(*clipped, base), x));
    const int64_t left = rows->depth - at;
    return left < TN_BYTE_ROW_UNIT ? changed & ((1U << left) - 1) : changed;
}

static uint8_t least(const tn_byte_rows *rows) {
    uint8_t found = UINT8_MAX;
    for (int64_t row = 0; row < rows->count; row++) {
        const uint8_t *bytes = rows->first + row * rows->stride;
        for (int64_t i = 0; i < rows->depth; i++) {
            found = bytes[i] < found ? bytes[i] : found;
        }
    }
    return found;
}

static int64_t count_excess(const tn_byte_rows *given) {
    const tn_byte_rows rows = *given;
    int64_t count = 0;
    for (int64_t row = 0; row < rows.count; row++) {
        for (int64_t at = 0; at < rows.depth; at += TN_BYTE_ROW_UNIT) {
            __m256i clipped;
            count += __builtin_popcount(
                clip_unit(&rows, rows.level, rows.first + row * rows.stride, at, &clipped));
        }
    }
    return count;
}

TN_ALWAYS_INLINE bool clip_at_level(tn_byte_rows rows, int level, tn_byte_excess *excess,
                                    int32_t *starts, int64_t most) {
    int64_t count = 0;
    starts[0] = 0;
    for (int64_t i = 0; i < rows.count && count <= most; i++) {
        uint8_t *row = rows.first + i * rows.stride;
        for (int64_t at = 0; at < rows.depth; at += TN_BYTE_ROW_UNIT) {
            __m256i clipped;
            uint32_t changed = clip_unit(&rows, level, row, at, &clipped);
            for (; changed; changed &= changed - 1) {
                const int lane = __builtin_ctz(changed);
                const int32_t above = row[at + lane] - rows.base;
                const int32_t limit = rows.limits[(uint64_t)at / TN_BYTE_ROW_UNIT].bytes[lane];
                excess[count++] =
                    (tn_byte_excess){(int32_t)(at + lane), above - (limit & ~(above >> 31))};
            }
            _mm256_storeu_si256((void *)(row + at), clipped);
        }
        starts[i + 1] = (int32_t)count;
    }
    return count <= most;
}

static bool clip(const tn_byte_rows *rows, tn_byte_excess *excess, int32_t *starts, int64_t most) {
    switch (rows->level) {
    case 0:
        return clip_at_level(*rows, 0, excess, starts, most);
    case 1:
        return clip_at_level(*rows, 1, excess, starts, most);
    case 2:
        return clip_at_level(*rows, 2, excess, starts, most);
    default:
        return clip_at_level(*rows, 3, excess, starts, most);
    }
}

TN_ALWAYS_INLINE void add_product(int32_t *sums, __m256i size, __m256i sign, const int8_t *words) {
    __m256i product = _mm256_madd_epi16(_mm256_maddubs_epi16(size, load(words)), sign);
    _mm256_storeu_si256((void *)sums, _mm256_add_epi32(product, load(sums)));
}

static void add_excess(const tn_byte_tile *tile, int32_t *sums, const tn_byte_excess *excess,
                       int64_t count) {
    const int64_t columns = tile->columns;
    const int64_t quads = tile->quads;
    const int8_t *b = tile->b;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t position = (uint32_t)excess[i].position;
        const int32_t amount = excess[i].amount;
        const int64_t quad = position / 4;
        /* A quad of zeros but for one byte, whose product fits 16 bits. */
        const __m256i size =
            _mm256_set1_epi32((int32_t)((uint32_t)__builtin_abs(amount) << (position % 4 * 8)));
        const __m256i sign = _mm256_set1_epi16((int16_t)(amount >> 31 | 1));
        int64_t column = 0;
        for (; column + PANEL_WIDTH <= columns; column += PANEL_WIDTH) {
            const int8_t *words = b + (column * quads + quad * PANEL_WIDTH) * 4;
            add_product(sums + column, size, sign, words);
            add_product(sums + column + TN_LANES, size, sign, words + sizeof size);
        }
        if (column < columns) {
            add_product(sums + column, size, sign, b + (column * quads + quad * TN_LANES) * 4);
        }
    }
}

const tn_byte_chain_kernels tn_byte_chain_kernels_avx2 = {
    find_limits, least, count_excess, clip, tn_multiply_byte_chains, add_excess};

#endif
