/* Testing a rewrite against the graph as it was written. */
#ifndef TESTS_REWRITES_H
#define TESTS_REWRITES_H

#include "graphs.h"

tn_value *add_scalar(tn_graph *graph, double value);
/* f32 in [-1, 1). */
tn_value *add_weights(tn_graph *graph, test_shape shape);
tn_value *add_f32_input(tn_graph *graph, const char *name, test_shape shape);
#define ADD_INTS(graph, ...) add_constant((graph), I64_VECTOR(__VA_ARGS__))
#define TRANSPOSE(graph, x, ...)                                                                   \
    add_node((graph), NODE("Transpose", ATTRIBUTES(INTS("perm", __VA_ARGS__))), VALUES(x))

/* Makes `y` the graph's last output, checks that optimizing keeps the results, and releases the
 * graph. `nodes` says what is left, in any order: "Relu Add Add" lists all of it, "... Add Add"
 * gives the count of the types that it names, and in "... -Add" there is none of that type. */
#define CHECK_REWRITTEN_ON(graph, y, inputs, nodes)                                                \
    check_rewritten(__FILE__, __LINE__, (graph), (y), (const test_tensors[]){inputs}, (nodes))
/* The same on random inputs, in which every unknown size is 3. */
#define CHECK_REWRITTEN(graph, y, nodes)                                                           \
    check_rewritten(__FILE__, __LINE__, (graph), (y), NULL, (nodes))

void check_rewritten(const char *file, int line, tn_graph *graph, tn_value *y,
                     const test_tensors *inputs, const char *nodes);

#endif
