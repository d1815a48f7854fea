/* The loops that all element types share. Elements are widened a block at a time to f64, i64 or
 * u64, and computed on in that type. */
#ifndef TN_KERNELS_WIDE_H
#define TN_KERNELS_WIDE_H

#include "kernels/formula.h"
#include "tenon/dtype.h"

#define TN_BLOCK 256

typedef union tn_block {
    float floats[TN_BLOCK];
    double doubles[TN_BLOCK];
    int64_t integers[TN_BLOCK];
} tn_block;

/* The one of the three that holds every value of `dtype`. */
tn_dtype tn_wide_type(tn_dtype dtype);

/* Whether tn_wide_apply takes a function on wide integers. On f64 it takes those of floats. */
bool tn_wide_has_integer_form(tn_function function);

/* y = formula(a, b) on arrays of a wide type. y may be a or b. A unary function does not read b.
 * It also takes f32 for a function that has a vector kernel, and any type for one on bits. */
void tn_wide_apply(const tn_formula *formula, tn_dtype wide, void *y, const void *a, const void *b,
                   int64_t count);

/* These convert between an array of the type `wide`, which may also be f32, and `count` elements of
 * `dtype` that are `step` elements apart. */
void tn_widen(tn_dtype wide, void *array, tn_dtype dtype, const void *elements, int64_t step,
              int64_t count);
void tn_narrow(tn_dtype dtype, void *elements, int64_t step, tn_dtype wide, const void *array,
               int64_t count);

#endif
