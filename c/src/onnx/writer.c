#include "onnx/writer.h"

#include "device/registry.h"
#include "onnx/encoder.h"
#include "onnx/fields.h"
#include "ops/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* For a graph that names no version of ONNX's own domain. Its Identity takes every type. */
#define FALLBACK_OPSET 13

/* Small tensors, such as shapes, stay in the model, where other tools infer from them. The others
 * start on pages, so that a runtime can map them. */
#define LEAST_EXTERNAL_BYTES 4096
#define EXTERNAL_ALIGNMENT 4096

typedef struct onnx_writer {
    tn_encoder encoder;
    tn_data_file *data;  /* null while weights go into the model */
    tn_names renamed;    /* from a value's name to the output whose name it takes */
    tn_names node_names; /* from a name to the first node that has it */
} onnx_writer;

static void *find(const tn_names *names, const char *name) {
    return tn_names_find(names, name, strlen(name));
}

/* In ONNX an output's name is its value's. A node's result takes that name where it can, which
 * saves an Identity. */
static tn_status choose_names(onnx_writer *writer, const tn_graph *graph) {
    for (size_t i = 0; i < graph->output_count; i++) {
        const tn_value *value = graph->outputs[i].value;
        if (value->graph == graph && value->producer && !find(&writer->renamed, value->name) &&
            !find(&graph->root->output_names, value->name)) {
            TN_TRY(tn_names_set(&writer->renamed, value->name, strlen(value->name),
                                &graph->outputs[i]));
        }
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        tn_node *node = graph->nodes[i];
        if (!find(&writer->node_names, node->name)) {
            TN_TRY(tn_names_set(&writer->node_names, node->name, strlen(node->name), node));
        }
    }
    for (size_t i = 0; i < graph->subgraph_count; i++) {
        TN_TRY(choose_names(writer, graph->subgraphs[i]));
    }
    return TN_OK;
}

static const char *name_of(const onnx_writer *writer, const tn_value *value) {
    if (!value) {
        return "";
    }
    const tn_graph_port *output = find(&writer->renamed, value->name);
    return output ? output->info.name : value->name;
}

static void add_piece(onnx_writer *writer, const void *bytes, size_t size) {
    tn_data_file *data = writer->data;
    data->size += size;
    if (!writer->encoder.data || writer->encoder.out_of_memory) {
        return;
    }
    data->pieces = tn_region_grow(&data->region, data->pieces, data->count, sizeof *data->pieces);
    writer->encoder.out_of_memory = !data->pieces;
    if (data->pieces) {
        data->pieces[data->count++] = (tn_file_piece){bytes, size};
    }
}

static void write_entry(tn_encoder *encoder, const char *key, const char *value) {
    size_t entry = tn_encode_begin(encoder, TN_TENSOR_EXTERNAL_DATA);
    tn_encode_text(encoder, TN_ENTRY_KEY, key);
    tn_encode_text(encoder, TN_ENTRY_VALUE, value);
    tn_encode_end(encoder, entry);
}

static void write_number_entry(tn_encoder *encoder, const char *key, uint64_t number) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, number);
    write_entry(encoder, key, text);
}

static void write_external(onnx_writer *writer, const tn_tensor_desc *desc) {
    static const char padding[EXTERNAL_ALIGNMENT];
    tn_encoder *encoder = &writer->encoder;
    add_piece(writer, padding, (size_t)(-writer->data->size % EXTERNAL_ALIGNMENT));
    write_entry(encoder, "location", writer->data->location);
    write_number_entry(encoder, "offset", writer->data->size);
    write_number_entry(encoder, "length", tn_desc_bytes(desc));
    tn_encode_integer(encoder, TN_TENSOR_DATA_LOCATION, TN_LOCATION_EXTERNAL);
    add_piece(writer, desc->data, tn_desc_bytes(desc));
}

static void write_tensor(onnx_writer *writer, int field, const char *name,
                         const tn_tensor_desc *desc) {
    tn_encoder *encoder = &writer->encoder;
    size_t tensor = tn_encode_begin(encoder, field);
    for (int axis = 0; axis < desc->rank; axis++) {
        tn_encode_integer(encoder, TN_TENSOR_DIMS, desc->shape[axis]);
    }
    tn_encode_integer(encoder, TN_TENSOR_DATA_TYPE, desc->dtype);
    tn_encode_text(encoder, TN_TENSOR_NAME, name);
    if (writer->data && tn_desc_bytes(desc) >= LEAST_EXTERNAL_BYTES) {
        write_external(writer, desc);
    } else {
        tn_encode_bytes(encoder, TN_TENSOR_RAW_DATA, desc->data, tn_desc_bytes(desc));
    }
    tn_encode_end(encoder, tensor);
}

static void write_shape(tn_encoder *encoder, const tn_value_info *info) {
    size_t shape = tn_encode_begin(encoder, TN_TENSOR_TYPE_SHAPE);
    for (int axis = 0; axis < info->rank; axis++) {
        size_t dim = tn_encode_begin(encoder, TN_SHAPE_DIM);
        if (info->dims[axis].size != TN_UNKNOWN) {
            tn_encode_integer(encoder, TN_DIM_VALUE, info->dims[axis].size);
        } else if (info->dims[axis].name) {
            tn_encode_text(encoder, TN_DIM_PARAM, info->dims[axis].name);
        }
        tn_encode_end(encoder, dim);
    }
    tn_encode_end(encoder, shape);
}

/* `info` is for a tensor that is not in a container. */
static void write_type(tn_encoder *encoder, int field, tn_container container,
                       const tn_value_info *info) {
    size_t type = tn_encode_begin(encoder, field);
    size_t inner = 0;
    if (container & (TN_OPTIONAL | TN_SEQUENCE)) {
        bool is_optional = container & TN_OPTIONAL;
        inner = tn_encode_begin(encoder, is_optional ? TN_TYPE_OPTIONAL : TN_TYPE_SEQUENCE);
        write_type(encoder, TN_CONTAINER_ELEM_TYPE,
                   container - (is_optional ? TN_OPTIONAL : TN_SEQUENCE), info);
    } else {
        inner = tn_encode_begin(encoder, TN_TYPE_TENSOR);
        tn_encode_integer(encoder, TN_TENSOR_TYPE_ELEM_TYPE, container ? container : info->dtype);
        if (!container && info->rank != TN_UNKNOWN) {
            write_shape(encoder, info);
        }
    }
    tn_encode_end(encoder, inner);
    tn_encode_end(encoder, type);
}

static void write_port(tn_encoder *encoder, int field, const tn_graph_port *port) {
    size_t value_info = tn_encode_begin(encoder, field);
    tn_encode_text(encoder, TN_VALUE_INFO_NAME, port->info.name);
    write_type(encoder, TN_VALUE_INFO_TYPE, port->value->container, &port->info);
    tn_encode_end(encoder, value_info);
}

/* The one attribute of an Optional. */
static void write_held_type(tn_encoder *encoder, const tn_value *optional) {
    size_t message = tn_encode_begin(encoder, TN_NODE_ATTRIBUTE);
    tn_encode_text(encoder, TN_ATTR_NAME, "type");
    write_type(encoder, TN_ATTR_TP, optional->container - TN_OPTIONAL, &(tn_value_info){0});
    tn_encode_integer(encoder, TN_ATTR_TYPE, TN_ATTRIBUTE_TYPE_PROTO);
    tn_encode_end(encoder, message);
}

static void write_graph(onnx_writer *writer, int field, const tn_graph *graph);

static void write_attribute(onnx_writer *writer, const tn_attribute *attribute) {
    tn_encoder *encoder = &writer->encoder;
    size_t message = tn_encode_begin(encoder, TN_NODE_ATTRIBUTE);
    tn_encode_text(encoder, TN_ATTR_NAME, attribute->name);
    switch (attribute->type) {
    case TN_ATTRIBUTE_FLOAT:
        tn_encode_float(encoder, TN_ATTR_F, attribute->value.f);
        break;
    case TN_ATTRIBUTE_INT:
        tn_encode_integer(encoder, TN_ATTR_I, attribute->value.i);
        break;
    case TN_ATTRIBUTE_STRING:
        tn_encode_text(encoder, TN_ATTR_S, attribute->value.s);
        break;
    case TN_ATTRIBUTE_TENSOR:
        write_tensor(writer, TN_ATTR_T, "", attribute->value.tensor);
        break;
    case TN_ATTRIBUTE_GRAPH:
        write_graph(writer, TN_ATTR_G, attribute->value.graph);
        break;
    case TN_ATTRIBUTE_FLOATS:
        for (size_t i = 0; i < attribute->count; i++) {
            tn_encode_float(encoder, TN_ATTR_FLOATS, attribute->value.floats[i]);
        }
        break;
    case TN_ATTRIBUTE_INTS:
        for (size_t i = 0; i < attribute->count; i++) {
            tn_encode_integer(encoder, TN_ATTR_INTS, attribute->value.ints[i]);
        }
        break;
    case TN_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute->count; i++) {
            tn_encode_text(encoder, TN_ATTR_STRINGS, attribute->value.strings[i]);
        }
        break;
    }
    tn_encode_integer(encoder, TN_ATTR_TYPE, attribute->type);
    tn_encode_end(encoder, message);
}

static void write_node(onnx_writer *writer, const tn_node *node) {
    tn_encoder *encoder = &writer->encoder;
    size_t message = tn_encode_begin(encoder, TN_GRAPH_NODE);
    for (size_t i = 0; i < node->input_count; i++) {
        tn_encode_text(encoder, TN_NODE_INPUT, name_of(writer, node->inputs[i]));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        tn_encode_text(encoder, TN_NODE_OUTPUT, name_of(writer, node->outputs[i]));
    }
    /* Other runtimes refuse two nodes of one name, but take a node with none. */
    if (find(&writer->node_names, node->name) == node) {
        tn_encode_text(encoder, TN_NODE_NAME, node->name);
    }
    tn_encode_text(encoder, TN_NODE_OP_TYPE, node->op->name);
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (tn_node_is(node, "Optional")) {
            write_held_type(encoder, node->outputs[0]);
        } else {
            write_attribute(writer, &node->attributes[i]);
        }
    }
    tn_encode_text(encoder, TN_NODE_DOMAIN, tn_domain_normalize(node->op->domain));
    tn_encode_end(encoder, message);
}

static void write_identity(tn_encoder *encoder, const char *input, const char *output) {
    size_t message = tn_encode_begin(encoder, TN_GRAPH_NODE);
    tn_encode_text(encoder, TN_NODE_INPUT, input);
    tn_encode_text(encoder, TN_NODE_OUTPUT, output);
    tn_encode_text(encoder, TN_NODE_OP_TYPE, "Identity");
    tn_encode_end(encoder, message);
}

static void write_graph(onnx_writer *writer, int field, const tn_graph *graph) {
    tn_encoder *encoder = &writer->encoder;
    size_t message = tn_encode_begin(encoder, field);
    for (size_t i = 0; i < graph->node_count; i++) {
        write_node(writer, graph->nodes[i]);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        const char *name = name_of(writer, graph->outputs[i].value);
        if (strcmp(name, graph->outputs[i].info.name) != 0) {
            write_identity(encoder, name, graph->outputs[i].info.name);
        }
    }
    tn_encode_text(encoder, TN_GRAPH_NAME, graph->name);
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        if (value->constant) {
            write_tensor(writer, TN_GRAPH_INITIALIZER, value->name, &value->constant->desc);
        }
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        write_port(encoder, TN_GRAPH_INPUT, &graph->inputs[i]);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        write_port(encoder, TN_GRAPH_OUTPUT, &graph->outputs[i]);
    }
    tn_encode_end(encoder, message);
}

static void write_opset(tn_encoder *encoder, tn_opset opset) {
    size_t message = tn_encode_begin(encoder, TN_MODEL_OPSET_IMPORT);
    tn_encode_text(encoder, TN_OPSET_DOMAIN, opset.domain);
    tn_encode_integer(encoder, TN_OPSET_VERSION, opset.version);
    tn_encode_end(encoder, message);
}

/* The oldest that goes with the opset, so that the most runtimes take the file. Before version 4
 * every initializer had to be an input too. */
static int ir_version(int opset) {
    static const int first_opsets[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
    int version = 4;
    for (size_t i = 0; i < sizeof(first_opsets) / sizeof(first_opsets[0]); i++) {
        version += opset >= first_opsets[i];
    }
    return version;
}

static void write_model(onnx_writer *writer, const tn_graph *graph) {
    tn_encoder *encoder = &writer->encoder;
    int opset = tn_graph_opset(graph, "");
    tn_encode_integer(encoder, TN_MODEL_IR_VERSION, ir_version(opset ? opset : FALLBACK_OPSET));
    tn_encode_text(encoder, TN_MODEL_PRODUCER_NAME, "tenon");
    tn_encode_text(encoder, TN_MODEL_PRODUCER_VERSION, TN_VERSION);
    write_graph(writer, TN_MODEL_GRAPH, graph);
    for (size_t i = 0; i < graph->opset_count; i++) {
        write_opset(encoder, graph->opsets[i]);
    }
    if (opset == 0) {
        write_opset(encoder, (tn_opset){"", FALLBACK_OPSET});
    }
}

static tn_status write_file(onnx_writer *writer, const tn_graph *graph, size_t limit,
                            tn_data_file *data, tn_tensor **bytes) {
    tn_encoder *encoder = &writer->encoder;
    TN_TRY(choose_names(writer, graph));
    write_model(writer, graph);
    if (encoder->size > limit && data) {
        writer->data = data;
        tn_encoder_rewind(encoder, NULL);
        write_model(writer, graph);
        data->size = 0;
    }
    if (encoder->out_of_memory) {
        return TN_OUT_OF_MEMORY;
    }
    if (encoder->size > limit) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "the graph would take %" PRIu64 " bytes, but an ONNX file is under 2 GiB%s",
                       encoder->size,
                       data ? "" : "; save it to a path, which allows external data");
    }
    tn_tensor_desc like = tn_desc_of_bytes(TN_HOST, NULL, (size_t)encoder->size);
    TN_TRY(tn_tensor_create(&like, bytes));
    tn_encoder_rewind(encoder, (*bytes)->desc.data);
    write_model(writer, graph);
    return encoder->out_of_memory ? TN_OUT_OF_MEMORY : TN_OK;
}

tn_status tn_onnx_write(const tn_graph *graph, size_t limit, tn_data_file *data,
                        tn_tensor **bytes) {
    onnx_writer writer = {0};
    tn_status status = write_file(&writer, graph, limit, data, bytes);
    tn_region_free(&writer.encoder.region);
    tn_names_free(&writer.renamed);
    tn_names_free(&writer.node_names);
    return status;
}
