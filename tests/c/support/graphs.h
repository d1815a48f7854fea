/* Building and running small graphs in tests, through the public API.
 *
 *     tn_tensor *y = run_node(NODE("Softmax", ATTRIBUTES(INT("axis", 0))), TENSORS(x)).at[0];
 *
 *     tn_graph *graph = new_graph(17);
 *     tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 4));
 *     tn_value *w = add_constant(graph, random_tensor(SHAPE(4, 8)));
 *     add_output(graph, "y", OP(graph, "Relu", OP(graph, "MatMul", x, w)));
 *     tn_model *model = CHECK_OPTIMIZED(graph, TENSORS(random_tensor(SHAPE(3, 4))), 1e-6);
 *     CHECK(count_nodes(model, "Relu") == 0);
 *     tn_model_release(model);
 *     tn_graph_release(graph);
 *
 * A function whose name starts with try_ returns its status. The others must succeed. */
#ifndef TESTS_GRAPHS_H
#define TESTS_GRAPHS_H

#include "tensors.h"

#define TEST_OPSET 27
#define MAX_TEST_TENSORS 16

typedef struct test_tensors {
    size_t count;
    tn_tensor *at[MAX_TEST_TENSORS];
} test_tensors;

#define TENSORS(...)                                                                               \
    ((test_tensors){sizeof((tn_tensor *[]){__VA_ARGS__}) / sizeof(tn_tensor *), {__VA_ARGS__}})
#define NO_TENSORS ((test_tensors){0, {NULL}})

#define INT(key, number) ((tn_attribute){(key), TN_ATTRIBUTE_INT, 0, {.i = (number)}})
#define FLOAT(key, number) ((tn_attribute){(key), TN_ATTRIBUTE_FLOAT, 0, {.f = (number)}})
#define STRING(key, text) ((tn_attribute){(key), TN_ATTRIBUTE_STRING, 0, {.s = (text)}})
#define GRAPH(key, body) ((tn_attribute){(key), TN_ATTRIBUTE_GRAPH, 0, {.graph = (body)}})
#define TENSOR_ATTRIBUTE(key, contents)                                                            \
    ((tn_attribute){(key), TN_ATTRIBUTE_TENSOR, 0, {.tensor = &(contents)->desc}})
#define INTS(key, ...) ints_attribute((key), ITEMS(const int64_t, __VA_ARGS__))
#define FLOATS(key, ...) floats_attribute((key), ITEMS(const float, __VA_ARGS__))

tn_attribute ints_attribute(const char *name, const int64_t *ints, size_t count);
tn_attribute floats_attribute(const char *name, const float *floats, size_t count);

typedef struct test_node {
    const char *op_type;
    const tn_attribute *attributes;
    size_t attribute_count;
    const char *domain;
    size_t output_count; /* 0 means 1 */

    /* For run_node alone. */
    int opset;          /* 0 means TEST_OPSET */
    unsigned constants; /* bit i: input i is a constant of the graph */
    bool dynamic;       /* the graph's inputs have unknown shapes, so errors come from the run */
    const tn_model_options *options; /* null means with no optimization, on the CPU */
} test_node;

/* As in NODE("Split", ATTRIBUTES(INT("axis", 1)), .opset = 13, .output_count = 2). */
#define NODE(...) ((test_node){.op_type = __VA_ARGS__})
#define ATTRIBUTES(...) .attributes = ITEMS(const tn_attribute, __VA_ARGS__)
#define VALUES(...) ITEMS(tn_value *const, __VA_ARGS__)

/* It also has version 1 of the domains "tenon" and "com.microsoft". */
tn_graph *new_graph(int opset);

/* The rank and any size may be TN_UNKNOWN. */
tn_value *add_input(tn_graph *graph, const char *name, tn_dtype dtype, test_shape shape);
#define ANY_SHAPE ((test_shape){TN_UNKNOWN, {0}})
tn_value *add_constant(tn_graph *graph, const tn_tensor *contents);
void add_output(tn_graph *graph, const char *name, tn_value *value);

/* As in add_node(graph, NODE("Concat", ATTRIBUTES(INT("axis", 0))), VALUES(a, b)). It gives the
 * first output. `outputs` gets them all, and may be null. */
tn_value *add_node(tn_graph *graph, test_node node, tn_value *const *inputs, size_t input_count);
tn_status try_add_node(tn_graph *graph, test_node node, tn_value *const *inputs, size_t input_count,
                       tn_value **outputs);
/* A node with no attributes. */
#define OP(graph, op_type, ...) add_node((graph), NODE(op_type), VALUES(__VA_ARGS__))

/* As in OPTIONS(.threads = 2, .device = {TN_DEVICE_CUDA, 0}). */
#define OPTIONS(...) (&(tn_model_options){.size = sizeof(tn_model_options), __VA_ARGS__})

/* Inputs and outputs go by position. Outputs are on the host, and belong to the pool. */
test_tensors run_model(tn_model *model, test_tensors inputs);
tn_status try_run_model(tn_model *model, test_tensors inputs, test_tensors *outputs);
test_tensors run_graph(const tn_graph *graph, const tn_model_options *options, test_tensors inputs);
tn_status try_run_graph(const tn_graph *graph, const tn_model_options *options, test_tensors inputs,
                        test_tensors *outputs);

/* Runs a graph of one node. A null input is omitted. In the try_ functions `outputs` may be null.
 */
test_tensors run_node(test_node node, test_tensors inputs);
tn_status try_run_node(test_node node, test_tensors inputs, test_tensors *outputs);

/* One for each input of the graph, in which every unknown size is `unknown_size`. Floats are in
 * [-1, 1), and integers and bools are 0 or 1. */
test_tensors random_inputs(const tn_graph *graph, int64_t unknown_size);

/* Checks that a model compiled with `options` gives what the graph gives on the CPU with no
 * optimization, as CHECK_CLOSE does, and returns that model for the caller to release. */
#define CHECK_COMPILED(graph, options, inputs, tolerance)                                          \
    check_compiled(__FILE__, __LINE__, (graph), (options), (inputs), (tolerance))
#define CHECK_OPTIMIZED(graph, inputs, tolerance) CHECK_COMPILED(graph, NULL, inputs, tolerance)

tn_model *check_compiled(const char *file, int line, const tn_graph *graph,
                         const tn_model_options *options, test_tensors inputs, double tolerance);

/* The nodes of this op_type that are left in a compiled model; all of them if it is null. */
size_t count_nodes(const tn_model *model, const char *op_type);

#endif
