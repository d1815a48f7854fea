/* The elements of one axis that a sample at a fractional position blends. */
#ifndef TN_OPS_SAMPLER_H
#define TN_OPS_SAMPLER_H

#include "base/checked.h"
#include "kernels/blend.h"

#include <math.h>

#define TN_MAX_SAMPLE_TAPS 4

typedef enum tn_sample_padding {
    TN_SAMPLE_ZEROS,
    TN_SAMPLE_BORDER,
    TN_SAMPLE_REFLECTION
} tn_sample_padding;

typedef struct tn_sampler {
    int taps; /* 1 for the nearest element, 2 for a line and 4 for a cubic */
    tn_sample_padding padding;
    bool align_corners; /* reflects about the outer elements' centers, not their edges */
} tn_sampler;

/* The element that stands for an index near an axis that is not empty, or -1 for a zero. */
static inline int64_t tn_sample_index(tn_sampler sampler, int64_t index, int64_t size) {
    if (index >= 0 && index < size) {
        return index;
    }
    if (sampler.padding == TN_SAMPLE_ZEROS) {
        return -1;
    }
    if (sampler.padding == TN_SAMPLE_BORDER || size == 1) {
        return index < 0 ? 0 : size - 1;
    }
    int64_t period = 2 * (size - sampler.align_corners);
    index = (index % period + period) % period;
    return index < size ? index : period - index - !sampler.align_corners;
}

/* Stores the terms of the position `at`, and gives their number. Elements are `stride` apart. A
 * position that is NaN, or infinite and reflected, has one term of weight NaN. */
static inline int64_t tn_sample_terms(tn_sampler sampler, double at, int64_t size, int64_t stride,
                                      tn_term terms[TN_MAX_SAMPLE_TAPS]) {
    const double margin = 4;
    if (size == 0) {
        return 0;
    }
    if (!(at >= -margin && at <= (double)size + margin)) {
        if (sampler.padding == TN_SAMPLE_REFLECTION) {
            at = fmod(at, 2 * (double)tn_max(size - sampler.align_corners, 1));
        } else if (!isnan(at)) {
            at = at < 0 ? -margin : (double)size + margin;
        }
        if (isnan(at)) {
            terms[0] = (tn_term){0, NAN};
            return 1;
        }
    }
    int64_t first = (int64_t)at;
    first -= (double)first > at;
    first = sampler.taps == 1 ? (int64_t)rint(at) : first + 1 - sampler.taps / 2;
    int64_t count = 0;
    for (int64_t i = first; i < first + sampler.taps; i++) {
        double distance = fabs((double)i - at);
        double weight = sampler.taps == 2   ? 1 - distance
                        : sampler.taps == 1 ? 1
                                            : tn_cubic_weight(distance, -0.75);
        int64_t index = tn_sample_index(sampler, i, size);
        terms[count] = (tn_term){index * stride, weight};
        count += index >= 0 && weight != 0;
    }
    return count;
}

#endif
