/* How MatMul, Gemm and FusedMatMul run on the CPU. */
#include "graph/graph.h"
#include "kernels/streamed_product.h"
#include "ops/packed_weights.h"
#include "ops/product.h"
#include "ops/reference.h"
#include "ops/widened.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

typedef struct packed_state {
    tn_product product;
    tn_packed_input b;
    bool bias_as_residual; /* Gemm's, where it is not one plain value per column */
    int batch_rank;
    tn_streamed_product streamed;
} packed_state;

static bool is_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32;
}

typedef struct stack_packing {
    const tn_call *call;
    tn_tensor_desc b;
    float *packed;
} stack_packing;

static void pack_matrices(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const stack_packing *job = argument;
    const tn_tensor_desc *b = &job->b;
    int row_axis = b->rank - 2;
    tn_pack_source source = {.rows = b->shape[row_axis],
                             .columns = b->shape[row_axis + 1],
                             .row_stride = b->strides[row_axis],
                             .column_stride = b->strides[row_axis + 1],
                             .scale = ((const tn_product_params *)job->call->params)->alpha};
    for (int64_t i = begin; i < end; i++) {
        source.data = (const float *)b->data + tn_desc_offset(b, 0, row_axis, i);
        tn_pack_matrix(job->call->threads,
                       job->packed + i * tn_packed_size(source.rows, source.columns), source.rows,
                       0, &source);
    }
}

static void fill_b(void *destination, const void *argument) {
    const tn_call *call = argument;
    stack_packing job = {call, tn_product_operand(call, 1), destination};
    int64_t matrix = tn_desc_extent(&job.b, job.b.rank - 2, job.b.rank);
    if (matrix > 0) {
        tn_parallel_ranges(call->threads, tn_desc_extent(&job.b, 0, job.b.rank - 2),
                           (1 << 14) / matrix, pack_matrices, &job);
    }
}

/* The packed matrices, as a stack whose strides count floats. */
static tn_tensor_desc packed_stack(const tn_call *call) {
    tn_tensor_desc stack = tn_product_operand(call, 1);
    stack.shape[stack.rank - 1] = tn_packed_size(1, stack.shape[stack.rank - 1]);
    tn_desc_set_contiguous(&stack);
    return stack;
}

static tn_status prepare_b(tn_call *call, tn_packed_input *packed) {
    const tn_product_params *params = call->params;
    tn_tensor_desc stack = packed_stack(call);
    tn_tensor_desc b = tn_product_operand(call, 1);
    uint32_t alpha_bits = 0;
    memcpy(&alpha_bits, &params->alpha, sizeof alpha_bits);
    tn_packed_form form = {"matrix",
                           (int64_t)alpha_bits * 2 + params->transpose_b,
                           tn_desc_count(&stack),
                           fill_b,
                           b.shape[b.rank - 2],
                           b.shape[b.rank - 1]};
    return tn_packed_input_prepare(call, 1, &form, packed);
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    if (!is_f32(call) || !call->constants[1] || call->inputs[1].rank == 0) {
        return TN_OK;
    }
    *replaced |= 1U << 1;
    return prepare_b(call, &(tn_packed_input){0});
}

/* The tile reads each row of a as a run. */
static void require_unit_depth_stride(tn_call *call) {
    tn_tensor_desc a = tn_product_operand(call, 0);
    if (a.strides[a.rank - 1] == 1 || a.shape[a.rank - 1] == 1) {
        return;
    }
    if (((const tn_product_params *)call->params)->transpose_a) {
        call->inputs[0].strides[0] = 1;
        call->inputs[0].strides[1] = call->inputs[0].shape[0];
    } else {
        tn_desc_set_contiguous(&call->inputs[0]);
    }
}

static void prepare_addends(tn_call *call, packed_state *state) {
    const tn_product_params *params = call->params;
    if (tn_call_has_input(call, TN_PRODUCT_BIAS)) {
        tn_tensor_desc *bias = &call->inputs[TN_PRODUCT_BIAS];
        int64_t columns = state->product.columns;
        tn_desc_set_contiguous(bias);
        if (params->beta == 0.0F) {
            bias->dtype = TN_DTYPE_UNDEFINED;
        } else {
            state->bias_as_residual = params->beta != 1.0F || tn_desc_count(bias) != columns ||
                                      (bias->rank > 0 && bias->shape[bias->rank - 1] != columns);
        }
    }
    if (tn_call_has_input(call, TN_PRODUCT_RESIDUAL)) {
        tn_desc_set_contiguous(&call->inputs[TN_PRODUCT_RESIDUAL]);
    }
}

static void prepare_product(tn_call *call, packed_state *state) {
    require_unit_depth_stride(call);
    tn_tensor_desc y = tn_product_result(call);
    tn_tensor_desc a = tn_product_operand(call, 0);
    tn_tensor_desc b = packed_stack(call);
    a = tn_product_broadcast(&a, &y);
    b = tn_product_broadcast(&b, &y);
    int row_axis = y.rank - 2;
    /* Inner axes along which b repeats only add rows. */
    int split = row_axis;
    while (split > 0 && (b.strides[split - 1] == 0 || y.shape[split - 1] == 1)) {
        split--;
    }
    tn_product *product = &state->product;
    *product = (tn_product){.batch = tn_desc_extent(&y, 0, split),
                            .rows = tn_desc_extent(&y, split, row_axis + 1),
                            .columns = y.shape[row_axis + 1],
                            .depth = a.shape[row_axis + 1],
                            .segments = 1,
                            .c_batch_stride = tn_desc_extent(&y, split, y.rank),
                            .c_row_stride = y.shape[row_axis + 1],
                            .activation = ((const tn_product_params *)call->params)->activation};
    for (int axis = 0; axis <= row_axis; axis++) {
        tn_index_map_append(axis < split ? &product->a_batch : &product->a_rows, y.shape[axis],
                            a.strides[axis]);
        if (axis < split) {
            tn_index_map_append(&product->b_batch, y.shape[axis], b.strides[axis]);
        }
    }
    state->batch_rank = split;
    prepare_addends(call, state);
}

static tn_status prepare(tn_call *call) {
    packed_state *state = call->state;
    prepare_product(call, state);
    TN_TRY(prepare_b(call, &state->b));
    state->product.skips_zeros = state->b.is_finite;
    tn_packed_input_adapt(call, &state->b, &state->product);
    return TN_OK;
}

static void write_scaled_bias(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc bias = tn_desc_broadcast(&call->inputs[TN_PRODUCT_BIAS], y);
    tn_relayout(call->threads, y, &bias);
    float beta = ((const tn_product_params *)call->params)->beta;
    float *values = y->data;
    for (int64_t i = 0, count = tn_desc_count(y); beta != 1.0F && i < count; i++) {
        values[i] *= beta;
    }
}

static void bind_all_but_b(const tn_call *call, packed_state *state) {
    tn_product *product = &state->product;
    product->a = call->inputs[0].data;
    product->c = call->outputs[0].data;
    if (state->bias_as_residual) {
        write_scaled_bias(call);
        product->residual = product->c;
    } else {
        product->bias = tn_call_input_data(call, TN_PRODUCT_BIAS);
        product->residual = tn_call_input_data(call, TN_PRODUCT_RESIDUAL);
    }
}

static tn_status run(const tn_call *call) {
    packed_state *state = call->state;
    bind_all_but_b(call, state);
    tn_packed_input_bind(call, &state->b, &state->product);
    tn_product_run(call->threads, &state->product);
    return TN_OK;
}

static bool streamed_usable(const tn_call *call) {
    return is_f32(call) && !(call->constants && call->constants[1]) &&
           tn_desc_count(&call->inputs[1]) > 0;
}

static bool streamed_preferred(const tn_call *call) {
    tn_tensor_desc b = tn_product_operand(call, 1);
    int64_t matrices = tn_desc_extent(&b, 0, b.rank - 2);
    return tn_streaming_pays(matrices,
                             tn_desc_count(&call->outputs[0]) / matrices / b.shape[b.rank - 1],
                             b.shape[b.rank - 2], b.shape[b.rank - 1]);
}

static tn_status streamed_prepare(tn_call *call) {
    packed_state *state = call->state;
    prepare_product(call, state);
    tn_tensor_desc y = tn_product_result(call);
    tn_tensor_desc b = tn_product_operand(call, 1);
    b = tn_product_broadcast(&b, &y);
    tn_streamed_product *streamed = &state->streamed;
    *streamed = (tn_streamed_product){.product = &state->product,
                                      .b_row_stride = b.strides[b.rank - 2],
                                      .b_column_stride = b.strides[b.rank - 1],
                                      .scale = ((const tn_product_params *)call->params)->alpha};
    state->product.b_batch = (tn_index_map){0};
    for (int axis = 0; axis < state->batch_rank; axis++) {
        tn_index_map_append(&state->product.b_batch, b.shape[axis], b.strides[axis]);
    }
    (void)tn_reserve_floats(call, tn_streamed_product_plan(call->threads, streamed));
    return TN_OK;
}

static tn_status streamed_run(const tn_call *call) {
    packed_state *state = call->state;
    bind_all_but_b(call, state);
    state->product.b = call->inputs[1].data;
    state->product.scratch = call->workspace;
    tn_streamed_product_run(call->threads, &state->streamed);
    return TN_OK;
}

static bool has_no_epilogue(const tn_call *call) {
    return call->node->op != tn_fused_matmul_op;
}

/* alpha * sum + beta * bias, exactly unless it has to be scaled. */
static uint64_t combine_integers(const tn_product_params *params, bool is_signed, uint64_t sum,
                                 uint64_t bias) {
    if (params->alpha == 1.0F && params->beta == 1.0F) {
        return sum + bias;
    }
    double value = is_signed
                       ? params->alpha * (double)(int64_t)sum + params->beta * (double)(int64_t)bias
                       : params->alpha * (double)sum + params->beta * (double)bias;
    tn_convert(is_signed ? TN_I64 : TN_U64, &sum, TN_F64, &value, 1);
    return sum;
}

static tn_status run_naive(const tn_call *call) {
    const tn_product_params *params = call->params;
    tn_widened wide;
    tn_reference_widen(call, &wide);
    tn_tensor_desc y = tn_product_result(&wide.call);
    tn_tensor_desc a = tn_product_operand(&wide.call, 0);
    tn_tensor_desc b = tn_product_operand(&wide.call, 1);
    a = tn_product_broadcast(&a, &y);
    b = tn_product_broadcast(&b, &y);
    bool biased = tn_call_has_input(call, TN_PRODUCT_BIAS) && params->beta != 0.0F;
    tn_tensor_desc bias = biased ? tn_desc_broadcast(&wide.inputs[TN_PRODUCT_BIAS], &y) : y;
    tn_dtype dtype = call->outputs[0].dtype;
    bool is_signed = dtype == TN_I8 || dtype == TN_I16 || dtype == TN_I32 || dtype == TN_I64;
    int last = y.rank - 1;
    int64_t columns = y.shape[last];
    for (int64_t i = 0, count = tn_desc_count(&y); i < count; i++) {
        int64_t a_at = tn_desc_offset(&a, 0, last, i / columns);
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a stack has rank 2 or more
        int64_t b_at = tn_desc_offset(&b, 0, last - 1, i / columns / y.shape[last - 1]) +
                       i % columns * b.strides[last];
        int64_t bias_at = tn_desc_offset(&bias, 0, y.rank, i);
        if (y.dtype == TN_F64) {
            double sum = 0;
            for (int64_t k = 0; k < a.shape[last]; k++) {
                sum += ((const double *)a.data)[a_at + k * a.strides[last]] *
                       ((const double *)b.data)[b_at + k * b.strides[last - 1]];
            }
            ((double *)y.data)[i] =
                params->alpha * sum + (biased ? params->beta * ((double *)bias.data)[bias_at] : 0);
        } else {
            uint64_t sum = 0;
            for (int64_t k = 0; k < a.shape[last]; k++) {
                sum += ((const uint64_t *)a.data)[a_at + k * a.strides[last]] *
                       ((const uint64_t *)b.data)[b_at + k * b.strides[last - 1]];
            }
            ((uint64_t *)y.data)[i] = combine_integers(
                params, is_signed, sum, biased ? ((uint64_t *)bias.data)[bias_at] : 0);
        }
    }
    tn_reference_narrow(call, &wide);
    return TN_OK;
}

const tn_algorithm tn_product_algorithms[] = {
    {.name = "streamed",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(packed_state),
     .usable = streamed_usable,
     .preferred = streamed_preferred,
     .prepare = streamed_prepare,
     .run = streamed_run},
    {.name = "packed",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(packed_state),
     .usable = is_f32,
     .pack = pack,
     .prepare = prepare,
     .run = run},
    TN_WIDENED_ALGORITHM,
    {.name = "wide",
     .usable = tn_wide_product_usable,
     .prepare = tn_wide_product_prepare,
     .run = tn_wide_product_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .usable = has_no_epilogue,
     .prepare = tn_reference_prepare,
     .run = run_naive},
    {0},
};
