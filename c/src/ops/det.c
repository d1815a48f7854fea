/* Det, by Gaussian elimination with partial pivoting, in f64. */
#include "ops/checks.h"
#include "tensor/convert.h"

#include <math.h>

enum {
    PANEL = 4,      /* the columns that one pass over the rest of the matrix eliminates */
    GRAIN = 1 << 15 /* the fewest multiplications that are worth waking a thread for */
};

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 0, TN_FLOAT_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
    if (tn_sizes_differ(x->shape[x->rank - 2], x->shape[x->rank - 1])) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the last two sizes differ; expected square matrices");
    }
    tn_copy_shape(&call->outputs[0], x);
    call->outputs[0].rank -= 2;
    return TN_OK;
}

static int64_t order_of(const tn_call *call) {
    return call->inputs[0].shape[call->inputs[0].rank - 1];
}

static tn_status prepare(tn_call *call) {
    size_t matrices = tn_desc_count(&call->outputs[0]) > 1 ? call->threads->count : 1;
    call->workspace_size = matrices * (size_t)(order_of(call) * order_of(call)) * sizeof(double);
    return TN_OK;
}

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

static void run_matrices(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t n = order_of(call);
    double *a = n > 0 ? (double *)call->workspace + (int64_t)thread * n * n : NULL;
    for (int64_t i = begin; i < end; i++) {
        tn_convert(TN_F64, a, x->dtype, tn_desc_element(x, i * n * n), n * n);
        double result = determinant(a, n);
        tn_convert(x->dtype, tn_desc_element(&call->outputs[0], i), TN_F64, &result, 1);
    }
}

static tn_status run(const tn_call *call) {
    int64_t n = tn_min(order_of(call), 64) + 4;
    tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]),
                       tn_ceil_div(GRAIN, n * n * n), run_matrices, (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "elimination", .flags = TN_ALGORITHM_NAIVE, .prepare = prepare, .run = run},
    {0},
};

const tn_op tn_det_ops[] = {
    {.name = "Det",
     .first_opset = 11,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
