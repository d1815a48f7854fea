#include "cuda/chains.h"

#include "cuda/kernels/arguments.h"
#include "ops/checks.h"
#include "ops/registry.h"

typedef struct chain {
    tn_node *nodes[TN_CUDA_CHAIN_LENGTH]; /* the last comes first */
    size_t node_count;
    tn_value *inputs[TN_CUDA_MAP_INPUTS];
    size_t input_count;
} chain;

/* If the inputs do not broadcast, the parts run, and the one at fault reports it. */
static bool accepts(const tn_call *call) {
    tn_tensor_desc shape = call->inputs[0];
    for (size_t i = 1; i < call->input_count; i++) {
        if (tn_broadcast_shape(&shape, &call->inputs[i]) != TN_OK) {
            return false;
        }
    }
    return true;
}

static tn_status infer_types(tn_call *call) {
    const tn_node *node = call->node;
    call->outputs[0].dtype = node->parts[node->part_count - 1]->outputs[0]->desc.dtype;
    return TN_OK;
}

const tn_op tn_cuda_chain_op = {.domain = "tenon",
                                .name = "FusedElementwise",
                                .flags = TN_OP_INTERNAL | TN_OP_ELEMENTWISE,
                                .min_inputs = 1,
                                .max_inputs = TN_CUDA_MAP_INPUTS,
                                .infer_types = infer_types,
                                .infer_shapes = tn_infer_broadcast_shape,
                                .accepts = accepts};

/* A link's result has the broadcast shape of all its inputs. Integer arithmetic stays out, since
 * it is mostly on shapes and the host does that. */
static bool can_link(const tn_node *node) {
    if (!node || node->removed || node->op == &tn_cuda_chain_op || !tn_cuda_has_formula(node) ||
        (TN_TYPE(node->outputs[0]->desc.dtype) & TN_INTEGER_TYPES)) {
        return false;
    }
    bool follows_first = tn_node_is(node, "Clip") || tn_node_is(node, "PRelu");
    for (size_t i = 1; i < node->input_count; i++) {
        bool is_read = i < tn_cuda_formula_inputs(node);
        if ((follows_first || !is_read) && node->inputs[i] && node->inputs[i]->desc.rank != 0) {
            return false;
        }
    }
    return true;
}

static bool has_node(const chain *c, const tn_node *node) {
    for (size_t i = 0; i < c->node_count; i++) {
        if (c->nodes[i] == node) {
            return true;
        }
    }
    return false;
}

/* Puts the node in front, so that its inputs replace its output. False if there is no room. */
static bool prepend(chain *c, tn_node *node) {
    if (c->node_count == TN_CUDA_CHAIN_LENGTH) {
        return false;
    }
    chain longer = *c;
    longer.nodes[longer.node_count++] = node;
    longer.input_count = 0;
    for (size_t i = 0; i < c->input_count + node->input_count; i++) {
        tn_value *input = i < c->input_count ? c->inputs[i] : node->inputs[i - c->input_count];
        bool wanted = input && input != node->outputs[0];
        for (size_t seen = 0; seen < longer.input_count; seen++) {
            wanted &= longer.inputs[seen] != input;
        }
        if (wanted && longer.input_count == TN_CUDA_MAP_INPUTS) {
            return false;
        }
        if (wanted) {
            longer.inputs[longer.input_count++] = input;
        }
    }
    *c = longer;
    return true;
}

static bool is_private(const chain *c, const tn_value *value) {
    for (size_t i = 0; i < value->use_count; i++) {
        if (!has_node(c, value->consumers[i])) {
            return false;
        }
    }
    return true;
}

/* A node joins only after all its consumers, so the reverse of that order can run. */
static bool grow(chain *c, const tn_graph *graph) {
    for (size_t i = 0; i < c->input_count; i++) {
        const tn_value *input = c->inputs[i];
        if (input->graph == graph && can_link(input->producer) && is_private(c, input) &&
            prepend(c, input->producer)) {
            return true;
        }
    }
    return false;
}

tn_status tn_cuda_fuse_chains(tn_graph *graph) {
    for (size_t index = graph->node_count; index-- > 0;) {
        chain c = {0};
        if (!can_link(graph->nodes[index]) || !prepend(&c, graph->nodes[index])) {
            continue;
        }
        while (grow(&c, graph)) {
        }
        tn_node *parts[TN_CUDA_CHAIN_LENGTH];
        for (size_t i = 0; i < c.node_count; i++) {
            parts[i] = c.nodes[c.node_count - 1 - i];
        }
        if (c.node_count > 1) {
            TN_TRY(tn_graph_fuse(graph, &tn_cuda_chain_op, NULL, c.inputs, c.input_count, parts,
                                 c.node_count, NULL));
        }
    }
    return TN_OK;
}
