#include "onnx/import.h"

#include "onnx/fields.h"
#include "onnx/outline.h"
#include "onnx/tensor.h"
#include "onnx/types.h"
#include "ops/builder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* One graph of the file, and the graph that is made of it. */
typedef struct import_scope {
    const tn_outline *outline;
    tn_graph *graph;
    tn_external_data *external;
    tn_region *scratch;
    const tn_outline_node *node; /* whose attributes are being read; in a subgraph, its owner */
} import_scope;

static tn_status import_graph(const import_scope *scope);

/* Adds the node's operator to the error message, unless `listed` shows that it is there. */
static tn_status list_operator(const tn_outline_node *node, tn_region *scratch, tn_names *listed) {
    const char *domain = tn_domain_normalize(node->domain);
    char name[200];
    (void)snprintf(name, sizeof(name), "%.90s%s%.90s", domain, *domain ? "." : "", node->op_type);
    size_t length = strlen(name);
    if (tn_names_find(listed, name, length)) {
        return TN_OK;
    }
    if (listed->count == 0) {
        tn_error_set("%s", name);
    } else {
        tn_error_append(", %s", name);
    }
    char *key = tn_region_text(scratch, name, length);
    return key ? tn_names_set(listed, key, length, key) : TN_OUT_OF_MEMORY;
}

static tn_status list_unsupported(const import_scope *scope, const tn_outline *outline,
                                  tn_names *listed) {
    for (size_t i = 0; i < outline->node_count; i++) {
        const tn_outline_node *node = &outline->nodes[i];
        if (!tn_builder_supports(scope->graph, node->domain, node->op_type)) {
            TN_TRY(list_operator(node, scope->scratch, listed));
        }
        for (size_t j = 0; j < node->attribute_count; j++) {
            if (node->subgraphs[j]) {
                TN_TRY(list_unsupported(scope, node->subgraphs[j], listed));
            }
        }
    }
    return TN_OK;
}

static tn_status check_operators(const import_scope *scope) {
    tn_names listed = {0};
    tn_status status = list_unsupported(scope, scope->outline, &listed);
    if (status == TN_OK && listed.count > 0) {
        tn_error_prefix("unsupported operator%s", listed.count > 1 ? "s" : "");
        int opset = tn_graph_opset(scope->graph, "");
        if (opset > 0) {
            tn_error_append(" (the model has opset %d; Tenon supports %d to %d)", opset,
                            TN_FIRST_OPSET, TN_LAST_OPSET);
        }
        status = TN_UNSUPPORTED;
    }
    tn_names_free(&listed);
    return status;
}

/* A file may reuse a name in its subgraphs, but a graph may not: such a value gets a new one. */
static const char *unique_name(const import_scope *scope, const char *name) {
    bool reused =
        scope->outline->parent && (tn_outline_find(scope->outline->parent, name) ||
                                   tn_names_find(&scope->graph->root->names, name, strlen(name)));
    return reused ? NULL : name;
}

static tn_status import_initializer(const import_scope *scope, const tn_outline_item *item) {
    tn_tensor *tensor = NULL;
    tn_status status = tn_onnx_read_tensor(item->bytes, scope->external, scope->scratch, &tensor);
    if (status != TN_OK) {
        tn_error_prefix("initializer '%s'", item->name);
        return status;
    }
    return tn_graph_adopt_constant(scope->graph, unique_name(scope, item->name), tensor,
                                   &tn_outline_find(scope->outline, item->name)->value);
}

/* A body need not declare the types of its inputs, which line up with the last of its node's. Those
 * that Loop may omit are the iteration number and the condition. */
static tn_dtype fed_type(const import_scope *scope, size_t index) {
    size_t from_end = scope->outline->inputs.count - index;
    const tn_outline_node *owner = scope->node;
    const char *fed =
        from_end <= owner->input_count ? owner->inputs[owner->input_count - from_end] : "";
    if (*fed) {
        return tn_outline_find(scope->outline->parent, fed)->value->desc.dtype;
    }
    return index == 0 ? TN_I64 : TN_BOOL;
}

static tn_status import_input(const import_scope *scope, size_t index) {
    const tn_outline_item *item = &scope->outline->inputs.items[index];
    tn_symbol *symbol = tn_outline_find(scope->outline, item->name);
    if (symbol->initialized) {
        return TN_OK;
    }
    tn_value_info info = {.name = unique_name(scope, item->name)};
    tn_status status = tn_onnx_read_type(item->bytes, scope->scratch, &info);
    if (status == TN_INVALID_MODEL && scope->node) {
        info.dtype = fed_type(scope, index);
    } else if (status != TN_OK) {
        tn_error_prefix("input '%s'", item->name);
        return status;
    }
    if (scope->node) {
        /* No run checks this declaration, but a Loop feeds vectors where its counters ask so. */
        bool is_counter = index < 2 && strcmp(scope->node->op_type, "Loop") == 0;
        info.rank = is_counter && info.rank == 1 ? 1 : TN_UNKNOWN;
        info.dims[0] = (tn_dim){.size = 1};
    }
    return tn_graph_append_input(scope->graph, &info, &symbol->value);
}

static tn_status import_output(const import_scope *scope, const tn_outline_item *item) {
    tn_value *value = tn_outline_find(scope->outline, item->name)->value;
    TN_TRY(tn_graph_append_output(scope->graph, NULL, value));
    tn_value_info declared = {0};
    tn_status status = tn_onnx_read_type(item->bytes, scope->scratch, &declared);
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : TN_OK; /* it is only a hint */
    }
    return tn_graph_hint_output(scope->graph, scope->graph->output_count - 1, &declared);
}

/* Null, with the error set, if there is no memory. */
static void *read_numbers(const import_scope *scope, const tn_message *message, int field,
                          size_t item_size, size_t *count) {
    *count = message->counts[field];
    void *items = tn_region_allocate(scope->scratch, *count, item_size);
    if (items) {
        tn_message_numbers(message, field, items, item_size);
    }
    return items;
}

static tn_status import_subgraph(const import_scope *scope, const tn_outline *outline,
                                 tn_graph **subgraph) {
    TN_TRY(tn_graph_new(scope->graph, outline->name, subgraph));
    return import_graph(
        &(import_scope){outline, *subgraph, scope->external, scope->scratch, scope->node});
}

/* A tensor's data goes in `*tensor`, for the caller to release. */
static tn_status read_attribute_value(const import_scope *scope, const tn_message *message,
                                      const tn_outline *subgraph, tn_attribute *attribute,
                                      tn_tensor **tensor) {
    int64_t type = tn_message_integer(message, TN_ATTR_TYPE);
    if (type < TN_ATTRIBUTE_FLOAT || type > TN_ATTRIBUTE_STRINGS) {
        return TN_FAIL(type > 0 ? TN_UNSUPPORTED : TN_INVALID_MODEL,
                       "its type is %" PRId64 "; expected a dense tensor, a graph, or one or more "
                       "floats, ints or strings",
                       type);
    }
    attribute->type = (tn_attribute_type)type;
    const char **strings = NULL;
    switch (attribute->type) {
    case TN_ATTRIBUTE_FLOAT:
        attribute->value.f = tn_message_float(message, TN_ATTR_F);
        break;
    case TN_ATTRIBUTE_INT:
        attribute->value.i = tn_message_integer(message, TN_ATTR_I);
        break;
    case TN_ATTRIBUTE_STRING:
        return tn_message_text(message, TN_ATTR_S, scope->scratch, &attribute->value.s);
    case TN_ATTRIBUTE_TENSOR:
        TN_TRY(
            tn_onnx_read_tensor(message->last[TN_ATTR_T], scope->external, scope->scratch, tensor));
        attribute->value.tensor = &(*tensor)->desc;
        break;
    case TN_ATTRIBUTE_GRAPH:
        return import_subgraph(scope, subgraph, &attribute->value.graph);
    case TN_ATTRIBUTE_FLOATS:
        attribute->value.floats =
            read_numbers(scope, message, TN_ATTR_FLOATS, sizeof(float), &attribute->count);
        return attribute->value.floats ? TN_OK : TN_OUT_OF_MEMORY;
    case TN_ATTRIBUTE_INTS:
        attribute->value.ints =
            read_numbers(scope, message, TN_ATTR_INTS, sizeof(int64_t), &attribute->count);
        return attribute->value.ints ? TN_OK : TN_OUT_OF_MEMORY;
    case TN_ATTRIBUTE_STRINGS:
        TN_TRY(tn_message_texts(message, TN_ATTR_STRINGS, scope->scratch, &strings));
        attribute->value.strings = strings;
        attribute->count = message->counts[TN_ATTR_STRINGS];
        break;
    }
    return TN_OK;
}

static tn_status read_attributes(const import_scope *scope, const tn_outline_node *node,
                                 tn_attribute *attributes, tn_tensor **tensors) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        tn_message message;
        TN_TRY(tn_message_open(node->attributes[i], &tn_attribute_schema, &message));
        TN_TRY(tn_message_text(&message, TN_ATTR_NAME, scope->scratch, &attributes[i].name));
        tn_status status =
            read_attribute_value(scope, &message, node->subgraphs[i], &attributes[i], &tensors[i]);
        if (status != TN_OK) {
            tn_error_prefix("attribute '%s'", attributes[i].name);
            tn_outline_prefix_error(node);
            return status;
        }
    }
    return TN_OK;
}

static tn_status add_node(const import_scope *scope, const tn_outline_node *node,
                          const tn_attribute *attributes) {
    tn_value **inputs = tn_region_allocate(scope->scratch, node->input_count, sizeof(tn_value *));
    tn_value **outputs = tn_region_allocate(scope->scratch, node->output_count, sizeof(tn_value *));
    const char **names = tn_region_allocate(scope->scratch, node->output_count, sizeof(char *));
    if (!inputs || !outputs || !names) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        if (*node->inputs[i]) {
            inputs[i] = tn_outline_find(scope->outline, node->inputs[i])->value;
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        names[i] = unique_name(scope, node->outputs[i]);
    }
    tn_node_info info = {
        .domain = node->domain,
        .op_type = node->op_type,
        .name = node->name,
        .inputs = inputs,
        .input_count = node->input_count,
        .attributes = attributes,
        .attribute_count = node->attribute_count,
        .output_names = names,
        .output_count = node->output_count,
    };
    TN_TRY(tn_builder_add_node(scope->graph, &info, outputs));
    for (size_t i = 0; i < node->output_count; i++) {
        if (*node->outputs[i]) {
            tn_outline_find(scope->outline, node->outputs[i])->value = outputs[i];
        }
    }
    return TN_OK;
}

static tn_status import_node(const import_scope *scope, const tn_outline_node *node) {
    size_t count = node->attribute_count;
    tn_attribute *attributes = tn_region_allocate(scope->scratch, count, sizeof(tn_attribute));
    tn_tensor **tensors = tn_region_allocate(scope->scratch, count, sizeof(tn_tensor *));
    if (!attributes || !tensors) {
        return TN_OUT_OF_MEMORY;
    }
    import_scope at_node = *scope;
    at_node.node = node;
    tn_status status = read_attributes(&at_node, node, attributes, tensors);
    if (status == TN_OK) {
        status = add_node(scope, node, attributes);
    }
    for (size_t i = 0; i < count; i++) {
        tn_tensor_release(tensors[i]);
    }
    return status;
}

static tn_status import_graph(const import_scope *scope) {
    const tn_outline *outline = scope->outline;
    for (size_t i = 0; i < outline->inputs.count; i++) {
        TN_TRY(import_input(scope, i));
    }
    for (size_t i = 0; i < outline->initializers.count; i++) {
        TN_TRY(import_initializer(scope, &outline->initializers.items[i]));
    }
    for (size_t i = 0; i < outline->node_count; i++) {
        TN_TRY(import_node(scope, &outline->nodes[outline->order[i]]));
    }
    for (size_t i = 0; i < outline->outputs.count; i++) {
        TN_TRY(import_output(scope, &outline->outputs.items[i]));
    }
    return TN_OK;
}

static tn_status import_root(tn_bytes bytes, const import_scope *scope, tn_outline *outline) {
    TN_TRY(tn_outline_read(bytes, scope->scratch, outline));
    TN_TRY(check_operators(scope));
    TN_TRY(tn_outline_link(outline, scope->scratch));
    TN_TRY(import_graph(scope));
    return tn_graph_check_complete(scope->graph);
}

tn_status tn_onnx_import(tn_bytes bytes, tn_external_data *external, tn_region *scratch,
                         tn_graph *graph) {
    tn_outline outline = {0};
    tn_status status =
        import_root(bytes, &(import_scope){&outline, graph, external, scratch, NULL}, &outline);
    tn_outline_free(&outline);
    return status;
}
