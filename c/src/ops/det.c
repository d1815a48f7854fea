/* Det, computed in f64. */
#include "kernels/determinant.h"
#include "ops/checks.h"
#include "tensor/convert.h"

/* The fewest multiplications that are worth waking a thread for. */
#define GRAIN (1 << 15)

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

static void run_matrices(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t n = order_of(call);
    double *a = n > 0 ? (double *)call->workspace + (int64_t)thread * n * n : NULL;
    for (int64_t i = begin; i < end; i++) {
        tn_convert(TN_F64, a, x->dtype, tn_desc_element(x, i * n * n), n * n);
        double result = tn_select_determinant_kernels()->compute(a, n);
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
