/* Applying a rewrite's edits, and indexing the uses of values. */
#include "graph/mask.h"
#include "graph/order.h"

typedef enum read_kind {
    READ_AS_INPUT,
    READ_BY_PART,
    READ_ELSEWHERE /* inside a subgraph, as a graph output, or as the token of a mask */
} read_kind;

/* Visits each place that reads a value of `graph`. */
typedef struct read_walk {
    tn_graph *graph;
    tn_node *node; /* the graph's node that is being visited; null for its outputs */
    tn_status (*visit)(struct read_walk *walk, tn_value **place, read_kind kind);
    void *state;
} read_walk;

static tn_status walk_place(read_walk *walk, tn_value **place, read_kind kind) {
    return *place && (*place)->graph == walk->graph ? walk->visit(walk, place, kind) : TN_OK;
}

static tn_status walk_outputs(read_walk *walk, tn_graph *graph, read_kind kind) {
    for (size_t i = 0; i < graph->output_count; i++) {
        TN_TRY(walk_place(walk, &graph->outputs[i].value, kind));
    }
    return TN_OK;
}

static tn_graph *subgraph_of(const tn_node *node, size_t attribute) {
    const tn_attribute *found = &node->attributes[attribute];
    return found->type == TN_ATTRIBUTE_GRAPH ? found->value.graph : NULL;
}

static tn_status walk_node(read_walk *walk, tn_node *node, read_kind kind) {
    for (size_t i = 0; i < node->input_count; i++) {
        TN_TRY(walk_place(walk, &node->inputs[i], kind));
    }
    if (node->mask && kind != READ_BY_PART) {
        TN_TRY(walk_place(walk, &node->mask->token, READ_ELSEWHERE));
    }
    for (size_t i = 0; i < node->part_count; i++) {
        TN_TRY(walk_node(walk, node->parts[i], READ_BY_PART));
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        tn_graph *subgraph = subgraph_of(node, i);
        if (!subgraph) {
            continue;
        }
        for (size_t j = 0; j < subgraph->node_count; j++) {
            if (!subgraph->nodes[j]->removed) {
                TN_TRY(walk_node(walk, subgraph->nodes[j], READ_ELSEWHERE));
            }
        }
        TN_TRY(walk_outputs(walk, subgraph, READ_ELSEWHERE));
    }
    return TN_OK;
}

static tn_status walk_graph(read_walk walk) {
    for (size_t i = 0; i < walk.graph->node_count; i++) {
        walk.node = walk.graph->nodes[i];
        if (!walk.node->removed) {
            TN_TRY(walk_node(&walk, walk.node, READ_AS_INPUT));
        }
    }
    walk.node = NULL;
    return walk_outputs(&walk, walk.graph, READ_ELSEWHERE);
}

static tn_status for_each_subgraph(tn_graph *graph, tn_status (*apply)(tn_graph *subgraph)) {
    for (size_t i = 0; i < graph->subgraph_count; i++) {
        tn_graph *subgraph = graph->subgraphs[i];
        if (subgraph->owner && !subgraph->owner->removed) {
            TN_TRY(apply(subgraph));
        }
    }
    return TN_OK;
}

static tn_status count_use(read_walk *walk, tn_value **place, read_kind kind) {
    if (kind != READ_BY_PART) {
        (*place)->use_count++;
        ++*(size_t *)walk->state;
    }
    return TN_OK;
}

static tn_status record_use(read_walk *walk, tn_value **place, read_kind kind) {
    if (kind != READ_BY_PART) {
        (*place)->consumers[(*place)->use_count++] = kind == READ_AS_INPUT ? walk->node : NULL;
    }
    return TN_OK;
}

tn_status tn_graph_index(tn_graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++) {
        graph->values[i]->use_count = 0;
    }
    size_t uses = 0;
    TN_TRY(walk_graph((read_walk){graph, NULL, count_use, &uses}));
    tn_node **storage = tn_allocate_zeroed(uses, sizeof(tn_node *));
    if (!storage) {
        return TN_OUT_OF_MEMORY;
    }
    tn_free(graph->consumers);
    graph->consumers = storage;
    for (size_t i = 0; i < graph->value_count; i++) {
        tn_value *value = graph->values[i];
        value->consumers = storage;
        storage += value->use_count;
        value->use_count = 0;
    }
    TN_TRY(walk_graph((read_walk){graph, NULL, record_use, NULL}));
    return for_each_subgraph(graph, tn_graph_index);
}

/* Shortens the chain of replacements as it goes, so that long ones are followed once. */
static tn_status redirect(read_walk *walk, tn_value **place, read_kind kind) {
    (void)walk;
    (void)kind;
    tn_value *last = *place;
    while (last->replacement) {
        last = last->replacement;
    }
    while (*place != last) {
        tn_value *next = (*place)->replacement;
        (*place)->replacement = last;
        *place = next;
    }
    return TN_OK;
}

static tn_status add_dependency(read_walk *walk, tn_value **place, read_kind kind) {
    const tn_node *producer = (*place)->producer;
    if (!walk->node || kind == READ_BY_PART || !producer || producer->removed) {
        return TN_OK;
    }
    return tn_dependencies_add(walk->state, walk->node->id, producer->id);
}

static tn_status sort_nodes(tn_graph *graph, tn_region *scratch) {
    tn_dependencies dependencies;
    TN_TRY(tn_dependencies_init(&dependencies, scratch, graph->node_count));
    TN_TRY(walk_graph((read_walk){graph, NULL, add_dependency, &dependencies}));
    tn_node **nodes = tn_region_copy(scratch, graph->nodes, graph->node_count, sizeof(tn_node *));
    size_t *order = NULL;
    size_t on_cycle = 0;
    tn_status status =
        nodes ? tn_dependencies_sort(&dependencies, &order, &on_cycle) : TN_OUT_OF_MEMORY;
    if (status == TN_INVALID_MODEL) {
        tn_node_prefix_error(graph->nodes[on_cycle], NULL);
    }
    for (size_t i = 0; status == TN_OK && i < graph->node_count; i++) {
        graph->nodes[i] = nodes[order[i]];
    }
    return status;
}

static tn_status mark_needed(read_walk *walk, tn_value **place, read_kind kind) {
    const tn_value *value = *place;
    if (kind != READ_BY_PART && value->producer && value->producer->removed) {
        return TN_FAIL(TN_INVALID_MODEL, "a rewrite removed the node '%s', but '%s' is still used",
                       value->producer->name, value->name);
    }
    ((bool *)walk->state)[value->id] = true;
    return TN_OK;
}

static bool is_needed(const tn_node *node, const bool *needed) {
    for (size_t i = 0; !node->removed && i < node->output_count; i++) {
        const tn_value *output = node->outputs[i];
        if (output && output->producer == node && needed[output->id]) {
            return true;
        }
    }
    return false;
}

/* A node writes all its outputs, whether or not they are read. */
static void mark_outputs(const tn_node *node, bool *needed) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            needed[node->outputs[i]->id] = true;
        }
    }
    for (size_t i = 0; i < node->part_count; i++) {
        mark_outputs(node->parts[i], needed);
    }
}

/* The nodes are in order. Sets needed[id] for each value that stays. */
static tn_status drop_nodes(tn_graph *graph, bool *needed) {
    read_walk marker = {graph, NULL, mark_needed, needed};
    TN_TRY(walk_outputs(&marker, graph, READ_ELSEWHERE));
    for (size_t i = graph->node_count; i-- > 0;) {
        tn_node *node = graph->nodes[i];
        node->removed = !is_needed(node, needed);
        if (!node->removed) {
            mark_outputs(node, needed);
            TN_TRY(walk_node(&marker, node, READ_AS_INPUT));
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        if (!graph->nodes[i]->removed) {
            graph->nodes[i]->id = kept;
            graph->nodes[kept++] = graph->nodes[i];
        }
    }
    graph->node_count = kept;
    return TN_OK;
}

static void drop_values(tn_graph *graph, bool *needed) {
    for (size_t i = 0; i < graph->input_count; i++) {
        needed[graph->inputs[i].value->id] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < graph->value_count; i++) {
        tn_value *value = graph->values[i];
        value->replacement = NULL;
        if (needed[i]) {
            value->id = kept;
            graph->values[kept++] = value;
        } else if (value->constant) {
            tn_constant_destroy(value->constant);
            value->constant = NULL;
        }
    }
    graph->value_count = kept;
}

static tn_status apply_edits(tn_graph *graph, tn_region *scratch) {
    bool *needed = tn_region_allocate(scratch, graph->value_count, sizeof(bool));
    if (!needed) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(walk_graph((read_walk){graph, NULL, redirect, NULL}));
    TN_TRY(sort_nodes(graph, scratch));
    TN_TRY(drop_nodes(graph, needed));
    drop_values(graph, needed);
    return TN_OK;
}

/* Subgraphs go first, since what they stop capturing may then be dropped. */
static tn_status tidy_tree(tn_graph *graph) {
    TN_TRY(for_each_subgraph(graph, tidy_tree));
    tn_region scratch = {0};
    tn_status status = apply_edits(graph, &scratch);
    tn_region_free(&scratch);
    return status;
}

tn_status tn_graph_tidy(tn_graph *graph) {
    graph->root->rewritten = true;
    TN_TRY(tidy_tree(graph));
    return tn_graph_index(graph);
}
