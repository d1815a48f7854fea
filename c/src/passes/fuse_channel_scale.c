/* Fuses a pointwise convolution with the Mul that scales each channel of its input, as after a
 * squeeze and excitation. */
#include "ops/scaled_conv.h"
#include "passes/match.h"

/* The operand that has one number for each image and channel, or null. */
static tn_value *scales_of(const tn_node *mul) {
    for (size_t i = 0; i < 2; i++) {
        const tn_tensor_desc *desc = &mul->inputs[i]->desc;
        if (desc->rank == 4 && desc->shape[2] == 1 && desc->shape[3] == 1) {
            return mul->inputs[i];
        }
    }
    return NULL;
}

tn_status tn_fuse_channel_scales(tn_optimizer *optimizer) {
    for (size_t i = 0, count = optimizer->graph->node_count; i < count && optimizer->on_host; i++) {
        tn_node *conv = optimizer->graph->nodes[i];
        tn_node *mul =
            tn_is_pointwise_conv(conv) ? tn_match_producer(conv->inputs[0], "Mul") : NULL;
        tn_value *scales = mul ? scales_of(mul) : NULL;
        tn_value *residual = tn_optional_input(conv, TN_CONV_RESIDUAL);
        if (!scales || tn_sole_consumer(mul->outputs[0]) != conv || residual == mul->outputs[0] ||
            !tn_begin_rewrite(optimizer)) {
            continue;
        }
        tn_value *inputs[] = {mul->inputs[mul->inputs[0] == scales], conv->inputs[1],
                              tn_optional_input(conv, TN_CONV_BIAS), residual, scales};
        TN_TRY(tn_graph_fuse(optimizer->graph, tn_scaled_conv_op, conv->params, inputs,
                             TN_CONV_SCALES + 1, (tn_node *[]){mul, conv}, 2, NULL));
    }
    return TN_OK;
}
