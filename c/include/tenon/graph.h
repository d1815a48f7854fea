/* Building, listing and saving graphs. A graph is changed by one thread at a time. */
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include "tensor.h"

TN_BEGIN_DECLS

typedef struct tn_graph tn_graph;
typedef struct tn_value tn_value;           /* owned by its graph */
typedef struct tn_custom_ops tn_custom_ops; /* a set of custom operators */

/* A rank or a size that is known only when the model runs. */
#define TN_UNKNOWN (-1)

typedef struct tn_dim {
    int64_t size;     /* or TN_UNKNOWN */
    const char *name; /* null unless the size is unknown and has a name */
} tn_dim;

typedef struct tn_value_info {
    const char *name;
    tn_dtype dtype;
    int32_t rank; /* or TN_UNKNOWN */
    tn_dim dims[TN_MAX_RANK];
} tn_value_info;

/* The numbers are those of ONNX's AttributeProto.AttributeType. */
typedef enum tn_attribute_type {
    TN_ATTRIBUTE_FLOAT = 1,
    TN_ATTRIBUTE_INT = 2,
    TN_ATTRIBUTE_STRING = 3,
    TN_ATTRIBUTE_TENSOR = 4,
    TN_ATTRIBUTE_GRAPH = 5,
    TN_ATTRIBUTE_FLOATS = 6,
    TN_ATTRIBUTE_INTS = 7,
    TN_ATTRIBUTE_STRINGS = 8
} tn_attribute_type;

typedef struct tn_attribute {
    const char *name;
    tn_attribute_type type;
    size_t count; /* the length of a list */
    union {
        float f;
        int64_t i;
        const char *s;
        const tn_tensor_desc *tensor;
        tn_graph *graph;
        const float *floats;
        const int64_t *ints;
        const char *const *strings;
    } value;
} tn_attribute;

typedef struct tn_opset {
    const char *domain; /* "" is ONNX's own */
    int64_t version;
} tn_opset;

typedef struct tn_graph_options {
    size_t size; /* sizeof(tn_graph_options) */
    const char *name;
    const tn_opset *opsets; /* one for each domain that the nodes use */
    size_t opset_count;
    tn_custom_ops *custom_ops; /* may be null; the graph keeps a reference */
} tn_graph_options;

typedef struct tn_node_info {
    const char *domain; /* null means "" */
    const char *op_type;
    const char *name;        /* may be null */
    tn_value *const *inputs; /* a null entry omits an optional input */
    size_t input_count;
    const tn_attribute *attributes;
    size_t attribute_count;
    /* If null, names are made up. An empty name omits an optional output. */
    const char *const *output_names;
    size_t output_count;
} tn_node_info;

/* The calls that build a graph copy all that they are given. If one fails, the graph is as it
 * was. */
TN_API tn_status tn_graph_create(const tn_graph_options *options, tn_graph **graph);

/* A graph for one attribute of a node of `parent`, which owns it. Its nodes may use the values of
 * the graphs around it, and no name may repeat among them all. It cannot change once its node has
 * been added. Subgraphs nest up to 32 deep. */
TN_API tn_status tn_graph_create_subgraph(tn_graph *parent, const char *name, tn_graph **subgraph);

/* Frees a graph from tn_graph_create. Null is ignored. */
TN_API void tn_graph_release(tn_graph *graph);

TN_API tn_status tn_graph_add_input(tn_graph *graph, const tn_value_info *info, tn_value **value);

/* `name` may be null. */
TN_API tn_status tn_graph_add_constant(tn_graph *graph, const char *name,
                                       const tn_tensor_desc *contents, tn_value **value);

/* Checks the node's attributes, types and shapes as far as they are known, and stores
 * node->output_count values in `outputs`. */
TN_API tn_status tn_graph_add_node(tn_graph *graph, const tn_node_info *node, tn_value **outputs);

/* If `name` is null, the output has the value's name. */
TN_API tn_status tn_graph_add_output(tn_graph *graph, const char *name, tn_value *value);

/* Fails unless the graph can be compiled and saved. */
TN_API tn_status tn_graph_verify(const tn_graph *graph);

/* Listing. Pointers that these give stay valid as long as the graph. Nodes come in an order in
 * which they can run. An index past the end is an error. tn_graph_output and tn_graph_node skip a
 * result whose place is null. */
TN_API size_t tn_graph_input_count(const tn_graph *graph);
TN_API size_t tn_graph_output_count(const tn_graph *graph);
TN_API size_t tn_graph_node_count(const tn_graph *graph);
TN_API tn_status tn_graph_input(const tn_graph *graph, size_t index, tn_value_info *info);
TN_API tn_status tn_graph_output(const tn_graph *graph, size_t index, tn_value_info *info,
                                 tn_value **value);
TN_API tn_status tn_graph_node(const tn_graph *graph, size_t index, tn_node_info *info,
                               tn_value *const **outputs);
TN_API void tn_value_describe(const tn_value *value, tn_value_info *info);
TN_API bool tn_value_is_constant(const tn_value *value);

/* An execution mask. While it is off, its nodes do no work and its values are absent. */
typedef struct tn_mask_info {
    size_t id;     /* unique in the graph; 0 stands for no mask */
    size_t parent; /* an id */
    int32_t depth; /* 0 for no mask */
} tn_mask_info;

TN_API tn_status tn_graph_node_mask(const tn_graph *graph, size_t index, tn_mask_info *mask);

/* A token's mask is the one that it turns on and off. */
TN_API void tn_value_mask(const tn_value *value, tn_mask_info *mask);

/* Gives the graph as the bytes of an ONNX file, in a u8 tensor. */
TN_API tn_status tn_graph_serialize(const tn_graph *graph, tn_tensor **bytes);

/* Writes the graph as an ONNX file, whole or not at all. */
TN_API tn_status tn_graph_save(const tn_graph *graph, const char *path);

/* Reads a file that holds one ONNX TensorProto, as in ONNX's test folders. */
TN_API tn_status tn_tensor_load_onnx(const char *path, tn_tensor **tensor);

TN_END_DECLS

#endif
