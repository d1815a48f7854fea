/* The determinant of a matrix of float64. */
#ifndef TN_KERNELS_DETERMINANT_H
#define TN_KERNELS_DETERMINANT_H

#include "kernels/dispatch.h"

typedef struct tn_determinant_kernels {
    /* Overwrites `a`, which has n rows of n elements. */
    double (*compute)(double *a, int64_t n);
} tn_determinant_kernels;

TN_DECLARE_KERNELS(determinant)

#endif
