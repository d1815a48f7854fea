#include "onnx/types.h"

#include "onnx/fields.h"

#include <inttypes.h>

static const tn_schema opset_schema = {
    "OperatorSetIdProto",
    {[TN_OPSET_DOMAIN] = TN_FIELD_BYTES, [TN_OPSET_VERSION] = TN_FIELD_INTEGER},
};

static const tn_schema value_info_schema = {
    "ValueInfoProto",
    {[TN_VALUE_INFO_NAME] = TN_FIELD_BYTES, [TN_VALUE_INFO_TYPE] = TN_FIELD_BYTES},
};

static const tn_schema type_schema = {
    "TypeProto",
    {
        [TN_TYPE_TENSOR] = TN_FIELD_BYTES,
        [TN_TYPE_SEQUENCE] = TN_FIELD_BYTES,
        [TN_TYPE_MAP] = TN_FIELD_BYTES,
        [TN_TYPE_SPARSE_TENSOR] = TN_FIELD_BYTES,
        [TN_TYPE_OPTIONAL] = TN_FIELD_BYTES,
    },
};

static const tn_schema tensor_type_schema = {
    "TypeProto.Tensor",
    {[TN_TENSOR_TYPE_ELEM_TYPE] = TN_FIELD_INTEGER, [TN_TENSOR_TYPE_SHAPE] = TN_FIELD_BYTES},
};

static const tn_schema sequence_type_schema = {"TypeProto.Sequence",
                                               {[TN_CONTAINER_ELEM_TYPE] = TN_FIELD_BYTES}};

static const tn_schema shape_schema = {"TensorShapeProto", {[TN_SHAPE_DIM] = TN_FIELD_BYTES}};

static const tn_schema dim_schema = {
    "TensorShapeProto.Dimension",
    {[TN_DIM_VALUE] = TN_FIELD_INTEGER, [TN_DIM_PARAM] = TN_FIELD_BYTES},
};

tn_status tn_onnx_read_opsets(const tn_message *message, int field, tn_region *region,
                              tn_opset **opsets) {
    tn_bytes *messages = NULL;
    TN_TRY(tn_message_list(message, field, region, &messages));
    *opsets = tn_region_allocate(region, message->counts[field], sizeof(tn_opset));
    if (!*opsets) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < message->counts[field]; i++) {
        tn_message opset;
        TN_TRY(tn_message_open(messages[i], &opset_schema, &opset));
        TN_TRY(tn_message_text(&opset, TN_OPSET_DOMAIN, region, &(*opsets)[i].domain));
        (*opsets)[i].version = tn_message_integer(&opset, TN_OPSET_VERSION);
    }
    return TN_OK;
}

tn_status tn_onnx_dtype(int64_t number, tn_dtype *dtype) {
    static const char *const others[] = {[8] = "string",
                                         [14] = "complex64",
                                         [15] = "complex128",
                                         [17] = "float8e4m3fn",
                                         [18] = "float8e4m3fnuz",
                                         [19] = "float8e5m2",
                                         [20] = "float8e5m2fnuz",
                                         [21] = "uint4",
                                         [22] = "int4",
                                         [23] = "float4e2m1",
                                         [24] = "float8e8m0",
                                         [25] = "uint2",
                                         [26] = "int2"};
    if (number <= 0) {
        return TN_FAIL(TN_INVALID_MODEL, "it has no element type");
    }
    if (number >= (int64_t)(sizeof(others) / sizeof(others[0]))) {
        return TN_FAIL(TN_UNSUPPORTED, "the element type %" PRId64 " is unknown", number);
    }
    if (others[number]) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "the element type %s is not supported; expected bool, an integer of 8 to 64 "
                       "bits, f16, bf16, f32 or f64",
                       others[number]);
    }
    *dtype = (tn_dtype)number;
    return TN_OK;
}

tn_status tn_onnx_check_rank(size_t rank) {
    if (rank > TN_MAX_RANK) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "it has rank %zu; the limit is %d", rank, TN_MAX_RANK);
    }
    return TN_OK;
}

tn_status tn_onnx_open_value_info(tn_bytes bytes, tn_region *region, const char **name,
                                  tn_bytes *type) {
    tn_message message;
    TN_TRY(tn_message_open(bytes, &value_info_schema, &message));
    *type = message.last[TN_VALUE_INFO_TYPE];
    return tn_message_text(&message, TN_VALUE_INFO_NAME, region, name);
}

static tn_status read_dim(tn_bytes bytes, tn_region *region, tn_dim *dim) {
    tn_message message;
    TN_TRY(tn_message_open(bytes, &dim_schema, &message));
    /* Some exporters write -1 for a size that they don't know. */
    int64_t size = tn_message_integer(&message, TN_DIM_VALUE);
    bool known = message.counts[TN_DIM_VALUE] > 0 && size >= 0;
    *dim = (tn_dim){known ? size : TN_UNKNOWN, NULL};
    if (known || message.last[TN_DIM_PARAM].size == 0) {
        return TN_OK;
    }
    return tn_message_text(&message, TN_DIM_PARAM, region, &dim->name);
}

static tn_status read_shape(tn_bytes bytes, tn_region *region, tn_value_info *info) {
    tn_message shape;
    TN_TRY(tn_message_open(bytes, &shape_schema, &shape));
    TN_TRY(tn_onnx_check_rank(shape.counts[TN_SHAPE_DIM]));
    tn_bytes *dims = NULL;
    TN_TRY(tn_message_list(&shape, TN_SHAPE_DIM, region, &dims));
    info->rank = (int32_t)shape.counts[TN_SHAPE_DIM];
    for (int axis = 0; axis < info->rank; axis++) {
        TN_TRY(read_dim(dims[axis], region, &info->dims[axis]));
    }
    return TN_OK;
}

static tn_status require_tensor(const tn_message *type) {
    static const char *const kinds[TN_FIELD_LIMIT] = {
        [TN_TYPE_SEQUENCE] = "a sequence",
        [TN_TYPE_MAP] = "a map",
        [TN_TYPE_SPARSE_TENSOR] = "a sparse tensor",
        [TN_TYPE_OPTIONAL] = "an optional",
    };
    for (int field = 0; field < TN_FIELD_LIMIT; field++) {
        if (kinds[field] && type->counts[field] > 0) {
            return TN_FAIL(TN_UNSUPPORTED,
                           "it is %s, which is not supported here; expected a tensor",
                           kinds[field]);
        }
    }
    return TN_OK;
}

tn_status tn_onnx_read_type(tn_bytes bytes, tn_region *region, tn_value_info *info) {
    tn_message type;
    TN_TRY(tn_message_open(bytes, &type_schema, &type));
    TN_TRY(require_tensor(&type));
    tn_message tensor;
    TN_TRY(tn_message_open(type.last[TN_TYPE_TENSOR], &tensor_type_schema, &tensor));
    TN_TRY(tn_onnx_dtype(tn_message_integer(&tensor, TN_TENSOR_TYPE_ELEM_TYPE), &info->dtype));
    info->rank = TN_UNKNOWN;
    if (tensor.counts[TN_TENSOR_TYPE_SHAPE] == 0) {
        return TN_OK;
    }
    return read_shape(tensor.last[TN_TENSOR_TYPE_SHAPE], region, info);
}

tn_status tn_onnx_read_optional_type(tn_bytes bytes, tn_region *region, tn_container *container) {
    tn_message type;
    TN_TRY(tn_message_open(bytes, &type_schema, &type));
    *container = TN_OPTIONAL;
    if (type.counts[TN_TYPE_SEQUENCE] > 0) {
        tn_message sequence;
        TN_TRY(tn_message_open(type.last[TN_TYPE_SEQUENCE], &sequence_type_schema, &sequence));
        bytes = sequence.last[TN_CONTAINER_ELEM_TYPE];
        *container |= TN_SEQUENCE;
    }
    tn_value_info element = {0};
    TN_TRY(tn_onnx_read_type(bytes, region, &element));
    *container |= element.dtype;
    return TN_OK;
}
