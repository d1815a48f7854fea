/* The numbers of the fields of onnx.proto that Tenon reads or writes. */
#ifndef TN_ONNX_FIELDS_H
#define TN_ONNX_FIELDS_H

enum {
    TN_MODEL_IR_VERSION = 1,
    TN_MODEL_PRODUCER_NAME = 2,
    TN_MODEL_PRODUCER_VERSION = 3,
    TN_MODEL_GRAPH = 7,
    TN_MODEL_OPSET_IMPORT = 8,
    TN_MODEL_FUNCTIONS = 25
};

/* FunctionProto */
enum {
    TN_LOCAL_NAME = 1,
    TN_LOCAL_INPUT = 4,
    TN_LOCAL_OUTPUT = 5,
    TN_LOCAL_NODE = 7,
    TN_LOCAL_OPSET_IMPORT = 9,
    TN_LOCAL_DOMAIN = 10,
    TN_LOCAL_DEFAULTS = 11,
    TN_LOCAL_OVERLOAD = 13
};

enum {
    TN_OPSET_DOMAIN = 1,
    TN_OPSET_VERSION = 2
};

enum {
    TN_GRAPH_NODE = 1,
    TN_GRAPH_NAME = 2,
    TN_GRAPH_INITIALIZER = 5,
    TN_GRAPH_INPUT = 11,
    TN_GRAPH_OUTPUT = 12,
    TN_GRAPH_SPARSE_INITIALIZER = 15
};

enum {
    TN_NODE_INPUT = 1,
    TN_NODE_OUTPUT = 2,
    TN_NODE_NAME = 3,
    TN_NODE_OP_TYPE = 4,
    TN_NODE_ATTRIBUTE = 5,
    TN_NODE_DOMAIN = 7,
    TN_NODE_OVERLOAD = 8
};

/* AttributeProto */
enum {
    TN_ATTR_NAME = 1,
    TN_ATTR_F = 2,
    TN_ATTR_I = 3,
    TN_ATTR_S = 4,
    TN_ATTR_T = 5,
    TN_ATTR_G = 6,
    TN_ATTR_FLOATS = 7,
    TN_ATTR_INTS = 8,
    TN_ATTR_STRINGS = 9,
    TN_ATTR_TP = 14,
    TN_ATTR_TYPE = 20,
    TN_ATTR_REFERENCE = 21
};

/* The AttributeType of an attribute that holds a TypeProto. */
#define TN_ATTRIBUTE_TYPE_PROTO 13

enum {
    TN_TENSOR_DIMS = 1,
    TN_TENSOR_DATA_TYPE = 2,
    TN_TENSOR_SEGMENT = 3,
    TN_TENSOR_FLOAT_DATA = 4,
    TN_TENSOR_INT32_DATA = 5,
    TN_TENSOR_INT64_DATA = 7,
    TN_TENSOR_NAME = 8,
    TN_TENSOR_RAW_DATA = 9,
    TN_TENSOR_DOUBLE_DATA = 10,
    TN_TENSOR_UINT64_DATA = 11,
    TN_TENSOR_EXTERNAL_DATA = 13,
    TN_TENSOR_DATA_LOCATION = 14
};

/* TensorProto.DataLocation */
#define TN_LOCATION_EXTERNAL 1

/* StringStringEntryProto */
enum {
    TN_ENTRY_KEY = 1,
    TN_ENTRY_VALUE = 2
};

enum {
    TN_VALUE_INFO_NAME = 1,
    TN_VALUE_INFO_TYPE = 2
};

enum {
    TN_TYPE_TENSOR = 1,
    TN_TYPE_SEQUENCE = 4,
    TN_TYPE_MAP = 5,
    TN_TYPE_SPARSE_TENSOR = 8,
    TN_TYPE_OPTIONAL = 9
};

/* TypeProto.Sequence and TypeProto.Optional */
enum {
    TN_CONTAINER_ELEM_TYPE = 1
};

enum {
    TN_TENSOR_TYPE_ELEM_TYPE = 1,
    TN_TENSOR_TYPE_SHAPE = 2
};

enum {
    TN_SHAPE_DIM = 1
};

enum {
    TN_DIM_VALUE = 1,
    TN_DIM_PARAM = 2
};

#endif
