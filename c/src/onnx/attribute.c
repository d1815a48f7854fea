#include "onnx/attribute.h"

#include "onnx/fields.h"
#include "onnx/outline.h"
#include "onnx/tensor.h"
#include "onnx/types.h"

#include <inttypes.h>

/* Null, with the error set, if there is no memory. */
static void *read_numbers(const tn_message *message, int field, size_t item_size,
                          tn_region *scratch, size_t *count) {
    *count = message->counts[field];
    void *items = tn_region_allocate(scratch, *count, item_size);
    if (items) {
        tn_message_numbers(message, field, items, item_size);
    }
    return items;
}

static tn_status read_type(const tn_message *message, tn_region *scratch, tn_attribute *attribute) {
    tn_container container = 0;
    TN_TRY(tn_onnx_read_optional_type(message->last[TN_ATTR_TP], scratch, &container));
    attribute->type = TN_ATTRIBUTE_INT;
    attribute->value.i = container;
    return TN_OK;
}

tn_status tn_onnx_read_attribute(tn_bytes bytes, tn_external_data *external, tn_region *scratch,
                                 tn_attribute *attribute, tn_tensor **tensor) {
    tn_message message;
    TN_TRY(tn_message_open(bytes, &tn_attribute_schema, &message));
    int64_t type = tn_message_integer(&message, TN_ATTR_TYPE);
    if (type == TN_ATTRIBUTE_TYPE_PROTO) {
        return read_type(&message, scratch, attribute);
    }
    if (type < TN_ATTRIBUTE_FLOAT || type > TN_ATTRIBUTE_STRINGS) {
        return TN_FAIL(type > 0 ? TN_UNSUPPORTED : TN_INVALID_MODEL,
                       "its type is %" PRId64 "; expected a dense tensor, a graph, a type, or one "
                       "or more floats, ints or strings",
                       type);
    }
    attribute->type = (tn_attribute_type)type;
    const char **strings = NULL;
    switch (attribute->type) {
    case TN_ATTRIBUTE_FLOAT:
        attribute->value.f = tn_message_float(&message, TN_ATTR_F);
        break;
    case TN_ATTRIBUTE_INT:
        attribute->value.i = tn_message_integer(&message, TN_ATTR_I);
        break;
    case TN_ATTRIBUTE_STRING:
        return tn_message_text(&message, TN_ATTR_S, scratch, &attribute->value.s);
    case TN_ATTRIBUTE_TENSOR:
        TN_TRY(tn_onnx_read_tensor(message.last[TN_ATTR_T], external, scratch, tensor));
        attribute->value.tensor = &(*tensor)->desc;
        break;
    case TN_ATTRIBUTE_GRAPH:
        break;
    case TN_ATTRIBUTE_FLOATS:
        attribute->value.floats =
            read_numbers(&message, TN_ATTR_FLOATS, sizeof(float), scratch, &attribute->count);
        return attribute->value.floats ? TN_OK : TN_OUT_OF_MEMORY;
    case TN_ATTRIBUTE_INTS:
        attribute->value.ints =
            read_numbers(&message, TN_ATTR_INTS, sizeof(int64_t), scratch, &attribute->count);
        return attribute->value.ints ? TN_OK : TN_OUT_OF_MEMORY;
    case TN_ATTRIBUTE_STRINGS:
        TN_TRY(tn_message_texts(&message, TN_ATTR_STRINGS, scratch, &strings));
        attribute->value.strings = strings;
        attribute->count = message.counts[TN_ATTR_STRINGS];
        break;
    }
    return TN_OK;
}
