/* The forms that valid ONNX files take. */
#include "support/allocation.h"
#include "support/folder.h"
#include "support/onnx_bytes.h"

#include "onnx/reader.h"

#include <stdio.h>
#include <string.h>

/* As an initializer, as a Constant, and as a file of its own. */
static void check_tensor(tn_tensor *data, const tn_tensor *expected) {
    tn_dtype dtype = expected->desc.dtype;
    tn_tensor *proto = JOIN(tensor_header("w", dtype, shape_of(expected)), data);
    tn_tensor *constant =
        NODE_FIELD("Constant", TO("c"), ATTRIBUTE_FIELD("value", 4, MESSAGE(5, proto)));
    test_tensors outputs =
        run_bytes(MODEL(INITIALIZER(proto), constant, output_field("w", dtype, ANY_SHAPE),
                        output_field("c", dtype, ANY_SHAPE)),
                  NO_TENSORS);
    CHECK_EQUAL(outputs.at[0], expected);
    CHECK_EQUAL(outputs.at[1], expected);

    tn_tensor *loaded = NULL;
    write_file("tensor.pb", proto);
    CHECK_OK(tn_tensor_load_onnx("tensor.pb", &loaded));
    CHECK_EQUAL(pool_tensor(loaded), expected);
}

static void check_integers(int field, int64_t first, int64_t second, const tn_tensor *expected) {
    check_tensor(MESSAGE(field, varint(first), varint(second)), expected);
    check_tensor(JOIN(integer_field(field, first), integer_field(field, second)), expected);
}

static void test_tensor_encodings(void) {
    const tn_dtype dtypes[] = {TN_F32, TN_U8,  TN_I8,  TN_U16, TN_I16,  TN_I32, TN_I64,
                               TN_F16, TN_F64, TN_U32, TN_U64, TN_BOOL, TN_BF16};
    for (size_t i = 0; i < sizeof(dtypes) / sizeof(dtypes[0]); i++) {
        tn_tensor *values = uniform_tensor(dtypes[i], SHAPE(2, 3), 0, 100);
        check_tensor(bytes_field(9, values), values);
        check_tensor(LITERAL(""), zero_tensor(dtypes[i], SHAPE(2, 0)));
    }
    tn_tensor *floats = TENSOR(TN_F32, SHAPE(3), 1.5, -2, 3);
    check_tensor(bytes_field(4, floats), floats);
    check_tensor(JOIN(float_field(4, 1.5F), bytes_field(4, TENSOR(TN_F32, SHAPE(2), -2, 3))),
                 floats);
    tn_tensor *doubles = TENSOR(TN_F64, SCALAR, 0.1);
    check_tensor(bytes_field(10, doubles), doubles);
    check_tensor(double_field(10, 0.1), doubles);

    check_integers(5, -128, 127, TENSOR(TN_I8, SHAPE(2), -128, 127));
    check_integers(5, 0, 255, TENSOR(TN_U8, SHAPE(2), 0, 255));
    check_integers(5, -32768, 1, TENSOR(TN_I16, SHAPE(2), -32768, 1));
    check_integers(5, 65535, 1, TENSOR(TN_U16, SHAPE(2), 65535, 1));
    check_integers(5, INT32_MIN, -1, TENSOR(TN_I32, SHAPE(2), INT32_MIN, -1));
    check_integers(5, 0x3c00, 0xc100, TENSOR(TN_F16, SHAPE(2), 1, -2.5));
    check_integers(5, 0x3f80, 0xc020, TENSOR(TN_BF16, SHAPE(2), 1, -2.5));
    check_integers(5, 0, 2, TENSOR(TN_BOOL, SHAPE(2), 0, 1));
    check_integers(7, INT64_MIN, INT64_MAX, I64_VECTOR(INT64_MIN, INT64_MAX));
    check_integers(11, UINT32_MAX, 1, TENSOR(TN_U32, SHAPE(2), UINT32_MAX, 1));
    check_integers(11, INT64_MIN, 1, TENSOR(TN_U64, SHAPE(2), 0x1p63, 1));
    check_tensor(bytes_field(9, LITERAL("\0\xff")), TENSOR(TN_BOOL, SHAPE(2), 0, 1));
}

static void test_order_and_omissions(void) {
    tn_tensor *limit = JOIN(tensor_header("limit", TN_F32, SCALAR), float_field(4, 3));
    tn_tensor *bytes =
        MODEL(NODE_FIELD("Neg", FROM("clipped"), FROM(""), TO("y"), TO("")),
              NODE_FIELD("Clip", FROM("moved"), FROM(""), FROM("limit"), TO("clipped")),
              NODE_FIELD("Transpose", FROM("x"), TO("moved"), text_field(7, "ai.onnx"),
                         ATTRIBUTE_FIELD("perm", 7, MESSAGE(8, varint(1), varint(0)))),
              input_field("limit", TN_F32, SCALAR), input_field("x", TN_F32, SHAPE(1, 2)),
              INITIALIZER(limit), output_field("y", TN_F32, ANY_SHAPE),
              output_field("x", TN_F32, ANY_SHAPE), integer_field(1000, 1), double_field(3, 0));
    tn_tensor *x = TENSOR(TN_F32, SHAPE(1, 2), -5, 5);
    test_tensors outputs = run_bytes(bytes, TENSORS(x));
    CHECK_EQUAL(outputs.at[0], TENSOR(TN_F32, SHAPE(2, 1), 5, -3));
    CHECK_EQUAL(outputs.at[1], x);
}

static void test_omitted_outputs_still_count_in_a_split(void) {
    tn_tensor *bytes = MODEL(input_field("x", TN_F32, SHAPE(4)),
                             NODE_FIELD("Split", FROM("x"), TO("a"), TO(""), TO("c"), TO("")),
                             output_field("c", TN_F32, ANY_SHAPE));
    CHECK_EQUAL(run_bytes(bytes, TENSORS(TENSOR(TN_F32, SHAPE(4), 1, 2, 3, 4))).at[0],
                TENSOR(TN_F32, SHAPE(1), 3));
}

/* A ValueInfoProto of f32[name, -1, nothing, 2]. */
static tn_tensor *named_dims(const char *value, const char *name) {
    tn_tensor *shape = MESSAGE(2, MESSAGE(1, text_field(2, name)), MESSAGE(1, integer_field(1, -1)),
                               MESSAGE(1, LITERAL("")), MESSAGE(1, integer_field(1, 2)));
    return JOIN(text_field(1, value), MESSAGE(2, MESSAGE(1, integer_field(1, TN_F32), shape)));
}

static void test_declared_shapes(void) {
    tn_model *model = NULL;
    CHECK_OK(load_bytes(
        MODEL(MESSAGE(11, named_dims("x", "batch")), input_field("any", TN_F32, ANY_SHAPE),
              NODE_FIELD("Relu", FROM("x"), TO("named")), NODE_FIELD("Neg", FROM("x"), TO("wrong")),
              NODE_FIELD("Abs", FROM("any"), TO("hinted")), MESSAGE(12, named_dims("named", "n")),
              output_field("wrong", TN_I64, SHAPE(7)), output_field("hinted", TN_F32, SHAPE(9, 9))),
        &model));
    size_t count = 0;
    const tn_value_info *inputs = tn_model_inputs(model, &count);
    const tn_dim *dims = inputs[0].dims;
    CHECK(count == 2 && inputs[0].rank == 4 && inputs[1].rank == TN_UNKNOWN);
    CHECK(dims[0].size == TN_UNKNOWN && !strcmp(dims[0].name, "batch") && dims[3].size == 2);
    CHECK(dims[1].size == TN_UNKNOWN && !dims[1].name && dims[2].size == TN_UNKNOWN);

    const tn_value_info *outputs = tn_model_outputs(model, &count);
    CHECK(!strcmp(outputs[0].dims[0].name, "n") && outputs[0].dims[3].size == 2);
    CHECK(outputs[1].dtype == TN_F32 && outputs[1].rank == 4);
    CHECK(outputs[2].rank == 2 && outputs[2].dims[1].size == 9);

    test_tensors results =
        run_model(model, TENSORS(random_tensor(SHAPE(3, 1, 4, 2)), F32_SCALAR(-2)));
    CHECK_EQUAL(results.at[2], F32_SCALAR(2));
    tn_model_release(model);
}

static tn_status never_run(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                           tn_tensor *const *outputs) {
    (void)user;
    (void)inputs;
    (void)outputs;
    return node->report_error(TN_OPERATOR_FAILED, "it only holds attributes");
}

static tn_tensor *branch(const char *name, const char *captured) {
    return ATTRIBUTE_FIELD(name, 5,
                           MESSAGE(6, NODE_FIELD("Neg", FROM(captured), TO("local")),
                                   NODE_FIELD("Abs", FROM("local"), TO("y")),
                                   output_field("y", TN_F32, ANY_SHAPE),
                                   output_field("x", TN_F32, ANY_SHAPE)));
}

/* Its branches share their names with each other and with the outer graph, and one of them reads a
 * value that the file defines after them. */
static tn_tensor *model_with_subgraphs(void) {
    tn_tensor *holder =
        NODE_FIELD("Holder", text_field(7, "test"), FROM("x"), TO("y"), branch("first", "x"),
                   branch("second", "late"),
                   ATTRIBUTE_FIELD("words", 8, text_field(9, "a"), text_field(9, "")));
    return JOIN(MODEL(input_field("x", TN_F32, SHAPE(2)), holder,
                      NODE_FIELD("Add", FROM("x"), FROM("w"), TO("late")),
                      INITIALIZER(tensor_header("w", TN_F32, SCALAR), float_field(4, 1)),
                      output_field("y", TN_F32, SHAPE(2))),
                MESSAGE(8, text_field(1, "test"), integer_field(2, 1)));
}

static void check_subgraphs(const tn_graph *graph) {
    const tn_node *holder = graph->nodes[1];
    CHECK(graph->node_count == 2 && !strcmp(holder->output_names[0], "y"));
    const tn_graph *first = tn_node_attribute(holder, "first")->value.graph;
    const tn_graph *second = tn_node_attribute(holder, "second")->value.graph;
    CHECK(first->nodes[0]->inputs[0] == graph->inputs[0].value);
    CHECK(second->nodes[0]->inputs[0] == graph->nodes[0]->outputs[0]);
    CHECK(second->nodes[1]->inputs[0] == second->nodes[0]->outputs[0]);
    CHECK(second->outputs[0].value == second->nodes[1]->outputs[0]);
    CHECK(second->outputs[1].value == graph->inputs[0].value);
    const tn_attribute *words = tn_node_attribute(holder, "words");
    CHECK(words->count == 2 && !strcmp(words->value.strings[0], "a") && !*words->value.strings[1]);
}

/* Each allocation fails in turn, until the file has been read, written and read again. */
static void test_subgraphs_with_little_memory(void) {
    tn_custom_ops *ops = NULL;
    tn_custom_op holder = {.size = sizeof(holder),
                           .domain = "test",
                           .name = "Holder",
                           .min_inputs = 1,
                           .run = never_run};
    CHECK_OK(tn_custom_ops_create(&ops));
    CHECK_OK(tn_custom_ops_add(ops, &holder));
    write_file("subgraphs.onnx", model_with_subgraphs());
    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status == TN_OUT_OF_MEMORY; allowed++) {
        tn_graph *graph = NULL;
        tn_graph *again = NULL;
        tn_tensor *bytes = NULL;
        ration_allocations(allowed);
        status = tn_onnx_read_file("subgraphs.onnx", OPTIONS(.custom_ops = ops), NULL, &graph);
        if (status == TN_OK) {
            check_subgraphs(graph);
            status = tn_graph_serialize(graph, &bytes);
        }
        if (status == TN_OK) {
            status = tn_onnx_read_memory(bytes->desc.data, bytes->byte_size,
                                         OPTIONS(.custom_ops = ops), &again);
        }
        end_rationing();
        tn_graph_release(again);
        tn_tensor_release(bytes);
        tn_graph_release(graph);
    }
    CHECK_OK(status);
    tn_custom_ops_release(ops);
}

/* Each node comes before the one that it needs, which is as deep as a search for the order gets. */
static void test_a_long_chain_in_reverse(void) {
    const int length = 100000;
    char name[16];
    tn_tensor *node = NODE_FIELD("Neg", FROM("v000000"), TO("v000000"));
    tn_tensor *nodes = zero_tensor(TN_U8, SHAPE(length * (int64_t)node->byte_size));
    for (int i = 0; i < length; i++) {
        char *end = (char *)nodes->desc.data + (size_t)(i + 1) * node->byte_size;
        memcpy(end - node->byte_size, node->desc.data, node->byte_size);
        /* It ends with two names of 7 bytes, each after a tag and a length. */
        memcpy(end - 16, name, (size_t)snprintf(name, sizeof(name), "v%06d", i + 1));
        memcpy(end - 7, name, (size_t)snprintf(name, sizeof(name), "v%06d", i));
    }
    tn_tensor *bytes = MODEL(nodes, input_field("v100000", TN_F32, SHAPE(2)),
                             output_field("v000000", TN_F32, ANY_SHAPE));
    tn_tensor *x = random_tensor(SHAPE(2));
    CHECK_EQUAL(run_bytes(bytes, TENSORS(x)).at[0], x);
}

int main(void) {
    enter_temporary_folder();
    test_tensor_encodings();
    test_order_and_omissions();
    test_omitted_outputs_still_count_in_a_split();
    test_declared_shapes();
    test_subgraphs_with_little_memory();
    test_a_long_chain_in_reverse();
    leave_temporary_folder();
    release_tensors();
    return 0;
}
