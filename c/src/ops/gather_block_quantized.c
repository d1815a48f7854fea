/* An index that is out of range fails the run. */
#include "ops/gather_block_quantized.h"

#include "ops/checks.h"
#include "ops/gather.h"
#include "ops/matmul_nbits.h"
#include "tensor/convert.h"

enum {
    DATA = TN_GATHER_BLOCKS_DATA,
    INDICES = TN_GATHER_BLOCKS_INDICES,
    SCALES = TN_GATHER_BLOCKS_SCALES,
    ZERO_POINTS = TN_GATHER_BLOCKS_ZERO_POINTS
};

#define RUN_ELEMENTS 256

static tn_status parse(const tn_node *node, void *memory) {
    tn_gather_blocks_params *params = memory;
    params->gather_axis = tn_node_int(node, "gather_axis", 0);
    params->quantize_axis = tn_node_int(node, "quantize_axis", 1);
    return tn_read_block_attributes(node, &params->bits, &params->block_size);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[SCALES].dtype;
    TN_TRY(tn_require_type(call, DATA, TN_TYPE(TN_U8) | TN_TYPE(TN_U4) | TN_TYPE(TN_I4)));
    TN_TRY(tn_require_type(call, INDICES, TN_INDEX_TYPES));
    TN_TRY(tn_require_type(call, SCALES, TN_FLOAT_TYPES & ~TN_TYPE(TN_F64)));
    return tn_require_type(call, ZERO_POINTS, TN_TYPE(call->inputs[DATA].dtype));
}

/* How many elements share one of the data's or the zero points' own. */
static int64_t packing_of(const tn_call *call) {
    return call->inputs[DATA].dtype == TN_U8
               ? 8 / ((const tn_gather_blocks_params *)call->params)->bits
               : 1;
}

static tn_tensor_desc unpacked_data(const tn_call *call) {
    tn_tensor_desc data = call->inputs[DATA];
    int64_t *last = &data.shape[data.rank - 1];
    *last *= *last == TN_UNKNOWN ? 1 : packing_of(call);
    return data;
}

static void divide_size(int64_t *size, int64_t divisor) {
    *size = *size == TN_UNKNOWN ? TN_UNKNOWN : tn_ceil_div(*size, divisor);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_gather_blocks_params *params = call->params;
    int quantized = 0;
    TN_TRY(tn_normalize_axis(params->quantize_axis, call->inputs[DATA].rank, &quantized));
    tn_tensor_desc data = unpacked_data(call);
    TN_TRY(tn_gather_shape(&data, &call->inputs[INDICES], params->gather_axis, &call->outputs[0]));
    divide_size(&data.shape[quantized], params->block_size);
    TN_TRY(tn_require_shape("the scales' tensor", &call->inputs[SCALES], &data));
    divide_size(&data.shape[data.rank - 1], packing_of(call));
    return tn_call_has_input(call, ZERO_POINTS)
               ? tn_require_shape("the zero points' tensor", &call->inputs[ZERO_POINTS], &data)
               : TN_OK;
}

/* Of the data or the zero points, counted through the unpacked elements. */
static int read_element(const tn_tensor_desc *x, int64_t bits, int64_t index) {
    unsigned byte = ((const uint8_t *)x->data)[index * bits / 8];
    int element = (int)(byte >> (index * bits % 8) & ((1U << bits) - 1));
    return x->dtype == TN_I4 ? (element ^ 8) - 8 : element;
}

/* Writes up to `count` elements that share a scale, from the data's `first` on. Gives how many. */
static int64_t dequantize_run(const tn_call *call, const tn_tensor_desc *data, int64_t first,
                              int64_t count, void *destination) {
    const tn_gather_blocks_params *params = call->params;
    const tn_tensor_desc *scales = &call->inputs[SCALES];
    const int axis = tn_valid_axis(params->quantize_axis, data->rank);
    const int64_t bits = data->dtype == TN_U8 ? params->bits : 4;
    const int64_t inner = tn_desc_extent(data, axis + 1, data->rank);
    const int64_t along = first / inner % data->shape[axis];
    const int64_t block =
        (first / inner / data->shape[axis] * scales->shape[axis] + along / params->block_size) *
            inner +
        first % inner;
    count = inner > 1 ? 1
                      : tn_min(count, tn_min(data->shape[axis] - along,
                                             params->block_size - along % params->block_size));
    int zero = data->dtype == TN_U8 ? 1 << (bits - 1) : 0;
    if (tn_call_has_input(call, ZERO_POINTS)) {
        int64_t row = scales->shape[data->rank - 1];
        zero = read_element(&call->inputs[ZERO_POINTS], bits,
                            block / row * tn_round_up(row, packing_of(call)) + block % row);
    }
    float scale = 0;
    float values[RUN_ELEMENTS];
    tn_convert(TN_F32, &scale, scales->dtype, tn_desc_element(scales, block), 1);
    /* Whole bytes of two elements go through a loop that compilers vectorize. */
    const int64_t pairs = bits == 4 && first % 2 == 0 ? count / 2 : 0;
    const uint8_t *bytes = (const uint8_t *)data->data + first * bits / 8;
    const int sign = data->dtype == TN_I4 ? 8 : 0;
    for (int64_t i = 0; i < pairs; i++) {
        values[2 * i] = (float)(((bytes[i] & 15) ^ sign) - sign - zero) * scale;
        values[2 * i + 1] = (float)(((bytes[i] >> 4) ^ sign) - sign - zero) * scale;
    }
    for (int64_t i = 2 * pairs; i < count; i++) {
        values[i] = (float)(read_element(data, bits, first + i) - zero) * scale;
    }
    tn_convert(scales->dtype, destination, TN_F32, values, count);
    return count;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc data = unpacked_data(call);
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    const tn_tensor_desc *y = &call->outputs[0];
    const int axis =
        tn_valid_axis(((const tn_gather_blocks_params *)call->params)->gather_axis, data.rank);
    const int64_t inner = tn_desc_extent(&data, axis + 1, data.rank);
    const int64_t picks = tn_desc_count(indices);
    for (int64_t slice = 0, slices = tn_desc_count(y) / inner; slice < slices; slice++) {
        int64_t index = tn_read_index(indices, slice % picks);
        TN_TRY(tn_normalize_index(&index, axis, data.shape[axis]));
        int64_t first = (slice / picks * data.shape[axis] + index) * inner;
        for (int64_t done = 0; done < inner;) {
            done += dequantize_run(call, &data, first + done, tn_min(inner - done, RUN_ELEMENTS),
                                   tn_desc_element(y, slice * inner + done));
        }
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "runs", .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {.name = "bits", .type = TN_ATTRIBUTE_INT},
    {.name = "block_size", .type = TN_ATTRIBUTE_INT},
    {.name = "gather_axis", .type = TN_ATTRIBUTE_INT},
    {.name = "quantize_axis", .type = TN_ATTRIBUTE_INT},
    {0},
};

const tn_op tn_gather_block_quantized_ops[] = {
    {.name = "GatherBlockQuantized",
     .domain = "com.microsoft",
     .flags = TN_OP_NIBBLES,
     .min_inputs = SCALES + 1,
     .max_inputs = ZERO_POINTS + 1,
     .attributes = attributes,
     .params_size = sizeof(tn_gather_blocks_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};

const tn_op *const tn_gather_block_quantized_op = &tn_gather_block_quantized_ops[0];
