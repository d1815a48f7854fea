/* One place where a graph or a function of the file is read. A function is read at each call. */
#ifndef TN_ONNX_SCOPE_H
#define TN_ONNX_SCOPE_H

#include "onnx/functions.h"

typedef struct tn_scope {
    const tn_outline *outline;
    const struct tn_scope *parent; /* that of the graph around it in the file, or null */
    tn_graph *graph;               /* which gets its nodes */
    tn_value **values;             /* by symbol; null for a function's input that is omitted */
    int depth;                     /* of the calls and subgraphs that led here */

    /* If it lies in a function: the node that called it, and where that node is. */
    const tn_outline_node *call;
    const struct tn_scope *caller;
} tn_scope;

/* An attribute that is no reference, and the scope in which the file has it. */
typedef struct tn_argument {
    const tn_outline_attribute *attribute; /* null if it is not given */
    const tn_scope *scope;
} tn_argument;

/* These give a scope with the graph of `scope` and no values: that of the function which one of its
 * nodes calls, and that of a graph which one of them has as an attribute. */
tn_scope tn_scope_of_call(const tn_scope *scope, const tn_outline_node *call);
tn_scope tn_scope_of_subgraph(const tn_scope *scope, tn_argument argument);

/* The version of a domain that its nodes use, or 0. */
int tn_scope_opset(const tn_scope *scope, const char *domain);

/* Follows references to the calls around the scope, and to the functions' defaults. */
tn_argument tn_scope_resolve(const tn_scope *scope, const tn_outline_attribute *attribute);

/* Where the value of a name is kept, for an outline that has been linked. */
tn_value **tn_scope_value(const tn_scope *scope, const char *name);

#endif
