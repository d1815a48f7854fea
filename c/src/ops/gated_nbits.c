/* The input is staged once, and one task makes the same part of both results. */
#include "ops/gated_nbits.h"

#include "ops/packed_weights.h"
#include "ops/registry.h"

typedef struct gated_state {
    void *halves[2]; /* the states of the two products */
    size_t factor_offset;
} gated_state;

static const tn_algorithm *product_algorithm(void) {
    return tn_matmul_nbits_op->algorithms;
}

/* One product as a call of its own. */
static tn_call half_of(const tn_call *call, size_t index) {
    tn_call half = *call;
    half.params = (const tn_nbits_params *)call->params + index;
    half.inputs += index * TN_GATED_INPUTS;
    half.input_count = index == 0 ? TN_GATED_INPUTS : call->input_count - TN_GATED_INPUTS;
    half.constants = call->constants ? call->constants + index * TN_GATED_INPUTS : NULL;
    half.state = call->state ? ((const gated_state *)call->state)->halves[index] : NULL;
    return half;
}

static tn_status infer_shapes(tn_call *call) {
    for (size_t i = 0; i < 2; i++) {
        tn_call half = half_of(call, i);
        TN_TRY(tn_matmul_nbits_op->infer_shapes(&half));
    }
    return TN_OK;
}

/* The parts report shapes that do not fit. */
static bool accepts(const tn_call *call) {
    tn_tensor_desc y = {.dtype = TN_F32};
    tn_call trial = *call;
    trial.outputs = &y;
    return infer_shapes(&trial) == TN_OK;
}

/* Otherwise each product's own weights decide how its input is rounded. */
static bool rounds_alike(const tn_call *call) {
    return call->precision != TN_PRECISION_FAST ||
           ((const tn_nbits_params *)call->params)->allows_bytes;
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    for (size_t i = 0; i < 2; i++) {
        tn_call half = half_of(call, i);
        uint32_t own = 0;
        TN_TRY(product_algorithm()->pack(&half, &own));
        *replaced |= own << (i * TN_GATED_INPUTS);
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    gated_state *state = call->state;
    for (size_t i = 0; i < 2; i++) {
        state->halves[i] = tn_region_allocate(call->region, 1, product_algorithm()->state_size);
        tn_call half = half_of(call, i);
        TN_TRY(half.state ? product_algorithm()->prepare(&half) : TN_OUT_OF_MEMORY);
        call->workspace_size = half.workspace_size;
    }
    state->factor_offset = tn_reserve_floats(call, tn_desc_count(&call->outputs[0]));
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    tn_block_product jobs[2];
    for (size_t i = 0; i < 2; i++) {
        const tn_call half = half_of(call, i);
        jobs[i] = tn_nbits_product(&half);
    }
    jobs[1].product.c =
        tn_workspace_floats(call, ((const gated_state *)call->state)->factor_offset);
    jobs[1].product.scratch = jobs[0].product.scratch;
    tn_block_product_run(call->threads, &jobs[0], &jobs[1]);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "blocks",
     .state_size = sizeof(gated_state),
     .usable = rounds_alike,
     .pack = pack,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_gated_nbits_ops[] = {
    {.name = "GatedMatMulNBits",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .min_inputs = TN_GATED_INPUTS + TN_NBITS_SCALES + 1,
     .max_inputs = (size_t)2 * TN_GATED_INPUTS,
     .params_size = 2 * sizeof(tn_nbits_params),
     .infer_shapes = infer_shapes,
     .accepts = accepts,
     .algorithms = algorithms},
    {0},
};

const tn_op *const tn_gated_nbits_op = &tn_gated_nbits_ops[0];
