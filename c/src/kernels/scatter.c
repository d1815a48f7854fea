#include "kernels/scatter.h"

#include "base/checked.h"
#include "kernels/wide.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <math.h>

static inline float combine(tn_scatter_reduction reduction, float a, float b) {
    switch (reduction) {
    case TN_SCATTER_ADD:
        return a + b;
    case TN_SCATTER_MUL:
        return a * b;
    case TN_SCATTER_MAX:
        return isnan(a) ? a : a > b ? a : b;
    default:
        return isnan(a) ? a : a < b ? a : b;
    }
}

static void combine_slice(tn_scatter_reduction reduction, tn_dtype dtype, char *to,
                          const char *from, int64_t length) {
    static const tn_formula formulas[] = {[TN_SCATTER_ADD] = {.function = TN_FUNCTION_ADD},
                                          [TN_SCATTER_MUL] = {.function = TN_FUNCTION_MUL},
                                          [TN_SCATTER_MAX] = {.function = TN_FUNCTION_MAX},
                                          [TN_SCATTER_MIN] = {.function = TN_FUNCTION_MIN}};
    tn_dtype wide = dtype == TN_F32 ? TN_F32 : tn_wide_type(dtype);
    if (wide == dtype) {
        tn_wide_apply(&formulas[reduction], wide, to, to, from, length);
        return;
    }
    int64_t size = (int64_t)tn_dtype_size(dtype);
    for (int64_t done = 0; done < length; done += TN_BLOCK) {
        tn_block a;
        tn_block b;
        int64_t count = tn_min(TN_BLOCK, length - done);
        tn_convert(wide, &a, dtype, to + done * size, count);
        tn_convert(wide, &b, dtype, from + done * size, count);
        tn_wide_apply(&formulas[reduction], wide, &a, &a, &b, count);
        tn_convert(dtype, to + done * size, wide, &a, count);
    }
}

void tn_scatter(tn_scatter_reduction reduction, const tn_tensor_desc *y, const int64_t *offsets,
                const void *updates, int64_t count, int64_t length) {
    int64_t size = (int64_t)tn_dtype_size(y->dtype);
    char *to = y->data;
    const char *from = updates;
    if (reduction == TN_SCATTER_NONE) {
        for (int64_t i = 0; i < count; i++) {
            tn_copy_block(to + offsets[i] * size, from + i * length * size,
                          (size_t)(length * size));
        }
    } else if (y->dtype == TN_F32 && length == 1) {
        for (int64_t i = 0; i < count; i++) {
            float *place = (float *)y->data + offsets[i];
            *place = combine(reduction, *place, ((const float *)updates)[i]);
        }
    } else if (y->dtype == TN_I64 && length == 1 && reduction == TN_SCATTER_ADD) {
        for (int64_t i = 0; i < count; i++) {
            ((uint64_t *)y->data)[offsets[i]] += ((const uint64_t *)updates)[i];
        }
    } else {
        for (int64_t i = 0; i < count; i++) {
            combine_slice(reduction, y->dtype, to + offsets[i] * size, from + i * length * size,
                          length);
        }
    }
}
