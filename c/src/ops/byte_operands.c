#include "ops/byte_operands.h"

#include "kernels/quantize.h"
#include "ops/product.h"
#include "tensor/indexing.h"

static tn_byte_matrix matrix_of(const tn_tensor_desc *w, int64_t rows, int64_t columns,
                                int64_t column_stride) {
    return (tn_byte_matrix){.flip = w->dtype == TN_U8 ? TN_SIGN_BIT : 0,
                            .rows = rows,
                            .columns = columns,
                            .column_stride = column_stride};
}

/* One group's, whose rows are the channels of each tap in turn. */
static tn_byte_matrix filter_matrix(const tn_call *call, const tn_tensor_desc *w) {
    tn_byte_matrix matrix = matrix_of(w, tn_desc_extent(w, 1, w->rank),
                                      w->shape[0] / tn_conv_groups(call), w->strides[0]);
    for (int axis = 2; axis < w->rank; axis++) {
        tn_index_map_append(&matrix.row_offsets, w->shape[axis], w->strides[axis]);
    }
    tn_index_map_append(&matrix.row_offsets, w->shape[1], w->strides[1]);
    return matrix;
}

static int64_t group_words(const tn_call *call) {
    const tn_byte_matrix matrix = filter_matrix(call, &call->inputs[1]);
    return tn_byte_packed_size(matrix.rows, matrix.columns);
}

static void fill_filter(void *destination, const void *argument) {
    const tn_call *call = argument;
    const tn_tensor_desc w = tn_conv_filter(call);
    tn_byte_matrix matrix = filter_matrix(call, &w);
    for (int64_t group = 0; group < tn_conv_groups(call); group++) {
        matrix.data =
            (const uint8_t *)w.data + (matrix.rows ? group * matrix.columns * w.strides[0] : 0);
        tn_pack_byte_matrix(call->threads, (int32_t *)destination + group * group_words(call),
                            &matrix);
    }
}

tn_status tn_byte_conv_weights(tn_call *call, tn_packed_input *weights) {
    const tn_packed_form form = {.format = "8-bit filter",
                                 .variant = tn_conv_filter_variant(call, tn_conv_groups(call)),
                                 .floats = tn_conv_groups(call) * group_words(call),
                                 .fill = fill_filter};
    return tn_packed_input_prepare(call, 1, &form, weights);
}

tn_status tn_byte_conv_prepare(tn_call *call, tn_byte_plan *plan) {
    tn_conv_require_layouts(call);
    TN_TRY(tn_conv_patches_prepare(call, group_words(call), &plan->patches));
    TN_TRY(tn_byte_conv_weights(call, &plan->weights));
    plan->patches.product.kind = TN_PRODUCT_BYTES;
    tn_packed_input_adapt(call, &plan->weights, &plan->patches.product);
    return TN_OK;
}

static int64_t matrix_words(const tn_tensor_desc *w) {
    return tn_byte_packed_size(w->shape[w->rank - 2], w->shape[w->rank - 1]);
}

static void fill_matrices(void *destination, const void *argument) {
    const tn_call *call = argument;
    const tn_tensor_desc w = tn_product_operand(call, 1);
    const int axis = w.rank - 2;
    tn_byte_matrix matrix = matrix_of(&w, w.shape[axis], w.shape[axis + 1], w.strides[axis + 1]);
    matrix.row_offsets = tn_index_map_linear(matrix.rows, w.strides[axis]);
    for (int64_t i = 0; i < tn_desc_extent(&w, 0, axis); i++) {
        matrix.data = (const uint8_t *)w.data + (matrix.rows ? tn_desc_offset(&w, 0, axis, i) : 0);
        tn_pack_byte_matrix(call->threads, (int32_t *)destination + i * matrix_words(&w), &matrix);
    }
}

tn_status tn_byte_matmul_weights(tn_call *call, tn_packed_input *weights) {
    const tn_tensor_desc w = tn_product_operand(call, 1);
    const tn_packed_form form = {.format = "8-bit matrices",
                                 .variant = ((const tn_product_params *)call->params)->transpose_b,
                                 .floats = tn_desc_extent(&w, 0, w.rank - 2) * matrix_words(&w),
                                 .fill = fill_matrices};
    return tn_packed_input_prepare(call, 1, &form, weights);
}

/* Each row of the first operand must be in one piece. */
static void require_rows(tn_call *call) {
    tn_tensor_desc *given = &call->inputs[0];
    const tn_tensor_desc x = tn_product_operand(call, 0);
    if (x.strides[x.rank - 1] == 1) {
        return;
    }
    tn_desc_set_contiguous(given);
    if (((const tn_product_params *)call->params)->transpose_a) {
        given->strides[0] = 1;
        given->strides[1] = given->shape[0];
    }
}

tn_status tn_byte_matmul_prepare(tn_call *call, tn_byte_plan *plan) {
    require_rows(call);
    const tn_tensor_desc y = tn_product_result(call);
    const int axis = y.rank - 2;
    tn_tensor_desc x = tn_product_operand(call, 0);
    tn_tensor_desc w = tn_product_operand(call, 1);
    const bool shared = tn_desc_extent(&w, 0, w.rank - 2) == 1;
    for (int i = 0; i < w.rank - 2; i++) {
        w.strides[i] = tn_desc_extent(&w, i + 1, w.rank - 2) * matrix_words(&w);
    }
    x = tn_product_broadcast(&x, &y);
    w = tn_product_broadcast(&w, &y);

    /* Matrices that share their weights are multiplied as one. */
    const int first_row_axis = shared ? 0 : axis;
    tn_product *product = &plan->patches.product;
    *product = (tn_product){.kind = TN_PRODUCT_BYTES,
                            .batch = tn_desc_extent(&y, 0, first_row_axis),
                            .rows = tn_desc_extent(&y, first_row_axis, axis + 1),
                            .columns = y.shape[axis + 1],
                            .depth = x.shape[axis + 1],
                            .segments = 1,
                            .c_row_stride = y.shape[axis + 1]};
    product->c_batch_stride = product->rows * product->columns;
    for (int i = 0; i <= axis; i++) {
        const int64_t stride = product->depth ? x.strides[i] : 0;
        tn_index_map_append(i < first_row_axis ? &product->a_batch : &product->a_rows, y.shape[i],
                            stride);
        if (i < first_row_axis) {
            tn_index_map_append(&product->b_batch, y.shape[i], w.strides[i]);
        }
    }
    TN_TRY(tn_byte_matmul_weights(call, &plan->weights));
    tn_packed_input_adapt(call, &plan->weights, product);
    return TN_OK;
}

void tn_byte_plan_run(const tn_call *call, tn_byte_plan *plan, tn_byte_operands operands) {
    tn_product product = plan->patches.product;
    plan->patches.source.padding = (uint8_t)(operands.a_zero ^ operands.a_flip);
    operands.a = tn_padded_input_get(call, &plan->patches.source);
    product.bytes = &operands;
    tn_packed_input_bind(call, &plan->weights, &product);
    tn_product_run(call->threads, &product);
}
