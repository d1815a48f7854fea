/* Reading protobuf's wire format, with no copies and never past the given bytes. */
#ifndef TN_ONNX_WIRE_H
#define TN_ONNX_WIRE_H

#include "base/memory.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ONNX files are little-endian, and their numbers are copied as they are"
#endif

/* Fields from this number on are skipped. */
#define TN_FIELD_LIMIT 26

/* Protobuf's own limit. */
#define TN_MAX_MESSAGE_BYTES ((size_t)INT32_MAX)

typedef struct tn_bytes {
    const uint8_t *data;
    size_t size;
} tn_bytes;

typedef enum tn_wire_type {
    TN_WIRE_VARINT = 0,
    TN_WIRE_FIXED64 = 1,
    TN_WIRE_DELIMITED = 2,
    TN_WIRE_FIXED32 = 5
} tn_wire_type;

/* Each may repeat, and numbers may be packed. */
typedef enum tn_field_kind {
    TN_FIELD_SKIPPED,
    TN_FIELD_INTEGER,
    TN_FIELD_FLOAT,
    TN_FIELD_DOUBLE,
    TN_FIELD_BYTES /* a text or a message */
} tn_field_kind;

typedef struct tn_schema {
    const char *name;
    tn_field_kind kinds[TN_FIELD_LIMIT]; /* by field number */
} tn_schema;

/* A message whose own fields are known to be well formed. */
typedef struct tn_message {
    const tn_schema *schema;
    tn_bytes bytes;
    size_t counts[TN_FIELD_LIMIT]; /* of items, by field number */
    tn_bytes last[TN_FIELD_LIMIT]; /* the last item as it is encoded, or nothing */
} tn_message;

/* A field's tag and its length or number take no more than this. */
#define TN_MAX_FIELD_HEAD_BYTES 20

/* Takes the next field from `rest`, reading only its head; false if that is malformed. Sets
 * `payload` if it is a text or a message with this number. */
bool tn_take_field_if(tn_bytes *rest, int number, tn_bytes *payload);

tn_status tn_message_open(tn_bytes bytes, const tn_schema *schema, tn_message *message);

/* A field that does not repeat. If it is absent, these give zero or "". */
int64_t tn_message_integer(const tn_message *message, int field);
float tn_message_float(const tn_message *message, int field);
tn_status tn_message_text(const tn_message *message, int field, tn_region *region,
                          const char **text);

/* Stores a field's counts[field] numbers. Integers are cut down to `item_size` bytes. */
void tn_message_numbers(const tn_message *message, int field, void *items, size_t item_size);

/* Give a field's counts[field] messages or texts. */
tn_status tn_message_list(const tn_message *message, int field, tn_region *region,
                          tn_bytes **items);
tn_status tn_message_texts(const tn_message *message, int field, tn_region *region,
                           const char ***texts);

#endif
