#include "onnx/encoder.h"

#include <string.h>

static void put_bytes(tn_encoder *encoder, const void *bytes, size_t size) {
    if (encoder->data && size > 0) {
        memcpy(encoder->data + encoder->size, bytes, size);
    }
    encoder->size += size;
}

static void put_varint(tn_encoder *encoder, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        put_bytes(encoder, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_tag(tn_encoder *encoder, int field, tn_wire_type type) {
    put_varint(encoder, (uint64_t)field << 3 | type);
}

void tn_encoder_rewind(tn_encoder *encoder, void *data) {
    encoder->data = data;
    encoder->size = 0;
    encoder->length_count = 0;
}

void tn_encode_integer(tn_encoder *encoder, int field, int64_t value) {
    put_tag(encoder, field, TN_WIRE_VARINT);
    put_varint(encoder, (uint64_t)value);
}

void tn_encode_float(tn_encoder *encoder, int field, float value) {
    put_tag(encoder, field, TN_WIRE_FIXED32);
    put_bytes(encoder, &value, sizeof(value));
}

void tn_encode_bytes(tn_encoder *encoder, int field, const void *bytes, size_t size) {
    put_tag(encoder, field, TN_WIRE_DELIMITED);
    put_varint(encoder, size);
    put_bytes(encoder, bytes, size);
}

void tn_encode_text(tn_encoder *encoder, int field, const char *text) {
    tn_encode_bytes(encoder, field, text, strlen(text));
}

/* While it is being measured, a message's entry holds its start. */
size_t tn_encode_begin(tn_encoder *encoder, int field) {
    put_tag(encoder, field, TN_WIRE_DELIMITED);
    size_t message = encoder->length_count++;
    if (encoder->data) {
        put_varint(encoder, encoder->lengths[message]);
    } else if (!encoder->out_of_memory) {
        encoder->lengths =
            tn_region_grow(&encoder->region, encoder->lengths, message, sizeof(uint64_t));
        encoder->out_of_memory = !encoder->lengths;
        if (encoder->lengths) {
            encoder->lengths[message] = encoder->size;
        }
    }
    return message;
}

void tn_encode_end(tn_encoder *encoder, size_t message) {
    if (!encoder->data && !encoder->out_of_memory) {
        encoder->lengths[message] = encoder->size - encoder->lengths[message];
        put_varint(encoder, encoder->lengths[message]);
    }
}
