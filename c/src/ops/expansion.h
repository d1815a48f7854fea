/* Adding the nodes by which an `expand` hook defines its operator. */
#ifndef TN_OPS_EXPANSION_H
#define TN_OPS_EXPANSION_H

#include "graph/graph.h"

/* The first failure is kept in `status`. After it every call below does nothing and gives null, so
 * a hook writes its formula straight down and checks once. */
typedef struct tn_expansion {
    tn_graph *graph;
    const tn_node *node; /* the one that is expanded; the new nodes take its name */
    tn_status status;
} tn_expansion;

/* Adds the node that `info` describes, as that opset of its domain defines it. */
tn_node *tn_emit_node(tn_expansion *expansion, int opset, tn_node_info info);

/* Adds a node of an internal operator, with one output and the expanded node's attributes. */
tn_value *tn_emit_internal(tn_expansion *expansion, const tn_op *op, tn_value *const *inputs,
                           size_t input_count);

/* Adds a node with one output, in its newest form. `attribute` may be null. */
tn_value *tn_emit(tn_expansion *expansion, const char *op_type, const tn_attribute *attribute,
                  tn_value *const *inputs, size_t input_count);

/* The same, with the inputs as arguments. */
#define TN_EMIT_WITH(expansion, op_type, attribute, ...)                                           \
    tn_emit(expansion, op_type, attribute, (tn_value *[]){__VA_ARGS__},                            \
            sizeof((tn_value *[]){__VA_ARGS__}) / sizeof(tn_value *))
#define TN_EMIT(expansion, op_type, ...) TN_EMIT_WITH(expansion, op_type, NULL, __VA_ARGS__)

static inline tn_attribute tn_int_attribute(const char *name, int64_t value) {
    return (tn_attribute){.name = name, .type = TN_ATTRIBUTE_INT, .value.i = value};
}

/* Constants: a scalar of any type, and an i64 vector. */
tn_value *tn_emit_scalar(tn_expansion *expansion, tn_dtype dtype, double value);
tn_value *tn_emit_ints(tn_expansion *expansion, const int64_t *values, int64_t count);

static inline tn_value *tn_emit_one_int(tn_expansion *expansion, int64_t value) {
    return tn_emit_ints(expansion, &value, 1);
}

/* The size of an axis, which may be negative, or TN_UNKNOWN. x may be null. */
int64_t tn_known_size(const tn_value *x, int axis);

/* The same as an i64 vector of one element, which is a constant if the size is known. */
tn_value *tn_emit_size(tn_expansion *expansion, tn_value *x, int axis);

/* The i64 vector of an axis's positions, from 0 up. */
tn_value *tn_emit_positions(tn_expansion *expansion, tn_value *x, int axis);

/* a + b, where either may be null for nothing. */
tn_value *tn_emit_optional_sum(tn_expansion *expansion, tn_value *a, tn_value *b);

tn_value *tn_emit_transpose(tn_expansion *expansion, tn_value *x, const int64_t *order, int rank);
tn_value *tn_emit_concat(tn_expansion *expansion, int axis, tn_value *a, tn_value *b);

/* Gives x itself if it has that type. */
tn_value *tn_emit_cast(tn_expansion *expansion, tn_value *x, tn_dtype dtype);

/* The input of the expanded node, or null if it is omitted. */
static inline tn_value *tn_expansion_input(const tn_expansion *expansion, size_t index) {
    return index < expansion->node->input_count ? expansion->node->inputs[index] : NULL;
}

static inline bool tn_expansion_has_output(const tn_expansion *expansion, size_t index) {
    return index < expansion->node->output_count && expansion->node->outputs[index];
}

#endif
