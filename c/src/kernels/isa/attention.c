#include "kernels/attention.h"

#include "simd/math.h"

#include <math.h>
#include <string.h>

/* Adds the mask, fills the last vector with minus infinity, and gives the largest score. */
TN_ALWAYS_INLINE float mask_row(float *scores, const float *mask, int64_t count) {
    tn_vf largest[2] = {tn_vf_splat(-INFINITY), tn_vf_splat(-INFINITY)};
    int64_t i = 0;
    for (; i + 2 * (int64_t)TN_LANES <= count; i += 2 * (int64_t)TN_LANES) {
        TN_UNROLL(2)
        for (int64_t v = 0; v < 2; v++) {
            tn_vf score = tn_vf_load(scores + i + v * TN_LANES);
            if (mask) {
                score = tn_vf_add(score, tn_vf_load(mask + i + v * TN_LANES));
                tn_vf_store(scores + i + v * TN_LANES, score);
            }
            largest[v] = tn_vf_max(largest[v], score);
        }
    }
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (; i < count; i += TN_LANES) {
        int64_t rest = count - i < TN_LANES ? count - i : TN_LANES;
        tn_vf score = tn_vf_load_partial(scores + i, rest);
        score = mask ? tn_vf_add(score, tn_vf_load_partial(mask + i, rest)) : score;
        score = tn_vf_select(tn_vf_less(tn_vf_load(lanes), tn_vf_splat((float)rest)), score,
                             tn_vf_splat(-INFINITY));
        tn_vf_store(scores + i, score);
        largest[0] = tn_vf_max(largest[0], score);
    }
    return tn_vf_largest(tn_vf_max(largest[0], largest[1]));
}

static void weigh(const tn_attention_rows *rows, float *factors) {
    const int64_t count = rows->count;
    for (int64_t row = 0; row < rows->rows; row++) {
        float *scores = rows->scores + row * rows->stride;
        factors[row] = rows->mask ? mask_row(scores, rows->mask + row * rows->mask_stride, count)
                                  : mask_row(scores, NULL, count);
    }
    for (int64_t row = 0; row < rows->rows; row++) {
        float *scores = rows->scores + row * rows->stride;
        tn_vf largest = tn_vf_splat(factors[row]);
        tn_vf sums = tn_vf_zero();
#pragma GCC unroll 2
        for (int64_t i = 0; i < count; i += TN_LANES) {
            tn_vf weight = tn_vf_exp_nonpositive(tn_vf_sub(tn_vf_load(scores + i), largest));
            tn_vf_store(scores + i, weight);
            sums = tn_vf_add(sums, weight);
        }
        factors[row] = 1.0F / tn_vf_sum(sums);
        if (rows->nan_to_zero && isnan(factors[row])) {
            memset(scores, 0, (size_t)count * sizeof(float));
            factors[row] = 1.0F;
        }
    }
}

static void scale(float *y, int64_t rows, int64_t count, int64_t stride, const float *factors) {
    for (int64_t row = 0; row < rows; row++, y += stride) {
        tn_vf factor = tn_vf_splat(factors[row]);
        int64_t i = 0;
        for (; i + TN_LANES <= count; i += TN_LANES) {
            tn_vf_store(y + i, tn_vf_mul(tn_vf_load(y + i), factor));
        }
        if (i < count) {
            tn_vf rest = tn_vf_load_partial(y + i, count - i);
            tn_vf_store_partial(y + i, tn_vf_mul(rest, factor), count - i);
        }
    }
}

const tn_attention_kernels TN_ISA_KERNELS(attention) = {weigh, scale};
