/* Checking, copying and reading attributes. */
#include "graph/internal.h"

#include "tensor/relayout.h"

#include <string.h>

static const char *type_name(tn_attribute_type type) {
    static const char *const names[] = {
        NULL,      "a float",          "an int",         "a string",         "a tensor",
        "a graph", "a list of floats", "a list of ints", "a list of strings"};
    return (size_t)type < sizeof(names) / sizeof(names[0]) ? names[type] : NULL;
}

static const tn_attribute *find_attribute(const tn_attribute *attributes, size_t count,
                                          const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(attributes[i].name, name) == 0) {
            return &attributes[i];
        }
    }
    return NULL;
}

static bool has_value(const tn_attribute *attribute) {
    switch (attribute->type) {
    case TN_ATTRIBUTE_STRING:
        return attribute->value.s != NULL;
    case TN_ATTRIBUTE_TENSOR:
        return attribute->value.tensor != NULL;
    case TN_ATTRIBUTE_GRAPH:
        return attribute->value.graph != NULL;
    case TN_ATTRIBUTE_FLOATS:
        return attribute->value.floats || attribute->count == 0;
    case TN_ATTRIBUTE_INTS:
        return attribute->value.ints || attribute->count == 0;
    case TN_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute->count; i++) {
            if (!attribute->value.strings || !attribute->value.strings[i]) {
                return false;
            }
        }
        return true;
    default:
        return true;
    }
}

static tn_status check_well_formed(const tn_attribute *attributes, size_t index) {
    const tn_attribute *attribute = &attributes[index];
    if (!attribute->name || !*attribute->name) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "attribute %zu has no name", index);
    }
    if (!type_name(attribute->type)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the attribute '%s' has the unknown type %d",
                       attribute->name, (int)attribute->type);
    }
    if (!has_value(attribute)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the attribute '%s' is null; expected %s",
                       attribute->name, type_name(attribute->type));
    }
    if (find_attribute(attributes, index, attribute->name)) {
        return TN_FAIL(TN_INVALID_MODEL, "the attribute '%s' is given twice", attribute->name);
    }
    return TN_OK;
}

static bool spec_applies(const tn_attribute_spec *spec, int opset) {
    return tn_opset_within(opset, spec->first_opset, spec->last_opset);
}

static tn_status fail_unknown(const tn_op *op, int opset, const char *name) {
    tn_error_set("unknown attribute '%s' in opset %d; expected", name, opset);
    size_t listed = 0;
    for (const tn_attribute_spec *spec = op->attributes; spec && spec->name; spec++) {
        if (spec_applies(spec, opset)) {
            tn_error_append(listed++ ? ", %s" : " one of: %s", spec->name);
        }
    }
    if (listed == 0) {
        tn_error_append(" none");
    }
    if (!op->domain && opset < TN_FIRST_OPSET) {
        tn_error_append(" (Tenon supports opsets %d to %d)", TN_FIRST_OPSET, TN_LAST_OPSET);
        return TN_UNSUPPORTED;
    }
    return TN_INVALID_MODEL;
}

static tn_status check_against_specs(const tn_op *op, int opset, const tn_attribute *attribute) {
    for (const tn_attribute_spec *spec = op->attributes; spec && spec->name; spec++) {
        if (!spec_applies(spec, opset) || strcmp(spec->name, attribute->name) != 0) {
            continue;
        }
        if (spec->type != attribute->type) {
            return TN_FAIL(TN_INVALID_MODEL, "the attribute '%s' is %s; expected %s", spec->name,
                           type_name(attribute->type), type_name(spec->type));
        }
        return TN_OK;
    }
    return op->flags & TN_OP_ANY_ATTRIBUTES ? TN_OK : fail_unknown(op, opset, attribute->name);
}

tn_status tn_op_check_attributes(const tn_op *op, int opset, const tn_node_info *info,
                                 bool complete) {
    if (info->attribute_count > TN_MAX_ATTRIBUTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "%zu attributes; the limit is %d", info->attribute_count,
                       TN_MAX_ATTRIBUTES);
    }
    for (size_t i = 0; i < info->attribute_count; i++) {
        TN_TRY(check_well_formed(info->attributes, i));
        TN_TRY(check_against_specs(op, opset, &info->attributes[i]));
    }
    for (const tn_attribute_spec *spec = op->attributes; complete && spec && spec->name; spec++) {
        if (spec->required && spec_applies(spec, opset) &&
            !find_attribute(info->attributes, info->attribute_count, spec->name)) {
            return TN_FAIL(TN_INVALID_MODEL, "the attribute '%s' is missing; expected %s",
                           spec->name, type_name(spec->type));
        }
    }
    return TN_OK;
}

static tn_status copy_tensor(tn_graph *graph, tn_attribute *attribute) {
    const tn_tensor_desc *source = attribute->value.tensor;
    TN_TRY(tn_desc_check(source));
    if (source->device.type != TN_DEVICE_CPU) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the attribute '%s' is not in host memory",
                       attribute->name);
    }
    tn_tensor_desc *copy = tn_region_allocate(&graph->region, 1, sizeof(tn_tensor_desc));
    void *data = tn_region_allocate(&graph->region, tn_desc_bytes(source), 1);
    if (!copy || !data) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(tn_tensor_desc_init(copy, source->dtype, source->rank, source->shape, data));
    tn_relayout(NULL, copy, source);
    tn_normalize_bools(copy);
    attribute->value.tensor = copy;
    return TN_OK;
}

static const char *const *copy_strings(tn_graph *graph, const tn_attribute *attribute) {
    const char **strings = tn_region_allocate(&graph->region, attribute->count, sizeof(char *));
    for (size_t i = 0; strings && i < attribute->count; i++) {
        strings[i] = tn_graph_text(graph, attribute->value.strings[i]);
        if (!strings[i]) {
            return NULL;
        }
    }
    return strings;
}

static tn_status check_subgraph(const tn_graph *graph, const tn_attribute *attributes,
                                size_t index) {
    const tn_graph *subgraph = attributes[index].value.graph;
    bool taken = subgraph->owner != NULL;
    for (size_t i = 0; i < index; i++) {
        taken |= attributes[i].type == TN_ATTRIBUTE_GRAPH && attributes[i].value.graph == subgraph;
    }
    if (subgraph->parent != graph || taken) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the attribute '%s' is not an unused subgraph of the node's graph",
                       attributes[index].name);
    }
    if (subgraph->output_count == 0) {
        return TN_FAIL(TN_INVALID_MODEL, "the subgraph in the attribute '%s' has no outputs",
                       attributes[index].name);
    }
    return TN_OK;
}

/* Makes attribute `index` point to the graph's own copies. */
static tn_status take_attribute(tn_graph *graph, tn_attribute *attributes, size_t index) {
    tn_attribute *attribute = &attributes[index];
    const void *copy = attribute->name = tn_graph_text(graph, attribute->name);
    if (!copy) {
        return TN_OUT_OF_MEMORY;
    }
    switch (attribute->type) {
    case TN_ATTRIBUTE_STRING:
        copy = attribute->value.s = tn_graph_text(graph, attribute->value.s);
        break;
    case TN_ATTRIBUTE_TENSOR:
        return copy_tensor(graph, attribute);
    case TN_ATTRIBUTE_GRAPH:
        return check_subgraph(graph, attributes, index);
    case TN_ATTRIBUTE_FLOATS:
        copy = attribute->value.floats = tn_region_copy(&graph->region, attribute->value.floats,
                                                        attribute->count, sizeof(float));
        break;
    case TN_ATTRIBUTE_INTS:
        copy = attribute->value.ints = tn_region_copy(&graph->region, attribute->value.ints,
                                                      attribute->count, sizeof(int64_t));
        break;
    case TN_ATTRIBUTE_STRINGS:
        copy = attribute->value.strings = copy_strings(graph, attribute);
        break;
    default:
        break;
    }
    return copy ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_node_copy_attributes(tn_graph *graph, tn_node *node, const tn_node_info *info) {
    node->attributes = tn_region_copy(&graph->region, info->attributes, info->attribute_count,
                                      sizeof(tn_attribute));
    if (!node->attributes) {
        return TN_OUT_OF_MEMORY;
    }
    node->attribute_count = info->attribute_count;
    for (size_t i = 0; i < node->attribute_count; i++) {
        TN_TRY(take_attribute(graph, node->attributes, i));
    }
    return TN_OK;
}

const tn_attribute *tn_node_attribute(const tn_node *node, const char *name) {
    return find_attribute(node->attributes, node->attribute_count, name);
}

int64_t tn_node_int(const tn_node *node, const char *name, int64_t fallback) {
    const tn_attribute *attribute = tn_node_attribute(node, name);
    return attribute ? attribute->value.i : fallback;
}

float tn_node_float(const tn_node *node, const char *name, float fallback) {
    const tn_attribute *attribute = tn_node_attribute(node, name);
    return attribute ? attribute->value.f : fallback;
}

const char *tn_node_string(const tn_node *node, const char *name, const char *fallback) {
    const tn_attribute *attribute = tn_node_attribute(node, name);
    return attribute ? attribute->value.s : fallback;
}
