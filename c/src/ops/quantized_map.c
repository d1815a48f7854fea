#include "ops/quantized_map.h"

#include "kernels/elementwise.h"
#include "ops/elementwise.h"
#include "ops/registry.h"
#include "tensor/iterate.h"

enum {
    GRAIN = 32768,
    BYTE_VALUES = 256,
    /* An operand with gaps is gathered in pieces of this size. */
    PIECE = 512
};

static tn_status infer_types(tn_call *call) {
    const tn_quantized_map_params *params = call->params;
    call->outputs[0].dtype = params->map.result.flip ? TN_I8 : TN_U8;
    return TN_OK;
}

static tn_status infer_map_shapes(tn_call *call) {
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    return call->input_count > 1 ? tn_broadcast_shape(&call->outputs[0], &call->inputs[1]) : TN_OK;
}

typedef struct map_state {
    tn_iteration iteration;
    uint8_t table[BYTE_VALUES]; /* the activation of each byte */
} map_state;

static tn_status prepare_map(tn_call *call) {
    const tn_quantized_map_params *params = call->params;
    map_state *state = call->state;
    tn_elementwise_order_output(call);
    const tn_tensor_desc *operands[] = {call->outputs, call->inputs, call->inputs + 1};
    tn_iteration_init(&state->iteration, operands, 1 + (int)call->input_count);
    if (params->activation.kind != TN_ACTIVATION_IDENTITY) {
        float values[BYTE_VALUES];
        for (int i = 0; i < BYTE_VALUES; i++) {
            state->table[i] = (uint8_t)i;
        }
        tn_select_quantize_kernels()->dequantize(values, state->table, BYTE_VALUES,
                                                 params->map.operands[0]);
        tn_select_elementwise_kernels()->by_function[TN_FUNCTION_ACTIVATION](
            &(tn_formula){.function = TN_FUNCTION_ACTIVATION, .activation = params->activation},
            &(tn_elementwise_rows){
                .rows = 1, .count = BYTE_VALUES, .y = values, .a = {.data = values}});
        tn_select_quantize_kernels()->quantize(state->table, values, BYTE_VALUES,
                                               params->map.result);
    }
    return TN_OK;
}

static void look_up(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    const uint8_t *table = ((const map_state *)((const tn_call *)argument)->state)->table;
    uint8_t *restrict y = (uint8_t *)data[0];
    const uint8_t *x = (const uint8_t *)data[1];
    const int64_t step = steps[1];
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; i++) {
        y[i] = table[x[i * step]];
    }
}

static void combine(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    const tn_call *call = argument;
    const bool adjacent = steps[1] == 1 && steps[call->input_count] == 1;
    for (int64_t done = 0, count = 0; done < length; done += count) {
        count = adjacent ? length : tn_min(PIECE, length - done);
        uint8_t pieces[2][PIECE];
        const uint8_t *operands[2] = {NULL, NULL};
        for (size_t i = 0; i < call->input_count; i++) {
            const int64_t step = steps[1 + i];
            const uint8_t *x = (const uint8_t *)data[1 + i] + done * step;
            for (int64_t k = 0; step != 1 && k < count; k++) {
                pieces[i][k] = x[k * step];
            }
            operands[i] = step == 1 ? x : pieces[i];
        }
        tn_select_quantize_kernels()->map(&((const tn_quantized_map_params *)call->params)->map,
                                          (uint8_t *)data[0] + done, operands[0], operands[1],
                                          count);
    }
}

static tn_status run_map(const tn_call *call) {
    const tn_quantized_map_params *params = call->params;
    void *data[] = {call->outputs[0].data, call->inputs[0].data,
                    call->inputs[call->input_count - 1].data};
    tn_iterate(call->threads, &((const map_state *)call->state)->iteration, data, GRAIN,
               params->activation.kind == TN_ACTIVATION_IDENTITY ? combine : look_up, (void *)call);
    return TN_OK;
}

static tn_status infer_pool_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
    tn_tensor_desc *y = &call->outputs[0];
    tn_copy_shape(y, &call->inputs[0]);
    for (int axis = 2; axis < y->rank; axis++) {
        y->shape[axis] = 1;
    }
    return TN_OK;
}

static tn_status prepare_pool(tn_call *call) {
    tn_tensor_desc *x = &call->inputs[0];
    if (!tn_desc_is_contiguous(x)) {
        tn_desc_set_channels_last(x);
    }
    return TN_OK;
}

/* Results are counted through all the samples. */
static void pool_channels(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_byte_map *map = &((const tn_quantized_map_params *)call->params)->map;
    const tn_quantization how = map->operands[0];
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t channels = x->shape[1];
    const int64_t pixels = tn_desc_extent(x, 2, x->rank);
    const bool planar = tn_desc_is_contiguous(x);
    for (int64_t first = begin, count = 0; first < end; first += count) {
        count = tn_min(tn_min(TN_MAX_BYTE_SUMS, end - first), channels - first % channels);
        int64_t sums[TN_MAX_BYTE_SUMS] = {0};
        float means[TN_MAX_BYTE_SUMS];
        if (pixels > 0) {
            const int64_t offset =
                planar ? first * pixels : first / channels * channels * pixels + first % channels;
            tn_select_quantize_kernels()->sum(sums, count, (const uint8_t *)x->data + offset,
                                              pixels, planar ? 1 : channels, how.flip);
        }
        for (int64_t i = 0; i < count; i++) {
            means[i] = (float)(sums[i] - how.zero * pixels) / (float)pixels * how.scale;
        }
        tn_select_quantize_kernels()->quantize((uint8_t *)call->outputs[0].data + first, means,
                                               count, map->result);
    }
}

static tn_status run_pool(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t grain = tn_max(GRAIN / tn_max(tn_desc_extent(x, 2, x->rank), 1),
                                 tn_desc_is_contiguous(x) ? 1 : TN_ALIGNMENT);
    tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), grain, pool_channels,
                       (void *)call);
    return TN_OK;
}

static const tn_algorithm map_algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(map_state),
     .prepare = prepare_map,
     .run = run_map},
    {0},
};

static const tn_algorithm pool_algorithms[] = {
    {.name = "vector", .flags = TN_ALGORITHM_STRIDED, .prepare = prepare_pool, .run = run_pool},
    {0},
};

#define ON_BYTES(op_name, most)                                                                    \
    .name = (op_name), .domain = "tenon", .flags = TN_OP_INTERNAL, .min_inputs = 1,                \
    .max_inputs = (most), .params_size = sizeof(tn_quantized_map_params),                          \
    .infer_types = infer_types

const tn_op tn_quantized_map_ops[] = {
    {ON_BYTES("QuantizedMap", 2), .infer_shapes = infer_map_shapes, .algorithms = map_algorithms},
    {ON_BYTES("QuantizedGlobalAveragePool", 1), .infer_shapes = infer_pool_shapes,
     .algorithms = pool_algorithms},
    {0},
};

const tn_op *const tn_quantized_map_op = &tn_quantized_map_ops[0];
const tn_op *const tn_quantized_global_pool_op = &tn_quantized_map_ops[1];
