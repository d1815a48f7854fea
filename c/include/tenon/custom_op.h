/* Operators that users supply. A plug-in needs these declarations alone: it describes its operators
 * to a host program, and reaches the library through the function pointers that it is given. */
#ifndef TENON_CUSTOM_OP_H
#define TENON_CUSTOM_OP_H

#include "graph.h"

#include <string.h>

TN_BEGIN_DECLS

#define TN_MAX_CUSTOM_OPERANDS 64

/* The node that a hook is called for. It is valid during the call. */
typedef struct tn_custom_node {
    size_t size; /* sizeof(tn_custom_node) in the library */
    const char *name;
    int64_t opset; /* the version of the operator's domain */
    const tn_attribute *attributes;
    size_t attribute_count;
    size_t input_count;
    size_t output_count;
    /* tn_report_error. A hook that fails returns what this does. */
    tn_status (*report_error)(tn_status status, const char *message);
} tn_custom_node;

/* Hooks may be called from any thread, also at the same time. They run on the CPU. */
typedef struct tn_custom_op {
    size_t size;        /* sizeof(tn_custom_op) */
    const char *domain; /* copied; not ONNX's own */
    const char *name;   /* copied */

    /* All are at most TN_MAX_CUSTOM_OPERANDS. Inputs after the first `min_inputs` are optional: an
     * omitted one has the type TN_DTYPE_UNDEFINED, and a null tensor. */
    size_t min_inputs;
    size_t max_inputs;   /* 0 means min_inputs */
    size_t output_count; /* 0 means 1; hooks see them all, even those that a node leaves out */

    /* By default the tensors of `run` own their memory, so they may be retained or shared for any
     * length of time, at the cost of a copy of each. This flag promises that neither they nor their
     * data are used after the call, and saves the copies. Keeping one then fails the run. */
    bool borrows_tensors;

    /* Checks the input types and sets the output types. If null, outputs have the first input's. */
    tn_status (*infer_types)(void *user, const tn_custom_node *node, const tn_dtype *inputs,
                             tn_dtype *outputs);

    /* Checks the input shapes, all of whose sizes are known, and sets each output's rank and shape.
     * The data pointers are null. If null, output shapes are known only at run time. */
    tn_status (*infer_shapes)(void *user, const tn_custom_node *node, const tn_tensor_desc *inputs,
                              tn_tensor_desc *outputs);

    /* Inputs are read-only, contiguous, aligned and on the host. Outputs are contiguous and have
     * the inferred shapes, or else the shape [0]; their contents are unspecified. It may resize an
     * output or make it adopt memory, but must leave it with its inferred type and shape. */
    tn_status (*run)(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                     tn_tensor *const *outputs);

    void *user;
    /* Consumed when no set, graph or model needs the operator any more. */
    tn_callback_once release;
} tn_custom_op;

/* Any thread may call these, also at the same time. */
TN_API tn_status tn_custom_ops_create(tn_custom_ops **set);
TN_API void tn_custom_ops_retain(tn_custom_ops *set);

/* Drops one reference. Null is ignored. */
TN_API void tn_custom_ops_release(tn_custom_ops *set);

/* Fails if the set has that domain and name already. `op->release` is consumed once, also on
 * failure, unless op->size is too small for the struct to hold it. */
TN_API tn_status tn_custom_ops_add(tn_custom_ops *set, const tn_custom_op *op);

/* The node's attribute with that name and type, or null. */
static inline const tn_attribute *
tn_custom_node_attribute(const tn_custom_node *node, const char *name, tn_attribute_type type) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].type == type && strcmp(node->attributes[i].name, name) == 0) {
            return &node->attributes[i];
        }
    }
    return NULL;
}

TN_END_DECLS

#endif
