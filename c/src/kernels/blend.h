/* Weighted sums of runs of elements, from which every kind of interpolation is made. */
#ifndef TN_KERNELS_BLEND_H
#define TN_KERNELS_BLEND_H

#include "kernels/dispatch.h"
#include "tenon/dtype.h"

typedef struct tn_term {
    int64_t offset; /* in elements */
    double weight;
} tn_term;

/* Makes `count` runs of `length` elements, one after the other. Run i is the sum of the terms from
 * starts[i] up to starts[i + 1], and zero if there are none. */
typedef struct tn_blend {
    const tn_term *terms;
    const int64_t *starts;
    int64_t count;
    int64_t length;
    bool largest; /* takes the largest of the terms, or NaN if any is, in place of their sum */
} tn_blend;

typedef struct tn_blend_kernels {
    void (*blend)(float *y, const float *x, const tn_blend *blend);
} tn_blend_kernels;

TN_DECLARE_KERNELS(blend)

/* The type in which elements of `dtype` are blended: f32 if that holds them all, and else f64. */
tn_dtype tn_blend_type(tn_dtype dtype);

/* On f32 or f64. */
void tn_blend_run(tn_dtype dtype, void *y, const void *x, const tn_blend *blend);

/* Replaces `count` terms by their products with the taps along one more axis, and gives how many
 * those are. */
static inline int64_t tn_multiply_terms(tn_term *terms, int64_t count, const tn_term *taps,
                                        int64_t tap_count) {
    for (int64_t tap = tap_count - 1; tap >= 0; tap--) {
        for (int64_t i = 0; i < count; i++) {
            terms[tap * count + i] =
                (tn_term){terms[i].offset + taps[tap].offset, terms[i].weight * taps[tap].weight};
        }
    }
    return count * tap_count;
}

typedef struct tn_span {
    int64_t first;
    int64_t length;
} tn_span;

/* Gives the offsets that the terms span, and makes them count from the first, times `stride`. */
tn_span tn_localize_terms(tn_term *terms, int64_t count, int64_t stride);

/* Keys' cubic convolution kernel, with the slope `a` at a distance of 1. */
static inline double tn_cubic_weight(double distance, double a) {
    double d = distance < 0 ? -distance : distance;
    if (d <= 1) {
        return (d - 1) * (((a + 2) * d - 1) * d - 1);
    }
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

#endif
