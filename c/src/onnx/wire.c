#include "onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#define MAX_VARINT_BYTES 10

typedef struct wire_field {
    uint64_t number;
    tn_wire_type type;
    tn_bytes payload;
} wire_field;

/* Each take_ function moves `rest` past what it reads, or returns false. */
static bool take_bytes(tn_bytes *rest, uint64_t size, tn_bytes *taken) {
    if (size > rest->size) {
        return false;
    }
    *taken = (tn_bytes){rest->data, (size_t)size};
    rest->data += size;
    rest->size -= (size_t)size;
    return true;
}

static bool take_varint(tn_bytes *rest, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < rest->size && i < MAX_VARINT_BYTES; i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) {
            rest->data += i + 1;
            rest->size -= i + 1;
            return true;
        }
    }
    return false;
}

static bool take_encoded_varint(tn_bytes *rest, tn_bytes *taken) {
    tn_bytes ahead = *rest;
    uint64_t ignored = 0;
    return take_varint(&ahead, &ignored) && take_bytes(rest, rest->size - ahead.size, taken);
}

static bool take_field(tn_bytes *rest, wire_field *field) {
    uint64_t tag = 0;
    uint64_t length = 0;
    if (!take_varint(rest, &tag) || tag >> 3 == 0) {
        return false;
    }
    field->number = tag >> 3;
    switch (tag & 7) {
    case TN_WIRE_VARINT:
        field->type = TN_WIRE_VARINT;
        return take_encoded_varint(rest, &field->payload);
    case TN_WIRE_FIXED64:
        field->type = TN_WIRE_FIXED64;
        return take_bytes(rest, sizeof(double), &field->payload);
    case TN_WIRE_FIXED32:
        field->type = TN_WIRE_FIXED32;
        return take_bytes(rest, sizeof(float), &field->payload);
    case TN_WIRE_DELIMITED:
        field->type = TN_WIRE_DELIMITED;
        return take_varint(rest, &length) && take_bytes(rest, length, &field->payload);
    default:
        return false;
    }
}

bool tn_take_field_if(tn_bytes *rest, int number, tn_bytes *payload) {
    wire_field field;
    bool taken = take_field(rest, &field);
    if (taken && field.number == (uint64_t)number && field.type == TN_WIRE_DELIMITED) {
        *payload = field.payload;
    }
    return taken;
}

static bool take_payload(tn_bytes *rest, int number, tn_bytes *payload) {
    wire_field field;
    while (take_field(rest, &field)) {
        if (field.number == (uint64_t)number) {
            *payload = field.payload;
            return true;
        }
    }
    return false;
}

/* A number's payload is the same as that of a packed list of one, so both are counted alike. */
static bool count_items(const wire_field *field, tn_field_kind kind, size_t *count,
                        tn_bytes *last) {
    bool delimited = field->type == TN_WIRE_DELIMITED;
    tn_bytes rest = field->payload;
    if (kind == TN_FIELD_BYTES) {
        ++*count;
        *last = rest;
        return delimited;
    }
    if (kind == TN_FIELD_INTEGER) {
        while (take_encoded_varint(&rest, last)) {
            ++*count;
        }
        return rest.size == 0 && (delimited || field->type == TN_WIRE_VARINT);
    }
    size_t width = kind == TN_FIELD_FLOAT ? sizeof(float) : sizeof(double);
    tn_wire_type single = kind == TN_FIELD_FLOAT ? TN_WIRE_FIXED32 : TN_WIRE_FIXED64;
    if (rest.size >= width) {
        *count += rest.size / width;
        *last = (tn_bytes){rest.data + rest.size - width, width};
    }
    return rest.size % width == 0 && (delimited || field->type == single);
}

tn_status tn_message_open(tn_bytes bytes, const tn_schema *schema, tn_message *message) {
    *message = (tn_message){.schema = schema, .bytes = bytes};
    for (tn_bytes rest = bytes; rest.size > 0;) {
        size_t offset = bytes.size - rest.size;
        wire_field field;
        if (!take_field(&rest, &field)) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "the file is truncated, damaged or not ONNX: the field at byte %zu of a "
                           "%zu-byte %s is incomplete or malformed",
                           offset, bytes.size, schema->name);
        }
        uint64_t number = field.number;
        if (number < TN_FIELD_LIMIT && schema->kinds[number] != TN_FIELD_SKIPPED &&
            !count_items(&field, schema->kinds[number], &message->counts[number],
                         &message->last[number])) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "the file is damaged or not ONNX: field %" PRIu64
                           " of a %s has the wrong encoding",
                           number, schema->name);
        }
    }
    return TN_OK;
}

int64_t tn_message_integer(const tn_message *message, int field) {
    tn_bytes encoded = message->last[field];
    uint64_t value = 0;
    return take_varint(&encoded, &value) ? (int64_t)value : 0;
}

float tn_message_float(const tn_message *message, int field) {
    float value = 0;
    if (message->counts[field] > 0) {
        memcpy(&value, message->last[field].data, sizeof(value));
    }
    return value;
}

static tn_status copy_text(const tn_message *message, tn_bytes bytes, tn_region *region,
                           const char **text) {
    if (bytes.size > 0 && memchr(bytes.data, 0, bytes.size)) {
        return TN_FAIL(TN_INVALID_MODEL, "a text in a %s contains a zero byte",
                       message->schema->name);
    }
    *text = bytes.size > 0 ? tn_region_text(region, (const char *)bytes.data, bytes.size) : "";
    return *text ? TN_OK : TN_OUT_OF_MEMORY;
}

tn_status tn_message_text(const tn_message *message, int field, tn_region *region,
                          const char **text) {
    return copy_text(message, message->last[field], region, text);
}

void tn_message_numbers(const tn_message *message, int field, void *items, size_t item_size) {
    bool varints = message->schema->kinds[field] == TN_FIELD_INTEGER;
    uint8_t *next = items;
    tn_bytes rest = message->bytes;
    tn_bytes payload;
    while (message->counts[field] > 0 && take_payload(&rest, field, &payload)) {
        if (!varints) {
            memcpy(next, payload.data, payload.size);
            next += payload.size;
            continue;
        }
        for (uint64_t value = 0; take_varint(&payload, &value); next += item_size) {
            memcpy(next, &value, item_size);
        }
    }
}

tn_status tn_message_list(const tn_message *message, int field, tn_region *region,
                          tn_bytes **items) {
    *items = tn_region_allocate(region, message->counts[field], sizeof(tn_bytes));
    if (!*items) {
        return TN_OUT_OF_MEMORY;
    }
    tn_bytes rest = message->bytes;
    for (size_t i = 0; i < message->counts[field]; i++) {
        take_payload(&rest, field, &(*items)[i]);
    }
    return TN_OK;
}

tn_status tn_message_texts(const tn_message *message, int field, tn_region *region,
                           const char ***texts) {
    *texts = tn_region_allocate(region, message->counts[field], sizeof(char *));
    if (!*texts) {
        return TN_OUT_OF_MEMORY;
    }
    tn_bytes rest = message->bytes;
    tn_bytes payload;
    for (size_t i = 0; i < message->counts[field] && take_payload(&rest, field, &payload); i++) {
        TN_TRY(copy_text(message, payload, region, &(*texts)[i]));
    }
    return TN_OK;
}
