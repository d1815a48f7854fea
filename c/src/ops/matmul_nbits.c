#include "ops/matmul_nbits.h"

#include "device/registry.h"
#include "ops/checks.h"
#include "ops/gather.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"

#include <inttypes.h>

#define INT8_ACCURACY 4
#define WEIGHT_INPUTS (1U << TN_NBITS_B | 1U << TN_NBITS_SCALES | 1U << TN_NBITS_ZERO_POINTS)

tn_status tn_read_block_attributes(const tn_node *node, int64_t *bits, int64_t *block_size) {
    *bits = tn_node_int(node, "bits", 4);
    if (*bits != 2 && *bits != 4 && *bits != 8) {
        return TN_FAIL(TN_UNSUPPORTED, "bits is %" PRId64 "; expected 2, 4 or 8", *bits);
    }
    TN_TRY(tn_read_bounded(node, "block_size", 128, 16, INT32_MAX, block_size));
    if (*block_size & (*block_size - 1)) {
        return TN_FAIL(TN_INVALID_MODEL, "block_size is %" PRId64 "; expected a power of two",
                       *block_size);
    }
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *memory) {
    tn_nbits_params *params = memory;
    int64_t accuracy = 0;
    TN_TRY(tn_read_bounded(node, "K", 0, 1, 1 << 30, &params->depth));
    TN_TRY(tn_read_bounded(node, "N", 0, 1, 1 << 30, &params->columns));
    TN_TRY(tn_read_bounded(node, "accuracy_level", 0, 0, INT8_ACCURACY, &accuracy));
    params->allows_bytes = accuracy == INT8_ACCURACY;
    if (tn_node_int(node, "weight_prepacked", 0) != 0) {
        return TN_FAIL(
            TN_UNSUPPORTED,
            "weights in a GPU's layout are not supported; expected weight_prepacked to be 0");
    }
    return tn_read_block_attributes(node, &params->bits, &params->block_size);
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->outputs[0].dtype = call->inputs[TN_NBITS_SCALES].dtype;
    bool gathers = call->node->op == tn_gather_nbits_op;
    if (tn_call_has_input(call, TN_NBITS_GROUPS)) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "the input g_idx is not supported; expected blocks of neighbouring rows");
    }
    TN_TRY(tn_require_type(call, TN_NBITS_SCALES, TN_FLOAT_TYPES & ~TN_TYPE(TN_F64)));
    TN_TRY(tn_require_type(call, TN_NBITS_A, gathers ? TN_INDEX_TYPES : TN_TYPE(dtype)));
    TN_TRY(tn_require_type(call, TN_NBITS_B, TN_TYPE(TN_U8)));
    TN_TRY(tn_require_type(call, TN_NBITS_ZERO_POINTS, TN_TYPE(TN_U8) | TN_TYPE(dtype)));
    return tn_require_type(call, TN_NBITS_BIAS, TN_TYPE(dtype));
}

/* Exporters shape these inputs in several ways, so only their sizes count. */
static tn_status require_per_column(const tn_call *call, size_t input, const char *name,
                                    int64_t each) {
    const tn_nbits_params *params = call->params;
    if (!tn_call_has_input(call, input)) {
        return TN_OK;
    }
    const tn_tensor_desc *x = &call->inputs[input];
    if (tn_sizes_differ(tn_known_extent(x, 0, x->rank), params->columns * each)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "input %s is %s; expected %" PRId64 " elements for each of N = %" PRId64
                       " columns, with K = %" PRId64 ", block_size = %" PRId64
                       " and bits = %" PRId64,
                       name, tn_desc_format(x).text, each, params->columns, params->depth,
                       params->block_size, params->bits);
    }
    return TN_OK;
}

static tn_zero_points zero_points_of(const tn_call *call) {
    if (!tn_call_has_input(call, TN_NBITS_ZERO_POINTS)) {
        return TN_ZERO_POINTS_MIDDLE;
    }
    return call->inputs[TN_NBITS_ZERO_POINTS].dtype == TN_U8 ? TN_ZERO_POINTS_BYTES
                                                             : TN_ZERO_POINTS_FLOATS;
}

static tn_status check_weights(const tn_call *call) {
    const tn_nbits_params *params = call->params;
    int64_t blocks = tn_ceil_div(params->depth, params->block_size);
    bool packed = zero_points_of(call) == TN_ZERO_POINTS_BYTES;
    TN_TRY(
        require_per_column(call, TN_NBITS_B, "B", blocks * params->block_size / 8 * params->bits));
    TN_TRY(require_per_column(call, TN_NBITS_SCALES, "scales", blocks));
    return require_per_column(call, TN_NBITS_ZERO_POINTS, "zero_points",
                              packed ? tn_ceil_div(blocks * params->bits, 8) : blocks);
}

static tn_status product_shape(const tn_call *call, tn_tensor_desc *y) {
    const tn_nbits_params *params = call->params;
    const tn_tensor_desc *a = &call->inputs[TN_NBITS_A];
    TN_TRY(tn_require_rank(call, TN_NBITS_A, 1, TN_MAX_RANK));
    if (tn_sizes_differ(a->shape[a->rank - 1], params->depth)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "A has %" PRId64 " columns; expected K = %" PRId64,
                       a->shape[a->rank - 1], params->depth);
    }
    tn_copy_shape(y, a);
    y->shape[y->rank - 1] = params->columns;
    return require_per_column(call, TN_NBITS_BIAS, "bias", 1);
}

static tn_status infer_product(tn_call *call) {
    TN_TRY(check_weights(call));
    return product_shape(call, &call->outputs[0]);
}

static bool accepts(const tn_call *call) {
    tn_tensor_desc y = call->inputs[TN_NBITS_A];
    return product_shape(call, &y) == TN_OK &&
           (!tn_call_has_input(call, TN_NBITS_RESIDUAL) ||
            tn_desc_same_shape(&call->inputs[TN_NBITS_RESIDUAL], &y));
}

static tn_status infer_gather(tn_call *call) {
    const tn_tensor_desc *indices = &call->inputs[TN_NBITS_A];
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_set_rank(y, indices->rank + 1));
    memcpy(y->shape, indices->shape, (size_t)indices->rank * sizeof *y->shape);
    y->shape[indices->rank] = ((const tn_nbits_params *)call->params)->depth;
    return check_weights(call);
}

typedef struct nbits_state {
    tn_block_format format;
    const float *weights; /* null if they are packed on every run */
    int64_t terms;
    /* In the workspace. The last is for a 16-bit type's operands, as float32. */
    size_t weights_offset;
    size_t scratch_offset;
    size_t floats_offset;
} nbits_state;

static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    tn_block_source source = {call->inputs[TN_NBITS_B].data, &call->inputs[TN_NBITS_SCALES],
                              &call->inputs[TN_NBITS_ZERO_POINTS]};
    tn_block_weights_pack(destination, &((const nbits_state *)call->state)->format, &source);
}

static bool has_constant_weights(const tn_call *call) {
    return call->constants[TN_NBITS_B] && call->constants[TN_NBITS_SCALES] &&
           (!tn_call_has_input(call, TN_NBITS_ZERO_POINTS) ||
            call->constants[TN_NBITS_ZERO_POINTS]);
}

/* A form of B, which also depends on the scales and the zero points. */
static tn_packing packing_of(const tn_call *call, const char *format, size_t bytes,
                             void (*fill)(void *, const void *)) {
    const tn_nbits_params *params = call->params;
    bool has_zero_points = tn_call_has_input(call, TN_NBITS_ZERO_POINTS);
    return (tn_packing){format,
                        TN_HOST,
                        {params->depth, params->columns, params->bits, params->block_size,
                         (intptr_t)call->constants[TN_NBITS_SCALES],
                         has_zero_points ? (intptr_t)call->constants[TN_NBITS_ZERO_POINTS] : 0},
                        bytes,
                        fill,
                        call};
}

static tn_status prepare_weights(tn_call *call) {
    const tn_nbits_params *params = call->params;
    nbits_state *state = call->state;
    state->format = (tn_block_format){.depth = params->depth,
                                      .columns = params->columns,
                                      .block_size = params->block_size,
                                      .bits = params->bits,
                                      .zero_points = zero_points_of(call)};
    tn_block_format_complete(&state->format);
    size_t bytes = (size_t)tn_block_weights_words(&state->format) * sizeof(float);
    if (!has_constant_weights(call)) {
        state->weights_offset = tn_reserve_bytes(call, bytes);
        return TN_OK;
    }
    tn_packing packing = packing_of(call, "blocks", bytes, fill_weights);
    return tn_constant_pack(call->constants[TN_NBITS_B], &packing, (const void **)&state->weights);
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    /* Under a mask, or beside an input of unknown rank, the sizes have not been checked. */
    if (!has_constant_weights(call) || check_weights(call) != TN_OK) {
        return TN_OK;
    }
    nbits_state state = {0};
    tn_call packing = *call;
    packing.state = &state;
    *replaced |= WEIGHT_INPUTS &
                 ~(tn_call_has_input(call, TN_NBITS_ZERO_POINTS) ? 0 : 1U << TN_NBITS_ZERO_POINTS);
    return prepare_weights(&packing);
}

static const float *get_weights(const tn_call *call) {
    const nbits_state *state = call->state;
    if (state->weights) {
        return state->weights;
    }
    float *weights = tn_workspace_floats(call, state->weights_offset);
    fill_weights(weights, call);
    return weights;
}

static void fill_balanced(void *destination, const void *argument) {
    const nbits_state *state = ((const tn_call *)argument)->state;
    *(bool *)destination = tn_block_weights_are_balanced(state->weights, &state->format);
}

static tn_status choose_terms(const tn_call *call, nbits_state *state) {
    if (!tn_usable_block_tile_kernels()->multiply_bytes[0]) {
        return TN_OK;
    }
    if (((const tn_nbits_params *)call->params)->allows_bytes) {
        state->terms = 1;
    } else if (call->precision == TN_PRECISION_FAST && state->weights &&
               state->format.planes == 1) {
        const bool *balanced = NULL;
        tn_packing packing = packing_of(call, "balanced", sizeof(bool), fill_balanced);
        TN_TRY(tn_constant_pack(call->constants[TN_NBITS_B], &packing, (const void **)&balanced));
        state->terms = *balanced ? 2 : 0;
    }
    return TN_OK;
}

static tn_block_product product_of(const tn_call *call) {
    const tn_nbits_params *params = call->params;
    const nbits_state *state = call->state;
    int64_t rows = tn_desc_count(&call->outputs[0]) / params->columns;
    return (tn_block_product){.product = {.batch = 1,
                                          .rows = rows,
                                          .columns = params->columns,
                                          .a_rows = tn_index_map_linear(rows, params->depth),
                                          .depth = params->depth,
                                          .segments = 1,
                                          .c_row_stride = params->columns,
                                          .activation = params->activation},
                              .operands = {state->format, state->terms}};
}

static tn_status prepare_product(tn_call *call) {
    nbits_state *state = call->state;
    TN_TRY(prepare_weights(call));
    TN_TRY(choose_terms(call, state));
    tn_block_product job = product_of(call);
    const tn_product *p = &job.product;
    state->scratch_offset =
        tn_reserve_floats(call, tn_block_product_scratch_size(call->threads, &job));
    if (call->outputs[0].dtype != TN_F32) {
        state->floats_offset =
            tn_reserve_floats(call, p->rows * (p->columns + p->depth) + p->columns);
    }
    return TN_OK;
}

/* An input as float32: where it lies, or else converted to *room, which moves past it. */
static const float *input_floats(const tn_call *call, size_t input, float **room) {
    if (!tn_call_has_input(call, input) || call->inputs[input].dtype == TN_F32) {
        return tn_call_input_data(call, input);
    }
    const tn_tensor_desc *x = &call->inputs[input];
    float *floats = *room;
    tn_convert(TN_F32, floats, x->dtype, x->data, tn_desc_count(x));
    *room += tn_desc_count(x);
    return floats;
}

tn_block_product tn_nbits_product(const tn_call *call) {
    const nbits_state *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    tn_block_product job = product_of(call);
    tn_product *p = &job.product;
    float *room = tn_workspace_floats(call, state->floats_offset);
    p->a = input_floats(call, TN_NBITS_A, &room);
    p->b = get_weights(call);
    p->bias = input_floats(call, TN_NBITS_BIAS, &room);
    p->residual = tn_call_input_data(call, TN_NBITS_RESIDUAL);
    p->c = y->dtype == TN_F32 ? y->data : room;
    p->scratch = tn_workspace_floats(call, state->scratch_offset);
    return job;
}

static tn_status run_product(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_block_product job = tn_nbits_product(call);
    tn_block_product_run(call->threads, &job, NULL);
    if (y->dtype != TN_F32) {
        tn_convert(y->dtype, y->data, TN_F32, job.product.c, tn_desc_count(y));
    }
    return TN_OK;
}

static tn_status prepare_gather(tn_call *call) {
    nbits_state *state = call->state;
    TN_TRY(prepare_weights(call));
    state->floats_offset = tn_reserve_floats(call, state->format.depth);
    return TN_OK;
}

static tn_status run_gather(const tn_call *call) {
    const nbits_state *state = call->state;
    const tn_tensor_desc *indices = &call->inputs[TN_NBITS_A];
    const tn_tensor_desc *y = &call->outputs[0];
    const float *weights = get_weights(call);
    const int64_t depth = state->format.depth;
    float *values = tn_workspace_floats(call, state->floats_offset);
    for (int64_t i = 0, count = tn_desc_count(indices); i < count; i++) {
        int64_t column = tn_read_index(indices, i);
        TN_TRY(tn_normalize_index(&column, 0, state->format.columns));
        tn_block_weights_read(values, weights, &state->format, column, 0, depth);
        tn_convert(y->dtype, tn_desc_element(y, i * depth), TN_F32, values, depth);
    }
    return TN_OK;
}

static const tn_algorithm product_algorithms[] = {
    {.name = "blocks",
     .state_size = sizeof(nbits_state),
     .pack = pack,
     .prepare = prepare_product,
     .run = run_product},
    {0},
};

static const tn_algorithm gather_algorithms[] = {
    {.name = "blocks",
     .state_size = sizeof(nbits_state),
     .pack = pack,
     .prepare = prepare_gather,
     .run = run_gather},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {.name = "K", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "N", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "accuracy_level", .type = TN_ATTRIBUTE_INT},
    {.name = "bits", .type = TN_ATTRIBUTE_INT},
    {.name = "block_size", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "weight_prepacked", .type = TN_ATTRIBUTE_INT},
    {0},
};

#define NBITS_HOOKS                                                                                \
    .min_inputs = TN_NBITS_SCALES + 1, .params_size = sizeof(tn_nbits_params),                     \
    .infer_types = infer_types

const tn_op tn_matmul_nbits_ops[] = {
    {.name = "MatMulNBits",
     .domain = "com.microsoft",
     .max_inputs = TN_NBITS_BIAS + 1,
     .attributes = attributes,
     .parse = parse,
     .infer_shapes = infer_product,
     .algorithms = product_algorithms,
     NBITS_HOOKS},
    {.name = "FusedMatMulNBits",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .max_inputs = TN_NBITS_RESIDUAL + 1,
     .infer_shapes = infer_product,
     .accepts = accepts,
     .algorithms = product_algorithms,
     NBITS_HOOKS},
    {.name = "GatherNBits",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .max_inputs = TN_NBITS_ZERO_POINTS + 1,
     .infer_shapes = infer_gather,
     .algorithms = gather_algorithms,
     NBITS_HOOKS},
    {0},
};

const tn_op *const tn_matmul_nbits_op = &tn_matmul_nbits_ops[0];
const tn_op *const tn_fused_matmul_nbits_op = &tn_matmul_nbits_ops[1];
const tn_op *const tn_gather_nbits_op = &tn_matmul_nbits_ops[2];
