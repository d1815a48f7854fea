/* The scaled input is never stored. A quantized product scales it while it converts it. A float32
 * one takes a scaled copy of the filter, where that is the smaller of the two. */
#include "ops/scaled_conv.h"

#include "kernels/integer_weights.h"
#include "ops/conv_algorithms.h"
#include "ops/registry.h"

typedef struct scaled_state {
    tn_product product; /* of one image */
    tn_packed_input filter;
    size_t copy_offset;
} scaled_state;

static tn_call without_scales(const tn_call *call) {
    tn_call conv = *call;
    conv.input_count = TN_CONV_SCALES;
    return conv;
}

static tn_status infer_shapes(tn_call *call) {
    tn_call conv = without_scales(call);
    return tn_conv_infer_shapes(&conv);
}

/* The parts see to shapes that broadcast, are empty or do not fit. */
static bool accepts(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t *scales = call->inputs[TN_CONV_SCALES].shape;
    const tn_call conv = without_scales(call);
    return x->rank == 4 && tn_desc_count(x) > 0 && call->inputs[TN_CONV_SCALES].rank == 4 &&
           scales[0] == x->shape[0] && scales[1] == x->shape[1] && scales[2] == 1 &&
           scales[3] == 1 && tn_fused_conv_op->accepts(&conv);
}

static bool pays(const tn_call *call) {
    const int64_t *x = call->inputs[0].shape;
    const int64_t filters = call->inputs[1].shape[0];
    const int64_t pixels = x[2] * x[3];
    /* Each image is a product of its own, and so fetches the filter anew. */
    return pixels >= 2 * filters ||
           (call->precision == TN_PRECISION_FAST && tn_quantizing_pays(x[1], filters) &&
            (x[0] == 1 || pixels >= 128));
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    tn_call conv = without_scales(call);
    return tn_conv_direct_pack(&conv, replaced);
}

static tn_status prepare(tn_call *call) {
    scaled_state *state = call->state;
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    tn_desc_set_contiguous(&call->inputs[TN_CONV_SCALES]);
    TN_TRY(tn_conv_direct_prepare_filter(call, &state->filter));
    const int64_t *x = call->inputs[0].shape;
    const int64_t filters = call->inputs[1].shape[0];
    state->product = (tn_product){.batch = 1,
                                  .rows = x[2] * x[3],
                                  .columns = filters,
                                  .a_rows = tn_index_map_linear(x[2] * x[3], x[1]),
                                  .depth = x[1],
                                  .segments = 1,
                                  .c_row_stride = filters,
                                  .activation = ((const tn_conv_params *)call->params)->activation,
                                  .skips_zeros = state->filter.quantized};
    tn_packed_input_adapt(call, &state->filter, &state->product);
    if (!state->filter.quantized) {
        state->copy_offset = tn_reserve_floats(call, tn_packed_size(x[1], filters));
    }
    return TN_OK;
}

static void scale_filter(float *copy, const tn_product *product, const float *scales) {
    const int64_t panel = tn_select_tile_kernels()->panel_width;
    const float *weights = product->b;
    for (int64_t column = 0; column < product->columns; column += panel) {
        const int64_t width = tn_packed_size(1, tn_min(panel, product->columns - column));
        for (int64_t row = 0; row < product->depth; row++, copy += width, weights += width) {
            const float scale = scales[row];
            for (int64_t i = 0; i < width; i++) {
                copy[i] = weights[i] * scale;
            }
        }
    }
}

static tn_status run(const tn_call *call) {
    const scaled_state *state = call->state;
    const float *residual = tn_call_input_data(call, TN_CONV_RESIDUAL);
    for (int64_t image = 0; image < call->inputs[0].shape[0]; image++) {
        tn_product product = state->product;
        const int64_t pixel = image * product.rows;
        const float *scales =
            (const float *)call->inputs[TN_CONV_SCALES].data + image * product.depth;
        tn_packed_input_bind(call, &state->filter, &product);
        product.a = (const float *)call->inputs[0].data + pixel * product.depth;
        product.c = (float *)call->outputs[0].data + pixel * product.columns;
        product.bias = tn_call_input_data(call, TN_CONV_BIAS);
        product.residual = residual ? residual + pixel * product.columns : NULL;
        if (state->filter.quantized) {
            product.a_scales = scales;
        } else {
            float *copy = tn_workspace_floats(call, state->copy_offset);
            scale_filter(copy, &product, scales);
            product.b = copy;
        }
        tn_product_run(call->threads, &product);
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "direct",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(scaled_state),
     .usable = pays,
     .pack = pack,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_scaled_conv_ops[] = {
    {.name = "FusedScaledConv",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .min_inputs = 2,
     .max_inputs = TN_CONV_SCALES + 1,
     .params_size = sizeof(tn_conv_params),
     .infer_shapes = infer_shapes,
     .accepts = accepts,
     .algorithms = algorithms},
    {0},
};

const tn_op *const tn_scaled_conv_op = &tn_scaled_conv_ops[0];
