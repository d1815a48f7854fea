/* Files that are not ONNX, break its rules, or are damaged. */
#include "support/folder.h"
#include "support/onnx_bytes.h"

#include <string.h>
#include <unistd.h>

#ifdef _WIN32
#define truncate truncate64
#endif

#define X input_field("x", TN_F32, SHAPE(2))
#define Y output_field("y", TN_F32, SHAPE(2))
#define RELU NODE_FIELD("Relu", FROM("x"), TO("y"))

/* Both from memory and from a file, whose path the message then has. */
#define REFUSED(bytes, status, text) check_refused(__LINE__, (bytes), (status), (text))

static void check_refused(int line, const tn_tensor *bytes, tn_status status, const char *text) {
    check_status(__FILE__, line, load_bytes(bytes, NULL), status, text);
    write_file("bad.onnx", bytes);
    tn_model *model = NULL;
    check_status(__FILE__, line, tn_model_load("bad.onnx", NULL, &model), status, text);
    CHECK(!model && strstr(tn_last_error(), "bad.onnx"));
}

static void test_other_files(void) {
    REFUSED(LITERAL(""), TN_INVALID_MODEL, "empty");
    REFUSED(LITERAL("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
            TN_INVALID_MODEL, "Git LFS pointer");
    REFUSED(LITERAL("\n\n<!DOCTYPE html><html></html>"), TN_INVALID_MODEL, "HTML page");
    REFUSED(LITERAL("{\"error\": \"not found\"}"), TN_INVALID_MODEL, "JSON");
    REFUSED(LITERAL("PK\3\4\0\0\10\10archive/data.pkl"), TN_INVALID_MODEL, "PyTorch checkpoint");
    REFUSED(LITERAL("\x80\2\x8a\n"), TN_INVALID_MODEL, "pickle");
    REFUSED(LITERAL("<\0\0\0\0\0\0\0{\"w\":{}}"), TN_INVALID_MODEL, "safetensors");
    REFUSED(LITERAL("Entry not found"), TN_INVALID_MODEL, "not ONNX");
    REFUSED(tensor_header("w", TN_F32, SHAPE(0)), TN_INVALID_MODEL, "not ONNX");

    tn_model *model = NULL;
    tn_tensor *tensor = NULL;
    CHECK_STATUS(tn_model_load(".", NULL, &model), TN_IO_ERROR, "directory");
    CHECK_STATUS(tn_model_load("missing.onnx", NULL, &model), TN_IO_ERROR, "missing.onnx");
    write_file("model.onnx", MODEL(X, RELU, Y));
    CHECK_STATUS(tn_tensor_load_onnx("model.onnx", &tensor), TN_INVALID_MODEL, "TensorProto");
    CHECK(truncate("model.onnx", (int64_t)1 << 31) == 0);
    CHECK_STATUS(tn_model_load("model.onnx", NULL, &model), TN_LIMIT_EXCEEDED, "2 GiB");
}

static tn_tensor *with_weight(int64_t data_type, test_shape shape, tn_tensor *data) {
    return MODEL(X, RELU, Y, INITIALIZER(tensor_header("w", data_type, shape), data));
}

static void test_weights_and_types(void) {
    tn_tensor *four_bytes = text_field(9, "1234");
    REFUSED(with_weight(TN_F32, SHAPE(1 << 20, 1 << 20), four_bytes), TN_INVALID_MODEL,
            "initializer 'w': it has 4 bytes of data; expected 4398046511104");
    REFUSED(with_weight(TN_I64, SHAPE(1 << 20, 1 << 20), integer_field(7, 1)), TN_INVALID_MODEL,
            "it has 1 elements");
    REFUSED(with_weight(TN_F32, SHAPE(INT64_MAX, 4), four_bytes), TN_LIMIT_EXCEEDED, "'w'");
    REFUSED(with_weight(TN_F32, SHAPE(-1, -1), four_bytes), TN_INVALID_MODEL, "'w'");
    REFUSED(with_weight(TN_U8, SHAPE(3), four_bytes), TN_INVALID_MODEL, "expected 3 for u8[3]");
    REFUSED(with_weight(TN_F32, SCALAR, text_field(4, "123")), TN_INVALID_MODEL, "wrong encoding");
    REFUSED(with_weight(TN_F32, SHAPE(1, 1, 1, 1, 1, 1, 1, 1), integer_field(1, 1)),
            TN_LIMIT_EXCEEDED, "rank 9");
    REFUSED(with_weight(8, SCALAR, text_field(6, "a")), TN_UNSUPPORTED, "type string");
    REFUSED(with_weight(23, SHAPE(8), four_bytes), TN_UNSUPPORTED, "type float4e2m1");
    REFUSED(with_weight(1000, SCALAR, four_bytes), TN_UNSUPPORTED, "1000 is unknown");
    REFUSED(with_weight(0, SCALAR, four_bytes), TN_INVALID_MODEL, "no element type");

    REFUSED(MODEL(input_field("x", 8, SHAPE(2)), RELU, Y), TN_UNSUPPORTED,
            "input 'x': the element type string");
    REFUSED(MODEL(MESSAGE(11, text_field(1, "x"), MESSAGE(2, text_field(4, ""))), RELU, Y),
            TN_UNSUPPORTED, "a sequence");
    REFUSED(MODEL(X, RELU, Y, text_field(15, "")), TN_UNSUPPORTED, "sparse");
    REFUSED(MODEL(NODE_FIELD("Constant", TO("y"),
                             ATTRIBUTE_FIELD("sparse_value", 11, text_field(22, ""))),
                  Y),
            TN_UNSUPPORTED, "node 'y' (Constant): attribute 'sparse_value'");
}

static tn_tensor *holding(tn_tensor *subgraph) {
    return NODE_FIELD("Relu", FROM("x"), TO("y"), ATTRIBUTE_FIELD("body", 5, MESSAGE(6, subgraph)));
}

static void test_graphs(void) {
    REFUSED(model_bytes(28, JOIN(X, RELU, Y)), TN_UNSUPPORTED, "opset 28");
    REFUSED(MESSAGE(7, X, RELU, Y), TN_INVALID_MODEL, "no opset");
    REFUSED(MODEL(X, RELU), TN_INVALID_MODEL, "no outputs");
    REFUSED(MODEL(X, Y), TN_INVALID_MODEL, "gives the output 'y'");
    REFUSED(MODEL(RELU, Y), TN_INVALID_MODEL, "gives the value 'x'");
    REFUSED(MODEL(X, RELU, RELU, Y), TN_INVALID_MODEL, "'y' is defined twice");
    REFUSED(MODEL(RELU, NODE_FIELD("Neg", FROM("y"), TO("x")), Y), TN_INVALID_MODEL, "cycle");
    REFUSED(MODEL(X, holding(output_field("y", TN_F32, SHAPE(2))), Y), TN_INVALID_MODEL, "cycle");
    REFUSED(MODEL(X, NODE_FIELD("Relu", FROM("x"), bytes_field(2, LITERAL("y\0z"))), Y),
            TN_INVALID_MODEL, "zero byte");

    tn_tensor *nested = RELU;
    for (int depth = 0; depth < 1000; depth++) {
        nested = holding(nested);
    }
    REFUSED(MODEL(X, nested, Y), TN_LIMIT_EXCEEDED, "32 deep");

    /* They come before the faults of the input and of the graph. */
    REFUSED(MODEL(input_field("x", 8, SCALAR), NODE_FIELD("First", FROM("missing")),
                  NODE_FIELD("Relu", text_field(7, "my.domain")), NODE_FIELD("First", TO("y")),
                  holding(NODE_FIELD("Nested", TO("z")))),
            TN_UNSUPPORTED, "unsupported operators: First, my.domain.Relu, Nested (");
}

static tn_tensor *small_model(void) {
    return MODEL(
        input_field("x", TN_F32, SHAPE(2, 3)),
        INITIALIZER(tensor_header("w", TN_F32, SHAPE(3, 2)),
                    bytes_field(9, random_tensor(SHAPE(6)))),
        INITIALIZER(tensor_header("s", TN_I64, SHAPE(2)), MESSAGE(7, varint(1), varint(-1))),
        NODE_FIELD("Constant", TO("b"), ATTRIBUTE_FIELD("value_floats", 6, float_field(7, 1))),
        NODE_FIELD("Gemm", FROM("x"), FROM("w"), FROM("b"), TO("p"),
                   ATTRIBUTE_FIELD("alpha", 1, float_field(2, 2))),
        NODE_FIELD("Reshape", FROM("p"), FROM("s"), TO("r")),
        NODE_FIELD("Softmax", FROM("r"), TO("y"), ATTRIBUTE_FIELD("axis", 2, integer_field(3, 1))),
        output_field("y", TN_F32, SHAPE(1, 4)));
}

static void test_truncations(void) {
    tn_tensor *whole = small_model();
    CHECK_OK(load_bytes(whole, NULL));
    for (size_t size = 1; size < whole->byte_size; size++) {
        CHECK_STATUS(load_bytes(bytes_of(whole->desc.data, size), NULL), TN_INVALID_MODEL,
                     "truncated");
    }
}

/* A changed file may still be a model, and then it must run or fail as cleanly. */
static void test_changed_bytes(void) {
    tn_tensor *whole = small_model();
    tn_binding input = {"x", &random_tensor(SHAPE(2, 3))->desc};
    size_t loaded = 0;
    const size_t trials = 5000;
    for (size_t trial = 0; trial < trials; trial++) {
        tn_tensor *changed = bytes_of(whole->desc.data, whole->byte_size);
        uint8_t *bytes = changed->desc.data;
        for (int64_t left = random_int(1, 3); left > 0; left--) {
            int64_t flip = trial % 2 ? random_int(1, 255) : 1 << random_int(0, 7);
            bytes[random_int(0, (int64_t)changed->byte_size - 1)] ^= (uint8_t)flip;
        }
        tn_model *model = NULL;
        tn_status status = tn_model_load_memory(bytes, changed->byte_size, NULL, &model);
        CHECK((status == TN_OK) == (model != NULL) && status != TN_OUT_OF_MEMORY);
        if (model) {
            tn_tensor *y = NULL;
            status = tn_model_run(model, NULL, &input, 1, NULL, 1, &y);
            CHECK((status == TN_OK) == (y != NULL));
            tn_tensor_release(y);
            tn_model_release(model);
            loaded++;
        }
    }
    CHECK(loaded > 0 && loaded < trials);
}

int main(void) {
    enter_temporary_folder();
    test_other_files();
    test_weights_and_types();
    test_graphs();
    leave_temporary_folder();
    test_truncations();
    test_changed_bytes();
    release_tensors();
    return 0;
}
