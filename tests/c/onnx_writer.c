/* Saving graphs and loading them again. Given a folder, it leaves its files there, for
 * tests/python/test_saved_graphs.py to check with ONNX's own tools. */
#include "base/file.h"
#include "onnx/save.h"
#include "support/branch_op.h"
#include "support/folder.h"

#include "graph/graph.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void check_round_trip(tn_graph *graph, const char *path) {
    CHECK_OK(tn_graph_save(graph, path));
    tn_model *model = NULL;
    CHECK_OK(tn_model_load(path, OPTIONS(.no_optimize = true), &model));
    test_tensors inputs = random_inputs(graph, 3);
    test_tensors expected = run_graph(graph, OPTIONS(.no_optimize = true), inputs);
    test_tensors actual = run_model(model, inputs);
    size_t count = 0;
    const tn_value_info *outputs = tn_model_outputs(model, &count);
    CHECK(count == expected.count);
    for (size_t i = 0; i < count; i++) {
        tn_value_info info;
        CHECK_OK(tn_graph_output(graph, i, &info, NULL));
        CHECK(!strcmp(outputs[i].name, info.name));
        CHECK_EQUAL(actual.at[i], expected.at[i]);
    }
    tn_model_release(model);
    tn_graph_release(graph);
}

static void test_each_opset(void) {
    for (int opset = 7; opset <= TEST_OPSET; opset++) {
        tn_graph *graph = new_graph(opset);
        tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 4));
        tn_value *product =
            OP(graph, "MatMul", x, add_constant(graph, random_tensor(SHAPE(4, 50))));
        add_output(
            graph, "y",
            add_node(graph, NODE("LeakyRelu", ATTRIBUTES(FLOAT("alpha", 0.25F))), VALUES(product)));
        char path[32];
        snprintf(path, sizeof(path), "opset_%d.onnx", opset);
        check_round_trip(graph, path);
    }
}

static void test_attributes(void) {
    tn_graph *graph = new_graph(17);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 2, 5));
    tn_value *moved =
        add_node(graph, NODE("Transpose", ATTRIBUTES(INTS("perm", 0, 2, 1))), VALUES(x));
    tn_value *padded = add_node(graph, NODE("Pad", ATTRIBUTES(STRING("mode", "edge"))),
                                VALUES(moved, add_constant(graph, I64_VECTOR(0, 1, 0, 0, 0, 2))));
    tn_value *scores =
        add_node(graph, NODE("Softmax", ATTRIBUTES(INT("axis", -2))), VALUES(padded));
    add_output(graph, "y", OP(graph, "Clip", scores, NULL, add_constant(graph, F32_SCALAR(0.2))));
    tn_tensor *fill = TENSOR(TN_I32, SHAPE(1), -7);
    add_output(graph, "filled",
               add_node(graph, NODE("ConstantOfShape", ATTRIBUTES(TENSOR_ATTRIBUTE("value", fill))),
                        VALUES(OP(graph, "Shape", x))));
    check_round_trip(graph, "attributes.onnx");
}

static tn_value *negate(tn_graph *graph, tn_value *x, const char *output_name) {
    tn_node_info info = {.op_type = "Neg",
                         .name = "same",
                         .inputs = VALUES(x),
                         .output_names = ITEMS(const char *, output_name)};
    tn_value *output = NULL;
    CHECK_OK(tn_graph_add_node(graph, &info, &output));
    return output;
}

static void test_names(void) {
    tn_graph *graph = new_graph(17);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_value *first = negate(graph, x, "first");
    tn_value *second = negate(graph, first, "second");
    add_output(graph, NULL, x);
    add_output(graph, "input again", x);
    add_output(graph, "renamed", first);
    add_output(graph, "renamed again", first);
    add_output(graph, "before its own name", second);
    add_output(graph, NULL, second);
    add_output(graph, "scalar", add_constant(graph, TENSOR(TN_BOOL, SCALAR, 1)));
    add_output(graph, "empty", add_constant(graph, zero_tensor(TN_F16, SHAPE(0, 2))));
    add_output(graph, NULL, add_constant(graph, I64_VECTOR(INT64_MIN, 1)));
    check_round_trip(graph, "names.onnx");
}

static void test_no_opset(void) {
    tn_graph *graph = NULL;
    CHECK_OK(tn_graph_create(&(tn_graph_options){.size = sizeof(tn_graph_options)}, &graph));
    add_output(graph, "y", add_input(graph, "x", TN_F32, SCALAR));
    check_round_trip(graph, "no_opset.onnx");
}

/* y = condition ? x + 1 : x */
static void save_branches(void) {
    tn_graph *graph = new_graph(17);
    tn_value *condition = add_input(graph, "condition", TN_BOOL, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_graph *then_branch = new_subgraph(graph);
    tn_graph *else_branch = new_subgraph(graph);
    add_output(then_branch, NULL,
               OP(then_branch, "Add", x, add_constant(then_branch, F32_SCALAR(1))));
    add_output(else_branch, NULL, x);
    tn_value *y = NULL;
    CHECK_OK(try_add_branch(graph, condition, then_branch, else_branch, &y));
    add_output(graph, "y", y);
    CHECK_OK(tn_graph_save(graph, "branches.onnx"));
    CHECK_STATUS(tn_graph_save(graph, "absent/branches.onnx"), TN_IO_ERROR, "absent/branches.onnx");
    tn_graph_release(graph);
}

static void test_external_data(void) {
    for (int version = 0; version < 2; version++) {
        tn_graph *graph = new_graph(17);
        tn_value *y = add_input(graph, "x", TN_F32, SHAPE(2, 33));
        y = OP(graph, "MatMul", y, add_constant(graph, random_tensor(SHAPE(33, 35))));
        y = OP(graph, "MatMul", y, add_constant(graph, random_tensor(SHAPE(35, 41))));
        add_output(graph, "y", OP(graph, "Add", y, add_constant(graph, random_tensor(SHAPE(41)))));
        CHECK_OK(tn_onnx_save(graph, "external.onnx", 2000));
        CHECK(tn_file_exists("external.onnx.data2") == (version == 1));
        tn_model *model = NULL;
        CHECK_OK(tn_model_load("external.onnx", NULL, &model));
        test_tensors inputs = random_inputs(graph, 1);
        CHECK_EQUAL(run_model(model, inputs).at[0], run_graph(graph, NULL, inputs).at[0]);
        tn_model_release(model);
        CHECK_STATUS(tn_onnx_save(graph, "./", 2000), TN_IO_ERROR, "directory");
        CHECK(!tn_file_exists(".data"));
        tn_graph_release(graph);
    }
}

static void test_a_failed_save_keeps_the_file(void) {
    tn_graph *graph = new_graph(17);
    CHECK_STATUS(tn_graph_save(graph, "names.onnx"), TN_INVALID_MODEL, "no outputs");
    tn_tensor *mebibyte = zero_tensor(TN_U8, SHAPE(1 << 20));
    tn_value *value = NULL;
    for (int i = 0; i < 2048; i++) {
        tn_tensor_retain(mebibyte);
        CHECK_OK(tn_graph_adopt_constant(graph, NULL, mebibyte, &value));
    }
    add_output(graph, "y", value);
    tn_tensor *bytes = NULL;
    CHECK_STATUS(tn_graph_serialize(graph, &bytes), TN_LIMIT_EXCEEDED, "2 GiB; save it to a path");
    CHECK_STATUS(tn_onnx_save(graph, "names.onnx", 1000), TN_LIMIT_EXCEEDED, "2 GiB");
    tn_graph_release(graph);
    tn_model *model = NULL;
    CHECK_OK(tn_model_load("names.onnx", NULL, &model));
    tn_model_release(model);
}

int main(int argc, char **argv) {
    CHECK(argc > 1 ? chdir(argv[1]) == 0 : enter_temporary_folder() != NULL);
    test_each_opset();
    test_attributes();
    test_names();
    test_no_opset();
    save_branches();
    test_external_data();
    test_a_failed_save_keeps_the_file();
    if (argc == 1) {
        leave_temporary_folder();
    }
    release_tensors();
    return 0;
}
