/* What a GraphProto holds and how its names connect, found before anything is built. */
#ifndef TN_ONNX_OUTLINE_H
#define TN_ONNX_OUTLINE_H

#include "graph/graph.h"
#include "graph/order.h"
#include "onnx/wire.h"

extern const tn_schema tn_attribute_schema;

typedef struct tn_outline tn_outline;

/* What a name stands for in one graph. */
typedef struct tn_symbol {
    tn_outline *outline;
    size_t producer;  /* a node's index, or SIZE_MAX */
    bool initialized; /* by an initializer */
    tn_value *value;  /* for the reader to set */
} tn_symbol;

/* An initializer with its TensorProto, or an input or output with its TypeProto. */
typedef struct tn_outline_item {
    const char *name;
    tn_bytes bytes;
} tn_outline_item;

typedef struct tn_outline_list {
    tn_outline_item *items;
    size_t count;
} tn_outline_list;

typedef struct tn_outline_node {
    const char *domain;
    const char *op_type;
    const char *name;
    const char **inputs;
    size_t input_count;
    const char **outputs;
    size_t output_count;
    tn_bytes *attributes;
    tn_outline **subgraphs; /* per attribute: its graph, or null */
    size_t attribute_count;
} tn_outline_node;

struct tn_outline {
    tn_outline *parent;
    size_t owner; /* the index of the parent's node that holds it */
    const char *name;
    tn_outline_list initializers;
    tn_outline_list inputs;
    tn_outline_list outputs;
    tn_outline_node *nodes;
    size_t node_count;
    bool has_sparse_initializers;

    /* Set by tn_outline_link. */
    tn_names symbols;
    tn_dependencies dependencies;
    size_t *order; /* of the nodes, so that they can run */
};

/* Fills a zeroed outline, which points into `bytes` and `region`. */
tn_status tn_outline_read(tn_bytes bytes, tn_region *region, tn_outline *outline);

/* Checks that each name is defined once and that there is no cycle, and orders the nodes. */
tn_status tn_outline_link(tn_outline *outline, tn_region *region);

/* Looks in this graph, which may be null, and then in those around it. Null if there is none. */
tn_symbol *tn_outline_find(const tn_outline *outline, const char *name);

/* Frees what is not in the region, also after a failure. */
void tn_outline_free(tn_outline *outline);

/* Puts "node 'NAME' (OP)" in front of the error message. */
void tn_outline_prefix_error(const tn_outline_node *node);

#endif
