#include "kernels/blend.h"

#include "tensor/layout.h"

#include <math.h>

tn_dtype tn_blend_type(tn_dtype dtype) {
    return dtype == TN_F32 || tn_dtype_size(dtype) < sizeof(float) ? TN_F32 : TN_F64;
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
