#include "exec/weights.h"

#include "graph/evaluate.h"

typedef struct packer {
    const tn_target *target;
    size_t *readers; /* by value id: the uses that may still read the original */
    tn_region scratch;
} packer;

static void count_readers(packer *p, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            p->readers[node->inputs[i]->id]++;
        }
    }
    for (size_t i = 0; i < node->part_count; i++) {
        count_readers(p, node->parts[i]);
    }
}

static tn_status call_pack(packer *p, const tn_node *node, const tn_algorithm *algorithm,
                           uint32_t *replaced) {
    tn_tensor_desc *descs =
        tn_region_allocate(&p->scratch, node->input_count + node->output_count, sizeof *descs);
    tn_constant **constants =
        tn_region_allocate(&p->scratch, node->input_count, sizeof(tn_constant *));
    if (!descs || !constants) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (input) {
            constants[i] = input->constant;
            descs[i] = input->constant ? input->constant->desc : input->desc;
        }
    }
    tn_call call = tn_call_begin(node, descs, descs + node->input_count);
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            call.outputs[i] = node->outputs[i]->desc;
        }
    }
    call.constants = constants;
    tn_target_lend(p->target, &call);
    return algorithm->pack(&call, replaced);
}

static tn_status pack_node(packer *p, const tn_node *node) {
    const tn_backend *backend = p->target->backend;
    const tn_algorithm *algorithm = backend ? backend->algorithms(node->op) : node->op->algorithms;
    uint32_t replaced = 0;
    for (; algorithm && algorithm->name; algorithm++) {
        tn_status status = algorithm->pack ? call_pack(p, node, algorithm, &replaced) : TN_OK;
        if (status != TN_OK) {
            tn_node_prefix_error(node, NULL);
            return status;
        }
    }
    /* On a device the originals stay, since some shapes may send the node to the CPU. */
    for (size_t i = 0; i < node->input_count && i < 32 && !backend; i++) {
        const tn_value *input = node->inputs[i];
        if ((replaced >> i & 1) && --p->readers[input->id] == 0) {
            tn_constant_drop_original(input->constant);
        }
    }
    for (size_t i = 0; i < node->part_count && !backend; i++) {
        TN_TRY(pack_node(p, node->parts[i]));
    }
    return TN_OK;
}

tn_status tn_pack_weights(tn_graph *graph, const tn_target *target) {
    packer p = {.target = target};
    p.readers = tn_region_allocate(&p.scratch, graph->value_count, sizeof *p.readers);
    if (!p.readers) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        p.readers[graph->outputs[i].value->id]++;
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        count_readers(&p, graph->nodes[i]);
    }
    tn_status status = TN_OK;
    for (size_t i = 0; i < graph->node_count && status == TN_OK; i++) {
        status = pack_node(&p, graph->nodes[i]);
    }
    tn_region_free(&p.scratch);
    return status;
}
