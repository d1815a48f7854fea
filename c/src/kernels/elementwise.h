/* Formulas on rows of float32. */
#ifndef TN_KERNELS_ELEMENTWISE_H
#define TN_KERNELS_ELEMENTWISE_H

#include "kernels/dispatch.h"
#include "kernels/formula.h"

#include <stdint.h>

typedef struct tn_operand_rows {
    const float *data;
    int64_t stride; /* from one row to the next */
    bool repeats;   /* a row is one element, repeated; only one of two operands may do so */
} tn_operand_rows;

typedef struct tn_elementwise_rows {
    int64_t rows;
    int64_t count; /* the elements in a row */
    float *y;      /* may be the same rows as an operand */
    int64_t y_stride;
    tn_operand_rows a;
    tn_operand_rows b; /* unused by a unary function */
} tn_elementwise_rows;

typedef void (*tn_elementwise_kernel)(const tn_formula *formula, const tn_elementwise_rows *rows);

typedef struct tn_elementwise_kernels {
    /* Null for a function that has no vector form. */
    tn_elementwise_kernel by_function[TN_FUNCTION_WHERE + 1];
} tn_elementwise_kernels;

TN_DECLARE_KERNELS(elementwise)

#endif
