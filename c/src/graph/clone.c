/* Copying a graph, by building it again. */
#include "graph/internal.h"

typedef struct clone_state {
    tn_region scratch;
    /* For each graph that is being copied, by depth: the copy of each value, by id. */
    tn_value **copies[TN_MAX_GRAPH_DEPTH + 1];
} clone_state;

static tn_value **copy_of(clone_state *cloner, const tn_value *value) {
    return &cloner->copies[value->graph->depth][value->id];
}

static tn_status clone_contents(clone_state *cloner, const tn_graph *graph, tn_graph *clone);

static tn_status clone_node(clone_state *cloner, const tn_node *node, tn_graph *clone) {
    tn_value **inputs = tn_region_allocate(&cloner->scratch, node->input_count, sizeof(tn_value *));
    tn_attribute *attributes = tn_region_copy(&cloner->scratch, node->attributes,
                                              node->attribute_count, sizeof(tn_attribute));
    if (!inputs || !attributes) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i] ? *copy_of(cloner, node->inputs[i]) : NULL;
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (attributes[i].type == TN_ATTRIBUTE_GRAPH) {
            const tn_graph *subgraph = attributes[i].value.graph;
            TN_TRY(tn_graph_new(clone, subgraph->name, &attributes[i].value.graph));
            TN_TRY(clone_contents(cloner, subgraph, attributes[i].value.graph));
        }
    }
    tn_node_info info = tn_node_get_info(node);
    info.inputs = inputs;
    info.attributes = attributes;
    tn_node *copy = NULL;
    TN_TRY(tn_graph_append(clone, node->op, node->opset, &info, NULL, &copy));
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            *copy_of(cloner, node->outputs[i]) = copy->outputs[i];
        }
    }
    return TN_OK;
}

static tn_status clone_contents(clone_state *cloner, const tn_graph *graph, tn_graph *clone) {
    cloner->copies[graph->depth] =
        tn_region_allocate(&cloner->scratch, graph->value_count, sizeof(tn_value *));
    if (!cloner->copies[graph->depth]) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        const tn_graph_port *input = &graph->inputs[i];
        TN_TRY(tn_graph_append_input(clone, &input->info, copy_of(cloner, input->value)));
    }
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        if (value->constant) {
            tn_tensor_retain(value->constant->tensor);
            TN_TRY(tn_graph_adopt_constant(clone, value->name, value->constant->tensor,
                                           copy_of(cloner, value)));
        }
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        TN_TRY(clone_node(cloner, graph->nodes[i], clone));
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        const tn_graph_port *output = &graph->outputs[i];
        TN_TRY(tn_graph_append_output(clone, output->info.name, *copy_of(cloner, output->value)));
        TN_TRY(tn_graph_hint_output(clone, i, &output->info));
    }
    return TN_OK;
}

tn_status tn_graph_clone(const tn_graph *graph, tn_graph **clone) {
    TN_TRY(tn_graph_check_complete(graph));
    tn_graph *made = NULL;
    TN_TRY(tn_graph_new(NULL, graph->name, &made));
    if (graph->custom_ops) {
        graph->retain_custom_ops(graph->custom_ops);
        made->custom_ops = graph->custom_ops;
        made->retain_custom_ops = graph->retain_custom_ops;
        made->release_custom_ops = graph->release_custom_ops;
    }
    made->made_up_names = graph->made_up_names;
    clone_state cloner = {0};
    tn_status status = tn_graph_set_opsets(made, graph->opsets, graph->opset_count);
    if (status == TN_OK) {
        status = clone_contents(&cloner, graph, made);
    }
    tn_region_free(&cloner.scratch);
    if (status != TN_OK) {
        tn_graph_destroy(made);
        return status;
    }
    *clone = made;
    return TN_OK;
}
