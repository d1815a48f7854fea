/* The formulas for which widening the elements to 64 bits would double the time or worse: tests,
 * the simple arithmetic of 32-bit and 64-bit integers, shifts, Pow and Mod of f32, and Tanh of f64.
 */
#ifndef TN_KERNELS_TYPED_H
#define TN_KERNELS_TYPED_H

#include "kernels/dispatch.h"
#include "kernels/formula.h"
#include "tenon/dtype.h"

/* y = formula(a, b) on arrays. A test stores bools; any other function stores the operands' type,
 * and its y may be a or b. A unary one does not read b. */
typedef void (*tn_typed_kernel)(const tn_formula *formula, void *y, const void *a, const void *b,
                                int64_t count);

typedef struct tn_typed_kernels {
    /* Null if there is none. */
    tn_typed_kernel (*find)(tn_function function, tn_dtype dtype);

    /* For either shift, of any unsigned type. */
    tn_typed_kernel (*find_shift)(tn_function function, tn_dtype dtype);

    /* Within a few units in the last place. y may be x. */
    void (*tanh)(double *y, const double *x, int64_t count);
} tn_typed_kernels;

TN_DECLARE_KERNELS(typed)

#endif
