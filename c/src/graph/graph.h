/* Graphs, nodes and values, and the edits that the builder and the rewrites make. */
#ifndef TN_GRAPH_GRAPH_H
#define TN_GRAPH_GRAPH_H

#include "graph/constant.h"
#include "graph/container.h"
#include "graph/names.h"

/* How deep subgraphs may nest. Recursion over subgraphs relies on it. */
#define TN_MAX_GRAPH_DEPTH 32
#define TN_MAX_ATTRIBUTES 256
#define TN_MAX_NODES (1 << 20) /* in one graph, with those that rewrites add */

struct tn_value {
    tn_graph *graph;
    size_t id; /* its index in graph->values */
    const char *name;
    /* The type, which is always known, and what is sure of the rank and the sizes. Only inputs take
     * them from a declaration, which every run checks; the rest are inferred. */
    tn_tensor_desc desc;
    const char *dim_names[TN_MAX_RANK];
    tn_container container;
    tn_dtype widened_from; /* for a float32 constant that the graph gave in 16 bits */
    tn_constant *constant; /* or null */
    tn_node *producer;     /* null for inputs and constants */
    tn_mask *mask;         /* it is absent while this is off; see graph/mask.h */

    /* Set by tn_graph_index and kept until the next edit. Uses by nodes, by nodes of subgraphs and
     * as a graph output all count; `consumers` has one entry for each, null for the last two. */
    size_t use_count;
    tn_node **consumers;

    tn_value *replacement; /* see tn_graph_tidy */
};

struct tn_node {
    const tn_op *op;
    int opset;
    size_t id;         /* its index in graph->nodes; meaningless for a part */
    const char *name;  /* never null */
    tn_value **inputs; /* null for an omitted one */
    size_t input_count;
    tn_value **outputs; /* null for an omitted one */
    size_t output_count;
    const char **output_names;
    tn_attribute *attributes;
    size_t attribute_count;
    void *params;
    tn_mask *mask; /* it does nothing while this is off */

    /* The nodes that a fused node stands for, in order. They are not in the graph's list, but they
     * produce the same output values, and they run wherever the fused node cannot. A part reads
     * only constants, the fused node's inputs and the outputs of earlier parts. */
    tn_node **parts;
    size_t part_count;

    bool removed; /* see tn_graph_tidy */
};

typedef struct tn_graph_port {
    tn_value_info info; /* its name, and its shape as declared or else as inferred */
    tn_value *value;
    tn_tensor *fallback; /* for an input that a run may omit; the graph holds a reference */
} tn_graph_port;

struct tn_graph {
    tn_region region; /* holds the nodes, the values and their texts */
    const char *name;
    tn_graph *root;   /* the outermost graph, which may be this one */
    tn_graph *parent; /* owns it */
    tn_node *owner;   /* the parent's node that has it as an attribute, once there is one */
    int depth;        /* 0 for the root */
    bool may_not_run; /* a subgraph, or a graph that was one */
    tn_graph **subgraphs;
    size_t subgraph_count;

    /* Subgraphs borrow these from the root. */
    tn_opset *opsets;
    size_t opset_count;
    tn_custom_ops *custom_ops;
    void (*retain_custom_ops)(tn_custom_ops *custom_ops);
    tn_callback_once release_custom_ops;

    /* In the root. A name stands for one value among all its graphs. */
    tn_names names;
    tn_names output_names;
    tn_names fixed_inputs; /* a file's inputs that were read as their initializers */
    size_t made_up_names;
    size_t mask_count;
    bool rewritten; /* set by tn_graph_tidy: it can then be listed, but not cloned or saved */

    tn_value **values;
    size_t value_count;
    tn_node **nodes; /* in an order in which they can run */
    size_t node_count;
    tn_graph_port *inputs;
    size_t input_count;
    tn_graph_port *outputs;
    size_t output_count;
    tn_node **consumers; /* the storage of all its values' lists */
};

/* An empty graph: a root with no opsets or, if `parent` is not null, a subgraph. Here and below, a
 * null name is made up, and a call that fails leaves the graph as it was. */
tn_status tn_graph_new(tn_graph *parent, const char *name, tn_graph **graph);

/* Fails if a subgraph would be nested too deep. */
tn_status tn_graph_check_depth(int depth);

/* An empty root for a loop's body, which has the opsets of `holder` and is freed with it. */
tn_status tn_graph_new_body(tn_graph *holder, const char *name, tn_graph **graph);

/* Frees a root. Null is ignored. */
void tn_graph_destroy(tn_graph *graph);

/* "" for each way to name ONNX's own domain; any other as it is. */
const char *tn_domain_normalize(const char *domain);

/* Checks a list of opsets, and copies it with each domain normalized and listed once. */
tn_status tn_opsets_copy(tn_region *region, const tn_opset *opsets, size_t count, tn_opset **copy,
                         size_t *copy_count);

/* The version of a domain in such a copy, or 0 if it has none. */
int tn_opsets_find(const tn_opset *opsets, size_t count, const char *domain);

tn_status tn_graph_set_opsets(tn_graph *root, const tn_opset *opsets, size_t count);

/* The version of a domain that the graph uses, or 0 if it has none. */
int tn_graph_opset(const tn_graph *graph, const char *domain);

/* Fails unless the graph is a root that can be compiled or saved. */
tn_status tn_graph_check_complete(const tn_graph *graph);

tn_status tn_graph_append_input(tn_graph *graph, const tn_value_info *info, tn_value **value);
tn_status tn_graph_append_output(tn_graph *graph, const char *name, tn_value *value);

/* Fills in, from a declaration, what the listing of an output does not know of its shape. The value
 * learns nothing, since declarations may be wrong. */
tn_status tn_graph_hint_output(tn_graph *graph, size_t index, const tn_value_info *declared);

void tn_value_get_info(const tn_value *value, tn_value_info *info);
tn_node_info tn_node_get_info(const tn_node *node);

/* If this contiguous host memory holds bools, makes each of them 0 or 1. */
void tn_normalize_bools(const tn_tensor_desc *desc);

/* Adds a constant with a copy of `contents`, which may have any strides and be on any device. */
tn_status tn_graph_copy_constant(tn_graph *graph, const char *name, const tn_tensor_desc *contents,
                                 tn_value **value);

/* A deep copy of a complete graph, which shares the constants' data. */
tn_status tn_graph_clone(const tn_graph *graph, tn_graph **clone);

/* Adds a constant with no copy. It takes over the reference to `tensor`, also on failure. */
tn_status tn_graph_adopt_constant(tn_graph *graph, const char *name, tn_tensor *tensor,
                                  tn_value **value);

/* Turns a value into a constant, in the same way. The caller removes its producer. */
tn_status tn_value_set_constant(tn_value *value, tn_tensor *tensor);

/* Checks a node, infers its outputs and appends it. info->domain and info->op_type are ignored. If
 * `params` is not null, op->params_size bytes are copied from it in place of parsing. */
tn_status tn_graph_append(tn_graph *graph, const tn_op *op, int opset, const tn_node_info *info,
                          const void *params, tn_node **node);

/* The same, under `mask` or a lower one. A rewrite passes that of the node that it replaces. */
tn_status tn_graph_append_under(tn_graph *graph, tn_mask *mask, const tn_op *op, int opset,
                                const tn_node_info *info, const void *params, tn_node **node);

/* Appends a node of `op` with these inputs, which takes over the name and the outputs of the last
 * of `parts`, and marks the parts as removed. Nothing is inferred. */
tn_status tn_graph_fuse(tn_graph *graph, const tn_op *op, const void *params,
                        tn_value *const *inputs, size_t input_count, tn_node *const *parts,
                        size_t part_count, tn_node **node);

/* Makes values that a fused node's parts compute further outputs of it, so that others may read
 * them. Its algorithms never see these: a run that needs one takes the parts. */
tn_status tn_node_show_values(tn_graph *graph, tn_node *node, tn_value *const *values,
                              size_t count);

/* Applies edits, in linear time: redirects the uses of each value that has a `replacement` (in
 * parts too), drops nodes that are `removed` or that no output needs, frees constants that nothing
 * reads, sorts the nodes so that they can run while keeping their order where it can, and calls
 * tn_graph_index. Values that are gone leave graph->values, so ids change. This and tn_graph_index
 * cover the subgraphs too. */
tn_status tn_graph_tidy(tn_graph *graph);

/* The size of the constants among its listed values. */
size_t tn_graph_weight_bytes(const tn_graph *graph);

/* Fails if one graph cannot have that many. */
tn_status tn_check_node_count(size_t count);

/* Sets every value's use_count and consumers. */
tn_status tn_graph_index(tn_graph *graph);

/* Infers a node's output types and shapes again, from what its inputs now know. In a subgraph
 * or under a mask, where it may never run, shapes that do not fit are no error: the outputs' stay
 * unknown. */
tn_status tn_node_infer(tn_node *node);

/* Puts "node 'NAME' (OP) with inputs ..." in front of the error message. `inputs` has one
 * descriptor per input; if it is null, the values' own are shown. */
void tn_node_prefix_error(const tn_node *node, const tn_tensor_desc *inputs);

/* Fails unless the attributes are well formed and `op` takes them. Those that it requires may be
 * absent unless `complete`. */
tn_status tn_op_check_attributes(const tn_op *op, int opset, const tn_node_info *info,
                                 bool complete);

/* Copies checked attributes into the node. */
tn_status tn_node_copy_attributes(tn_graph *graph, tn_node *node, const tn_node_info *info);

/* tn_desc_check_shape for a descriptor whose rank or sizes may be TN_UNKNOWN. */
tn_status tn_desc_check_partial(const tn_tensor_desc *desc);

/* Attributes, whose types have been checked. The first gives null for an absent one. */
const tn_attribute *tn_node_attribute(const tn_node *node, const char *name);
int64_t tn_node_int(const tn_node *node, const char *name, int64_t fallback);
float tn_node_float(const tn_node *node, const char *name, float fallback);
const char *tn_node_string(const tn_node *node, const char *name, const char *fallback);

#endif
