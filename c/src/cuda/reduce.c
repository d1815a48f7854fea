/* The Reduce operators, ArgMax, ArgMin and CumSum. */
#include "ops/reduce.h"

#include "cuda/algorithms.h"
#include "cuda/lines.h"
#include "kernels/wide.h"
#include "ops/checks.h"

static const tn_cuda_reduction reductions[] = {
    [TN_REDUCE_SUM] = {"value", "0", "x", "a + b", "a", NULL},
    [TN_REDUCE_MEAN] = {"value", "0", "x", "a + b", "a / count", NULL},
    [TN_REDUCE_MAX] = {"value", "convert<value>(-INFINITY)", "x", "maximum(a, b)", "a", NULL},
    [TN_REDUCE_MIN] = {"value", "convert<value>(INFINITY)", "x", "minimum(a, b)", "a", NULL},
    [TN_REDUCE_PROD] = {"value", "1", "x", "product(a, b)", "a", NULL},
    [TN_REDUCE_L1] = {"value", "0", "magnitude(x)", "a + b", "a", NULL},
    [TN_REDUCE_L2] = {"value", "0", "x * x", "a + b", "sqrt(a)", NULL},
    [TN_REDUCE_SUM_SQUARE] = {"value", "0", "product(x, x)", "a + b", "a", NULL},
    [TN_REDUCE_LOG_SUM] = {"value", "0", "x", "a + b", "log(a)", NULL},
    [TN_REDUCE_LOG_SUM_EXP] = {"pair", "{-INFINITY, 1}", "(pair{x, 1})", "add_exponentials(a, b)",
                               "a[0] + log(a[1])", NULL},
};

static tn_dtype arithmetic_of(tn_dtype dtype) {
    return tn_computes_in_f32(dtype) ? TN_F32 : tn_wide_type(dtype);
}

static bool has_elements(const tn_call *call) {
    return tn_desc_count(&call->inputs[0]) > 0;
}

/* The output with the input's rank. The state is the mask of the reduced axes. */
static tn_tensor_desc spread_output(const tn_call *call) {
    unsigned mask = *(const unsigned *)call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc spread = *y;
    bool keeps_axes = y->rank == call->inputs[0].rank;
    spread.rank = call->inputs[0].rank;
    for (int axis = 0, kept = 0; axis < spread.rank && !keeps_axes; axis++) {
        spread.strides[axis] = mask >> axis & 1 ? 0 : y->strides[kept++];
    }
    return spread;
}

static tn_status prepare_over(tn_call *call, unsigned mask) {
    *(unsigned *)call->state = mask;
    tn_tensor_desc y = spread_output(call);
    call->workspace_size =
        tn_cuda_reduce_workspace(tn_cuda_queue_of(call)->device, &y, &call->inputs[0], mask);
    return TN_OK;
}

static tn_status reduce(const tn_call *call, const tn_cuda_reduction *reduction,
                        tn_dtype arithmetic) {
    tn_tensor_desc y = spread_output(call);
    return tn_cuda_reduce(tn_cuda_queue_of(call), reduction, arithmetic, &y, &call->inputs[0],
                          *(const unsigned *)call->state, call->workspace);
}

static tn_status prepare_reduce(tn_call *call) {
    unsigned mask = 0;
    TN_TRY(tn_reduce_axes(call, &mask));
    return prepare_over(call, mask);
}

static tn_status run_reduce(const tn_call *call) {
    tn_reduction reduction = ((const tn_reduce_params *)call->params)->reduction;
    tn_dtype dtype = call->inputs[0].dtype;
    bool is_real = reduction == TN_REDUCE_L2 || reduction == TN_REDUCE_LOG_SUM ||
                   reduction == TN_REDUCE_LOG_SUM_EXP;
    return reduce(call, &reductions[reduction],
                  is_real && !tn_dtype_is_float(dtype) ? TN_F64 : arithmetic_of(dtype));
}

const tn_algorithm tn_cuda_reduce_algorithms[] = {
    {.name = "teams",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(unsigned),
     .usable = has_elements,
     .prepare = prepare_reduce,
     .run = run_reduce},
    {0},
};

static tn_status prepare_arg(tn_call *call) {
    const tn_arg_params *params = call->params;
    return prepare_over(call, 1U << tn_valid_axis(params->axis, call->inputs[0].rank));
}

static tn_status run_arg(const tn_call *call) {
    static const char *const terms[2][2] = {
        {"(candidate{order_of(x), i})", "(candidate{order_of(x), -i})"},
        {"(candidate{x != x ? ~0ull : ~order_of(x), i})",
         "(candidate{x != x ? ~0ull : ~order_of(x), -i})"}};
    const tn_arg_params *params = call->params;
    tn_cuda_reduction reduction = {.number = "candidate",
                                   .start = "{0, 1ll << 62}",
                                   .term = terms[params->smallest][params->select_last_index],
                                   .combine = "better(a, b)",
                                   .finish = "magnitude(a.position)"};
    return reduce(call, &reduction, arithmetic_of(call->inputs[0].dtype));
}

const tn_algorithm tn_cuda_arg_extreme_algorithms[] = {
    {.name = "teams",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(unsigned),
     .prepare = prepare_arg,
     .run = run_arg},
    {0},
};

static tn_status prepare_cumsum(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    *(int *)call->state = tn_valid_axis(tn_read_index(&call->inputs[1], 0), y->rank);
    tn_desc_set_dense_like(y, &call->inputs[0]);
    tn_desc_set_dense_like(&call->inputs[0], y);
    call->inputs[1].dtype = TN_DTYPE_UNDEFINED;
    return TN_OK;
}

static tn_status run_cumsum(const tn_call *call) {
    const tn_cumsum_params *params = call->params;
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    int axis = *(const int *)call->state;
    tn_tensor_desc x = call->inputs[0];
    tn_tensor_desc y = call->outputs[0];
    if (params->reverse) {
        tn_desc_reverse(&x, axis);
        tn_desc_reverse(&y, axis);
    }
    tn_cuda_lines_arguments arguments = tn_cuda_lines_of(queue->device, &y, &x, 1U << axis);
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(x.dtype));
    tn_cuda_define_text(&source, "VALUE", tn_dtype_is_float(x.dtype) ? "f64" : "u64");
    tn_cuda_define(&source, "EXCLUSIVE", params->exclusive);
    return tn_cuda_launch(queue, &source, "cumsum.cu", tn_cuda_lines_grid(&arguments), &arguments);
}

const tn_algorithm tn_cuda_cumsum_algorithms[] = {
    {.name = "teams",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(int),
     .prepare = prepare_cumsum,
     .run = run_cumsum},
    {0},
};
