/* The cheapest formulas, for which widening the elements would cost more than the work: tests of
 * f32, f64, i32 and i64, and the simple arithmetic of those integers. */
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
} tn_typed_kernels;

TN_DECLARE_KERNELS(typed)

#endif
