/* MatMul, Gemm and FusedMatMul. */
#include "ops/product.h"

#include "cuda/algorithms.h"
#include "cuda/copy.h"
#include "cuda/cublas.h"
#include "cuda/gemm.h"
#include "cuda/map.h"
#include "tensor/indexing.h"

enum {
    BIAS = 2,
    RESIDUAL = 3,
    MOST_CALLS = 4 /* of the library, for a batch that one stride cannot cover */
};

/* An operand as [batch..., rows, columns], whatever its rank and transposition. */
static tn_tensor_desc as_matrices(const tn_call *call, int input) {
    const tn_product_params *params = call->params;
    const tn_tensor_desc *given = &call->inputs[input];
    tn_tensor_desc view = *given;
    if (view.rank == 1) {
        view.rank = 2;
        view.shape[1] = view.shape[0];
        view.strides[1] = view.strides[0];
        view.shape[input] = 1;
    } else if (input == 0 ? params->transpose_a : params->transpose_b) {
        for (int i = 1; i <= 2; i++) {
            view.shape[view.rank - i] = given->shape[view.rank - 3 + i];
            view.strides[view.rank - i] = given->strides[view.rank - 3 + i];
        }
    }
    return view;
}

static int64_t column_count(const tn_call *call) {
    tn_tensor_desc b = as_matrices(call, 1);
    return b.shape[b.rank - 1];
}

/* Whether the bias, if there is one, is added unscaled and is the same in every row. */
static bool bias_is_row(const tn_call *call) {
    const tn_tensor_desc *bias = tn_cuda_input(call, BIAS);
    return !bias || (((const tn_product_params *)call->params)->beta == 1 && bias->rank > 0 &&
                     bias->shape[bias->rank - 1] == column_count(call) &&
                     tn_desc_count(bias) == column_count(call));
}

static void want_contiguous_addends(tn_call *call) {
    for (size_t i = BIAS; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            tn_desc_set_contiguous(&call->inputs[i]);
        }
    }
}

/* All the rows of a's matrices, counted through in their logical order. */
static void walk_rows(const tn_call *call, tn_cuda_map_arguments *rows) {
    tn_tensor_desc a = as_matrices(call, 0);
    tn_tensor_desc order = a;
    tn_desc_set_contiguous(&order);
    *rows = (tn_cuda_map_arguments){0};
    tn_cuda_walk_tensors(&(tn_cuda_walk){&rows->axes, rows->operands, 1}, &a, &order,
                         ~(1U << (a.rank - 1)), 1);
}

static bool gemm_usable(const tn_call *call) {
    return call->inputs[1].rank == 2 && ((const tn_product_params *)call->params)->alpha == 1 &&
           bias_is_row(call) && tn_cuda_gemm_usable(call, column_count(call));
}

/* From this many multiplications on, the library is faster on sm_90, unless it needs
 * a second kernel for the activation or has to do without tensor cores. */
static bool gemm_preferred(const tn_call *call) {
    bool is_f32 = call->inputs[0].dtype == TN_F32;
    double work = (double)tn_desc_count(&call->inputs[0]) * (double)column_count(call);
    return work < (is_f32 ? 5e9 : 2e9) || (is_f32 && call->precision == TN_PRECISION_EXACT) ||
           ((const tn_product_params *)call->params)->activation.kind != TN_ACTIVATION_IDENTITY;
}

/* The rows are laid out as the pixels of a convolution, which gives them three strides. */
static tn_status prepare_gemm(tn_call *call) {
    tn_cuda_gemm_arguments *arguments = &((tn_cuda_gemm *)call->state)->arguments;
    tn_cuda_map_arguments rows;
    walk_rows(call, &rows);
    if (rows.axes.rank > 3) {
        tn_desc_set_contiguous(&call->inputs[0]);
        walk_rows(call, &rows);
    }
    want_contiguous_addends(call);
    tn_tensor_desc a = as_matrices(call, 0);
    tn_tensor_desc b = as_matrices(call, 1);
    const long long *strides = rows.operands[0].strides;
    arguments->x_strides[0] = (int)strides[2];
    arguments->x_strides[1] = b.shape[0] == 1 ? 0 : (int)a.strides[a.rank - 1];
    for (int axis = 0; axis < 2; axis++) {
        arguments->x_strides[3 - axis] = (int)strides[axis];
        arguments->window.output[2 - axis] = (int)tn_max(rows.axes.sizes[axis].value, 1);
        arguments->window.strides[2 - axis] = 1;
    }
    arguments->activation = ((const tn_product_params *)call->params)->activation;
    tn_cuda_weight_layout layout = {b.strides[1], {b.shape[0], 1, 1}, {b.strides[0]}};
    return tn_cuda_gemm_prepare(call, b.shape[1], &layout);
}

typedef struct library_product {
    tn_cublas_plan plan;
    /* Through y, a and b. The library takes the first axis, and the others take a call each. */
    tn_cuda_axes batch;
    tn_cuda_operand operands[3];
} library_product;

static bool library_usable(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc b = as_matrices(call, 1);
    int64_t columns = b.shape[b.rank - 1];
    int64_t depth = b.shape[b.rank - 2];
    return tn_dtype_is_float(y->dtype) && depth > 0 && depth <= INT32_MAX && columns > 0 &&
           columns <= INT32_MAX && tn_desc_count(y) / columns <= INT32_MAX;
}

/* Lays the batch out, and says which of a (bit 0) and b (bit 1) the library cannot take as is. */
static unsigned describe_product(const tn_call *call, library_product *product) {
    tn_tensor_desc views[] = {call->outputs[0], as_matrices(call, 0), as_matrices(call, 1)};
    tn_cublas_problem *problem = &product->plan.problem;
    problem->rows = views[1].shape[views[1].rank - 2];
    problem->depth = views[1].shape[views[1].rank - 1];
    problem->columns = views[2].shape[views[2].rank - 1];
    int rank = (int)tn_max(views[1].rank, views[2].rank);
    int64_t row_strides[2];
    int64_t column_strides[2];
    views[0].rank = rank;
    views[0].shape[rank - 2] = problem->rows;
    views[0].shape[rank - 1] = problem->columns;
    tn_desc_set_contiguous(&views[0]);
    for (int i = 0; i < 2; i++) {
        tn_tensor_desc *view = &views[1 + i];
        tn_tensor_desc like = views[0];
        row_strides[i] = view->strides[view->rank - 2];
        column_strides[i] = view->strides[view->rank - 1];
        like.shape[rank - 1 - i] = problem->depth;
        *view = tn_desc_broadcast(view, &like);
    }
    /* With the rows as its first axis, the walk joins them to a batch that shares one b. */
    views[2].strides[rank - 2] = 0;
    tn_cuda_walk walk = {&product->batch, product->operands, 3};
    product->batch = (tn_cuda_axes){0};
    tn_cuda_walk_tensors(&walk, views, &views[0], ~(1U << (rank - 1)), 1);
    if (product->operands[2].strides[0] == 0 &&
        (problem->rows > 1 || product->operands[1].strides[0] >= problem->depth)) {
        problem->rows = product->batch.sizes[0].value;
        row_strides[0] = product->operands[1].strides[0];
        tn_cuda_walk_coarsen(&walk, 0, problem->rows);
    }
    int axis = product->batch.sizes[0].value == 1 && product->batch.rank > 1;
    problem->batch = product->batch.sizes[axis].value;
    problem->y = (tn_cublas_matrix){problem->columns, 1, product->operands[0].strides[axis]};
    problem->a.batch_stride = product->operands[1].strides[axis];
    problem->b.batch_stride = product->operands[2].strides[axis];
    tn_cuda_walk_coarsen(&walk, axis, problem->batch);

    bool few_calls = product->batch.count <= MOST_CALLS;
    bool takes_a = tn_cublas_describe(problem->rows, problem->depth, row_strides[0],
                                      column_strides[0], &problem->a);
    bool takes_b = tn_cublas_describe(problem->depth, problem->columns, row_strides[1],
                                      column_strides[1], &problem->b);
    return (takes_a && few_calls && problem->a.batch_stride >= 0 ? 0U : 1U) |
           (takes_b && few_calls && problem->b.batch_stride >= 0 ? 0U : 2U);
}

static tn_status prepare_library(tn_call *call) {
    const tn_product_params *params = call->params;
    library_product *product = call->state;
    tn_tensor_desc *b = &call->inputs[1];
    if (call->constants[1] && b->rank == 2 && !params->transpose_b) {
        /* Tensor cores want both operands contiguous along the depth. */
        b->strides[0] = 1;
        b->strides[1] = b->shape[0];
    }
    /* A copy of one operand can change how the other is taken, hence a second look. */
    for (int attempt = 0; attempt < 3; attempt++) {
        unsigned refused = describe_product(call, product);
        for (int i = 0; i < 2; i++) {
            if (refused >> i & 1) {
                tn_desc_set_contiguous(&call->inputs[i]);
            }
        }
    }
    want_contiguous_addends(call);
    tn_cublas_problem *problem = &product->plan.problem;
    problem->dtype = b->dtype;
    problem->precision = call->precision;
    problem->alpha = params->alpha;
    problem->has_bias = tn_call_has_input(call, BIAS) && bias_is_row(call) && b->dtype != TN_F64 &&
                        problem->columns > 1 && problem->rows > 1;
    if (tn_call_has_input(call, BIAS) && !problem->has_bias && !tn_call_has_input(call, RESIDUAL)) {
        problem->beta = params->beta;
    } else {
        problem->beta = tn_call_has_input(call, RESIDUAL);
    }
    TN_TRY(tn_cublas_prepare(call->session, &product->plan));
    call->workspace_size = product->plan.workspace_size;
    return TN_OK;
}

static tn_status run_library(const tn_call *call) {
    library_product *product = call->state;
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_tensor_desc *residual = tn_cuda_input(call, RESIDUAL);
    bool has_bias = product->plan.problem.has_bias;
    const tn_tensor_desc *late_bias = has_bias ? NULL : tn_cuda_input(call, BIAS);
    if (late_bias && !residual) {
        tn_tensor_desc spread = tn_desc_broadcast(late_bias, y);
        TN_TRY(tn_cuda_copy(queue, y, &spread));
        late_bias = NULL;
    }
    for (int64_t index = 0; index < product->batch.count; index++) {
        int64_t offsets[3] = {0};
        int64_t rest = index;
        for (int axis = 0; axis < product->batch.rank; axis++) {
            for (int i = 0; i < 3; i++) {
                offsets[i] +=
                    rest % product->batch.sizes[axis].value * product->operands[i].strides[axis];
            }
            rest /= product->batch.sizes[axis].value;
        }
        tn_cublas_operands operands = {.a = tn_desc_element(&call->inputs[0], offsets[1]),
                                       .b = tn_desc_element(&call->inputs[1], offsets[2]),
                                       .c = tn_desc_element(residual ? residual : y, offsets[0]),
                                       .bias = has_bias ? call->inputs[BIAS].data : NULL,
                                       .y = tn_desc_element(y, offsets[0])};
        TN_TRY(tn_cublas_run(call->session, &product->plan, &operands, call->workspace));
    }
    return tn_cuda_epilogue(queue, y, late_bias, NULL,
                            ((const tn_product_params *)call->params)->activation);
}

const tn_algorithm tn_cuda_product_algorithms[] = {
    {.name = "tensor cores",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_cuda_gemm),
     .usable = gemm_usable,
     .preferred = gemm_preferred,
     .prepare = prepare_gemm,
     .run = tn_cuda_gemm_run},
    {.name = "cuBLASLt",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(library_product),
     .usable = library_usable,
     .prepare = prepare_library,
     .run = run_library},
    {0},
};
