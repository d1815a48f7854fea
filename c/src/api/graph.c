/* Argument checks for building, listing and saving graphs. */
#include "base/options.h"
#include "graph/mask.h"
#include "onnx/reader.h"
#include "onnx/save.h"
#include "onnx/wire.h"
#include "onnx/writer.h"
#include "ops/builder.h"

static tn_status require(const void *pointer, const char *what) {
    return pointer ? TN_OK : TN_FAIL(TN_INVALID_ARGUMENT, "%s is null", what);
}

static tn_status require_list(const void *items, size_t count, const char *what) {
    return count ? require(items, what) : TN_OK;
}

static tn_status check_editable(const tn_graph *graph) {
    TN_TRY(require(graph, "the graph"));
    if (graph->root->rewritten) {
        return tn_graph_check_complete(graph);
    }
    /* It could otherwise capture a value that comes after its node. */
    if (graph->owner) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the subgraph '%s' belongs to the node '%s', and can no longer change",
                       graph->name, graph->owner->name);
    }
    return TN_OK;
}

/* Checks a call that adds one value, and clears its result. */
static tn_status begin_value(const tn_graph *graph, tn_value **value) {
    TN_TRY(require(value, "the place for the value"));
    *value = NULL;
    return check_editable(graph);
}

tn_status tn_graph_create(const tn_graph_options *options, tn_graph **graph) {
    TN_TRY(require(graph, "the place for the graph"));
    *graph = NULL;
    TN_TRY(require(options, "the options"));
    tn_graph_options own;
    TN_TRY(tn_read_options(&own, sizeof(own), options));
    TN_TRY(require_list(own.opsets, own.opset_count, "the list of opsets"));
    return tn_builder_create(&own, graph);
}

tn_status tn_graph_create_subgraph(tn_graph *parent, const char *name, tn_graph **subgraph) {
    TN_TRY(require(subgraph, "the place for the subgraph"));
    *subgraph = NULL;
    TN_TRY(check_editable(parent));
    return tn_graph_new(parent, name, subgraph);
}

void tn_graph_release(tn_graph *graph) {
    if (graph && !graph->parent) {
        tn_graph_destroy(graph);
    }
}

tn_status tn_graph_add_input(tn_graph *graph, const tn_value_info *info, tn_value **value) {
    TN_TRY(begin_value(graph, value));
    TN_TRY(require(info, "the input's description"));
    return tn_graph_append_input(graph, info, value);
}

tn_status tn_graph_add_constant(tn_graph *graph, const char *name, const tn_tensor_desc *contents,
                                tn_value **value) {
    TN_TRY(begin_value(graph, value));
    return tn_graph_copy_constant(graph, name, contents, value);
}

tn_status tn_graph_add_node(tn_graph *graph, const tn_node_info *node, tn_value **outputs) {
    TN_TRY(check_editable(graph));
    TN_TRY(require(node, "the node"));
    TN_TRY(require(node->op_type, "the node's op_type"));
    TN_TRY(require_list(node->inputs, node->input_count, "the list of inputs"));
    TN_TRY(require_list(node->attributes, node->attribute_count, "the list of attributes"));
    TN_TRY(require_list(outputs, node->output_count, "the place for the outputs"));
    return tn_builder_add_node(graph, tn_graph_opset(graph, node->domain), node, outputs);
}

tn_status tn_graph_add_output(tn_graph *graph, const char *name, tn_value *value) {
    TN_TRY(check_editable(graph));
    TN_TRY(require(value, "the value"));
    return tn_graph_append_output(graph, name, value);
}

tn_status tn_graph_verify(const tn_graph *graph) {
    TN_TRY(require(graph, "the graph"));
    return tn_graph_check_complete(graph);
}

size_t tn_graph_input_count(const tn_graph *graph) {
    return graph ? graph->input_count : 0;
}

size_t tn_graph_output_count(const tn_graph *graph) {
    return graph ? graph->output_count : 0;
}

size_t tn_graph_node_count(const tn_graph *graph) {
    return graph ? graph->node_count : 0;
}

static tn_status check_index(const tn_graph *graph, size_t index, size_t count, const char *what) {
    TN_TRY(require(graph, "the graph"));
    if (index >= count) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "there is no %s %zu: the graph has %zu", what, index,
                       count);
    }
    return TN_OK;
}

tn_status tn_graph_input(const tn_graph *graph, size_t index, tn_value_info *info) {
    TN_TRY(check_index(graph, index, tn_graph_input_count(graph), "input"));
    TN_TRY(require(info, "the place for the description"));
    *info = graph->inputs[index].info;
    return TN_OK;
}

tn_status tn_graph_output(const tn_graph *graph, size_t index, tn_value_info *info,
                          tn_value **value) {
    TN_TRY(check_index(graph, index, tn_graph_output_count(graph), "output"));
    if (info) {
        *info = graph->outputs[index].info;
    }
    if (value) {
        *value = graph->outputs[index].value;
    }
    return TN_OK;
}

tn_status tn_graph_node(const tn_graph *graph, size_t index, tn_node_info *info,
                        tn_value *const **outputs) {
    TN_TRY(check_index(graph, index, tn_graph_node_count(graph), "node"));
    if (info) {
        *info = tn_node_get_info(graph->nodes[index]);
    }
    if (outputs) {
        *outputs = graph->nodes[index]->outputs;
    }
    return TN_OK;
}

static void describe_mask(const tn_mask *mask, tn_mask_info *info) {
    if (info) {
        *info = mask ? (tn_mask_info){mask->id, mask->parent ? mask->parent->id : 0, mask->depth}
                     : (tn_mask_info){0};
    }
}

tn_status tn_graph_node_mask(const tn_graph *graph, size_t index, tn_mask_info *mask) {
    TN_TRY(check_index(graph, index, tn_graph_node_count(graph), "node"));
    describe_mask(graph->nodes[index]->mask, mask);
    return TN_OK;
}

void tn_value_mask(const tn_value *value, tn_mask_info *mask) {
    describe_mask(value ? value->mask : NULL, mask);
}

void tn_value_describe(const tn_value *value, tn_value_info *info) {
    if (value && info) {
        tn_value_get_info(value, info);
    } else if (info) {
        *info = (tn_value_info){.name = "", .rank = TN_UNKNOWN};
    }
}

bool tn_value_is_constant(const tn_value *value) {
    return value && value->constant;
}

tn_status tn_graph_serialize(const tn_graph *graph, tn_tensor **bytes) {
    TN_TRY(require(bytes, "the place for the bytes"));
    *bytes = NULL;
    TN_TRY(tn_graph_verify(graph));
    return tn_onnx_write(graph, TN_MAX_MESSAGE_BYTES, NULL, bytes);
}

tn_status tn_graph_save(const tn_graph *graph, const char *path) {
    TN_TRY(require(path, "the path"));
    TN_TRY(tn_graph_verify(graph));
    return tn_onnx_save(graph, path, TN_MAX_MESSAGE_BYTES);
}

tn_status tn_tensor_load_onnx(const char *path, tn_tensor **tensor) {
    TN_TRY(require(tensor, "the place for the tensor"));
    *tensor = NULL;
    TN_TRY(require(path, "the path"));
    return tn_onnx_read_tensor_file(path, tensor);
}
