#include "ops/recurrent_bytes.h"

#include "kernels/byte_product.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

/* Each has an entry per column, and a vector of slack. */
enum {
    WEIGHT_SCALES,
    SCALES,
    BIASES,
    ZEROS,
    TABLES
};

static int64_t table_size(const tn_byte_gates *gates) {
    return tn_round_up(gates->product.columns, 16) + 16;
}

static float *table_of(const tn_call *call, const tn_byte_gates *gates, int64_t which) {
    return tn_workspace_floats(call, gates->tables_offset) + which * table_size(gates);
}

static void fill(int32_t *packed, const tn_call *call, const tn_tensor_desc *w) {
    const int64_t depth = w->shape[2];
    for (int64_t direction = 0; direction < w->shape[0]; direction++) {
        const tn_byte_matrix matrix = {.data = (const uint8_t *)w->data +
                                               direction * w->shape[1] * depth,
                                       .flip = w->dtype == TN_U8 ? TN_SIGN_BIT : 0,
                                       .rows = depth,
                                       .columns = w->shape[1],
                                       .row_offsets = tn_index_map_linear(depth, 1),
                                       .column_stride = depth};
        tn_pack_byte_matrix(call->threads,
                            packed + direction * tn_byte_packed_size(depth, w->shape[1]), &matrix);
    }
}

static void fill_w(void *packed, const void *call) {
    fill(packed, call, &((const tn_call *)call)->inputs[TN_RECURRENT_W]);
}

static void fill_r(void *packed, const void *call) {
    fill(packed, call, &((const tn_call *)call)->inputs[TN_RECURRENT_R]);
}

tn_status tn_byte_gates_prepare(tn_call *call, size_t input, int64_t rows, tn_byte_gates *gates) {
    const int64_t *shape = call->inputs[input].shape;
    const tn_packed_form form = {.format = "8-bit gates",
                                 .floats = shape[0] * tn_byte_packed_size(shape[2], shape[1]),
                                 .fill = input == TN_RECURRENT_W ? fill_w : fill_r};
    gates->input = input;
    gates->product = (tn_product){.kind = TN_PRODUCT_BYTES,
                                  .batch = 1,
                                  .rows = tn_max(rows, 1),
                                  .columns = shape[1],
                                  .a_rows = tn_index_map_linear(rows, shape[2]),
                                  .depth = shape[2],
                                  .segments = 1};
    TN_TRY(tn_packed_input_prepare(call, input, &form, &gates->weights));
    tn_packed_input_adapt(call, &gates->weights, &gates->product);
    gates->rows_offset = tn_reserve_bytes(call, (size_t)(rows * shape[2]));
    gates->tables_offset = tn_reserve_floats(call, TABLES * table_size(gates));
    return TN_OK;
}

/* `given` has one entry for each direction, or one for each of its columns. */
static void read_table(const tn_tensor_desc *given, int64_t direction, int64_t columns,
                       tn_dtype dtype, void *table) {
    const int64_t count = given->rank == 1 ? 1 : columns;
    tn_convert(dtype, table, given->dtype, tn_desc_element(given, direction * count), count);
    for (int64_t i = count; i < columns; i++) {
        memcpy((int32_t *)table + i, table, sizeof(int32_t));
    }
}

void tn_byte_gates_begin(const tn_call *call, tn_byte_gates *gates, int64_t direction,
                         const float *bias) {
    const int64_t columns = gates->product.columns;
    const tn_tensor_desc *scale =
        &call->inputs[TN_RECURRENT_INPUTS + 2 * (gates->input - TN_RECURRENT_W)];
    int32_t *zeros = (int32_t *)table_of(call, gates, ZEROS);
    memset(table_of(call, gates, 0), 0, (size_t)(TABLES * table_size(gates)) * sizeof(float));
    read_table(scale, direction, columns, TN_F32, table_of(call, gates, WEIGHT_SCALES));
    read_table(scale + 1, direction, columns, TN_I32, zeros);
    gates->has_zeros = false;
    for (int64_t i = 0; i < columns; i++) {
        zeros[i] -= call->inputs[gates->input].dtype == TN_U8 ? TN_SIGN_BIT : 0;
        gates->has_zeros |= zeros[i] != 0;
    }
    if (bias) {
        memcpy(table_of(call, gates, BIASES), bias, (size_t)columns * sizeof(float));
    }
    tn_packed_input_bind(call, &gates->weights, &gates->product);
    gates->product.b += direction * tn_byte_packed_size(gates->product.depth, columns);
}

static void take_sums(const void *argument, const tn_product_sums *sums) {
    const tn_finish *finish = argument;
    const tn_finish_block block = {
        sums->sums,         sums->stride,
        sums->rows,         sums->columns,
        sums->first_column, sums->first_row * finish->row_stride + sums->first_column};
    tn_select_quantize_kernels()->finish(finish, &block);
}

void tn_byte_gates_multiply(const tn_call *call, const tn_byte_gates *gates, const float *rows,
                            float *sums, bool accumulates) {
    const tn_quantize_kernels *kernels = tn_select_quantize_kernels();
    tn_product product = gates->product;
    uint8_t *bytes = (uint8_t *)tn_workspace_floats(call, gates->rows_offset);
    float range[2] = {0, 0};
    kernels->widen_range(range, rows, product.rows * product.depth);
    const tn_quantization how = tn_quantization_for_range(range);
    kernels->quantize(bytes, rows, product.rows * product.depth, how);

    const float *weight_scales = table_of(call, gates, WEIGHT_SCALES);
    float *scales = table_of(call, gates, SCALES);
    for (int64_t i = 0; i < product.columns; i++) {
        scales[i] = how.scale * weight_scales[i];
    }
    const tn_finish finish = {.dtype = TN_F32,
                              .y = sums,
                              .residual = accumulates ? sums : NULL,
                              .row_stride = product.columns,
                              .scales = scales,
                              .biases = table_of(call, gates, BIASES)};
    const tn_byte_operands operands = {
        .a = bytes,
        .a_zero = how.zero,
        .b_zeros = gates->has_zeros ? (const int32_t *)table_of(call, gates, ZEROS) : NULL,
        .take_sums = take_sums,
        .argument = &finish};
    product.bytes = &operands;
    tn_product_run(call->threads, &product);
}
