/* Lets a GatherBlockQuantized read the packed weights of a MatMulNBits, where a language model's
 * embedding and its last product are one matrix. The model then holds that matrix once. */
#include "ops/gather_block_quantized.h"
#include "ops/matmul_nbits.h"
#include "passes/match.h"

/* Reshaping moves no element, and both operators know theirs by position. */
static tn_value *unreshaped(tn_value *value) {
    const tn_node *reshape = tn_match_producer(value, "Reshape");
    return reshape ? reshape->inputs[0] : value;
}

/* Whether the gather picks whole rows of a matrix of bytes, with blocks along them. */
static bool gathers_rows(const tn_node *gather) {
    const tn_gather_blocks_params *params = gather->params;
    const tn_tensor_desc *data = &gather->inputs[TN_GATHER_BLOCKS_DATA]->desc;
    return data->dtype == TN_U8 && data->rank == 2 && gather->outputs[0]->desc.rank != TN_UNKNOWN &&
           tn_valid_axis(params->gather_axis, 2) == 0 &&
           tn_valid_axis(params->quantize_axis, 2) == 1;
}

static bool has_same_matrix(const tn_node *product, const tn_node *gather) {
    if (!product || product->op != tn_matmul_nbits_op) {
        return false;
    }
    const tn_gather_blocks_params *blocks = gather->params;
    const tn_nbits_params *params = product->params;
    tn_value *data = gather->inputs[TN_GATHER_BLOCKS_DATA];
    const tn_value *zero_points = tn_optional_input(product, TN_NBITS_ZERO_POINTS);
    return params->bits == blocks->bits && params->block_size == blocks->block_size &&
           params->depth % params->block_size == 0 && data->desc.shape[0] == params->columns &&
           data->desc.shape[1] == params->depth / 8 * params->bits &&
           product->inputs[TN_NBITS_B] == unreshaped(data) &&
           product->inputs[TN_NBITS_SCALES] ==
               unreshaped(gather->inputs[TN_GATHER_BLOCKS_SCALES]) &&
           zero_points == unreshaped(tn_optional_input(gather, TN_GATHER_BLOCKS_ZERO_POINTS));
}

static tn_status tie(tn_graph *graph, const tn_node *product, const tn_node *gather) {
    tn_value *inputs[] = {gather->inputs[TN_GATHER_BLOCKS_INDICES], product->inputs[TN_NBITS_B],
                          product->inputs[TN_NBITS_SCALES],
                          tn_optional_input(product, TN_NBITS_ZERO_POINTS)};
    const tn_node_info info = {
        .name = gather->name, .inputs = inputs, .input_count = 4, .output_count = 1};
    tn_node *node = NULL;
    TN_TRY(tn_graph_append_under(graph, gather->mask, tn_gather_nbits_op, 1, &info, product->params,
                                 &node));
    gather->outputs[0]->replacement = node->outputs[0];
    return TN_OK;
}

tn_status tn_tie_embeddings(tn_optimizer *optimizer) {
    /* A tied matrix has few readers, and looking no further keeps the pass linear. */
    enum {
        MOST_READERS = 8
    };
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const tn_node *node = optimizer->graph->nodes[i];
        if (node->op != tn_gather_block_quantized_op || !gathers_rows(node)) {
            continue;
        }
        const tn_value *matrix = unreshaped(node->inputs[TN_GATHER_BLOCKS_DATA]);
        for (size_t k = 0; k < matrix->use_count && k < MOST_READERS; k++) {
            if (has_same_matrix(matrix->consumers[k], node) && tn_begin_rewrite(optimizer)) {
                TN_TRY(tie(optimizer->graph, matrix->consumers[k], node));
                break;
            }
        }
    }
    return TN_OK;
}
