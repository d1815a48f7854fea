#include "kernels/normalize.h"

#include "base/checked.h"
#include "kernels/isa/fold.h"
#include "simd/math.h"

/* y = (x - center) * scale + bias along a row. y may be x. */
TN_ALWAYS_INLINE void rescale_row(float *y, const float *x, int64_t count, float center,
                                  float scale, float bias) {
    tn_vf offset = tn_vf_splat(center);
    tn_vf factor = tn_vf_splat(scale);
    tn_vf addend = tn_vf_splat(bias);
    int64_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES) {
        tn_vf_store(y + i, tn_vf_fma(tn_vf_sub(tn_vf_load(x + i), offset), factor, addend));
    }
    if (i < count) {
        tn_vf rest = tn_vf_sub(tn_vf_load_partial(x + i, count - i), offset);
        tn_vf_store_partial(y + i, tn_vf_fma(rest, factor, addend), count - i);
    }
}

/* A NaN need not win here: it reaches every result through the sum. */
static inline float row_peak(const float *x, int64_t count) {
    tn_vf even = tn_vf_splat(-INFINITY);
    tn_vf odd = tn_vf_load_padded(x, tn_min(count, TN_LANES), even);
    int64_t i = count;
    for (; i >= 2 * (int64_t)TN_LANES; i -= 2 * (int64_t)TN_LANES) {
        even = tn_vf_max(even, tn_vf_load(x + i - TN_LANES));
        odd = tn_vf_max(odd, tn_vf_load(x + i - 2 * (int64_t)TN_LANES));
    }
    if (i > TN_LANES) {
        even = tn_vf_max(even, tn_vf_load(x + i - TN_LANES));
    }
    return tn_vf_largest(tn_vf_max(even, odd));
}

/* Stores exp(x - peak), and returns the sum. */
static inline float exponentiate_row(float *y, const float *x, int64_t count, float peak) {
    /* Long rows are summed in pieces, so that small terms are not lost. */
    const int64_t piece = 64 * (int64_t)TN_LANES;
    tn_vf offset = tn_vf_splat(peak);
    double total = 0;
    for (int64_t i = 0; i < count;) {
        int64_t end = tn_min(count, i + piece);
        tn_vf sum = tn_vf_zero();
        for (; i + TN_LANES <= end; i += TN_LANES) {
            tn_vf e = tn_vf_exp_nonpositive(tn_vf_sub(tn_vf_load(x + i), offset));
            tn_vf_store(y + i, e);
            sum = tn_vf_add(sum, e);
        }
        if (i < end) {
            tn_vf rest = tn_vf_load_padded(x + i, end - i, tn_vf_splat(-INFINITY));
            tn_vf e = tn_vf_exp_nonpositive(tn_vf_sub(rest, offset));
            tn_vf_store_partial(y + i, e, end - i);
            sum = tn_vf_add(sum, e);
            i = end;
        }
        total += tn_vf_sum(sum);
    }
    return (float)total;
}

static void softmax_row(bool logarithm, float *y, const float *x, int64_t count) {
    float peak = row_peak(x, count);
    float sum = exponentiate_row(y, x, count, peak);
    if (logarithm) {
        rescale_row(y, x, count, peak, 1.0F, -logf(sum));
    } else {
        rescale_row(y, y, count, 0.0F, 1.0F / sum, 0.0F);
    }
}

/* Neighbouring columns are walked together, a row at a time, so that reads run along memory. */
enum {
    MOST_COLUMNS = 256
};

typedef struct column_sums {
    float peaks[MOST_COLUMNS];
    float sums[MOST_COLUMNS]; /* of exp(x - peak) */
} column_sums;

/* Stores those terms too, unless y is null. */
static void exponentiate_columns(float *y, const float *x, tn_line_block lines,
                                 column_sums *found) {
    float excess[MOST_COLUMNS]; /* what rounding has added to each sum */
    tn_select_reduce_kernels()->fold(TN_FOLD_MAX, found->peaks, x, lines);
    for (int64_t j = 0; j < lines.count; j += TN_LANES) {
        tn_vf_store(found->peaks + j,
                    tn_vf_load_partial(found->peaks + j, tn_min(TN_LANES, lines.count - j)));
        tn_vf_store(found->sums + j, tn_vf_zero());
        tn_vf_store(excess + j, tn_vf_zero());
    }
    for (int64_t i = 0; i < lines.length * lines.stride; i += lines.stride) {
        for (int64_t j = 0; j < lines.count; j += TN_LANES) {
            int64_t lanes = tn_min(TN_LANES, lines.count - j);
            tn_vf v =
                lanes == TN_LANES ? tn_vf_load(x + i + j) : tn_vf_load_partial(x + i + j, lanes);
            tn_vf e = tn_vf_exp_nonpositive(tn_vf_sub(v, tn_vf_load(found->peaks + j)));
            if (y) {
                tn_vf_store_partial(y + i + j, e, lanes);
            }
            tn_vf sum = tn_vf_load(found->sums + j);
            tn_vf term = tn_vf_sub(e, tn_vf_load(excess + j));
            tn_vf next = tn_vf_add(sum, term);
            tn_vf_store(excess + j, tn_vf_sub(tn_vf_sub(next, sum), term));
            tn_vf_store(found->sums + j, next);
        }
    }
}

static void softmax_columns(bool logarithm, float *y, const float *x, tn_line_block lines) {
    column_sums found;
    exponentiate_columns(logarithm ? NULL : y, x, lines, &found);
    for (int64_t j = 0; j < lines.count; j++) {
        found.sums[j] = logarithm ? logf(found.sums[j]) : 1.0F / found.sums[j];
    }
    for (int64_t i = 0; i < lines.length * lines.stride; i += lines.stride) {
        for (int64_t j = 0; j < lines.count; j += TN_LANES) {
            int64_t lanes = tn_min(TN_LANES, lines.count - j);
            tn_vf v = tn_vf_load_partial((logarithm ? x : y) + i + j, lanes);
            tn_vf last = tn_vf_load(found.sums + j);
            v = logarithm ? tn_vf_sub(tn_vf_sub(v, tn_vf_load(found.peaks + j)), last)
                          : tn_vf_mul(v, last);
            tn_vf_store_partial(y + i + j, v, lanes);
        }
    }
}

static tn_line_block columns_from(tn_line_block lines, int64_t first) {
    return (tn_line_block){tn_min(MOST_COLUMNS, lines.count - first), lines.length, lines.stride};
}

static void softmax(bool logarithm, float *y, const float *x, tn_line_block lines) {
    if (lines.stride == 1) {
        for (int64_t i = 0; i < lines.count * lines.length; i += lines.length) {
            softmax_row(logarithm, y + i, x + i, lines.length);
        }
        return;
    }
    for (int64_t i = 0; i < lines.count; i += MOST_COLUMNS) {
        softmax_columns(logarithm, y + i, x + i, columns_from(lines, i));
    }
}

static float add_logarithm(float peak, double sum) {
    return isfinite(peak) ? (float)(peak + log(sum)) : peak;
}

static void log_sum_exp(float *y, const float *x, tn_line_block lines) {
    enum {
        PIECE = 1024
    };
    for (int64_t i = 0; lines.stride == 1 && i < lines.count; i++, x += lines.length) {
        float unused[PIECE];
        float peak = tn_fold_row(TN_FOLD_MAX, x, lines.length, 0.0F);
        double sum = 0;
        for (int64_t done = 0; done < lines.length; done += PIECE) {
            sum += exponentiate_row(unused, x + done, tn_min(PIECE, lines.length - done), peak);
        }
        y[i] = add_logarithm(peak, sum);
    }
    for (int64_t i = 0; lines.stride != 1 && i < lines.count; i += MOST_COLUMNS) {
        column_sums found;
        tn_line_block some = columns_from(lines, i);
        exponentiate_columns(NULL, x + i, some, &found);
        for (int64_t j = 0; j < some.count; j++) {
            y[i + j] = add_logarithm(found.peaks[j], found.sums[j]);
        }
    }
}

/* The sum of x - center, or of its squares. A long row is halved, to keep the error small. */
static float centered_sum(bool squares, const float *x, int64_t count, float center) {
    if (count > 8192) {
        int64_t half = count / 2;
        return centered_sum(squares, x, half, center) +
               centered_sum(squares, x + half, count - half, center);
    }
    return squares ? tn_fold_row(TN_FOLD_SUM_SQUARE, x, count, center)
                   : tn_fold_row(TN_FOLD_SUM, x, count, center);
}

TN_ALWAYS_INLINE void standardize_row(float *y, const float *x, int64_t count, const float *scale,
                                      const float *bias, tn_moments moments) {
    tn_vf offset = tn_vf_splat(moments.mean);
    tn_vf factor = tn_vf_splat(moments.inverse_deviation);
    int64_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES) {
        tn_vf v = tn_vf_mul(tn_vf_sub(tn_vf_load(x + i), offset), factor);
        tn_vf_store(
            y + i, tn_vf_fma(v, tn_vf_load(scale + i), bias ? tn_vf_load(bias + i) : tn_vf_zero()));
    }
    int64_t rest = count - i;
    if (rest > 0) {
        tn_vf v = tn_vf_mul(tn_vf_sub(tn_vf_load_partial(x + i, rest), offset), factor);
        tn_vf addend = bias ? tn_vf_load_partial(bias + i, rest) : tn_vf_zero();
        tn_vf_store_partial(y + i, tn_vf_fma(v, tn_vf_load_partial(scale + i, rest), addend), rest);
    }
}

/* Each step of a row waits for the one before it, so a step is taken for all rows at once. */
static void layer(bool uncentered, float *y, const float *x, tn_line_block rows, const float *scale,
                  const float *bias, float epsilon, tn_moments *moments) {
    int64_t length = rows.length;
    for (int64_t i = 0; i < rows.count; i++) {
        moments[i].mean =
            uncentered ? 0.0F : centered_sum(false, x + i * length, length, 0.0F) / (float)length;
    }
    for (int64_t i = 0; i < rows.count; i++) {
        float variance =
            centered_sum(true, x + i * length, length, moments[i].mean) / (float)length;
        moments[i].inverse_deviation = 1.0F / sqrtf(variance + epsilon);
    }
    for (int64_t i = 0; i < rows.count; i++) {
        standardize_row(y + i * length, x + i * length, length, scale, bias, moments[i]);
    }
}

static void affine_row(float *y, const float *x, int64_t count, const float *mean,
                       const float *scale, const float *bias) {
    int64_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES) {
        tn_vf v = tn_vf_sub(tn_vf_load(x + i), tn_vf_load(mean + i));
        tn_vf_store(y + i, tn_vf_fma(v, tn_vf_load(scale + i), tn_vf_load(bias + i)));
    }
    int64_t rest = count - i;
    if (rest > 0) {
        tn_vf v = tn_vf_sub(tn_vf_load_partial(x + i, rest), tn_vf_load_partial(mean + i, rest));
        tn_vf_store_partial(
            y + i,
            tn_vf_fma(v, tn_vf_load_partial(scale + i, rest), tn_vf_load_partial(bias + i, rest)),
            rest);
    }
}

static void affine(float *y, const float *x, tn_line_block lines, const float *mean,
                   const float *scale, const float *bias) {
    if (lines.stride == 1) {
        for (int64_t i = 0; i < lines.count * lines.length; i += lines.length) {
            affine_row(y + i, x + i, lines.length, mean, scale, bias);
        }
        return;
    }
    for (int64_t i = 0; i < lines.length; i++) {
        rescale_row(y + i * lines.stride, x + i * lines.stride, lines.count, mean[i], scale[i],
                    bias[i]);
    }
}

/* Measures `vectors` vectors of `lanes` columns each. */
TN_ALWAYS_INLINE void measure_columns(int64_t vectors, int64_t lanes, float *means, float *squares,
                                      const float *x, tn_line_block lines) {
    tn_vf centers[4] = {tn_vf_zero(), tn_vf_zero(), tn_vf_zero(), tn_vf_zero()};
    tn_vf sums[4] = {tn_vf_zero(), tn_vf_zero(), tn_vf_zero(), tn_vf_zero()};
    for (int64_t i = 0; i < lines.length * lines.stride; i += lines.stride) {
        TN_UNROLL(4)
        for (int64_t j = 0; j < vectors; j++) {
            centers[j] = tn_vf_add(centers[j], tn_vf_load_lanes(x + i + j * TN_LANES, lanes));
        }
    }
    TN_UNROLL(4)
    for (int64_t j = 0; j < vectors; j++) {
        centers[j] = tn_vf_div(centers[j], tn_vf_splat((float)lines.length));
    }
    for (int64_t i = 0; i < lines.length * lines.stride; i += lines.stride) {
        TN_UNROLL(4)
        for (int64_t j = 0; j < vectors; j++) {
            tn_vf v = tn_vf_sub(tn_vf_load_lanes(x + i + j * TN_LANES, lanes), centers[j]);
            sums[j] = tn_vf_fma(v, v, sums[j]);
        }
    }
    TN_UNROLL(4)
    for (int64_t j = 0; j < vectors; j++) {
        tn_vf_store_partial(means + j * TN_LANES, centers[j], lanes);
        tn_vf_store_partial(squares + j * TN_LANES, sums[j], lanes);
    }
}

static void measure(float *means, float *squares, const float *x, tn_line_block lines) {
    if (lines.stride == 1) {
        for (int64_t i = 0; i < lines.count; i++, x += lines.length) {
            means[i] = centered_sum(false, x, lines.length, 0.0F) / (float)lines.length;
            squares[i] = centered_sum(true, x, lines.length, means[i]);
        }
        return;
    }
    int64_t i = 0;
    for (; i + 4 * (int64_t)TN_LANES <= lines.count; i += 4 * (int64_t)TN_LANES) {
        measure_columns(4, TN_LANES, means + i, squares + i, x + i, lines);
    }
    for (; i < lines.count; i += TN_LANES) {
        measure_columns(1, tn_min(TN_LANES, lines.count - i), means + i, squares + i, x + i, lines);
    }
}

const tn_normalize_kernels TN_ISA_KERNELS(normalize) = {softmax, layer, affine, measure,
                                                        log_sum_exp};
