/* Fuses a Conv or a matrix product with the bias, the residual and the activation after it. */
#include "passes/epilogue.h"

#include "ops/activation.h"
#include "ops/conv.h"
#include "ops/matmul_nbits.h"
#include "ops/product.h"

/* The fused node checks the shapes for certain. But if it declines, its bias and activation run
 * apart too, so an operand that looks as if it broadcasts is left out. */
static bool may_be_residual(const tn_value *residual, const tn_value *result) {
    const tn_tensor_desc *a = &residual->desc;
    const tn_tensor_desc *b = &result->desc;
    if (a->rank == TN_UNKNOWN || b->rank == TN_UNKNOWN) {
        return !residual->constant;
    }
    if (a->rank != b->rank) {
        return false;
    }
    for (int axis = 0; axis < a->rank; axis++) {
        if ((a->shape[axis] == 1) != (b->shape[axis] == 1)) {
            return false;
        }
    }
    return true;
}

/* What the next node adds to the result, or null. */
static tn_value *next_addend(const tn_epilogue *epilogue) {
    const tn_node *node = tn_sole_consumer(epilogue->result);
    const bool adds = tn_node_is(node, "Add") || tn_node_is(node, "Sum");
    return adds ? tn_other_operand(node, epilogue->result) : NULL;
}

/* A GPU fuses 16-bit types too. Where a device does not, the parts run. */
static bool is_weight(const tn_value *value, int rank) {
    return tn_constant_data(value) && tn_computes_in_f32(value->desc.dtype) &&
           value->desc.rank == rank && tn_desc_count(&value->desc) > 0;
}

static bool is_bias(const tn_value *value, int64_t length) {
    return is_weight(value, 1) && value->desc.shape[0] == length;
}

static void take(tn_epilogue *epilogue, tn_node *node) {
    epilogue->parts[epilogue->part_count++] = node;
    epilogue->result = node->outputs[0];
}

tn_epilogue tn_match_epilogue(tn_node *node) {
    const bool blocks = node->op == tn_matmul_nbits_op;
    tn_epilogue epilogue = {.bias = tn_optional_input(node, blocks ? TN_NBITS_BIAS : 2)};
    take(&epilogue, node);

    tn_value *addend = next_addend(&epilogue);
    if (blocks ? !epilogue.bias && is_bias(addend, ((const tn_nbits_params *)node->params)->columns)
               : tn_node_is(node, "MatMul") && is_bias(addend, node->inputs[1]->desc.shape[1])) {
        epilogue.bias = addend;
        take(&epilogue, tn_sole_consumer(epilogue.result));
        addend = next_addend(&epilogue);
    }
    if (addend && may_be_residual(addend, epilogue.result)) {
        epilogue.residual = addend;
        take(&epilogue, tn_sole_consumer(epilogue.result));
    }
    tn_node *next = tn_sole_consumer(epilogue.result);
    tn_activation activation;
    if (next && tn_node_activation(next, &activation)) {
        epilogue.activation = activation;
        take(&epilogue, next);
    }
    return epilogue;
}

/* Whether a Gemm is a product with a constant matrix, plus at most a vector. */
static bool is_plain_gemm(const tn_node *node) {
    if (!tn_node_is(node, "Gemm")) {
        return false;
    }
    const tn_product_params *params = node->params;
    const tn_value *weights = node->inputs[1];
    const tn_value *bias = tn_optional_input(node, 2);
    return !params->transpose_a && params->alpha == 1 && params->beta == 1 &&
           node->inputs[0]->desc.rank == 2 && is_weight(weights, 2) &&
           (!bias || is_bias(bias, weights->desc.shape[!params->transpose_b]));
}

static tn_status fuse_blocks(tn_graph *graph, const tn_node *node, const tn_epilogue *epilogue) {
    tn_value *inputs[TN_NBITS_RESIDUAL + 1] = {[TN_NBITS_BIAS] = epilogue->bias,
                                               [TN_NBITS_RESIDUAL] = epilogue->residual};
    for (size_t i = 0; i < TN_NBITS_BIAS; i++) {
        inputs[i] = tn_optional_input(node, i);
    }
    tn_nbits_params params = *(const tn_nbits_params *)node->params;
    params.activation = epilogue->activation;
    tn_node *fused = NULL;
    return tn_graph_fuse(graph, tn_fused_matmul_nbits_op, &params, inputs, TN_NBITS_RESIDUAL + 1,
                         epilogue->parts, epilogue->part_count, &fused);
}

static tn_status fuse(tn_optimizer *optimizer, tn_node *node) {
    const tn_epilogue epilogue = tn_match_epilogue(node);
    if (epilogue.part_count == 1 || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    if (node->op == tn_matmul_nbits_op) {
        return fuse_blocks(optimizer->graph, node, &epilogue);
    }
    tn_value *inputs[] = {node->inputs[0], node->inputs[1], epilogue.bias, epilogue.residual};
    const size_t input_count = epilogue.residual ? 4 : 2 + (epilogue.bias != NULL);
    tn_node *fused = NULL;
    if (tn_node_is(node, "Conv")) {
        tn_conv_params params = *(const tn_conv_params *)node->params;
        params.activation = epilogue.activation;
        return tn_graph_fuse(optimizer->graph, tn_fused_conv_op, &params, inputs, input_count,
                             epilogue.parts, epilogue.part_count, &fused);
    }
    const tn_product_params params = {.transpose_b = tn_node_int(node, "transB", 0) != 0,
                                      .alpha = 1,
                                      .beta = 1,
                                      .activation = epilogue.activation};
    return tn_graph_fuse(optimizer->graph, tn_fused_matmul_op, &params, inputs, input_count,
                         epilogue.parts, epilogue.part_count, &fused);
}

tn_status tn_fuse_epilogues(tn_optimizer *optimizer) {
    /* Backwards, so that of two results that are added, the one that is ready first is the
     * residual. */
    for (size_t i = optimizer->graph->node_count; i-- > 0;) {
        tn_node *node = optimizer->graph->nodes[i];
        const bool conv =
            tn_node_is(node, "Conv") && tn_computes_in_f32(node->inputs[0]->desc.dtype);
        const bool matmul =
            tn_node_is(node, "MatMul") && !node->removed && is_weight(node->inputs[1], 2);
        const bool blocks = node->op == tn_matmul_nbits_op && node->inputs[0]->desc.dtype == TN_F32;
        if (conv || blocks || matmul || is_plain_gemm(node)) {
            TN_TRY(fuse(optimizer, node));
        }
    }
    return TN_OK;
}
