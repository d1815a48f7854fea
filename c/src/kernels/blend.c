#include "kernels/blend.h"

#include "base/checked.h"
#include "tensor/layout.h"

#include <math.h>

tn_dtype tn_blend_type(tn_dtype dtype) {
    return dtype == TN_F32 || tn_dtype_size(dtype) < sizeof(float) ? TN_F32 : TN_F64;
}

tn_span tn_localize_terms(tn_term *terms, int64_t count, int64_t stride) {
    int64_t low = count ? terms[0].offset : 0;
    int64_t high = low - 1;
    for (int64_t i = 0; i < count; i++) {
        low = tn_min(low, terms[i].offset);
        high = tn_max(high, terms[i].offset);
    }
    for (int64_t i = 0; i < count; i++) {
        terms[i].offset = (terms[i].offset - low) * stride;
    }
    return (tn_span){low, high + 1 - low};
}

static void blend_doubles(double *y, const double *x, const tn_blend *blend) {
    for (int64_t run = 0; run < blend->count; run++, y += blend->length) {
        int64_t first = blend->starts[run];
        int64_t end = blend->starts[run + 1];
        for (int64_t i = 0; i < blend->length; i++) {
            y[i] = blend->largest && first < end ? -INFINITY : 0;
        }
        for (const tn_term *term = blend->terms + first; term < blend->terms + end; term++) {
            for (int64_t i = 0; i < blend->length; i++) {
                double next = term->weight * x[term->offset + i];
                if (!blend->largest) {
                    y[i] += next;
                } else if (next > y[i] || isnan(next)) {
                    y[i] = next;
                }
            }
        }
    }
}

void tn_blend_run(tn_dtype dtype, void *y, const void *x, const tn_blend *blend) {
    if (dtype == TN_F32) {
        tn_select_blend_kernels()->blend(y, x, blend);
    } else {
        blend_doubles(y, x, blend);
    }
}
