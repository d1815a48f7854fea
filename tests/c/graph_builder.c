/* Building and listing graphs through the public API. */
#include "support/graphs.h"

#include <string.h>

static tn_value_info describe(const tn_value *value) {
    tn_value_info info;
    tn_value_describe(value, &info);
    return info;
}

static tn_tensor *serialize(const tn_graph *graph) {
    tn_tensor *bytes = NULL;
    CHECK_OK(tn_graph_serialize(graph, &bytes));
    return pool_tensor(bytes);
}

static tn_status create(const tn_opset *opsets, size_t count) {
    tn_graph_options options = {.size = sizeof(options), .opsets = opsets, .opset_count = count};
    tn_graph *graph = NULL;
    tn_status status = tn_graph_create(&options, &graph);
    CHECK((graph != NULL) == (status == TN_OK));
    tn_graph_release(graph);
    return status;
}

static void test_opsets(void) {
    CHECK_OK(create(ITEMS(tn_opset, {"", 27}, {"ai.onnx", 27}, {"mine", 1000})));
    CHECK_STATUS(create(ITEMS(tn_opset, {"", 28})), TN_UNSUPPORTED, "expected 7 to 27");
    CHECK_STATUS(create(ITEMS(tn_opset, {NULL, 0})), TN_UNSUPPORTED, "opset 0");
    CHECK_STATUS(create(ITEMS(tn_opset, {"mine", -1})), TN_INVALID_MODEL, "'mine' has version -1");
    CHECK_STATUS(create(ITEMS(tn_opset, {"", 13}, {"ai.onnx", 17})), TN_INVALID_MODEL,
                 "two versions");
    CHECK_STATUS(create(NULL, 1), TN_INVALID_ARGUMENT, "opsets is null");

    /* Before opset 7, only what means the same today is taken. */
    tn_tensor *x = TENSOR(TN_F32, SHAPE(2), -1, 2);
    CHECK_EQUAL(run_node(NODE("Relu", .opset = 6), TENSORS(x)).at[0],
                TENSOR(TN_F32, SHAPE(2), 0, 2));
    CHECK_STATUS(try_run_node(NODE("PRelu", .opset = 6), TENSORS(x, x), NULL), TN_UNSUPPORTED,
                 "opset 6");
    CHECK_STATUS(try_run_node(NODE("Relu", ATTRIBUTES(INTS("consumed_inputs", 0)), .opset = 1),
                              TENSORS(x), NULL),
                 TN_UNSUPPORTED, "opset");
}

static void test_listing(void) {
    tn_graph *graph = new_graph(17);
    CHECK_STATUS(tn_graph_verify(graph), TN_INVALID_MODEL, "no outputs");
    char name[] = "batch";
    tn_value_info info = {"x", TN_F32, 2, {{TN_UNKNOWN, name}, {3, "ignored"}}};
    tn_value *x = NULL;
    CHECK_OK(tn_graph_add_input(graph, &info, &x));
    int64_t perm[] = {1, 0};
    tn_value *t = add_node(
        graph, NODE("Transpose", ATTRIBUTES(ints_attribute("perm", perm, 2)), .domain = "ai.onnx"),
        VALUES(x));
    add_output(graph, "y", OP(graph, "Shape", t));
    name[0] = '?';
    perm[0] = 7;

    CHECK_OK(tn_graph_verify(graph));
    CHECK(tn_graph_input_count(graph) == 1 && tn_graph_output_count(graph) == 1);
    CHECK(tn_graph_node_count(graph) == 2);
    CHECK_OK(tn_graph_input(graph, 0, &info));
    CHECK(!strcmp(info.name, "x") && !strcmp(info.dims[0].name, "batch") && !info.dims[1].name);
    info = describe(t);
    CHECK(info.rank == 2 && info.dims[0].size == 3 && info.dims[1].size == TN_UNKNOWN);
    CHECK_OK(tn_graph_output(graph, 0, &info, NULL));
    CHECK(!strcmp(info.name, "y") && info.dtype == TN_I64 && info.dims[0].size == 2);

    tn_node_info node;
    tn_value *const *outputs = NULL;
    CHECK_OK(tn_graph_node(graph, 0, &node, &outputs));
    CHECK(!strcmp(node.op_type, "Transpose") && !*node.domain && node.inputs[0] == x);
    CHECK(node.attribute_count == 1 && node.attributes[0].value.ints[0] == 1);
    CHECK(outputs[0] == t && !strcmp(node.output_names[0], describe(t).name));

    CHECK_STATUS(tn_graph_node(graph, 2, &node, NULL), TN_INVALID_ARGUMENT, "no node 2");
    CHECK_STATUS(tn_graph_input(graph, 1, &info), TN_INVALID_ARGUMENT, "no input 1");
    CHECK_STATUS(tn_graph_output(NULL, 0, &info, NULL), TN_INVALID_ARGUMENT, "null");
    tn_graph_release(graph);
}

static void refuse_nodes(tn_graph *graph, tn_value *x, tn_value *ints, tn_value *longer) {
    static const struct {
        test_node node;
        tn_status status;
        const char *text;
    } names[] = {
        {{.op_type = "Frobnicate"}, TN_UNSUPPORTED, "Frobnicate (ai.onnx, opset 17)"},
        {{.op_type = "Relu", .domain = "other"}, TN_INVALID_MODEL, "its domain 'other'"},
        {{.op_type = "FusedConv", .domain = "tenon"}, TN_UNSUPPORTED, "FusedConv"},
        {{.op_type = "Add"}, TN_INVALID_MODEL, "1 input; expected 2"},
        {{.op_type = "Relu", .output_count = 2}, TN_INVALID_MODEL, "2 outputs; expected 1"},
        {{.op_type = "Concat"}, TN_INVALID_MODEL, "'axis' is missing"},
        {{.op_type = NULL}, TN_INVALID_ARGUMENT, "op_type is null"},
    };
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        CHECK_STATUS(try_add_node(graph, names[i].node, VALUES(x), NULL), names[i].status,
                     names[i].text);
    }
    CHECK_STATUS(try_add_node(graph, NODE("Add"), VALUES(NULL, x), NULL), TN_INVALID_MODEL,
                 "input 0 is omitted");
    CHECK_STATUS(try_add_node(graph, NODE("Sum"), VALUES(x, NULL, x), NULL), TN_INVALID_MODEL,
                 "input 1 is omitted");
    CHECK_STATUS(try_add_node(graph, NODE("Add"), VALUES(x, ints), NULL), TN_TYPE_MISMATCH,
                 "(Add) with inputs f32[2], i32[2]");
    CHECK_STATUS(try_add_node(graph, NODE("Add"), VALUES(x, longer), NULL), TN_SHAPE_MISMATCH,
                 "f32[2], f32[3]");

    const struct {
        test_node node;
        tn_status status;
        const char *text;
    } attributes[] = {
        {NODE("Softmax", ATTRIBUTES(INT("axes", 0))), TN_INVALID_MODEL, "expected one of: axis"},
        {NODE("Softmax", ATTRIBUTES(FLOAT("axis", 0))), TN_INVALID_MODEL, "expected an int"},
        {NODE("Softmax", ATTRIBUTES(INT("axis", 0), INT("axis", 0))), TN_INVALID_MODEL, "twice"},
        {NODE("Softmax", ATTRIBUTES(INT(NULL, 0))), TN_INVALID_ARGUMENT, "no name"},
        {NODE("Squeeze", ATTRIBUTES(INTS("axes", 0))), TN_INVALID_MODEL, "'axes' in opset 17"},
        {NODE("Transpose", ATTRIBUTES(ints_attribute("perm", NULL, 1))), TN_INVALID_ARGUMENT,
         "'perm' is null"},
    };
    for (size_t i = 0; i < sizeof(attributes) / sizeof(attributes[0]); i++) {
        CHECK_STATUS(try_add_node(graph, attributes[i].node, VALUES(x), NULL), attributes[i].status,
                     attributes[i].text);
    }
}

static tn_status split(tn_graph *graph, tn_value *x, const char *first, const char *second) {
    tn_node_info info = {.op_type = "Split",
                         .inputs = VALUES(x),
                         .output_names = ITEMS(const char *, first, second)};
    tn_value *outputs[2];
    return tn_graph_add_node(graph, &info, outputs);
}

static void refuse_values(tn_graph *graph, tn_value *x) {
    tn_value *value = NULL;
    CHECK_STATUS(split(graph, x, "a", "x"), TN_INVALID_MODEL, "'x' is taken");
    CHECK_STATUS(split(graph, x, "a", "y"), TN_INVALID_MODEL, "'y' is taken");
    CHECK_STATUS(split(graph, x, "a", "a"), TN_INVALID_MODEL, "'a' is taken");
    CHECK_STATUS(split(graph, x, "", "a"), TN_INVALID_MODEL, "output 0 is omitted");
    CHECK_STATUS(tn_graph_add_constant(graph, "x", &F32_SCALAR(1)->desc, &value), TN_INVALID_MODEL,
                 "'x' is taken");
    CHECK_STATUS(tn_graph_add_constant(graph, "a", NULL, &value), TN_INVALID_ARGUMENT, "null");
    CHECK_STATUS(tn_graph_add_output(graph, "y", x), TN_INVALID_MODEL, "already an output");
    CHECK_STATUS(tn_graph_add_output(graph, "ints", x), TN_INVALID_MODEL, "'ints' is taken");

    const tn_value_info inputs[] = {
        {.name = "x", .dtype = TN_F32},
        {.name = "", .dtype = TN_F32},
        {.name = "a"},
        {.name = "a", .dtype = TN_F32, .rank = TN_MAX_RANK + 1},
        {.name = "a", .dtype = TN_F32, .rank = -2},
        {"a", TN_F32, 1, {{-2, NULL}}},
        {"a", TN_F32, 2, {{INT64_MAX, NULL}, {TN_UNKNOWN, NULL}}},
    };
    for (size_t i = 0; i < sizeof(inputs) / sizeof(inputs[0]); i++) {
        CHECK(tn_graph_add_input(graph, &inputs[i], &value) != TN_OK && !value);
    }

    tn_graph *other = new_graph(17);
    tn_value *foreign = add_input(other, "foreign", TN_F32, SHAPE(2));
    CHECK_STATUS(try_add_node(graph, NODE("Relu"), VALUES(foreign), NULL), TN_INVALID_ARGUMENT,
                 "'foreign' belongs to another graph");
    CHECK_STATUS(tn_graph_add_output(graph, "a", foreign), TN_INVALID_ARGUMENT, "another graph");
    tn_graph_release(other);
}

static void test_a_failed_call_changes_nothing(void) {
    tn_graph *graph = new_graph(17);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_value *ints = add_input(graph, "ints", TN_I32, SHAPE(2));
    tn_value *longer = add_input(graph, "longer", TN_F32, SHAPE(3));
    add_output(graph, "y", OP(graph, "Relu", x));
    tn_tensor *before = serialize(graph);
    refuse_nodes(graph, x, ints, longer);
    refuse_values(graph, x);
    CHECK_EQUAL(serialize(graph), before);
    CHECK_OK(split(graph, x, "a", "b"));
    tn_graph_release(graph);
}

static void check_constant_node(tn_attribute attribute, const tn_tensor *expected) {
    tn_graph *graph = new_graph(17);
    tn_value *value = add_node(graph, NODE("Constant", ATTRIBUTES(attribute)), NULL, 0);
    CHECK(tn_value_is_constant(value) && tn_graph_node_count(graph) == 0);
    add_output(graph, "y", value);
    CHECK_EQUAL(run_graph(graph, NULL, NO_TENSORS).at[0], expected);
    tn_graph_release(graph);
}

static void test_constant_nodes(void) {
    tn_tensor *matrix = TENSOR(TN_F16, SHAPE(2, 1), 1, 2);
    check_constant_node(TENSOR_ATTRIBUTE("value", matrix), matrix);
    check_constant_node(FLOAT("value_float", 1.5F), F32_SCALAR(1.5));
    check_constant_node(INT("value_int", -3), TENSOR(TN_I64, SCALAR, -3));
    check_constant_node(FLOATS("value_floats", 1, 2), TENSOR(TN_F32, SHAPE(2), 1, 2));
    check_constant_node(INTS("value_ints", INT64_MAX), I64_VECTOR(INT64_MAX));
    check_constant_node(ints_attribute("value_ints", NULL, 0), zero_tensor(TN_I64, SHAPE(0)));
    CHECK_STATUS(
        try_run_node(NODE("Constant", ATTRIBUTES(STRING("value_string", "a"))), NO_TENSORS, NULL),
        TN_UNSUPPORTED, "strings");
    CHECK_STATUS(try_run_node(NODE("Constant"), NO_TENSORS, NULL), TN_INVALID_MODEL,
                 "0 attributes");
}

static void test_constants_are_copied_in_order(void) {
    uint8_t bytes[] = {0, 7, 0, 0, 1, 255};
    tn_tensor_desc transposed = {.device = {TN_DEVICE_CPU, 0},
                                 .dtype = TN_BOOL,
                                 .rank = 2,
                                 .data = bytes,
                                 .shape = {3, 2},
                                 .strides = {1, 3}};
    tn_graph *graph = new_graph(17);
    tn_value *value = NULL;
    CHECK_OK(tn_graph_add_constant(graph, "c", &transposed, &value));
    memset(bytes, 0, sizeof(bytes));
    add_output(graph, NULL, value);
    CHECK_EQUAL(run_graph(graph, NULL, NO_TENSORS).at[0],
                TENSOR(TN_BOOL, SHAPE(3, 2), 0, 0, 1, 1, 0, 1));
    tn_graph_release(graph);
}

static void test_constants_decide_shapes(void) {
    tn_graph *graph = new_graph(17);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, 6));
    tn_value_info info = describe(OP(graph, "Reshape", x, add_constant(graph, I64_VECTOR(-1, 4))));
    CHECK(info.rank == 2 && info.dims[0].size == 3 && info.dims[1].size == 4);
    info = describe(OP(graph, "Reshape", x, add_input(graph, "shape", TN_I64, SHAPE(3))));
    CHECK(info.rank == 3 && info.dims[0].size == TN_UNKNOWN);
    info = describe(OP(graph, "Add", x, add_input(graph, "any", TN_F32, ANY_SHAPE)));
    CHECK(info.dtype == TN_F32 && info.rank == TN_UNKNOWN);
    tn_graph_release(graph);
}

static void test_a_compiled_graph_is_only_listed(void) {
    tn_graph *graph = new_graph(17);
    add_output(graph, "y", OP(graph, "Relu", add_input(graph, "x", TN_F32, SHAPE(2))));
    for (int optimize = 0; optimize < 2; optimize++) {
        tn_model *model = NULL;
        CHECK_OK(tn_model_compile(graph, OPTIONS(.no_optimize = !optimize), &model));
        const tn_graph *compiled = tn_model_graph(model);
        CHECK(tn_graph_node_count(compiled) == 1);
        tn_tensor *bytes = NULL;
        tn_model *again = NULL;
        CHECK_STATUS(tn_graph_verify(compiled), TN_INVALID_ARGUMENT, "can only be listed");
        CHECK_STATUS(tn_graph_serialize(compiled, &bytes), TN_INVALID_ARGUMENT, "only be listed");
        CHECK_STATUS(tn_model_compile(compiled, NULL, &again), TN_INVALID_ARGUMENT, "be listed");
        tn_model_release(model);
    }
    CHECK_OK(tn_graph_verify(graph));
    tn_graph_release(graph);
}

int main(void) {
    test_opsets();
    test_listing();
    test_a_failed_call_changes_nothing();
    test_constant_nodes();
    test_constants_are_copied_in_order();
    test_constants_decide_shapes();
    test_a_compiled_graph_is_only_listed();
    release_tensors();
    return 0;
}
