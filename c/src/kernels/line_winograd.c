/* Toom and Cook's construction: evaluate two polynomials at a few places, multiply, and
 * interpolate. The last point is at infinity, where a polynomial is its leading coefficient. */
#include "kernels/line_winograd.h"

/* Small powers of two keep the rounding errors low, and the input's matrix exact. */
static const float places[TN_LINE_MAX_POINTS - 1] = {0, 1, -1, 2, -0.5F, 0.5F, -2};

/* The coefficients of the polynomial whose roots are the first `count` places, but for one. */
static void expand_roots(float *coefficients, int count, int skipped) {
    coefficients[0] = 1;
    for (int root = 0; root < count; root++) {
        for (int power = count; power >= 0 && root != skipped; power--) {
            float lower = power > 0 ? coefficients[power - 1] : 0;
            coefficients[power] = lower - places[root] * coefficients[power];
        }
    }
}

tn_line_transforms tn_line_transforms_of(int points) {
    const int finite = points - 1;
    const int taps = points - TN_LINE_OUTPUTS + 1;
    tn_line_transforms result = {0};
    for (int i = 0; i < finite; i++) {
        float divisor = 1;
        for (int other = 0; other < finite; other++) {
            divisor *= other == i ? 1 : places[i] - places[other];
        }
        expand_roots(result.input.at[i], finite, i);
        float power = 1;
        for (int j = 0; j < points; j++) {
            result.filter.at[i][j] = j < taps ? power / divisor : 0;
            result.output.at[j][i] = power;
            power *= places[i];
        }
    }
    expand_roots(result.input.at[finite], finite, finite);
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): there are 6 to 8 points
    result.filter.at[finite][taps - 1] = 1;
    result.output.at[TN_LINE_OUTPUTS - 1][finite] = 1;
    return result;
}
