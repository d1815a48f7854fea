/* Making the bytes of ONNX files, good and bad, without the library's writer. Bytes are u8 tensors
 * of the pool. Field numbers are those of onnx.proto. */
#ifndef TESTS_ONNX_BYTES_H
#define TESTS_ONNX_BYTES_H

#include "graphs.h"

tn_tensor *bytes_of(const void *data, size_t size);
#define LITERAL(text) bytes_of((text), sizeof(text) - 1)

tn_tensor *join_bytes(tn_tensor *const *parts, size_t count);
#define JOIN(...) join_bytes(ITEMS(tn_tensor *const, __VA_ARGS__))

tn_tensor *varint(int64_t value);
tn_tensor *integer_field(int number, int64_t value);
tn_tensor *float_field(int number, float value);
tn_tensor *double_field(int number, double value);
tn_tensor *text_field(int number, const char *text);
tn_tensor *bytes_field(int number, tn_tensor *bytes);
#define MESSAGE(number, ...) bytes_field((number), JOIN(__VA_ARGS__))

/* The name, type and dims of a TensorProto, for its data to follow. */
tn_tensor *tensor_header(const char *name, int64_t data_type, test_shape shape);

/* Fields of a GraphProto. A shape may be ANY_SHAPE; its sizes are written as they are. */
tn_tensor *input_field(const char *name, int64_t elem_type, test_shape shape);
tn_tensor *output_field(const char *name, int64_t elem_type, test_shape shape);
#define INITIALIZER(...) MESSAGE(5, __VA_ARGS__)
#define NODE_FIELD(op_type, ...) MESSAGE(1, text_field(4, (op_type)), __VA_ARGS__)
/* Fields of a NodeProto. */
#define FROM(name) text_field(1, (name))
#define TO(name) text_field(2, (name))
#define ATTRIBUTE_FIELD(name, type, ...)                                                           \
    MESSAGE(5, text_field(1, (name)), integer_field(20, (type)), __VA_ARGS__)

/* A ModelProto around these fields of its graph. */
tn_tensor *model_bytes(int64_t opset, tn_tensor *graph);
#define MODEL(...) model_bytes(17, JOIN(__VA_ARGS__))

/* With no optimization. If `model` is null, it is released at once. */
tn_status load_bytes(const tn_tensor *bytes, tn_model **model);
test_tensors run_bytes(const tn_tensor *bytes, test_tensors inputs);

#endif
