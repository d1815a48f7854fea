#include "graphs.h"

#include "tensor/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SEED_BYTES 8192

tn_attribute ints_attribute(const char *name, const int64_t *ints, size_t count) {
    return (tn_attribute){name, TN_ATTRIBUTE_INTS, count, {.ints = ints}};
}

tn_attribute floats_attribute(const char *name, const float *floats, size_t count) {
    return (tn_attribute){name, TN_ATTRIBUTE_FLOATS, count, {.floats = floats}};
}

tn_graph *new_graph(int opset) {
    tn_graph_options options = {
        .size = sizeof(options),
        .opsets = ITEMS(const tn_opset, {"", opset}, {"tenon", 1}, {"com.microsoft", 1}),
    };
    tn_graph *graph = NULL;
    CHECK_OK(tn_graph_create(&options, &graph));
    return graph;
}

tn_value *add_input(tn_graph *graph, const char *name, tn_dtype dtype, test_shape shape) {
    tn_value_info info = {.name = name, .dtype = dtype, .rank = shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        info.dims[axis].size = shape.sizes[axis];
    }
    tn_value *value = NULL;
    CHECK_OK(tn_graph_add_input(graph, &info, &value));
    return value;
}

tn_value *add_constant(tn_graph *graph, const tn_tensor *contents) {
    tn_value *value = NULL;
    CHECK_OK(tn_graph_add_constant(graph, NULL, &contents->desc, &value));
    return value;
}

void add_output(tn_graph *graph, const char *name, tn_value *value) {
    CHECK_OK(tn_graph_add_output(graph, name, value));
}

static size_t output_count_of(test_node node) {
    CHECK(node.output_count <= MAX_TEST_TENSORS);
    return node.output_count ? node.output_count : 1;
}

tn_status try_add_node(tn_graph *graph, test_node node, tn_value *const *inputs, size_t input_count,
                       tn_value **outputs) {
    tn_node_info info = {
        .domain = node.domain,
        .op_type = node.op_type,
        .inputs = inputs,
        .input_count = input_count,
        .attributes = node.attributes,
        .attribute_count = node.attribute_count,
        .output_count = output_count_of(node),
    };
    tn_value *ignored[MAX_TEST_TENSORS];
    return tn_graph_add_node(graph, &info, outputs ? outputs : ignored);
}

tn_value *add_node(tn_graph *graph, test_node node, tn_value *const *inputs, size_t input_count) {
    tn_value *outputs[MAX_TEST_TENSORS];
    CHECK_OK(try_add_node(graph, node, inputs, input_count, outputs));
    return outputs[0];
}

tn_status try_run_model(tn_model *model, test_tensors inputs, test_tensors *outputs) {
    size_t input_count = 0;
    const tn_value_info *declared = tn_model_inputs(model, &input_count);
    CHECK(input_count == inputs.count);
    tn_binding bindings[MAX_TEST_TENSORS];
    for (size_t i = 0; i < input_count; i++) {
        bindings[i] = (tn_binding){declared[i].name, &inputs.at[i]->desc};
    }
    test_tensors results = {0};
    tn_model_outputs(model, &results.count);
    CHECK(results.count <= MAX_TEST_TENSORS);
    tn_run_options options = {.size = sizeof(options), .output_placement = TN_OUTPUTS_ON_HOST};
    tn_status status =
        tn_model_run(model, &options, bindings, input_count, NULL, results.count, results.at);
    for (size_t i = 0; status == TN_OK && i < results.count; i++) {
        pool_tensor(results.at[i]);
    }
    if (outputs) {
        *outputs = results;
    }
    return status;
}

test_tensors run_model(tn_model *model, test_tensors inputs) {
    test_tensors outputs = {0};
    CHECK_OK(try_run_model(model, inputs, &outputs));
    return outputs;
}

/* The fuzzers start from some of the small graphs that the suites run. */
static void save_seed(const tn_graph *graph) {
    static int seen;
    const char *folder = getenv("TENON_SEED_FOLDER");
    tn_tensor *bytes = NULL;
    seen += folder != NULL;
    if (folder && (seen <= 40 || seen % 32 == 0) && tn_graph_serialize(graph, &bytes) == TN_OK &&
        bytes->byte_size <= MAX_SEED_BYTES) {
        uint64_t hash = 0;
        for (size_t i = 0; i < bytes->byte_size; i++) {
            hash = hash * 31 + ((const uint8_t *)bytes->desc.data)[i];
        }
        char path[1024];
        CHECK(snprintf(path, sizeof path, "%s/%016llx", folder, (unsigned long long)hash) <
              (int)sizeof path);
        FILE *file = fopen(path, "wb");
        CHECK(file && fwrite(bytes->desc.data, 1, bytes->byte_size, file) == bytes->byte_size &&
              fclose(file) == 0);
    }
    tn_tensor_release(bytes);
}

tn_status try_run_graph(const tn_graph *graph, const tn_model_options *options, test_tensors inputs,
                        test_tensors *outputs) {
    save_seed(graph);
    tn_model *model = NULL;
    tn_status status = tn_model_compile(graph, options, &model);
    if (status == TN_OK) {
        status = try_run_model(model, inputs, outputs);
        tn_model_release(model);
    }
    return status;
}

test_tensors run_graph(const tn_graph *graph, const tn_model_options *options,
                       test_tensors inputs) {
    test_tensors outputs = {0};
    CHECK_OK(try_run_graph(graph, options, inputs, &outputs));
    return outputs;
}

tn_status try_run_node(test_node node, test_tensors inputs, test_tensors *outputs) {
    tn_graph *graph = new_graph(node.opset ? node.opset : TEST_OPSET);
    tn_value *values[MAX_TEST_TENSORS] = {0};
    test_tensors fed = {0};
    for (size_t i = 0; i < inputs.count; i++) {
        tn_tensor *input = inputs.at[i];
        if (input && (node.constants >> i & 1)) {
            values[i] = add_constant(graph, input);
        } else if (input) {
            char name[32];
            snprintf(name, sizeof(name), "x%zu", i);
            values[i] = add_input(graph, name, input->desc.dtype,
                                  node.dynamic ? ANY_SHAPE : shape_of(input));
            fed.at[fed.count++] = input;
        }
    }
    tn_value *results[MAX_TEST_TENSORS];
    tn_status status = try_add_node(graph, node, values, inputs.count, results);
    if (status == TN_OK) {
        for (size_t i = 0; i < output_count_of(node); i++) {
            add_output(graph, NULL, results[i]);
        }
        status = try_run_graph(graph, node.options ? node.options : OPTIONS(.no_optimize = true),
                               fed, outputs);
    }
    tn_graph_release(graph);
    return status;
}

test_tensors run_node(test_node node, test_tensors inputs) {
    test_tensors outputs = {0};
    CHECK_OK(try_run_node(node, inputs, &outputs));
    return outputs;
}

test_tensors random_inputs(const tn_graph *graph, int64_t unknown_size) {
    test_tensors inputs = {.count = tn_graph_input_count(graph)};
    CHECK(inputs.count <= MAX_TEST_TENSORS);
    for (size_t i = 0; i < inputs.count; i++) {
        tn_value_info info;
        CHECK_OK(tn_graph_input(graph, i, &info));
        test_shape shape = {.rank = info.rank};
        for (int axis = 0; axis < info.rank; axis++) {
            int64_t size = info.dims[axis].size;
            shape.sizes[axis] = size == TN_UNKNOWN ? unknown_size : size;
        }
        inputs.at[i] = tn_dtype_is_float(info.dtype) ? uniform_tensor(info.dtype, shape, -1, 1)
                                                     : uniform_tensor(info.dtype, shape, 0, 2);
    }
    return inputs;
}

tn_model *check_compiled(const char *file, int line, const tn_graph *graph,
                         const tn_model_options *options, test_tensors inputs, double tolerance) {
    test_tensors expected = {0};
    test_tensors actual = {0};
    tn_model *model = NULL;
    check_status(file, line, try_run_graph(graph, OPTIONS(.no_optimize = true), inputs, &expected),
                 TN_OK, "");
    check_status(file, line, tn_model_compile(graph, options, &model), TN_OK, "");
    check_status(file, line, try_run_model(model, inputs, &actual), TN_OK, "");
    for (size_t i = 0; i < expected.count; i++) {
        check_close(file, line, actual.at[i], expected.at[i], tolerance);
    }
    return model;
}

size_t count_nodes(const tn_model *model, const char *op_type) {
    const tn_graph *graph = tn_model_graph(model);
    size_t count = 0;
    for (size_t i = 0; i < tn_graph_node_count(graph); i++) {
        tn_node_info info;
        CHECK_OK(tn_graph_node(graph, i, &info, NULL));
        count += !op_type || strcmp(info.op_type, op_type) == 0;
    }
    return count;
}
