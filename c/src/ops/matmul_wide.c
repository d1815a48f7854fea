/* MatMul and Gemm of f64 and of integers, in blocks of rows. */
#include "kernels/wide_product.h"
#include "ops/checks.h"
#include "ops/product.h"
#include "ops/staged.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

enum {
    BLOCK_ROWS = 130,
    GRAIN = 1 << 16,
    INPUTS = TN_PRODUCT_BIAS + 1
};

typedef struct wide_state {
    tn_staged inputs[INPUTS];
    tn_staged y;
} wide_state;

/* Scaling an integer result needs its exact sum, which the naive algorithm keeps. */
bool tn_wide_product_usable(const tn_call *call) {
    const tn_product_params *params = call->params;
    tn_dtype dtype = call->outputs[0].dtype;
    bool scaled = params->alpha != 1.0F || params->beta != 1.0F;
    return call->node->op != tn_fused_matmul_op && tn_desc_count(&call->inputs[0]) > 0 &&
           (dtype == TN_F64 || (!tn_dtype_is_float(dtype) && !scaled));
}

tn_status tn_wide_product_prepare(tn_call *call) {
    wide_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_tensor_desc *y = &call->outputs[0];
    tn_dtype dtype = y->dtype;
    if (tn_dtype_size(dtype) < sizeof(uint32_t)) {
        dtype = TN_U32;
    }
    for (size_t i = 0; i < INPUTS; i++) {
        if (tn_call_has_input(call, i)) {
            state->inputs[i] = tn_stage(call, &call->inputs[i], dtype);
        }
    }
    state->y = tn_stage(call, y, dtype);
    return TN_OK;
}

typedef struct job {
    const tn_product_params *params;
    tn_tensor_desc a;
    tn_tensor_desc b;
    tn_tensor_desc bias; /* without data if there is none */
    tn_tensor_desc y;
} job;

static void scale_and_add_bias(const job *j, int64_t first_row, int64_t rows) {
    int last = j->y.rank - 1;
    int64_t columns = j->y.shape[last];
    for (int64_t row = first_row; row < first_row + rows; row++) {
        double *y = (double *)j->y.data + row * columns;
        for (int64_t i = 0; i < columns; i++) {
            y[i] *= j->params->alpha;
        }
        for (int64_t i = 0, start = tn_desc_offset(&j->bias, 0, j->bias.rank - 1, row);
             j->bias.data && i < columns; i++) {
            y[i] += j->params->beta * ((double *)j->bias.data)[start + i * j->bias.strides[last]];
        }
    }
}

static void multiply_blocks(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const job *j = argument;
    int last = j->y.rank - 1;
    int64_t rows = j->y.shape[last - 1];
    int64_t blocks = tn_ceil_div(rows, BLOCK_ROWS);
    size_t size = tn_dtype_size(j->y.dtype);
    for (int64_t block = begin; block < end; block++) {
        int64_t item = block / blocks;
        int64_t row = item * rows + block % blocks * BLOCK_ROWS;
        tn_wide_product product = {
            .dtype = j->y.dtype == TN_F64 ? TN_F64
                     : size == 8          ? TN_U64
                                          : TN_U32,
            .rows = tn_min(BLOCK_ROWS, (item + 1) * rows - row),
            .columns = j->y.shape[last],
            .depth = j->a.shape[last],
            .a = tn_desc_element(&j->a, tn_desc_offset(&j->a, 0, last, row)),
            .a_strides = {j->a.strides[last - 1], j->a.strides[last]},
            .b = tn_desc_element(&j->b, tn_desc_offset(&j->b, 0, last - 1, item)),
            .b_strides = {j->b.strides[last - 1], j->b.strides[last]},
            .c = tn_desc_element(&j->y, row * j->y.shape[last])};
        if (product.dtype == TN_F64 || !j->bias.data) {
            memset(product.c, 0, (size_t)(product.rows * product.columns) * size);
        }
        tn_select_wide_product_kernels()->multiply(&product);
        if (product.dtype == TN_F64 && (j->bias.data || j->params->alpha != 1.0F)) {
            scale_and_add_bias(j, row, product.rows);
        }
    }
}

static tn_tensor_desc staged_view(const tn_call *call, tn_staged staged,
                                  const tn_tensor_desc *operand, tn_tensor_desc view) {
    view.dtype = staged.dtype;
    view.data = tn_staged_data(call, staged, operand);
    return view;
}

tn_status tn_wide_product_run(const tn_call *call) {
    const wide_state *state = call->state;
    job j = {.params = call->params,
             .y = staged_view(call, state->y, call->outputs, tn_product_result(call))};
    for (size_t i = 0; i < 2; i++) {
        tn_tensor_desc operand = tn_product_operand(call, i);
        tn_staged_load(call, state->inputs[i], &call->inputs[i]);
        *(i == 0 ? &j.a : &j.b) = staged_view(call, state->inputs[i], &call->inputs[i],
                                              tn_product_broadcast(&operand, &j.y));
    }
    if (tn_call_has_input(call, TN_PRODUCT_BIAS) && j.params->beta != 0.0F) {
        const tn_tensor_desc *bias = &call->inputs[TN_PRODUCT_BIAS];
        tn_staged_load(call, state->inputs[TN_PRODUCT_BIAS], bias);
        j.bias =
            staged_view(call, state->inputs[TN_PRODUCT_BIAS], bias, tn_desc_broadcast(bias, &j.y));
        if (j.y.dtype != TN_F64) {
            tn_relayout(call->threads, &j.y, &j.bias);
        }
    }
    int last = j.y.rank - 1;
    int64_t rows = j.y.shape[last - 1];
    int64_t work = tn_min(rows, BLOCK_ROWS) * tn_desc_extent(&j.b, last - 1, last + 1);
    tn_parallel_ranges(call->threads,
                       tn_desc_extent(&j.y, 0, last - 1) * tn_ceil_div(rows, BLOCK_ROWS),
                       tn_ceil_div(GRAIN, work), multiply_blocks, &j);
    tn_staged_store(call, state->y, call->outputs);
    return TN_OK;
}
