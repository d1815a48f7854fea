#include "kernels/integer_columns.h"

#include "simd/bytes.h"

/* The largest weight of a column that is not all zeros lies between these. */
#define LEAST_WEIGHT 1e-20F
#define MOST_WEIGHT 1e15F
/* No block is scaled as if it were smaller than this share of its column's norm. */
#define LEAST_BLOCK 1e-12F
#define MOST_VECTORS 4

/* Of some rows of a vector of columns. */
typedef struct sizes {
    tn_vf largest;
    tn_vf squares;
    tn_vf fourths;
} sizes;

static tn_vf ratio_or_zero(tn_vf above, tn_vf below) {
    return tn_vf_zero_if(tn_vf_equal(below, tn_vf_zero()), tn_vf_div(above, below));
}

static tn_vf inverse_norms(const tn_float_panel *panel, int64_t column) {
    return ratio_or_zero(tn_vf_splat(1), tn_vf_load(panel->norms + column));
}

/* A vector of weights, normalized and balanced if `inverses` is given. Past the end it is zeros. */
TN_ALWAYS_INLINE tn_vf weights_at(const tn_float_panel *panel, int64_t row, int64_t column,
                                  const tn_vf *inverses) {
    if (row >= panel->blocks.depth) {
        return tn_vf_zero();
    }
    const tn_vf v = tn_vf_load(panel->weights + row * panel->width + column);
    return inverses ? tn_vf_mul(tn_vf_mul(v, *inverses), tn_vf_splat(panel->unbalance[row])) : v;
}

TN_ALWAYS_INLINE sizes measure(const tn_float_panel *panel, int64_t first, int64_t count,
                               int64_t column, const tn_vf *inverses) {
    sizes all = {0};
    for (int64_t row = first; row < first + count; row += 2) {
        const tn_vf a = weights_at(panel, row, column, inverses);
        const tn_vf b = weights_at(panel, row + 1, column, inverses);
        const tn_vf squares[] = {tn_vf_mul(a, a), tn_vf_mul(b, b)};
        all.largest = tn_vf_max(all.largest, tn_vf_max(tn_vf_abs(a), tn_vf_abs(b)));
        all.squares = tn_vf_add(all.squares, tn_vf_add(squares[0], squares[1]));
        all.fourths = tn_vf_add(
            all.fourths, tn_vf_fma(squares[0], squares[0], tn_vf_mul(squares[1], squares[1])));
    }
    return all;
}

static bool normalize(const tn_float_panel *panel, float *energy) {
    tn_vf inverses[MOST_VECTORS];
    for (int64_t column = 0; column < panel->width; column += TN_LANES) {
        const sizes all = measure(panel, 0, panel->blocks.depth, column, NULL);
        for (int lane = 0; lane < TN_LANES; lane++) {
            const float largest = all.largest[lane];
            if (__builtin_isnan(all.squares[lane]) || largest > MOST_WEIGHT ||
                (largest > 0 && largest < LEAST_WEIGHT)) {
                return false;
            }
        }
        tn_vf_store(panel->norms + column, tn_vf_max(tn_vf_sqrt(all.squares), all.largest));
        inverses[column / TN_LANES] = inverse_norms(panel, column);
    }
    for (int64_t row = 0; row < panel->blocks.depth; row++) {
        tn_vf squares = tn_vf_zero();
        for (int64_t column = 0; column < panel->width; column += TN_LANES) {
            const tn_vf v =
                tn_vf_mul(weights_at(panel, row, column, NULL), inverses[column / TN_LANES]);
            squares = tn_vf_fma(v, v, squares);
        }
        energy[row] += tn_vf_sum(squares);
    }
    return true;
}

static tn_column_risks assess(const tn_float_panel *panel) {
    const int64_t size = 2 * panel->blocks.words;
    /* Rounding adds a twelfth of the square of a step to each weight. */
    const float noise = (float)size / 12 / ((float)TN_HALF_RANGE * TN_HALF_RANGE);
    tn_column_risks risks = {0};
    for (int64_t column = 0; column < panel->width; column += TN_LANES) {
        const tn_vf inverses = inverse_norms(panel, column);
        sizes sums = {0};
        for (int64_t block = 0; block < panel->blocks.count; block++) {
            const sizes own = measure(panel, block * size, size, column, &inverses);
            sums.largest = tn_vf_fma(own.largest, own.largest, sums.largest);
            sums.squares = tn_vf_add(sums.squares, own.squares);
            sums.fourths = tn_vf_add(sums.fourths, own.fourths);
        }
        risks.concentration +=
            tn_vf_sum(ratio_or_zero(sums.fourths, tn_vf_mul(sums.squares, sums.squares)));
        risks.noise += noise * tn_vf_sum(ratio_or_zero(sums.largest, sums.squares));
    }
    return risks;
}

/* Rounds to the nearest, but never to zero from elsewhere: an infinity must meet the same signs. */
static tn_vwords round_weights(tn_vf v) {
    v = tn_vf_select(tn_vf_less(tn_vf_zero(), v), tn_vf_max(tn_vf_splat(1), v), v);
    v = tn_vf_select(tn_vf_less(v, tn_vf_zero()), tn_vf_min(tn_vf_splat(-1), v), v);
    return (tn_vwords) __builtin_convertvector(tn_vf_round(v), tn_vints);
}

static void quantize(const tn_float_panel *given, float *words) {
    const tn_float_panel panel = *given;
    const int64_t size = 2 * panel.blocks.words;
    for (int64_t block = 0; block < panel.blocks.count; block++) {
        for (int64_t column = 0; column < panel.width; column += TN_LANES) {
            const tn_vf inverses = inverse_norms(&panel, column);
            const sizes own = measure(&panel, block * size, size, column, &inverses);
            const tn_vf factor =
                tn_vf_max(tn_vf_div(tn_vf_sqrt(own.squares), tn_vf_splat(TN_BLOCK_NORM)),
                          tn_vf_div(tn_vf_max(tn_vf_splat(LEAST_BLOCK), own.largest),
                                    tn_vf_splat(TN_HALF_RANGE)));
            const tn_vf scale = tn_vf_div(tn_vf_splat(1), factor);
            float *word = words + block * (panel.blocks.words + 1) * panel.width + column;
            for (int64_t row = block * size; row < (block + 1) * size; row += 2) {
                const tn_vf low = tn_vf_mul(weights_at(&panel, row, column, &inverses), scale);
                const tn_vf high = tn_vf_mul(weights_at(&panel, row + 1, column, &inverses), scale);
                tn_vf_store(word,
                            (tn_vf)((round_weights(low) & 0xFFFFU) | round_weights(high) << 16));
                word += panel.width;
            }
            tn_vf_store(word, tn_vf_mul(factor, tn_vf_load(panel.norms + column)));
        }
    }
}

const tn_integer_columns_kernels TN_ISA_KERNELS(integer_columns) = {normalize, assess, quantize};
