/* Folding vectors and rows, for kernels to inline with a constant tn_fold. */
#ifndef TN_KERNELS_ISA_FOLD_H
#define TN_KERNELS_ISA_FOLD_H

#include "kernels/reduce.h"
#include "simd/simd.h"

#include <math.h>

TN_ALWAYS_INLINE tn_vf tn_fold_identity(tn_fold fold) {
    switch (fold) {
    case TN_FOLD_PRODUCT:
        return tn_vf_splat(1.0F);
    case TN_FOLD_MAX:
        return tn_vf_splat(-INFINITY);
    case TN_FOLD_MIN:
        return tn_vf_splat(INFINITY);
    default:
        return tn_vf_zero();
    }
}

/* Joins two partial results. */
TN_ALWAYS_INLINE tn_vf tn_fold_join(tn_fold fold, tn_vf a, tn_vf b) {
    switch (fold) {
    case TN_FOLD_PRODUCT:
        return tn_vf_mul(a, b);
    case TN_FOLD_MAX:
        return tn_vf_maximum(b, a);
    case TN_FOLD_MIN:
        return tn_vf_minimum(b, a);
    default:
        return tn_vf_add(a, b);
    }
}

/* Takes elements into a partial result. */
TN_ALWAYS_INLINE tn_vf tn_fold_step(tn_fold fold, tn_vf partial, tn_vf x) {
    if (fold == TN_FOLD_SUM_SQUARE) {
        return tn_vf_fma(x, x, partial);
    }
    return tn_fold_join(fold, partial, fold == TN_FOLD_SUM_ABS ? tn_vf_abs(x) : x);
}

TN_ALWAYS_INLINE float tn_fold_lanes(tn_fold fold, tn_vf partial) {
    if (fold == TN_FOLD_PRODUCT) {
        float lanes[TN_LANES];
        tn_vf_store(lanes, partial);
        float product = 1.0F;
        for (int i = 0; i < TN_LANES; i++) {
            product *= lanes[i];
        }
        return product;
    }
    if (fold != TN_FOLD_MAX && fold != TN_FOLD_MIN) {
        return tn_vf_sum(partial);
    }
    float nans = tn_vf_sum(tn_vf_zero_if(tn_vf_equal(partial, partial), partial));
    float extreme =
        fold == TN_FOLD_MAX ? tn_vf_largest(partial) : -tn_vf_largest(tn_vf_neg(partial));
    return isnan(nans) ? nans : extreme;
}

/* Folds x - center, which must be 0 unless the fold is a sum. */
TN_ALWAYS_INLINE float tn_fold_row(tn_fold fold, const float *x, int64_t count, float center) {
    tn_vf identity = tn_fold_identity(fold);
    tn_vf offset = tn_vf_splat(center);
    tn_vf partials[4] = {identity, identity, identity, identity};
    int64_t i = 0;
    for (; i + 4 * (int64_t)TN_LANES <= count; i += 4 * (int64_t)TN_LANES) {
        TN_UNROLL(4)
        for (int64_t j = 0; j < 4; j++) {
            tn_vf v = tn_vf_sub(tn_vf_load(x + i + j * TN_LANES), offset);
            partials[j] = tn_fold_step(fold, partials[j], v);
        }
    }
    for (; i + TN_LANES <= count; i += TN_LANES) {
        partials[0] = tn_fold_step(fold, partials[0], tn_vf_sub(tn_vf_load(x + i), offset));
    }
    if (i < count) {
        tn_vf rest = tn_vf_load_padded(x + i, count - i, tn_vf_add(identity, offset));
        partials[1] = tn_fold_step(fold, partials[1], tn_vf_sub(rest, offset));
    }
    return tn_fold_lanes(fold, tn_fold_join(fold, tn_fold_join(fold, partials[0], partials[1]),
                                            tn_fold_join(fold, partials[2], partials[3])));
}

/* Folds up to TN_LANES neighbouring columns. */
TN_ALWAYS_INLINE tn_vf tn_fold_columns(tn_fold fold, const float *x, int64_t columns,
                                       int64_t length, int64_t stride) {
    tn_vf partial = tn_fold_identity(fold);
    for (int64_t i = 0; i < length; i++) {
        partial = tn_fold_step(fold, partial, tn_vf_load_partial(x + i * stride, columns));
    }
    return partial;
}

#endif
