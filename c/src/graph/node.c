/* Adding nodes to a graph. */
#include "graph/internal.h"
#include "graph/mask.h"

#include <stdio.h>
#include <string.h>

#define MAX_INPUTS_SHOWN 8

void tn_node_prefix_error(const tn_node *node, const tn_tensor_desc *inputs) {
    char list[MAX_INPUTS_SHOWN * (sizeof(tn_desc_text) + 16)] = "";
    size_t length = 0;
    for (size_t i = 0; i < node->input_count && i < MAX_INPUTS_SHOWN; i++) {
        const tn_tensor_desc *own = node->inputs[i] ? &node->inputs[i]->desc : NULL;
        const tn_tensor_desc *desc = inputs && inputs[i].dtype ? &inputs[i] : own;
        tn_desc_text shown = {"none"};
        if (own && node->inputs[i]->container) {
            shown = tn_value_format_type(node->inputs[i]);
        } else if (desc) {
            shown = tn_desc_format(desc);
        }
        length += (size_t)snprintf(list + length, sizeof(list) - length, "%s%s",
                                   i ? ", " : " with inputs ", shown.text);
    }
    tn_error_prefix("node '%.200s' (%s)%s%s", node->name, node->op->name, list,
                    node->input_count > MAX_INPUTS_SHOWN ? ", ..." : "");
}

tn_node_info tn_node_get_info(const tn_node *node) {
    return (tn_node_info){
        .domain = tn_domain_normalize(node->op->domain),
        .op_type = node->op->name,
        .name = node->name,
        .inputs = node->inputs,
        .input_count = node->input_count,
        .attributes = node->attributes,
        .attribute_count = node->attribute_count,
        .output_names = node->output_names,
        .output_count = node->output_count,
    };
}

static tn_status check_count(const char *what, size_t count, size_t least, size_t most) {
    if (count >= least && count <= most) {
        return TN_OK;
    }
    tn_error_set("it has %zu %s%s; expected %zu", count, what, count == 1 ? "" : "s", least);
    if (most == TN_VARIADIC) {
        tn_error_append(" or more");
    } else if (most > least) {
        tn_error_append(" to %zu", most);
    }
    return TN_INVALID_MODEL;
}

static tn_status check_inputs(const tn_graph *graph, const tn_node *node) {
    const tn_op *op = node->op;
    TN_TRY(check_count("input", node->input_count, op->min_inputs, op->max_inputs));
    /* A list of any length that starts with a required input has no optional ones. */
    bool all_required = op->max_inputs == TN_VARIADIC && op->min_inputs > 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            TN_TRY(tn_graph_check_visible(graph, node->inputs[i]));
            if (node->inputs[i]->container && !(op->flags & (TN_OP_CONTAINERS | TN_OP_INTERNAL))) {
                return TN_FAIL(TN_TYPE_MISMATCH, "input %zu is %s; expected a tensor", i,
                               tn_value_format_type(node->inputs[i]).text);
            }
        } else if (i < op->min_inputs || all_required) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted, but it is not optional", i);
        }
    }
    return TN_OK;
}

static bool omits_output(const tn_node_info *info, size_t index) {
    return info->output_names && info->output_names[index] && !*info->output_names[index];
}

/* Makes values that are not yet in the graph. */
static tn_status make_outputs(tn_graph *graph, tn_node *node, const tn_node_info *info) {
    size_t count = info->output_count;
    /* Omitted outputs at the end mean nothing, unless their number does, as in Split. */
    while (count > 1 && node->op->max_outputs != TN_VARIADIC && omits_output(info, count - 1)) {
        count--;
    }
    TN_TRY(check_count("output", count, 1, node->op->max_outputs ? node->op->max_outputs : 1));
    node->outputs = tn_region_allocate(&graph->region, count, sizeof(tn_value *));
    node->output_names = tn_region_allocate(&graph->region, count, sizeof(char *));
    if (!node->outputs || !node->output_names) {
        return TN_OUT_OF_MEMORY;
    }
    node->output_count = count;
    for (size_t i = 0; i < count; i++) {
        if (omits_output(info, i) && (i > 0 || !(node->op->flags & TN_OP_OPTIONAL_OUTPUTS))) {
            continue;
        }
        node->outputs[i] = tn_value_new(graph, info->output_names ? info->output_names[i] : NULL);
        if (!node->outputs[i]) {
            return TN_OUT_OF_MEMORY;
        }
    }
    if (!node->outputs[0]) {
        return TN_FAIL(TN_INVALID_MODEL, "output 0 is omitted, but it is not optional");
    }
    return TN_OK;
}

static tn_status set_params(tn_graph *graph, tn_node *node, const void *params) {
    const tn_op *op = node->op;
    node->params = params ? tn_region_copy(&graph->region, params, 1, op->params_size)
                          : tn_region_allocate(&graph->region, 1, op->params_size);
    if (!node->params) {
        return TN_OUT_OF_MEMORY;
    }
    return !params && op->parse ? op->parse(node, node->params) : TN_OK;
}

/* A node that is not yet in the graph, or null with the error set. `name` is the graph's text. */
static tn_node *new_node(tn_graph *graph, const tn_op *op, const char *name,
                         tn_value *const *inputs, size_t input_count) {
    while (input_count > op->min_inputs && !inputs[input_count - 1]) {
        input_count--;
    }
    tn_node *node = tn_region_allocate(&graph->region, 1, sizeof(tn_node));
    if (!node || !name) {
        return NULL;
    }
    node->op = op;
    node->name = name;
    node->inputs = tn_region_copy(&graph->region, inputs, input_count, sizeof(tn_value *));
    node->input_count = input_count;
    return node->inputs ? node : NULL;
}

tn_status tn_check_node_count(size_t count) {
    if (count > TN_MAX_NODES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a graph has %zu nodes; the limit is %d", count,
                       TN_MAX_NODES);
    }
    return TN_OK;
}

static tn_status reserve_node(tn_graph *graph) {
    TN_TRY(tn_check_node_count(graph->node_count + 1));
    tn_node **nodes =
        tn_region_grow(&graph->region, graph->nodes, graph->node_count, sizeof(tn_node *));
    if (!nodes) {
        return TN_OUT_OF_MEMORY;
    }
    graph->nodes = nodes;
    return TN_OK;
}

/* Cannot fail once reserve_node has succeeded. */
static void claim_outputs(tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        node->output_names[i] = node->outputs[i] ? node->outputs[i]->name : "";
        if (node->outputs[i]) {
            node->outputs[i]->producer = node;
        }
    }
}

static void enter_node(tn_graph *graph, tn_node *node) {
    node->id = graph->node_count;
    graph->nodes[graph->node_count++] = node;
    claim_outputs(node);
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].type == TN_ATTRIBUTE_GRAPH) {
            node->attributes[i].value.graph->owner = node;
        }
    }
}

static const char *name_node(tn_graph *graph, const tn_op *op, const char *name) {
    char made_up[80];
    if (!name || !*name) {
        (void)snprintf(made_up, sizeof(made_up), "%.48s_%zu", op->name, graph->node_count);
        name = made_up;
    }
    return tn_graph_text(graph, name);
}

static tn_status complete_node(tn_graph *graph, tn_node *node, const tn_node_info *info,
                               const void *params) {
    TN_TRY(check_inputs(graph, node));
    TN_TRY(make_outputs(graph, node, info));
    TN_TRY(tn_op_check_attributes(node->op, node->opset, info, !params));
    TN_TRY(tn_node_copy_attributes(graph, node, info));
    TN_TRY(set_params(graph, node, params));
    TN_TRY(node->op->assign_masks ? node->op->assign_masks(graph, node)
                                  : tn_inherit_masks(graph, node));
    TN_TRY(tn_node_infer_outputs(node));
    TN_TRY(reserve_node(graph));
    return tn_graph_enter_values(graph, node->outputs, node->output_count, node->op->name);
}

tn_status tn_graph_append(tn_graph *graph, const tn_op *op, int opset, const tn_node_info *info,
                          const void *params, tn_node **node) {
    return tn_graph_append_under(graph, NULL, op, opset, info, params, node);
}

tn_status tn_graph_append_under(tn_graph *graph, tn_mask *mask, const tn_op *op, int opset,
                                const tn_node_info *info, const void *params, tn_node **node) {
    tn_node *made =
        new_node(graph, op, name_node(graph, op, info->name), info->inputs, info->input_count);
    if (!made) {
        return TN_OUT_OF_MEMORY;
    }
    made->opset = opset;
    made->mask = mask;
    tn_status status = complete_node(graph, made, info, params);
    if (status != TN_OK) {
        tn_node_prefix_error(made, NULL);
        return status;
    }
    enter_node(graph, made);
    if (node) {
        *node = made;
    }
    return TN_OK;
}

tn_status tn_graph_fuse(tn_graph *graph, const tn_op *op, const void *params,
                        tn_value *const *inputs, size_t input_count, tn_node *const *parts,
                        size_t part_count, tn_node **node) {
    const tn_node *last = parts[part_count - 1];
    tn_node *made = new_node(graph, op, last->name, inputs, input_count);
    if (!made) {
        return TN_OUT_OF_MEMORY;
    }
    made->opset = last->opset > op->first_opset ? last->opset : op->first_opset;
    made->mask = last->mask;
    made->outputs = last->outputs;
    made->output_names = last->output_names;
    made->output_count = last->output_count;
    made->parts = tn_region_copy(&graph->region, parts, part_count, sizeof(tn_node *));
    made->part_count = part_count;
    if (!made->parts) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(set_params(graph, made, params));
    TN_TRY(reserve_node(graph));
    enter_node(graph, made);
    for (size_t i = 0; i < part_count; i++) {
        parts[i]->removed = true;
    }
    if (node) {
        *node = made;
    }
    return TN_OK;
}

tn_status tn_node_show_values(tn_graph *graph, tn_node *node, tn_value *const *values,
                              size_t count) {
    const size_t total = node->output_count + count;
    tn_value **outputs = tn_region_allocate(&graph->region, total, sizeof(tn_value *));
    const char **names = tn_region_allocate(&graph->region, total, sizeof(char *));
    if (!outputs || !names) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < total; i++) {
        outputs[i] = i < node->output_count ? node->outputs[i] : values[i - node->output_count];
    }
    node->outputs = outputs;
    node->output_names = names;
    node->output_count = total;
    claim_outputs(node);
    return TN_OK;
}
