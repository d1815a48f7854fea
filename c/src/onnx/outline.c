#include "onnx/outline.h"

#include "onnx/fields.h"
#include "onnx/tensor.h"
#include "onnx/types.h"

#include <string.h>

static const tn_schema graph_schema = {
    "GraphProto",
    {
        [TN_GRAPH_NODE] = TN_FIELD_BYTES,
        [TN_GRAPH_NAME] = TN_FIELD_BYTES,
        [TN_GRAPH_INITIALIZER] = TN_FIELD_BYTES,
        [TN_GRAPH_INPUT] = TN_FIELD_BYTES,
        [TN_GRAPH_OUTPUT] = TN_FIELD_BYTES,
        [TN_GRAPH_SPARSE_INITIALIZER] = TN_FIELD_BYTES,
    },
};

static const tn_schema node_schema = {
    "NodeProto",
    {
        [TN_NODE_INPUT] = TN_FIELD_BYTES,
        [TN_NODE_OUTPUT] = TN_FIELD_BYTES,
        [TN_NODE_NAME] = TN_FIELD_BYTES,
        [TN_NODE_OP_TYPE] = TN_FIELD_BYTES,
        [TN_NODE_ATTRIBUTE] = TN_FIELD_BYTES,
        [TN_NODE_DOMAIN] = TN_FIELD_BYTES,
        [TN_NODE_OVERLOAD] = TN_FIELD_BYTES,
    },
};

const tn_schema tn_attribute_schema = {
    "AttributeProto",
    {
        [TN_ATTR_NAME] = TN_FIELD_BYTES,
        [TN_ATTR_F] = TN_FIELD_FLOAT,
        [TN_ATTR_I] = TN_FIELD_INTEGER,
        [TN_ATTR_S] = TN_FIELD_BYTES,
        [TN_ATTR_T] = TN_FIELD_BYTES,
        [TN_ATTR_G] = TN_FIELD_BYTES,
        [TN_ATTR_FLOATS] = TN_FIELD_FLOAT,
        [TN_ATTR_INTS] = TN_FIELD_INTEGER,
        [TN_ATTR_STRINGS] = TN_FIELD_BYTES,
        [TN_ATTR_TP] = TN_FIELD_BYTES,
        [TN_ATTR_TYPE] = TN_FIELD_INTEGER,
        [TN_ATTR_REFERENCE] = TN_FIELD_BYTES,
    },
};

void tn_outline_prefix_error(const tn_outline_node *node) {
    const char *label = !*node->name && node->output_count ? node->outputs[0] : node->name;
    tn_error_prefix("node '%.200s' (%s)", label, node->op_type);
}

static tn_status read_attribute(tn_outline *outline, size_t index, tn_region *region,
                                tn_outline_attribute *attribute) {
    tn_message message;
    TN_TRY(tn_message_open(attribute->bytes, &tn_attribute_schema, &message));
    TN_TRY(tn_message_text(&message, TN_ATTR_NAME, region, &attribute->name));
    TN_TRY(tn_message_text(&message, TN_ATTR_REFERENCE, region, &attribute->reference));
    if (tn_message_integer(&message, TN_ATTR_TYPE) != TN_ATTRIBUTE_GRAPH || *attribute->reference) {
        return TN_OK;
    }
    int depth = 0;
    for (const tn_outline *outer = outline; outer; outer = outer->parent) {
        depth++;
    }
    TN_TRY(tn_graph_check_depth(depth));
    attribute->subgraph = tn_region_allocate(region, 1, sizeof(tn_outline));
    if (!attribute->subgraph) {
        return TN_OUT_OF_MEMORY;
    }
    attribute->subgraph->parent = outline;
    attribute->subgraph->owner = index;
    return tn_outline_read(message.last[TN_ATTR_G], region, attribute->subgraph);
}

tn_status tn_outline_read_attributes(const tn_message *message, int field, tn_region *region,
                                     tn_outline *outline, size_t index) {
    tn_outline_node *node = &outline->nodes[index];
    size_t count = message->counts[field];
    tn_bytes *messages = NULL;
    TN_TRY(tn_message_list(message, field, region, &messages));
    node->attributes = tn_region_allocate(region, count, sizeof(tn_outline_attribute));
    if (!node->attributes) {
        return TN_OUT_OF_MEMORY;
    }
    node->attribute_count = count;
    for (size_t i = 0; i < count; i++) {
        node->attributes[i].bytes = messages[i];
        TN_TRY(read_attribute(outline, index, region, &node->attributes[i]));
    }
    return TN_OK;
}

static tn_status read_node(tn_bytes bytes, tn_region *region, tn_outline *outline, size_t index) {
    tn_outline_node *node = &outline->nodes[index];
    tn_message message;
    TN_TRY(tn_message_open(bytes, &node_schema, &message));
    TN_TRY(tn_message_text(&message, TN_NODE_DOMAIN, region, &node->domain));
    TN_TRY(tn_message_text(&message, TN_NODE_OP_TYPE, region, &node->op_type));
    TN_TRY(tn_message_text(&message, TN_NODE_OVERLOAD, region, &node->overload));
    TN_TRY(tn_message_text(&message, TN_NODE_NAME, region, &node->name));
    if (!*node->op_type) {
        return TN_FAIL(TN_INVALID_MODEL, "node %zu has no operator", index);
    }
    TN_TRY(tn_message_texts(&message, TN_NODE_INPUT, region, &node->inputs));
    TN_TRY(tn_message_texts(&message, TN_NODE_OUTPUT, region, &node->outputs));
    node->input_count = message.counts[TN_NODE_INPUT];
    node->output_count = message.counts[TN_NODE_OUTPUT];
    return tn_outline_read_attributes(&message, TN_NODE_ATTRIBUTE, region, outline, index);
}

tn_status tn_outline_read_nodes(const tn_message *message, int field, tn_region *region,
                                tn_outline *outline) {
    TN_TRY(tn_check_node_count(message->counts[field]));
    tn_bytes *nodes = NULL;
    TN_TRY(tn_message_list(message, field, region, &nodes));
    size_t count = message->counts[field];
    outline->nodes = tn_region_allocate(region, count, sizeof(tn_outline_node));
    if (!outline->nodes) {
        return TN_OUT_OF_MEMORY;
    }
    outline->node_count = count;
    for (size_t i = 0; i < count; i++) {
        TN_TRY(read_node(nodes[i], region, outline, i));
    }
    return TN_OK;
}

static tn_status read_list(const tn_message *graph, int field, tn_region *region,
                           tn_outline_list *list) {
    tn_bytes *messages = NULL;
    TN_TRY(tn_message_list(graph, field, region, &messages));
    list->count = graph->counts[field];
    list->items = tn_region_allocate(region, list->count, sizeof(tn_outline_item));
    if (!list->items) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < list->count; i++) {
        tn_outline_item *item = &list->items[i];
        item->bytes = messages[i];
        TN_TRY(field == TN_GRAPH_INITIALIZER
                   ? tn_onnx_tensor_name(messages[i], region, &item->name)
                   : tn_onnx_open_value_info(messages[i], region, &item->name, &item->bytes));
    }
    return TN_OK;
}

tn_status tn_outline_read(tn_bytes bytes, tn_region *region, tn_outline *outline) {
    tn_message graph;
    TN_TRY(tn_message_open(bytes, &graph_schema, &graph));
    TN_TRY(tn_message_text(&graph, TN_GRAPH_NAME, region, &outline->name));
    TN_TRY(read_list(&graph, TN_GRAPH_INITIALIZER, region, &outline->initializers));
    TN_TRY(read_list(&graph, TN_GRAPH_INPUT, region, &outline->inputs));
    TN_TRY(read_list(&graph, TN_GRAPH_OUTPUT, region, &outline->outputs));
    outline->has_sparse_initializers = graph.counts[TN_GRAPH_SPARSE_INITIALIZER] > 0;
    return tn_outline_read_nodes(&graph, TN_GRAPH_NODE, region, outline);
}

tn_symbol *tn_outline_find(const tn_outline *outline, const char *name) {
    size_t length = strlen(name);
    tn_symbol *symbol = NULL;
    for (; outline && !symbol; outline = outline->parent) {
        symbol = tn_names_find(&outline->symbols, name, length);
    }
    return symbol;
}

static tn_status define(tn_region *region, const char *name, tn_symbol definition) {
    tn_names *symbols = &definition.outline->symbols;
    if (!*name) {
        return TN_FAIL(TN_INVALID_MODEL, "an input or an initializer has no name");
    }
    if (tn_names_find(symbols, name, strlen(name))) {
        return TN_FAIL(TN_INVALID_MODEL, "the name '%s' is defined twice", name);
    }
    definition.index = symbols->count;
    tn_symbol *symbol = tn_region_copy(region, &definition, 1, sizeof(tn_symbol));
    return symbol ? tn_names_set(symbols, name, strlen(name), symbol) : TN_OUT_OF_MEMORY;
}

static tn_status define_all(tn_outline *outline, tn_region *region) {
    for (size_t i = 0; i < outline->initializers.count; i++) {
        tn_symbol symbol = {.outline = outline, .producer = SIZE_MAX, .initialized = true};
        TN_TRY(define(region, outline->initializers.items[i].name, symbol));
    }
    for (size_t i = 0; i < outline->inputs.count; i++) {
        const char *name = outline->inputs.items[i].name;
        const tn_symbol *earlier = tn_names_find(&outline->symbols, name, strlen(name));
        if (!earlier || !earlier->initialized) {
            TN_TRY(define(region, name, (tn_symbol){.outline = outline, .producer = SIZE_MAX}));
        }
    }
    for (size_t i = 0; i < outline->node_count; i++) {
        const tn_outline_node *node = &outline->nodes[i];
        for (size_t j = 0; j < node->output_count; j++) {
            if (*node->outputs[j]) {
                TN_TRY(define(region, node->outputs[j],
                              (tn_symbol){.outline = outline, .producer = i}));
            }
        }
    }
    return TN_OK;
}

/* Notes that node `user`, or with SIZE_MAX an output, reads a name. If an outer graph defines it,
 * the node there that holds this graph is the one that needs it. */
static tn_status use(tn_outline *outline, size_t user, const char *name) {
    const tn_symbol *symbol = tn_outline_find(outline, name);
    if (!symbol) {
        return TN_FAIL(TN_INVALID_MODEL, "no input, initializer or node gives the %s '%s'",
                       user == SIZE_MAX ? "output" : "value", name);
    }
    for (; outline != symbol->outline; outline = outline->parent) {
        user = outline->owner;
    }
    if (user == SIZE_MAX || symbol->producer == SIZE_MAX) {
        return TN_OK;
    }
    return tn_dependencies_add(&outline->dependencies, user, symbol->producer);
}

static tn_status link_node(tn_outline *outline, size_t index, tn_region *region) {
    const tn_outline_node *node = &outline->nodes[index];
    for (size_t i = 0; i < node->input_count; i++) {
        if (*node->inputs[i]) {
            TN_TRY(use(outline, index, node->inputs[i]));
        }
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].subgraph) {
            TN_TRY(tn_outline_link(node->attributes[i].subgraph, region));
        }
    }
    return TN_OK;
}

tn_status tn_outline_link(tn_outline *outline, tn_region *region) {
    if (outline->has_sparse_initializers) {
        return TN_FAIL(TN_UNSUPPORTED, "sparse initializers are not supported");
    }
    TN_TRY(define_all(outline, region));
    TN_TRY(tn_dependencies_init(&outline->dependencies, region, outline->node_count));
    for (size_t i = 0; i < outline->node_count; i++) {
        tn_status status = link_node(outline, i, region);
        if (status != TN_OK) {
            tn_outline_prefix_error(&outline->nodes[i]);
            return status;
        }
    }
    for (size_t i = 0; i < outline->outputs.count; i++) {
        TN_TRY(use(outline, SIZE_MAX, outline->outputs.items[i].name));
    }
    size_t on_cycle = 0;
    tn_status status = tn_dependencies_sort(&outline->dependencies, &outline->order, &on_cycle);
    if (status == TN_INVALID_MODEL) {
        tn_outline_prefix_error(&outline->nodes[on_cycle]);
    }
    return status;
}

void tn_outline_free(tn_outline *outline) {
    for (size_t i = 0; i < outline->node_count; i++) {
        const tn_outline_node *node = &outline->nodes[i];
        for (size_t j = 0; j < node->attribute_count; j++) {
            if (node->attributes[j].subgraph) {
                tn_outline_free(node->attributes[j].subgraph);
            }
        }
    }
    tn_names_free(&outline->symbols);
}
