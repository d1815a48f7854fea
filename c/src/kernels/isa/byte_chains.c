/* The limits under which AVX2's 16-bit sums of byte products are exact; see kernels/byte_tile.h. */
#include "kernels/byte_tile.h"

#if defined(TN_SIMD_AVX2)

#include "simd/bytes.h"

#define PANEL_WIDTH 16
#define UNIT_QUADS (TN_BYTE_ROW_UNIT / 4)

static __m256i load(const void *source) {
    return _mm256_loadu_si256(source);
}

/* For one vector of columns and one unit of the depth: raises each chain's `largest` to the sum of
 * its positive weights, and to that of its negative ones. Level i's chains start at UNIT_QUADS >> i.
 * Each word holds two chains, one of its first pair of bytes and one of its second. */
static void measure_unit(__m256i largest[2 * UNIT_QUADS], const int8_t *words, int64_t stride,
                         int64_t quads) {
    const __m256i ones = _mm256_set1_epi8(1);
    const __m256i zero = _mm256_setzero_si256();
    __m256i positive[2 * UNIT_QUADS];
    __m256i negative[2 * UNIT_QUADS];
#pragma GCC unroll 16
    for (int64_t i = 2 * UNIT_QUADS - 1; i > 0; i--) {
        if (i >= UNIT_QUADS) {
            __m256i w = i - UNIT_QUADS < quads ? load(words + (i - UNIT_QUADS) * stride) : zero;
            positive[i] = _mm256_maddubs_epi16(ones, _mm256_max_epi8(w, zero));
            negative[i] = _mm256_sub_epi16(positive[i], _mm256_maddubs_epi16(ones, w));
        } else {
            positive[i] = _mm256_add_epi16(positive[2 * i], positive[2 * i + 1]);
            negative[i] = _mm256_add_epi16(negative[2 * i], negative[2 * i + 1]);
        }
        largest[i] = _mm256_max_epi16(largest[i], _mm256_max_epi16(positive[i], negative[i]));
    }
}

/* The limits of a quad's four positions. */
static uint32_t limits_under(__m256i largest) {
    __m128i v = _mm_max_epi16(_mm256_castsi256_si128(largest), _mm256_extracti128_si256(largest, 1));
    v = _mm_max_epi16(v, _mm_shuffle_epi32(v, 0x4E));
    uint32_t sums = (uint32_t)_mm_cvtsi128_si32(_mm_max_epi16(v, _mm_shuffle_epi32(v, 0xB1)));
    uint32_t first = INT16_MAX / (uint32_t)tn_max(sums & 0xFFFF, 128);
    uint32_t second = INT16_MAX / (uint32_t)tn_max(sums >> 16, 128);
    return first * 0x0101U + second * 0x01010000U;
}

static void find_limits(tn_byte_header *header, const int8_t *panels, int64_t depth,
                        int64_t columns) {
    const int64_t quads = tn_ceil_div(depth, 4);
    const int64_t stride = tn_round_up(depth, TN_BYTE_ROW_UNIT);
    for (int64_t quad = 0; quad < quads; quad += UNIT_QUADS) {
        __m256i largest[2 * UNIT_QUADS] = {0};
        for (int64_t column = 0; column < columns; column += TN_LANES) {
            int64_t first = column - column % PANEL_WIDTH;
            int64_t width = tn_min(PANEL_WIDTH, columns - first);
            measure_unit(largest, panels + (first * quads + quad * width + column - first) * 4,
                         width * 4, quads - quad);
        }
        for (int level = 0; level < TN_CHAIN_LEVELS; level++) {
            uint32_t limits = 0;
            for (int i = 0; i < UNIT_QUADS; i++) {
                limits = i % (1 << level) ? limits : limits_under(largest[(UNIT_QUADS + i) >> level]);
                memcpy(header->limits + level * stride + (quad + i) * 4, &limits, sizeof limits);
            }
        }
    }
    for (int level = 0; level < TN_CHAIN_LEVELS; level++) {
        int64_t sum = 0;
        for (int64_t i = 0; i < depth; i++) {
            sum += header->limits[level * stride + i];
        }
        header->mean_limits[level] = (int32_t)(sum / tn_max(depth, 1));
    }
}

/* Clips the unit of a row that starts at `at`. Gives a bit for each byte that has an excess. */
TN_ALWAYS_INLINE uint32_t clip_unit(tn_byte_window window, __m256i x, int64_t at,
                                    __m256i *clipped) {
    const __m256i base = _mm256_set1_epi8((char)window.base);
    *clipped = _mm256_min_epu8(_mm256_subs_epu8(x, base), load(window.limits + at));
    uint32_t changed =
        ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_add_epi8(*clipped, base), x));
    int64_t left = window.depth - at;
    return left < TN_BYTE_ROW_UNIT ? changed & ((1U << left) - 1) : changed;
}

static int64_t count_excess(const tn_byte_window *window, const uint8_t *row) {
    int64_t count = 0;
    for (int64_t at = 0; at < window->depth; at += TN_BYTE_ROW_UNIT) {
        __m256i clipped;
        count += __builtin_popcount(clip_unit(*window, load(row + at), at, &clipped));
    }
    return count;
}

static tn_byte_excess *clip(const tn_byte_window *given, uint8_t *row, tn_byte_excess *excess) {
    const tn_byte_window window = *given;
    for (int64_t at = 0; at < window.depth; at += TN_BYTE_ROW_UNIT) {
        __m256i clipped;
        uint32_t changed = clip_unit(window, load(row + at), at, &clipped);
        for (; changed; changed &= changed - 1) {
            int64_t position = at + __builtin_ctz(changed);
            int32_t above = row[position] - window.base;
            *excess++ = (tn_byte_excess){(int32_t)position,
                                         above < 0 ? above : above - window.limits[position]};
        }
        _mm256_storeu_si256((void *)(row + at), clipped);
    }
    return excess;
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

const tn_byte_chain_kernels tn_byte_chain_kernels_avx2 = {find_limits, count_excess, clip,
                                                          add_excess};

#endif
