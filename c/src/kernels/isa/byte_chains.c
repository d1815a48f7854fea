/* The limits under which AVX2's 16-bit sums of byte products are exact; see kernels/byte_tile.h. */
#include "kernels/byte_tile.h"

#if defined(TN_SIMD_AVX2)

#include "simd/bytes.h"

#define PANEL_WIDTH 16
#define UNIT_QUADS (TN_BYTE_ROW_UNIT / 4)
/* Its chains are one unit long. The units of a longer chain each get an equal share of its range.
 */
#define UNIT_LEVEL 3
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
    TN_UNROLL(16)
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
    const int own = (int)tn_min(level, UNIT_LEVEL);
    const int64_t length = 1 << own;
    const uint32_t range = INT16_MAX >> (level - own);
    for (int64_t first = 0; first < UNIT_QUADS; first += length) {
        uint16_t sums[2] = {0};
        uint16_t squares[2] = {0};
        find_largest(largest->sums[(UNIT_QUADS + first) >> own], sums);
        find_largest(largest->squares[(UNIT_QUADS + first) >> own], squares);
        for (int half = 0; half < 2; half++) {
            const uint32_t byte =
                (uint32_t)tn_min(range / (uint32_t)tn_max(sums[half], 1), UINT8_MAX);
            const uint32_t norm = range * range / (8 * (squares[half] + 1U));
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

/* What marking does about the base. */
typedef enum shifting {
    UNSHIFTED, /* it is 0, as after a Relu */
    ON_LOAD,
    IN_PLACE /* it is taken from the bytes, which may wrap */
} shifting;

/* Gives a bit for each byte of a unit that has an excess. */
TN_ALWAYS_INLINE uint32_t mark_unit(uint8_t *unit, const tn_byte_limits *limits, __m256i base,
                                    int level, shifting how) {
    const __m256i x = load(unit);
    const __m256i above = how == UNSHIFTED ? x : _mm256_subs_epu8(x, base);
    const __m256i shifted = how == UNSHIFTED ? x : _mm256_sub_epi8(x, base);
    const __m256i halves =
        _mm256_min_epu8(_mm256_avg_epu8(above, _mm256_setzero_si256()), _mm256_set1_epi8(INT8_MAX));
    __m256i norms = _mm256_maddubs_epi16(above, halves);
    norms = level > 0 ? _mm256_adds_epi16(norms, _mm256_shuffle_epi32(norms, 0xB1)) : norms;
    norms = level > 1 ? _mm256_adds_epi16(norms, _mm256_shuffle_epi32(norms, 0x4E)) : norms;
    norms =
        level > 2 ? _mm256_adds_epi16(norms, _mm256_permute2x128_si256(norms, norms, 1)) : norms;
    const __m256i safe = _mm256_cmpgt_epi16(load(limits->half_squares), norms);
    const __m256i clipped = _mm256_min_epu8(above, _mm256_or_si256(safe, load(limits->bytes)));
    if (how == IN_PLACE) {
        _mm256_storeu_si256((void *)unit, shifted);
    }
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(clipped, shifted));
}

/* It has no branch on the data, which lets many units be under way at once. */
TN_ALWAYS_INLINE void mark_at_level(tn_byte_rows rows, int level, shifting how) {
    const __m256i base = _mm256_set1_epi8((char)rows.base);
    const int64_t last = (rows.depth - 1) / TN_BYTE_ROW_UNIT;
    const uint32_t inside = UINT32_MAX >> (-rows.depth & (TN_BYTE_ROW_UNIT - 1));
    uint32_t *marks = rows.marks;
    for (int64_t i = 0; i < rows.count; i++) {
        uint8_t *unit = rows.first + i * rows.stride;
        for (int64_t k = 0; k < last; k++, unit += TN_BYTE_ROW_UNIT) {
            *marks++ = mark_unit(unit, &rows.limits[k], base, level, how);
        }
        *marks++ = mark_unit(unit, &rows.limits[last], base, level, how) & inside;
    }
}

/* Fills rows->marks, and zeros up to a whole vector. Gives the number of units. */
TN_ALWAYS_INLINE int64_t mark(const tn_byte_rows *rows, shifting how) {
    TN_UNROLL(4)
    for (int level = 0; level <= UNIT_LEVEL; level++) {
        if (tn_min(rows->level, UNIT_LEVEL) == level) {
            mark_at_level(*rows, level, how);
        }
    }
    const int64_t units = rows->count * tn_ceil_div(rows->depth, TN_BYTE_ROW_UNIT);
    memset(rows->marks + units, 0, TN_LANES * sizeof *rows->marks);
    return units;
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

static int64_t count_excess(const tn_byte_rows *rows) {
    int64_t count = 0;
    for (int64_t i = mark(rows, ON_LOAD); i-- > 0;) {
        count += __builtin_popcount(rows->marks[i]);
    }
    return count;
}

/* Clips the marked bytes of a unit that has been shifted, and lists what they lose. */
static tn_byte_excess *clip_unit(const tn_byte_rows *rows, uint32_t row, uint32_t unit,
                                 uint32_t marks, tn_byte_excess *excess) {
    uint8_t *bytes = rows->first + row * rows->stride;
    for (; marks; marks &= marks - 1) {
        const uint32_t lane = (uint32_t)__builtin_ctz(marks);
        const uint32_t position = unit * TN_BYTE_ROW_UNIT + lane;
        const int32_t above = (uint8_t)(bytes[position] + rows->base) - rows->base;
        bytes[position] = rows->limits[unit].bytes[lane] & (uint8_t)~(above >> 31);
        *excess++ = (tn_byte_excess){row, position, above - bytes[position]};
    }
    return excess;
}

static int64_t clip(const tn_byte_rows *given, tn_byte_excess *excess, int64_t most) {
    const tn_byte_rows rows = *given;
    const int64_t units = rows.base ? mark(&rows, IN_PLACE) : mark(&rows, UNSHIFTED);
    const uint32_t row_units = (uint32_t)tn_ceil_div(rows.depth, TN_BYTE_ROW_UNIT);
    tn_byte_excess *next = excess;
    for (uint32_t first = 0; first < units; first += TN_LANES) {
        const __m256i clean = _mm256_cmpeq_epi32(load(rows.marks + first), _mm256_setzero_si256());
        uint32_t marked = (uint32_t)_mm256_movemask_ps((__m256)clean) ^ UINT8_MAX;
        for (; marked && next - excess <= most; marked &= marked - 1) {
            const uint32_t at = first + (uint32_t)__builtin_ctz(marked);
            next = clip_unit(&rows, at / row_units, at % row_units, rows.marks[at], next);
        }
    }
    return next - excess;
}

TN_ALWAYS_INLINE void add_product(int32_t *sums, __m256i size, __m256i sign, const int8_t *words) {
    __m256i product = _mm256_madd_epi16(_mm256_maddubs_epi16(size, load(words)), sign);
    _mm256_storeu_si256((void *)sums, _mm256_add_epi32(product, load(sums)));
}

static void add_excess(const tn_byte_tile *tile, int32_t *sums, tn_byte_excess excess) {
    const int64_t columns = tile->columns;
    const int64_t quads = tile->quads;
    const int8_t *b = tile->b;
    const int64_t quad = excess.position / 4;
    /* A quad of zeros but for one byte, whose product fits 16 bits. */
    const __m256i size = _mm256_set1_epi32(
        (int32_t)((uint32_t)__builtin_abs(excess.amount) << (excess.position % 4 * 8)));
    const __m256i sign = _mm256_set1_epi16((int16_t)(excess.amount >> 31 | 1));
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

const tn_byte_chain_kernels tn_byte_chain_kernels_avx2 = {
    find_limits, least, count_excess, clip, tn_multiply_byte_chains, add_excess};

#endif
