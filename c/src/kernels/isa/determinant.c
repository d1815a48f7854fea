/* Gaussian elimination with partial pivoting. The compiler vectorizes its loops. */
#include "kernels/determinant.h"

#include "base/checked.h"

#include <math.h>
#include <string.h>

/* The columns that one pass over the rest of the matrix eliminates. */
#define PANEL 4

static void subtract_row(double *restrict row, const double *restrict pivot_row, double factor,
                         int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; j++) {
        row[j] -= factor * pivot_row[j];
    }
}

/* Eliminates column k within the panel from `first` up to `end`, and leaves the factors in its
 * place. Gives the pivot, negated if rows changed places. */
static double eliminate(double *a, int64_t n, int64_t k, int64_t first, int64_t end) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; i++) {
        best = fabs(a[i * n + k]) > fabs(a[best * n + k]) || isnan(a[i * n + k]) ? i : best;
    }
    double *top = a + k * n;
    for (int64_t j = first; best != k && j < n; j++) {
        double moved = top[j];
        top[j] = a[best * n + j];
        a[best * n + j] = moved;
    }
    for (int64_t j = first; j < k; j++) {
        subtract_row(top, a + j * n, top[j], end, n);
    }
    for (double *row = top + n; top[k] != 0 && row < a + n * n; row += n) {
        row[k] /= top[k];
        subtract_row(row, top, row[k], k + 1, end);
    }
    return best == k ? top[k] : -top[k];
}

/* Applies the factors of a whole panel to the rest of one row. */
static void update_row(double *restrict row, const double *restrict top, int64_t n, int64_t first) {
    double factors[PANEL];
    memcpy(factors, row + first, sizeof factors);
    for (int64_t j = first + PANEL; j < n; j++) {
        row[j] -= (factors[0] * top[j] + factors[1] * top[n + j]) +
                  (factors[2] * top[2 * n + j] + factors[3] * top[3 * n + j]);
    }
}

static double determinant(double *a, int64_t n) {
    /* The exponent is kept apart, since a product may overflow on its way to a finite result. */
    double fraction = 1;
    int64_t exponent = 0;
    for (int64_t first = 0; first < n; first += PANEL) {
        int64_t end = tn_min(first + PANEL, n);
        for (int64_t k = first; k < end; k++) {
            int shift = 0;
            fraction = frexp(fraction * eliminate(a, n, k, first, end), &shift);
            exponent += shift;
        }
        for (int64_t i = end; i < n; i++) {
            update_row(a + i * n, a + first * n, n, first);
        }
    }
    return ldexp(fraction, (int)tn_max(-9999, tn_min(exponent, 9999)));
}

const tn_determinant_kernels TN_ISA_KERNELS(determinant) = {determinant};
