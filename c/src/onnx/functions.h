/* The functions that a model defines. Each is read when it is first called. */
#ifndef TN_ONNX_FUNCTIONS_H
#define TN_ONNX_FUNCTIONS_H

#include "onnx/outline.h"

typedef struct tn_local_function {
    const char *name;
    tn_bytes bytes;

    bool is_read;
    tn_outline body;     /* linked; its inputs and outputs have only names */
    tn_outline defaults; /* linked; the attributes of its one node */
    tn_opset *opsets;
    size_t opset_count;
} tn_local_function;

/* A zeroed table is empty. */
typedef struct tn_local_functions {
    tn_local_function *items;
    size_t count;
    tn_names by_key;
} tn_local_functions;

/* Lists those of a ModelProto. The table points into its bytes and `region`. */
tn_status tn_local_functions_list(const tn_message *model, tn_region *region,
                                  tn_local_functions *functions);

/* Gives the function that a node names, or null. */
tn_status tn_local_functions_find(const tn_local_functions *functions, const tn_outline_node *node,
                                  tn_region *region, tn_local_function **function);

/* Frees what is not in the region, also after a failure. */
void tn_local_functions_free(tn_local_functions *functions);

#endif
