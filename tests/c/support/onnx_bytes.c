#include "onnx_bytes.h"

#include <string.h>

tn_tensor *bytes_of(const void *data, size_t size) {
    tn_tensor *bytes = zero_tensor(TN_U8, SHAPE((int64_t)size));
    if (size > 0) {
        memcpy(bytes->desc.data, data, size);
    }
    return bytes;
}

tn_tensor *join_bytes(tn_tensor *const *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += parts[i]->byte_size;
    }
    tn_tensor *joined = zero_tensor(TN_U8, SHAPE((int64_t)size));
    size_t offset = 0;
    for (size_t i = 0; i < count; offset += parts[i++]->byte_size) {
        if (parts[i]->byte_size > 0) {
            memcpy((char *)joined->desc.data + offset, parts[i]->desc.data, parts[i]->byte_size);
        }
    }
    return joined;
}

tn_tensor *varint(int64_t value) {
    uint8_t bytes[10];
    size_t size = 0;
    uint64_t rest = (uint64_t)value;
    for (; rest >= 128; rest /= 128) {
        bytes[size++] = (uint8_t)(128 + rest % 128);
    }
    bytes[size++] = (uint8_t)rest;
    return bytes_of(bytes, size);
}

static tn_tensor *tag(int64_t number, int64_t wire_type) {
    return varint(number * 8 + wire_type);
}

tn_tensor *integer_field(int number, int64_t value) {
    return JOIN(tag(number, 0), varint(value));
}

tn_tensor *float_field(int number, float value) {
    return JOIN(tag(number, 5), bytes_of(&value, sizeof(value)));
}

tn_tensor *double_field(int number, double value) {
    return JOIN(tag(number, 1), bytes_of(&value, sizeof(value)));
}

tn_tensor *bytes_field(int number, tn_tensor *bytes) {
    return JOIN(tag(number, 2), varint((int64_t)bytes->byte_size), bytes);
}

tn_tensor *text_field(int number, const char *text) {
    return bytes_field(number, bytes_of(text, strlen(text)));
}

tn_tensor *tensor_header(const char *name, int64_t data_type, test_shape shape) {
    tn_tensor *dims = LITERAL("");
    for (int axis = 0; axis < shape.rank; axis++) {
        dims = JOIN(dims, integer_field(1, shape.sizes[axis]));
    }
    return JOIN(dims, integer_field(2, data_type), text_field(8, name));
}

static tn_tensor *value_info(const char *name, int64_t elem_type, test_shape shape) {
    tn_tensor *dims = LITERAL("");
    for (int axis = 0; axis < shape.rank; axis++) {
        dims = JOIN(dims, MESSAGE(1, integer_field(1, shape.sizes[axis])));
    }
    tn_tensor *declared = shape.rank == TN_UNKNOWN ? LITERAL("") : MESSAGE(2, dims);
    return JOIN(text_field(1, name), MESSAGE(2, MESSAGE(1, integer_field(1, elem_type), declared)));
}

tn_tensor *input_field(const char *name, int64_t elem_type, test_shape shape) {
    return MESSAGE(11, value_info(name, elem_type, shape));
}

tn_tensor *output_field(const char *name, int64_t elem_type, test_shape shape) {
    return MESSAGE(12, value_info(name, elem_type, shape));
}

tn_tensor *model_bytes(int64_t opset, tn_tensor *graph) {
    return JOIN(integer_field(1, 8), MESSAGE(7, graph), MESSAGE(8, integer_field(2, opset)));
}

tn_status load_bytes(const tn_tensor *bytes, tn_model **model) {
    tn_model *loaded = NULL;
    tn_status status = tn_model_load_memory(bytes->desc.data, bytes->byte_size,
                                            OPTIONS(.no_optimize = true), &loaded);
    if (model) {
        *model = loaded;
    } else {
        tn_model_release(loaded);
    }
    return status;
}

test_tensors run_bytes(const tn_tensor *bytes, test_tensors inputs) {
    tn_model *model = NULL;
    CHECK_OK(load_bytes(bytes, &model));
    test_tensors outputs = run_model(model, inputs);
    tn_model_release(model);
    return outputs;
}
