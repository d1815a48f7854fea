#include "onnx/import.h"

#include "onnx/attribute.h"
#include "onnx/fields.h"
#include "onnx/overrides.h"
#include "onnx/survey.h"
#include "onnx/tensor.h"
#include "onnx/types.h"
#include "ops/builder.h"

#include <string.h>

typedef struct importer {
    tn_external_data *external;
    tn_region *scratch;
} importer;

static tn_status import_graph(const importer *im, tn_scope *scope, const tn_node_info *owner);
static tn_status import_nodes(const importer *im, const tn_scope *scope);

static tn_status allocate_values(const importer *im, tn_scope *scope) {
    scope->values =
        tn_region_allocate(im->scratch, scope->outline->symbols.count, sizeof(tn_value *));
    return scope->values ? TN_OK : TN_OUT_OF_MEMORY;
}

/* A file may reuse a name in its subgraphs and functions, but a graph may not: such a value gets a
 * new one. */
static const char *unique_name(const tn_scope *scope, const char *name) {
    if (scope->depth == 0 || !*name) {
        return name;
    }
    bool reused = scope->call || tn_outline_find(scope->outline->parent, name) ||
                  tn_names_find(&scope->graph->root->names, name, strlen(name));
    return reused ? NULL : name;
}

static tn_status import_initializer(const importer *im, const tn_scope *scope,
                                    const tn_outline_item *item) {
    tn_tensor *tensor = NULL;
    tn_status status = tn_onnx_read_tensor(item->bytes, im->external, im->scratch, &tensor);
    if (status != TN_OK) {
        tn_error_prefix("initializer '%s'", item->name);
        return status;
    }
    tn_value **value = tn_scope_value(scope, item->name);
    return *value ? tn_onnx_set_fallback(*value, tensor)
                  : tn_graph_adopt_constant(scope->graph, unique_name(scope, item->name), tensor,
                                            value);
}

/* A body's inputs line up with the last of its node's. Null for those that Loop may omit. */
static const tn_value *fed_value(const tn_scope *scope, const tn_node_info *owner, size_t index) {
    size_t from_end = scope->outline->inputs.count - index;
    return from_end <= owner->input_count ? owner->inputs[owner->input_count - from_end] : NULL;
}

/* A body need not declare the types of its inputs, and no run checks the shapes that it declares.
 */
static tn_status describe_body_input(const importer *im, const tn_scope *scope,
                                     const tn_node_info *owner, size_t index, tn_value_info *info,
                                     tn_container *container) {
    const tn_value *fed = fed_value(scope, owner, index);
    info->rank = TN_UNKNOWN;
    if (fed && fed->container) {
        bool takes_elements = strcmp(owner->op_type, "SequenceMap") == 0;
        info->dtype = takes_elements ? tn_container_element(fed->container) : fed->desc.dtype;
        *container = takes_elements ? 0 : fed->container;
        return TN_OK;
    }
    tn_status status =
        tn_onnx_read_type(scope->outline->inputs.items[index].bytes, im->scratch, info);
    if (status == TN_INVALID_MODEL) {
        tn_dtype counter = index == 0 ? TN_I64 : TN_BOOL;
        info->dtype = fed ? fed->desc.dtype : counter;
        status = TN_OK;
    }
    /* A Loop feeds vectors where its counters ask so. */
    bool is_counter = index < 2 && strcmp(owner->op_type, "Loop") == 0;
    info->rank = is_counter && info->rank == 1 ? 1 : TN_UNKNOWN;
    info->dims[0] = (tn_dim){.size = 1};
    return status;
}

static tn_status import_input(const importer *im, const tn_scope *scope, const tn_node_info *owner,
                              size_t index) {
    const tn_outline_item *item = &scope->outline->inputs.items[index];
    const tn_symbol *symbol = tn_outline_find(scope->outline, item->name);
    if (symbol->initialized && !symbol->overridable) {
        return TN_OK;
    }
    tn_value_info info = {.name = unique_name(scope, item->name)};
    tn_container container = 0;
    tn_status status = owner ? describe_body_input(im, scope, owner, index, &info, &container)
                             : tn_onnx_read_type(item->bytes, im->scratch, &info);
    if (status != TN_OK) {
        tn_error_prefix("input '%s'", item->name);
        return status;
    }
    TN_TRY(tn_graph_append_input(scope->graph, &info, &scope->values[symbol->index]));
    scope->values[symbol->index]->container = container;
    return TN_OK;
}

static tn_status import_output(const importer *im, const tn_scope *scope,
                               const tn_outline_item *item) {
    tn_value *value = *tn_scope_value(scope, item->name);
    if (!value) {
        return TN_FAIL(TN_INVALID_MODEL, "the output '%s' is an input that a call omits",
                       item->name);
    }
    TN_TRY(tn_graph_append_output(scope->graph, scope->depth == 0 ? item->name : NULL, value));
    tn_value_info declared = {0};
    tn_status status = tn_onnx_read_type(item->bytes, im->scratch, &declared);
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : TN_OK; /* it is only a hint */
    }
    return tn_graph_hint_output(scope->graph, scope->graph->output_count - 1, &declared);
}

static tn_status import_attribute(const importer *im, const tn_scope *scope,
                                  const tn_node_info *owner, tn_argument argument,
                                  tn_attribute *attribute, tn_tensor **tensor) {
    TN_TRY(tn_onnx_read_attribute(argument.attribute->bytes, im->external, im->scratch, attribute,
                                  tensor));
    if (attribute->type != TN_ATTRIBUTE_GRAPH) {
        return TN_OK;
    }
    tn_scope inside = tn_scope_of_subgraph(scope, argument);
    TN_TRY(tn_graph_new(scope->graph, inside.outline->name, &inside.graph));
    attribute->value.graph = inside.graph;
    return import_graph(im, &inside, owner);
}

static tn_status import_attributes(const importer *im, const tn_scope *scope,
                                   const tn_outline_node *node, tn_node_info *info,
                                   tn_tensor **tensors) {
    tn_attribute *attributes =
        tn_region_allocate(im->scratch, node->attribute_count, sizeof(tn_attribute));
    if (!attributes) {
        return TN_OUT_OF_MEMORY;
    }
    info->attributes = attributes;
    for (size_t i = 0; i < node->attribute_count; i++) {
        tn_argument argument = tn_scope_resolve(scope, &node->attributes[i]);
        if (!argument.attribute) {
            continue;
        }
        tn_attribute *attribute = &attributes[info->attribute_count++];
        attribute->name = node->attributes[i].name;
        tn_status status = import_attribute(im, scope, info, argument, attribute, &tensors[i]);
        if (status != TN_OK) {
            tn_error_prefix("attribute '%s'", attribute->name);
            tn_outline_prefix_error(node);
            return status;
        }
    }
    return TN_OK;
}

static tn_status import_operator(const importer *im, const tn_scope *scope,
                                 const tn_outline_node *node, tn_value *const *inputs,
                                 tn_value **outputs) {
    const char **names = tn_region_allocate(im->scratch, node->output_count, sizeof(char *));
    tn_tensor **tensors =
        tn_region_allocate(im->scratch, node->attribute_count, sizeof(tn_tensor *));
    if (!names || !tensors) {
        return TN_OUT_OF_MEMORY;
    }
    tn_node_info info = {.domain = node->domain,
                         .op_type = node->op_type,
                         .name = node->name,
                         .inputs = inputs,
                         .input_count = node->input_count,
                         .output_names = names,
                         .output_count = node->output_count};
    tn_status status = import_attributes(im, scope, node, &info, tensors);
    for (size_t i = 0; i < node->output_count; i++) {
        names[i] = unique_name(scope, node->outputs[i]);
    }
    if (status == TN_OK) {
        status =
            tn_builder_add_node(scope->graph, tn_scope_opset(scope, node->domain), &info, outputs);
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        tn_tensor_release(tensors[i]);
    }
    return status;
}

static tn_status inline_function(const importer *im, const tn_scope *scope,
                                 const tn_outline_node *call, tn_value *const *inputs,
                                 tn_value **outputs) {
    tn_scope inside = tn_scope_of_call(scope, call);
    const tn_outline *body = inside.outline;
    if (call->input_count > body->inputs.count || call->output_count > body->outputs.count) {
        return TN_FAIL(
            TN_INVALID_MODEL, "it has %zu inputs and %zu outputs; expected at most %zu and %zu",
            call->input_count, call->output_count, body->inputs.count, body->outputs.count);
    }
    TN_TRY(allocate_values(im, &inside));
    for (size_t i = 0; i < call->input_count; i++) {
        *tn_scope_value(&inside, body->inputs.items[i].name) = inputs[i];
    }
    TN_TRY(import_nodes(im, &inside));
    for (size_t i = 0; i < call->output_count; i++) {
        outputs[i] = *tn_scope_value(&inside, body->outputs.items[i].name);
    }
    return TN_OK;
}

static tn_status import_call(const importer *im, const tn_scope *scope, const tn_outline_node *call,
                             tn_value *const *inputs, tn_value **outputs) {
    tn_status status = inline_function(im, scope, call, inputs, outputs);
    if (status != TN_OK) {
        tn_outline_prefix_error(call);
    }
    return status;
}

static tn_status import_node(const importer *im, const tn_scope *scope,
                             const tn_outline_node *node) {
    tn_value **inputs =
        tn_region_allocate(im->scratch, node->input_count + node->output_count, sizeof(tn_value *));
    if (!inputs) {
        return TN_OUT_OF_MEMORY;
    }
    tn_value **outputs = inputs + node->input_count;
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = *node->inputs[i] ? *tn_scope_value(scope, node->inputs[i]) : NULL;
    }
    TN_TRY((node->function ? import_call : import_operator)(im, scope, node, inputs, outputs));
    for (size_t i = 0; i < node->output_count; i++) {
        if (*node->outputs[i]) {
            *tn_scope_value(scope, node->outputs[i]) = outputs[i];
        }
    }
    return TN_OK;
}

static tn_status import_nodes(const importer *im, const tn_scope *scope) {
    const tn_outline *outline = scope->outline;
    for (size_t i = 0; i < outline->node_count; i++) {
        TN_TRY(import_node(im, scope, &outline->nodes[outline->order[i]]));
    }
    return TN_OK;
}

/* `owner` is the node that has it as an attribute, or null. */
static tn_status import_graph(const importer *im, tn_scope *scope, const tn_node_info *owner) {
    const tn_outline *outline = scope->outline;
    TN_TRY(allocate_values(im, scope));
    for (size_t i = 0; i < outline->inputs.count; i++) {
        TN_TRY(import_input(im, scope, owner, i));
    }
    for (size_t i = 0; i < outline->initializers.count; i++) {
        TN_TRY(import_initializer(im, scope, &outline->initializers.items[i]));
    }
    TN_TRY(import_nodes(im, scope));
    for (size_t i = 0; i < outline->outputs.count; i++) {
        TN_TRY(import_output(im, scope, &outline->outputs.items[i]));
    }
    return TN_OK;
}

static tn_status import_model(const importer *im, const tn_message *model,
                              const tn_model_options *options, tn_outline *outline,
                              tn_local_functions *functions, tn_graph *graph) {
    tn_scope root = {.outline = outline, .graph = graph};
    TN_TRY(tn_outline_read(model->last[TN_MODEL_GRAPH], im->scratch, outline));
    TN_TRY(tn_local_functions_list(model, im->scratch, functions));
    TN_TRY(tn_onnx_survey(&root, functions, im->scratch));
    TN_TRY(tn_outline_link(outline, im->scratch));
    TN_TRY(tn_onnx_choose_overrides(outline, options, graph));
    TN_TRY(import_graph(im, &root, NULL));
    return tn_graph_check_complete(graph);
}

tn_status tn_onnx_import(const tn_message *model, const tn_model_options *options,
                         tn_external_data *external, tn_region *scratch, tn_graph *graph) {
    tn_outline outline = {0};
    tn_local_functions functions = {0};
    tn_status status =
        import_model(&(importer){external, scratch}, model, options, &outline, &functions, graph);
    tn_local_functions_free(&functions);
    tn_outline_free(&outline);
    return status;
}
