#include "kernels/flash_steps.h"

#include "base/checked.h"
#include "simd/fold.h"
#include "simd/math.h"

#include <math.h>

#define STRIP_VECTORS (64 / TN_LANES < 8 ? 64 / TN_LANES : 8)

/* Up to one vector of scores. The last key stands in for any that are missing. */
TN_ALWAYS_INLINE tn_vf score_keys(const float *query, const float *first, int64_t count,
                                  const tn_chunk *keys) {
    tn_vf sums[TN_LANES];
    TN_UNROLL(16)
    for (int i = 0; i < TN_LANES; i++) {
        sums[i] = tn_vf_zero();
    }
    int64_t k = 0;
    for (; k + TN_LANES <= keys->size; k += TN_LANES) {
        tn_vf q = tn_vf_load(query + k);
        TN_UNROLL(16)
        for (int i = 0; i < TN_LANES; i++) {
            sums[i] =
                tn_vf_fma(q, tn_vf_load(first + tn_min(i, count - 1) * keys->stride + k), sums[i]);
        }
    }
    return tn_vf_fold_each(sums, tn_vf_add);
}

static void score(float *scores, const float *query, const tn_chunk *keys) {
    int64_t i = 0;
    for (; i + TN_LANES <= keys->count; i += TN_LANES) {
        tn_vf_store(scores + i, score_keys(query, keys->rows + i * keys->stride, TN_LANES, keys));
    }
    if (i < keys->count) {
        tn_vf_store(scores + i,
                    score_keys(query, keys->rows + i * keys->stride, keys->count - i, keys));
    }
    for (int64_t k = keys->size - keys->size % TN_LANES; k < keys->size; k++) {
        for (i = 0; i < keys->count; i++) {
            scores[i] += query[k] * keys->rows[i * keys->stride + k];
        }
    }
}

/* Applies the cap and the bias, and hides the keys out of sight, up to a whole vector. */
static void adjust_scores(const tn_score_row *row) {
    for (int64_t i = 0; i < row->count && (row->softcap > 0 || row->bias); i += TN_LANES) {
        tn_vf x = tn_vf_load(row->scores + i);
        if (row->softcap > 0) {
            tn_vf cap = tn_vf_splat(row->softcap);
            x = tn_vf_mul(tn_vf_tanh(tn_vf_div(x, cap)), cap);
        }
        tn_vf_store(row->scores + i, row->bias ? tn_vf_add(x, tn_vf_load(row->bias + i)) : x);
    }
    for (int64_t i = 0; i < row->begin; i++) {
        row->scores[i] = -INFINITY;
    }
    for (int64_t i = row->end; i < tn_round_up(row->count, TN_LANES); i++) {
        row->scores[i] = -INFINITY;
    }
}

static void weigh(const tn_score_row *row, float *sum, int64_t size) {
    tn_running_softmax *softmax = (tn_running_softmax *)(sum + size);
    float *scores = row->scores;
    const int64_t count = row->count;
    adjust_scores(row);
    tn_vf old_peak = tn_vf_splat(softmax->peak);
    tn_vf peaks[2] = {old_peak, old_peak};
    for (int64_t i = 0; i < count; i += 2 * (int64_t)TN_LANES) {
        peaks[0] = tn_vf_max(peaks[0], tn_vf_load(scores + i));
        peaks[1] =
            tn_vf_max(peaks[1], tn_vf_load(scores + i + (i + TN_LANES < count ? TN_LANES : 0)));
    }
    float largest = tn_vf_largest(tn_vf_max(peaks[0], peaks[1]));
    tn_vf peak = tn_vf_splat(largest);
    tn_vf totals = tn_vf_zero();
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i += TN_LANES) {
        tn_vf weight = tn_vf_exp_nonpositive(tn_vf_sub(tn_vf_load(scores + i), peak));
        tn_vf_store(scores + i, weight);
        totals = tn_vf_add(totals, weight);
    }
    tn_vf factor = tn_vf_exp_nonpositive(tn_vf_sub(old_peak, peak));
    int64_t k = 0;
    for (; k + TN_LANES <= size; k += TN_LANES) {
        tn_vf_store(sum + k, tn_vf_mul(tn_vf_load(sum + k), factor));
    }
    for (; k < size; k++) {
        sum[k] *= factor[0];
    }
    *softmax = (tn_running_softmax){largest, softmax->total * factor[0] + tn_vf_sum(totals)};
}

/* Takes the columns from `first` on in whole vectors, or else `lanes` of one. */
TN_ALWAYS_INLINE void add_strip(float *sum, const float *weights, const tn_chunk *values,
                                int64_t first, int vectors, int64_t lanes) {
    tn_vf sums[STRIP_VECTORS];
    TN_UNROLL(8)
    for (int64_t v = 0; v < vectors; v++) {
        sums[v] = tn_vf_load_lanes(sum + first + v * TN_LANES, lanes);
    }
    for (int64_t i = 0; i < values->count; i++) {
        const float *row = values->rows + i * values->stride + first;
        /* Or the compiler keeps an address for each vector. */
        __asm__("" : "+r"(row));
        tn_vf weight = tn_vf_splat(weights[i]);
        TN_UNROLL(8)
        for (int64_t v = 0; v < vectors; v++) {
            sums[v] = tn_vf_fma(weight, tn_vf_load_lanes(row + v * TN_LANES, lanes), sums[v]);
        }
    }
    TN_UNROLL(8)
    for (int64_t v = 0; v < vectors; v++) {
        tn_vf_store_partial(sum + first + v * TN_LANES, sums[v], lanes);
    }
}

static void add_values(float *sum, const float *weights, const tn_chunk *values) {
    const int64_t strip = (int64_t)STRIP_VECTORS * TN_LANES;
    int64_t k = 0;
    for (; k + strip <= values->size; k += strip) {
        add_strip(sum, weights, values, k, STRIP_VECTORS, TN_LANES);
    }
    for (; k < values->size; k += TN_LANES) {
        add_strip(sum, weights, values, k, 1, tn_min(TN_LANES, values->size - k));
    }
}

const tn_flash_steps_kernels TN_ISA_KERNELS(flash_steps) = {score, weigh, add_values};
