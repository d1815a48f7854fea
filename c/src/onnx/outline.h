/* What a graph or a function holds and how its names connect, found before anything is built. */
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
    size_t index;     /* among the outline's symbols */
    size_t producer;  /* a node's index, or SIZE_MAX */
    bool initialized; /* by an initializer */
    bool overridable; /* and an input all the same */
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

typedef struct tn_outline_attribute {
    const char *name;
    const char *reference; /* the attribute of the function's call that it stands for, or "" */
    tn_bytes bytes;
    tn_outline *subgraph; /* or null */
} tn_outline_attribute;

typedef struct tn_outline_node {
    const char *domain;
    const char *op_type;
    const char *overload;
    const char *name;
    const char **inputs;
    size_t input_count;
    const char **outputs;
    size_t output_count;
    tn_outline_attribute *attributes;
    size_t attribute_count;

    /* Set by tn_onnx_survey. */
    bool surveyed;
    struct tn_local_function *function; /* that it calls, or null */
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

/* The same for the nodes in a field of a graph or a function. */
tn_status tn_outline_read_nodes(const tn_message *message, int field, tn_region *region,
                                tn_outline *outline);

/* Gives one of the outline's nodes the attributes in a field. */
tn_status tn_outline_read_attributes(const tn_message *message, int field, tn_region *region,
                                     tn_outline *outline, size_t index);

/* Checks that each name is defined once and that there is no cycle, and orders the nodes. */
tn_status tn_outline_link(tn_outline *outline, tn_region *region);

/* Looks in this graph, which may be null, and then in those around it. Null if there is none. */
tn_symbol *tn_outline_find(const tn_outline *outline, const char *name);

/* Frees what is not in the region, also after a failure. */
void tn_outline_free(tn_outline *outline);

/* Puts "node 'NAME' (OP)" in front of the error message. */
void tn_outline_prefix_error(const tn_outline_node *node);

#endif
