#include "onnx/tensor.h"

#include "device/registry.h"
#include "graph/graph.h"
#include "onnx/fields.h"
#include "onnx/types.h"

#include <inttypes.h>

static const tn_schema tensor_schema = {
    "TensorProto",
    {
        [TN_TENSOR_DIMS] = TN_FIELD_INTEGER,
        [TN_TENSOR_DATA_TYPE] = TN_FIELD_INTEGER,
        [TN_TENSOR_SEGMENT] = TN_FIELD_BYTES,
        [TN_TENSOR_FLOAT_DATA] = TN_FIELD_FLOAT,
        [TN_TENSOR_INT32_DATA] = TN_FIELD_INTEGER,
        [TN_TENSOR_INT64_DATA] = TN_FIELD_INTEGER,
        [TN_TENSOR_NAME] = TN_FIELD_BYTES,
        [TN_TENSOR_RAW_DATA] = TN_FIELD_BYTES,
        [TN_TENSOR_DOUBLE_DATA] = TN_FIELD_DOUBLE,
        [TN_TENSOR_UINT64_DATA] = TN_FIELD_INTEGER,
        [TN_TENSOR_EXTERNAL_DATA] = TN_FIELD_BYTES,
        [TN_TENSOR_DATA_LOCATION] = TN_FIELD_INTEGER,
    },
};

tn_status tn_onnx_tensor_name(tn_bytes bytes, tn_region *region, const char **name) {
    tn_message message;
    TN_TRY(tn_message_open(bytes, &tensor_schema, &message));
    return tn_message_text(&message, TN_TENSOR_NAME, region, name);
}

static tn_status read_layout(const tn_message *message, tn_tensor_desc *desc) {
    if (message->counts[TN_TENSOR_SEGMENT] > 0) {
        return TN_FAIL(TN_UNSUPPORTED, "tensors in segments are not supported");
    }
    *desc = (tn_tensor_desc){.device = TN_HOST};
    int64_t type = tn_message_integer(message, TN_TENSOR_DATA_TYPE);
    TN_TRY(tn_onnx_dtype(tn_dtype_is_nibble(type) ? TN_U8 : type, &desc->dtype));
    TN_TRY(tn_onnx_check_rank(message->counts[TN_TENSOR_DIMS]));
    desc->rank = (int32_t)message->counts[TN_TENSOR_DIMS];
    tn_message_numbers(message, TN_TENSOR_DIMS, desc->shape, sizeof(int64_t));
    tn_status status = tn_desc_check_shape(desc);
    return status == TN_OK || status == TN_LIMIT_EXCEEDED ? status : TN_INVALID_MODEL;
}

static tn_status read_external(const tn_message *message, const tn_tensor_desc *desc,
                               tn_external_data *external, tn_region *scratch, tn_tensor **tensor) {
    size_t bytes = tn_desc_bytes(desc);
    tn_bytes *entries = NULL;
    uint64_t offset = 0;
    TN_TRY(tn_message_list(message, TN_TENSOR_EXTERNAL_DATA, scratch, &entries));
    TN_TRY(tn_external_data_locate(external, entries, message->counts[TN_TENSOR_EXTERNAL_DATA],
                                   bytes, scratch, &offset));
    TN_TRY(tn_tensor_create(desc, tensor));
    return tn_skeleton_read_weight(&external->model, &external->file, offset, bytes,
                                   (*tensor)->desc.data);
}

static tn_status read_raw(tn_bytes raw, const tn_tensor_desc *desc, const tn_skeleton *model,
                          tn_tensor **tensor) {
    if (raw.size != tn_desc_bytes(desc)) {
        return TN_FAIL(TN_INVALID_MODEL, "it has %zu bytes of data; expected %zu for %s", raw.size,
                       tn_desc_bytes(desc), tn_desc_format(desc).text);
    }
    TN_TRY(tn_tensor_create(desc, tensor));
    return tn_skeleton_copy(model, raw, (*tensor)->desc.data);
}

static int typed_field(tn_dtype dtype) {
    switch (dtype) {
    case TN_F32:
        return TN_TENSOR_FLOAT_DATA;
    case TN_F64:
        return TN_TENSOR_DOUBLE_DATA;
    case TN_I64:
        return TN_TENSOR_INT64_DATA;
    case TN_U32:
    case TN_U64:
        return TN_TENSOR_UINT64_DATA;
    default:
        return TN_TENSOR_INT32_DATA; /* which holds the bits of f16 and bf16 too */
    }
}

static tn_status read_typed(const tn_message *message, const tn_tensor_desc *desc,
                            tn_tensor **tensor) {
    int field = typed_field(desc->dtype);
    if (message->counts[field] != (uint64_t)tn_desc_count(desc)) {
        return TN_FAIL(TN_INVALID_MODEL, "it has %zu elements; expected %" PRId64 " for %s",
                       message->counts[field], tn_desc_count(desc), tn_desc_format(desc).text);
    }
    TN_TRY(tn_tensor_create(desc, tensor));
    tn_message_numbers(message, field, (*tensor)->desc.data, tn_dtype_size(desc->dtype));
    return TN_OK;
}

tn_status tn_onnx_read_tensor(tn_bytes bytes, tn_external_data *external, tn_region *scratch,
                              tn_tensor **tensor) {
    tn_message message;
    tn_tensor_desc desc;
    TN_TRY(tn_message_open(bytes, &tensor_schema, &message));
    TN_TRY(read_layout(&message, &desc));
    /* In every encoding, 4-bit elements come in pairs, as a vector of bytes would. */
    int64_t type = tn_message_integer(&message, TN_TENSOR_DATA_TYPE);
    tn_tensor_desc nibbles = desc;
    if (tn_dtype_is_nibble(type)) {
        nibbles.dtype = (tn_dtype)type;
        tn_desc_set_contiguous(&nibbles);
        desc = tn_desc_of_bytes(TN_HOST, NULL, tn_desc_bytes(&nibbles));
    }
    tn_tensor *made = NULL;
    tn_status status;
    if (tn_message_integer(&message, TN_TENSOR_DATA_LOCATION) == TN_LOCATION_EXTERNAL) {
        status = read_external(&message, &desc, external, scratch, &made);
    } else if (message.last[TN_TENSOR_RAW_DATA].size > 0) {
        status = read_raw(message.last[TN_TENSOR_RAW_DATA], &desc, &external->model, &made);
    } else {
        status = read_typed(&message, &desc, &made);
    }
    if (status != TN_OK) {
        tn_tensor_release(made);
        return status;
    }
    if (tn_dtype_is_nibble(type)) {
        nibbles.data = made->desc.data;
        made->desc = nibbles;
    }
    tn_normalize_bools(&made->desc);
    *tensor = made;
    return TN_OK;
}
