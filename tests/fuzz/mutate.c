/* Changes one field of a protobuf message, and mends the lengths around it. Changing bytes blindly
 * seldom gets past the reader, and cannot make a small number large. */
#include "base/hash.h"
#include "libfuzzer.h"
#include "onnx/encoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The most that a field grows by, unless it is repeated. */
#define SLACK 64
#define MAX_DEPTH 24

static uint64_t state;

static uint64_t below(uint64_t bound) {
    return tn_mix_bits(++state) % bound;
}

static int64_t telling_integer(void) {
    if (below(2)) {
        return (int64_t)below(24) - 5;
    }
    static const int bits[] = {7, 8, 12, 16, 20, 24, 30, 31, 32, 40, 45, 60, 61, 62, 63};
    const uint64_t size = (UINT64_C(1) << bits[below(sizeof bits / sizeof *bits)]) - below(2);
    return (int64_t)(below(4) ? size : -size);
}

static float telling_float(void) {
    static const float floats[] = {NAN, INFINITY, -INFINITY, 3e38F, 1e-40F, 1e-9F, 0.5F};
    return below(2) ? floats[below(sizeof floats / sizeof *floats)] : (float)telling_integer();
}

typedef struct field {
    tn_bytes whole;
    int number;
    tn_wire_type type;
    tn_bytes payload; /* of a text or a message */
} field;

static bool take(tn_bytes *rest, field *taken) {
    if (rest->size < 2) {
        return false;
    }
    const uint8_t *start = rest->data;
    const int tag = start[0] < 0x80 ? start[0] : (start[0] & 0x7F) | start[1] << 7;
    *taken = (field){.number = tag >> 3, .type = (tn_wire_type)(tag & 7), .payload = {start, 0}};
    const bool whole = tn_take_field_if(rest, taken->number, &taken->payload);
    taken->whole = (tn_bytes){start, (size_t)(rest->data - start)};
    return whole;
}

static bool is_message(tn_bytes rest) {
    field ignored;
    bool whole = rest.size > 0;
    while (whole && rest.size > 0) {
        whole = take(&rest, &ignored);
    }
    return whole;
}

/* Names are the most common fields, and the least worth changing. */
static field pick(tn_bytes rest) {
    field chosen = {0};
    field next;
    for (uint64_t total = 0; take(&rest, &next);) {
        uint64_t weight = next.type == TN_WIRE_DELIMITED && next.payload.size % 4 ? 1 : 4;
        if (is_message(next.payload)) {
            weight = next.payload.size > 60 ? 16 : 8;
        }
        total += weight;
        chosen = below(total) < weight ? next : chosen;
    }
    return chosen;
}

static void append(tn_encoder *out, const uint8_t *from, const uint8_t *end) {
    memcpy(out->data + out->size, from, (size_t)(end - from));
    out->size += (size_t)(end - from);
}

/* The bytes may be a tensor's data. */
static size_t change_bytes(uint8_t *data, size_t size) {
    const int64_t integer = telling_integer();
    const float real = telling_float();
    const size_t width = size % 8 == 0 && below(3) ? 8 : 4;
    if (size == 0 || size % 4 != 0 || below(4) == 0) {
        return LLVMFuzzerMutate(data, size, size + SLACK / 4);
    }
    memcpy(data + below(size / width) * width,
           width == 8 || below(3) == 0 ? (const void *)&integer : &real, width);
    return size;
}

/* Writes a changed copy of a message, for tn_free. */
static tn_encoder change(tn_bytes message, int depth) {
    tn_encoder out = {.data = tn_allocate(2 * message.size + (size_t)MAX_DEPTH * SLACK)};
    const field chosen = pick(message);
    if (!out.data || !chosen.whole.data) {
        abort();
    }
    const uint8_t *end = chosen.whole.data + chosen.whole.size;
    const uint64_t choice = below(24);
    append(&out, message.data, choice == 0 ? end : chosen.whole.data);
    if (choice == 0) {
        append(&out, chosen.whole.data, end);
    } else if (choice == 1) {
        /* The field is left out. */
    } else if (chosen.type == TN_WIRE_FIXED32) {
        tn_encode_float(&out, chosen.number, telling_float());
    } else if (chosen.type != TN_WIRE_DELIMITED) {
        tn_encode_integer(&out, chosen.number, telling_integer());
    } else if (depth < MAX_DEPTH && is_message(chosen.payload)) {
        const tn_encoder inner = change(chosen.payload, depth + 1);
        tn_encode_bytes(&out, chosen.number, inner.data, inner.size);
        tn_free(inner.data);
    } else {
        /* The room behind the field's new place serves as scratch memory. */
        uint8_t *bytes = out.data + message.size + SLACK;
        memcpy(bytes, chosen.payload.data, chosen.payload.size);
        tn_encode_bytes(&out, chosen.number, bytes, change_bytes(bytes, chosen.payload.size));
    }
    append(&out, end, message.data + message.size);
    return out;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    state = (uint64_t)seed << 32;
    if (below(8) == 0 || !is_message((tn_bytes){data, size})) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    const tn_encoder changed = change((tn_bytes){data, size}, 0);
    if (changed.size <= max_size) {
        size = changed.size;
        memcpy(data, changed.data, size);
    }
    tn_free(changed.data);
    return size;
}
