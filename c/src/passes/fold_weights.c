/* Folds what scales and shifts each output channel of a Conv, a Gemm or a MatMul into its weights
 * and its bias: BatchNormalization, and Mul, Div, Add and Sub with a constant. */
#include "passes/match.h"

#include <math.h>

#define MAX_STEPS 8

typedef struct layer {
    tn_node *node;
    tn_channels channels; /* of its output */
    int weight_axis;      /* the axis of the weights that has one entry per channel */
    bool axis_is_one;     /* whether the channels are sure to be the output's axis 1 */
    tn_per_channel bias;  /* its data may be null */
} layer;

/* x * scale + shift */
typedef struct affine {
    double scale;
    double shift;
} affine;

typedef struct step {
    tn_node *node;
    tn_per_channel operand; /* its data is null for BatchNormalization */
} step;

static bool match_layer(tn_node *node, layer *found) {
    const tn_value *weights = tn_optional_input(node, 1);
    const tn_value *bias = tn_optional_input(node, 2);
    if (node->removed || !tn_constant_floats(weights)) {
        return false;
    }
    const tn_tensor_desc *w = &weights->desc;
    *found = (layer){.node = node, .axis_is_one = true};
    if (tn_node_is(node, "Conv") && w->rank >= 3) {
        found->channels = (tn_channels){w->rank, w->rank - 2, w->shape[0]};
        found->bias = (tn_per_channel){tn_constant_floats(bias), 1};
        return !bias || tn_is_constant_vector(bias, w->shape[0]);
    }
    if (tn_node_is(node, "Gemm") && w->rank == 2) {
        found->weight_axis = !tn_node_int(node, "transB", 0);
        found->channels = (tn_channels){2, 0, w->shape[found->weight_axis]};
        return tn_node_float(node, "beta", 1) == 1 &&
               (!bias || tn_match_per_channel(bias, found->channels, &found->bias));
    }
    if (tn_is_weighted_matmul(node)) {
        const int rank = node->outputs[0]->desc.rank;
        found->weight_axis = 1;
        found->channels = (tn_channels){(int)tn_max(rank, 1), 0, w->shape[1]};
        found->axis_is_one = rank == 2;
        return true;
    }
    return false;
}

static bool is_inference_batch_norm(const tn_node *node, int64_t channels) {
    for (size_t i = 1; i < node->output_count; i++) {
        if (node->outputs[i]) {
            return false;
        }
    }
    for (size_t i = 1; i < node->input_count; i++) {
        if (!tn_is_constant_vector(node->inputs[i], channels)) {
            return false;
        }
    }
    return !tn_node_int(node, "training_mode", 0);
}

static bool match_step(const layer *from, const tn_value *x, step *next) {
    tn_node *node = tn_sole_consumer(x);
    if (!node) {
        return false;
    }
    *next = (step){.node = node};
    if (tn_node_is(node, "BatchNormalization")) {
        return from->axis_is_one && is_inference_batch_norm(node, from->channels.count);
    }
    const bool commutes = tn_node_is(node, "Mul") || tn_node_is(node, "Add");
    const bool inverts = tn_node_is(node, "Div") || tn_node_is(node, "Sub");
    return (commutes || (inverts && node->inputs[0] == x)) &&
           tn_match_per_channel(tn_other_operand(node, x), from->channels, &next->operand);
}

static affine step_for_channel(const step *of, int64_t channel) {
    const tn_node *node = of->node;
    if (!of->operand.data) {
        const double gain = tn_constant_floats(node->inputs[1])[channel];
        const double bias = tn_constant_floats(node->inputs[2])[channel];
        const double mean = tn_constant_floats(node->inputs[3])[channel];
        const double variance = tn_constant_floats(node->inputs[4])[channel];
        const double scale = gain / sqrt(variance + tn_node_float(node, "epsilon", 1e-5F));
        return (affine){scale, bias - mean * scale};
    }
    const double number = of->operand.data[channel * of->operand.stride];
    if (tn_node_is(node, "Add") || tn_node_is(node, "Sub")) {
        return (affine){1, tn_node_is(node, "Add") ? number : -number};
    }
    return (affine){tn_node_is(node, "Mul") ? number : 1 / number, 0};
}

/* Composes the layer's own bias and the steps. False if a number would not be finite, since
 * infinities do not distribute over a sum. */
static bool compose(const layer *from, const step *steps, size_t count, affine *total) {
    for (int64_t c = 0; c < from->channels.count; c++) {
        total[c] = (affine){1, from->bias.data ? from->bias.data[c * from->bias.stride] : 0};
        for (size_t i = 0; i < count; i++) {
            const affine next = step_for_channel(&steps[i], c);
            total[c].scale *= next.scale;
            total[c].shift = total[c].shift * next.scale + next.shift;
        }
        if (!isfinite((float)total[c].scale) || !isfinite((float)total[c].shift)) {
            return false;
        }
    }
    return true;
}

static tn_status scale_weights(const layer *from, const affine *total, tn_value **scaled) {
    tn_value *weights = from->node->inputs[1];
    const tn_tensor_desc *w = &weights->desc;
    TN_TRY(tn_add_blank_constant(weights->graph, w, scaled));
    const float *source = tn_constant_floats(weights);
    float *destination = (*scaled)->constant->desc.data;
    const int64_t outer = tn_desc_extent(w, 0, from->weight_axis);
    const int64_t inner = tn_desc_extent(w, from->weight_axis + 1, w->rank);
    for (int64_t i = 0; i < outer; i++) {
        for (int64_t c = 0; c < from->channels.count; c++) {
            const float scale = (float)total[c].scale;
            for (int64_t j = 0; j < inner; j++) {
                *destination++ = *source++ * scale;
            }
        }
    }
    tn_release_use(weights);
    return TN_OK;
}

static tn_status rewrite(tn_optimizer *optimizer, const layer *from, const affine *total,
                         tn_value *result) {
    const tn_node *node = from->node;
    tn_value *inputs[] = {node->inputs[0], node->inputs[1], NULL};
    bool scales = false;
    for (int64_t c = 0; c < from->channels.count; c++) {
        scales = scales || total[c].scale != 1;
    }
    if ((scales && !tn_reserve_copy(optimizer, inputs[1])) || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    if (scales) {
        TN_TRY(scale_weights(from, total, &inputs[1]));
    }
    TN_TRY(tn_add_zeros(optimizer->graph, from->channels.count, &inputs[2]));
    float *bias = inputs[2]->constant->desc.data;
    for (int64_t c = 0; c < from->channels.count; c++) {
        bias[c] = (float)total[c].shift;
    }

    if (tn_node_is(node, "MatMul")) {
        tn_value *product = NULL;
        TN_TRY(tn_add_binary(node, "MatMul", inputs[0], inputs[1], &product));
        return tn_add_binary(result->producer, "Add", product, inputs[2], &result->replacement);
    }
    const tn_node_info info = {.op_type = node->op->name,
                               .inputs = inputs,
                               .input_count = 3,
                               .attributes = node->attributes,
                               .attribute_count = node->attribute_count};
    return tn_add_node(node, node->opset, info, &result->replacement);
}

/* A MatMul takes no bias itself, so an Add of a vector after it is already the folded form. */
static bool is_plain_bias(const layer *from, const tn_node *node) {
    return tn_node_is(from->node, "MatMul") && tn_node_is(node, "Add") &&
           tn_is_constant_vector(tn_other_operand(node, from->node->outputs[0]),
                                 from->channels.count);
}

static tn_status fold(tn_optimizer *optimizer, const layer *from) {
    step steps[MAX_STEPS];
    size_t count = 0;
    tn_value *result = from->node->outputs[0];
    while (count < MAX_STEPS && match_step(from, result, &steps[count])) {
        result = steps[count++].node->outputs[0];
    }
    if (count == 0 || (count == 1 && is_plain_bias(from, steps[0].node))) {
        return TN_OK;
    }
    /* Each reader of shared weights gets a bias of its own, which must not add up without end. */
    if (from->node->inputs[1]->use_count > 1 &&
        !tn_reserve_extra_bytes(optimizer, from->channels.count * (int64_t)sizeof(float))) {
        return TN_OK;
    }
    affine *total = tn_allocate_zeroed((size_t)from->channels.count, sizeof *total);
    if (!total) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_status status =
        compose(from, steps, count, total) ? rewrite(optimizer, from, total, result) : TN_OK;
    tn_free(total);
    return status;
}

tn_status tn_fold_weights(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        layer found;
        if (match_layer(optimizer->graph->nodes[i], &found)) {
            TN_TRY(fold(optimizer, &found));
        }
    }
    return TN_OK;
}
