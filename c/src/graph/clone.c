/* Copying a graph, by building it again. */
#include "graph/clone.h"

#include "graph/internal.h"

#include <string.h>

typedef struct clone_state {
    tn_region scratch;
    /* For each graph that is being copied, by depth: the copy of each value, by id. */
    tn_value **copies[TN_MAX_GRAPH_DEPTH + 1];
    /* If a subgraph is copied out of its place, its values get new names. Its parent is the root.
     */
    const tn_graph *subgraph;
    tn_mask *mask;           /* for its nodes */
    tn_extracted *extracted; /* if it becomes a root */
    tn_names captures;       /* their copies there, by name */
} clone_state;

static tn_value **copy_of(clone_state *cloner, const tn_value *value) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every value has a graph
    return &cloner->copies[value->graph->depth][value->id];
}

static const char *name_for(const clone_state *cloner, const char *name) {
    return cloner->subgraph && *name ? NULL : name;
}

static tn_status copy_constant(tn_graph *clone, const char *name, const tn_value *value,
                               tn_value **copy) {
    tn_tensor_retain(value->constant->tensor);
    return tn_graph_adopt_constant(clone, name, value->constant->tensor, copy);
}

/* Adds an input with the type of `like`. */
static tn_status copy_input(tn_graph *clone, const tn_value_info *info, const tn_value *like,
                            tn_value **copy) {
    TN_TRY(tn_graph_append_input(clone, info, copy));
    (*copy)->container = like->container;
    return TN_OK;
}

static tn_status capture(clone_state *cloner, tn_value *value, tn_value **copy) {
    tn_extracted *extracted = cloner->extracted;
    if (value->constant) {
        return copy_constant(extracted->graph, NULL, value, copy);
    }
    extracted->captures = tn_region_grow(&extracted->graph->region, extracted->captures,
                                         extracted->capture_count, sizeof(tn_value *));
    if (!extracted->captures) {
        return TN_OUT_OF_MEMORY;
    }
    extracted->captures[extracted->capture_count++] = value;
    tn_value_info info;
    tn_value_get_info(value, &info);
    info.name = NULL;
    return copy_input(extracted->graph, &info, value, copy);
}

/* What the copy reads where the original reads `value`. */
static tn_status find_copy(clone_state *cloner, tn_value *value, tn_value **copy) {
    if (!cloner->subgraph || value->graph != cloner->subgraph->parent) {
        *copy = *copy_of(cloner, value);
        return TN_OK;
    }
    while (value->replacement) {
        value = value->replacement;
    }
    size_t length = strlen(value->name);
    *copy = cloner->extracted ? tn_names_find(&cloner->captures, value->name, length) : value;
    if (*copy) {
        return TN_OK;
    }
    TN_TRY(capture(cloner, value, copy));
    return tn_names_set(&cloner->captures, value->name, length, *copy);
}

static tn_status clone_contents(clone_state *cloner, const tn_graph *graph, tn_graph *clone);

static tn_status clone_node(clone_state *cloner, const tn_node *node, tn_graph *clone) {
    tn_value **inputs = tn_region_allocate(&cloner->scratch, node->input_count, sizeof(tn_value *));
    tn_attribute *attributes = tn_region_copy(&cloner->scratch, node->attributes,
                                              node->attribute_count, sizeof(tn_attribute));
    const char **names = tn_region_allocate(&cloner->scratch, node->output_count, sizeof(char *));
    if (!inputs || !attributes || !names) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        TN_TRY(node->inputs[i] ? find_copy(cloner, node->inputs[i], &inputs[i]) : TN_OK);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        names[i] = name_for(cloner, node->output_names[i]);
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
    info.output_names = names;
    tn_node *copy = NULL;
    tn_mask *mask = node->outputs[0]->graph == cloner->subgraph ? cloner->mask : NULL;
    TN_TRY(tn_graph_append_under(clone, mask, node->op, node->opset, &info, NULL, &copy));
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            *copy_of(cloner, node->outputs[i]) = copy->outputs[i];
        }
    }
    return TN_OK;
}

/* Copies all but the outputs. */
static tn_status clone_body(clone_state *cloner, const tn_graph *graph, tn_graph *clone) {
    cloner->copies[graph->depth] =
        tn_region_allocate(&cloner->scratch, graph->value_count, sizeof(tn_value *));
    if (!cloner->copies[graph->depth]) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        const tn_graph_port *input = &graph->inputs[i];
        tn_value_info info = input->info;
        info.name = name_for(cloner, info.name);
        if (graph == cloner->subgraph) {
            info.rank = TN_UNKNOWN; /* no run checks its declaration */
        }
        TN_TRY(copy_input(clone, &info, input->value, copy_of(cloner, input->value)));
    }
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        if (value->constant) {
            TN_TRY(
                copy_constant(clone, name_for(cloner, value->name), value, copy_of(cloner, value)));
        }
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        TN_TRY(clone_node(cloner, graph->nodes[i], clone));
    }
    return TN_OK;
}

static tn_status clone_contents(clone_state *cloner, const tn_graph *graph, tn_graph *clone) {
    TN_TRY(clone_body(cloner, graph, clone));
    for (size_t i = 0; i < graph->output_count; i++) {
        const tn_graph_port *output = &graph->outputs[i];
        tn_value *value = NULL;
        TN_TRY(find_copy(cloner, output->value, &value));
        TN_TRY(tn_graph_append_output(clone, name_for(cloner, output->info.name), value));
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

static void drop_constants(tn_graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++) {
        if (graph->values[i]->constant) {
            tn_constant_drop_original(graph->values[i]->constant);
        }
    }
    for (size_t i = 0; i < graph->subgraph_count; i++) {
        drop_constants(graph->subgraphs[i]);
    }
}

static tn_status finish_move(clone_state *cloner, tn_graph *subgraph, tn_status status) {
    tn_region_free(&cloner->scratch);
    tn_names_free(&cloner->captures);
    drop_constants(subgraph);
    return status;
}

tn_status tn_graph_inline(tn_graph *graph, tn_graph *subgraph, tn_mask *mask, tn_value **outputs) {
    clone_state cloner = {.subgraph = subgraph, .mask = mask};
    tn_status status = clone_body(&cloner, subgraph, graph);
    for (size_t i = 0; status == TN_OK && i < subgraph->output_count; i++) {
        status = find_copy(&cloner, subgraph->outputs[i].value, &outputs[i]);
    }
    return finish_move(&cloner, subgraph, status);
}

tn_status tn_graph_extract(tn_graph *subgraph, tn_extracted *extracted) {
    tn_graph *made = NULL;
    TN_TRY(tn_graph_new_body(subgraph->parent, subgraph->name, &made));
    *extracted = (tn_extracted){.graph = made};
    clone_state cloner = {.subgraph = subgraph, .extracted = extracted};
    return finish_move(&cloner, subgraph, clone_contents(&cloner, subgraph, made));
}
