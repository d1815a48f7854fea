#include "kernels/integer_product.h"

#include "kernels/integer_tile.h"

#include <math.h>
#include <string.h>

#define MAX_PANEL_WIDTH 64

/* The largest weight of a column that is not all zeros lies between these. */
#define LEAST_WEIGHT 1e-20F
#define MOST_WEIGHT 1e15F
#define LEAST_BALANCE 1e-12F
/* No block is scaled as if it were smaller than this share of its column's norm. */
#define LEAST_BLOCK 1e-12F
/* On average a column's energy is spread over at least this many rows. */
#define LEAST_SPREAD 8

double tn_quantizing_gain(int64_t rows, int64_t columns) {
    /* What the products save must pay for converting each element of the left side and of the
     * result, and for scaling each row. A panel's part costs as much as the whole. */
    if (rows <= 8 || (double)(rows - 8) * (double)(tn_round_up(columns, 16) - 17) < 900) {
        return 1;
    }
    if (tn_cpu_isa() == TN_ISA_AVX512 && tn_cpu_has_vnni()) {
        return 1.8;
    }
    return tn_cpu_isa() == TN_ISA_AVX2 ? 1.4 : 1;
}

int64_t tn_quantized_size(int64_t rows, int64_t columns) {
    return tn_balance_words(rows) +
           tn_packed_size(tn_quantized_words(tn_cut_blocks(rows)), columns);
}

/* The width of the panel that starts at `column`. */
static int64_t panel_width(int64_t columns, int64_t column) {
    const tn_integer_tile_kernels *kernels = tn_usable_integer_tile_kernels();
    return tn_min(kernels->panel_width, tn_round_up(columns - column, kernels->lanes));
}

/* Each of these loops runs along a panel's rows with a sum per column, which compilers vectorize.
 */
static void measure_columns(const float *restrict panel, int64_t rows, int64_t width,
                            float *restrict largest, float *restrict squares) {
    memset(largest, 0, (size_t)width * sizeof(float));
    memset(squares, 0, (size_t)width * sizeof(float));
    for (int64_t k = 0; k < rows; k++, panel += width) {
        for (int64_t n = 0; n < width; n++) {
            float size = fabsf(panel[n]);
            largest[n] = size > largest[n] ? size : largest[n];
            squares[n] += size * size;
        }
    }
}

/* Divides each column by its L2 norm, which goes in `norms`, and adds the squares to `energy`. */
static bool normalize_panel(float *restrict panel, int64_t rows, int64_t width,
                            float *restrict norms, float *restrict energy) {
    float largest[MAX_PANEL_WIDTH];
    float inverse[MAX_PANEL_WIDTH] = {0};
    measure_columns(panel, rows, width, largest, norms);
    for (int64_t n = 0; n < width; n++) {
        if (isnan(norms[n]) || largest[n] > MOST_WEIGHT ||
            (largest[n] > 0 && largest[n] < LEAST_WEIGHT)) {
            return false;
        }
        norms[n] = fmaxf(sqrtf(norms[n]), largest[n]);
        inverse[n] = norms[n] > 0 ? 1 / norms[n] : 0;
    }
    for (int64_t k = 0; k < rows; k++, panel += width) {
        float squares[4] = {0};
        for (int64_t n = 0; n < width; n += 4) {
            for (int lane = 0; lane < 4; lane++) {
                panel[n + lane] *= inverse[n + lane];
                squares[lane] += panel[n + lane] * panel[n + lane];
            }
        }
        energy[k] += (squares[0] + squares[1]) + (squares[2] + squares[3]);
    }
    return true;
}

/* Divides each row by its balance. Gives the sum, over the columns, of one over their spread. */
static float balance_panel(float *restrict panel, int64_t rows, int64_t width,
                           const float *restrict balance) {
    float squares[MAX_PANEL_WIDTH] = {0};
    float fourths[MAX_PANEL_WIDTH] = {0};
    for (int64_t k = 0; k < rows; k++, panel += width) {
        float inverse = 1 / balance[k];
        for (int64_t n = 0; n < width; n++) {
            panel[n] *= inverse;
            float square = panel[n] * panel[n];
            squares[n] += square;
            fourths[n] += square * square;
        }
    }
    float concentration = 0;
    for (int64_t n = 0; n < width; n++) {
        concentration += squares[n] > 0 ? fourths[n] / (squares[n] * squares[n]) : 0;
    }
    return concentration;
}

/* Rounds to the nearest, but never to zero from elsewhere: an infinity must meet the same signs. */
static inline uint32_t to_int16(float value) {
    int32_t rounded = (int32_t)(value + (value < 0 ? -0.5F : 0.5F));
    return (uint32_t)(rounded + (rounded == 0) * ((value > 0) - (value < 0))) & 0xFFFF;
}

/* `count` rows of a panel become `words` rows of words, and one of factors. */
static void quantize_block(float *restrict out, const float *restrict block, int64_t count,
                           int64_t words, int64_t width, const float *norms) {
    static const float zeros[MAX_PANEL_WIDTH] = {0};
    float largest[MAX_PANEL_WIDTH];
    float scales[MAX_PANEL_WIDTH];
    measure_columns(block, count, width, largest, scales);
    for (int64_t n = 0; n < width; n++) {
        float factor = fmaxf(sqrtf(scales[n]) / TN_BLOCK_NORM, largest[n] / TN_HALF_RANGE);
        factor = fmaxf(factor, LEAST_BLOCK / TN_HALF_RANGE);
        out[words * width + n] = factor * norms[n];
        scales[n] = 1 / factor;
    }
    uint32_t pairs[MAX_PANEL_WIDTH] = {0};
    for (int64_t k = 0; k < 2 * words; k += 2, out += width) {
        const float *low = k < count ? block + k * width : zeros;
        const float *high = k + 1 < count ? block + (k + 1) * width : zeros;
        for (int64_t n = 0; n < width; n++) {
            pairs[n] = to_int16(low[n] * scales[n]) | to_int16(high[n] * scales[n]) << 16;
        }
        memcpy(out, pairs, (size_t)width * sizeof(float));
    }
}

bool tn_quantize_matrix(float *quantized, float *packed, int64_t rows, int64_t columns) {
    tn_blocks blocks = tn_cut_blocks(rows);
    int64_t words = tn_quantized_words(blocks);
    float *balance = quantized;
    float *panels = quantized + tn_balance_words(rows);
    memset(balance, 0, (size_t)tn_balance_words(rows) * sizeof(float));
    /* Until a panel is quantized, its place holds its columns' norms. */
    for (int64_t column = 0, width = 0; column < columns; column += width) {
        width = panel_width(columns, column);
        if (!normalize_panel(packed + column * rows, rows, width, panels + column * words,
                             balance)) {
            return false;
        }
    }
    for (int64_t k = 0; k < rows; k++) {
        balance[k] = fmaxf(sqrtf(balance[k]), LEAST_BALANCE);
    }
    float concentration = 0;
    for (int64_t column = 0, width = 0; column < columns; column += width) {
        width = panel_width(columns, column);
        float *panel = packed + column * rows;
        float *out = panels + column * words;
        float norms[MAX_PANEL_WIDTH];
        memcpy(norms, out, (size_t)width * sizeof(float));
        concentration += balance_panel(panel, rows, width, balance);
        for (int64_t block = 0; block < blocks.count; block++) {
            int64_t first = tn_min(block * 2 * blocks.words, rows);
            quantize_block(out + block * (blocks.words + 1) * width, panel + first * width,
                           tn_min(2 * blocks.words, rows - first), blocks.words, width, norms);
        }
    }
    return concentration * fminf(LEAST_SPREAD, (float)rows / 6) <= (float)columns;
}

void tn_multiply_row_slowly(const float *a, const float *quantized, int64_t rows, int64_t columns,
                            int64_t first, int64_t count, float *sums) {
    tn_blocks blocks = tn_cut_blocks(rows);
    const float *panels = quantized + tn_balance_words(rows);
    for (int64_t n = first; n < first + count; n++) {
        int64_t start = n - n % tn_usable_integer_tile_kernels()->panel_width;
        int64_t width = panel_width(columns, start);
        const float *word = panels + start * tn_quantized_words(blocks) + (n - start);
        double total = 0;
        for (int64_t block = 0, k = 0; block < blocks.count; block++, word += width) {
            double sum = 0;
            for (int64_t i = 0; i < blocks.words; i++, word += width) {
                int16_t pair[2];
                memcpy(pair, word, sizeof pair);
                for (int half = 0; half < 2 && k < rows; half++, k++) {
                    sum += (double)a[k] * quantized[k] * pair[half];
                }
            }
            total += sum * *word;
        }
        sums[n - first] = (float)total;
    }
}

int64_t tn_integer_packed_size(int64_t rows, int64_t columns) {
    return tn_ceil_div(rows, 2) * tn_round_up(columns, tn_usable_integer_tile_kernels()->lanes);
}
