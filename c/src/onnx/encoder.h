/* Writing protobuf's wire format. A message is given twice: to measure it, and then to store it. */
#ifndef TN_ONNX_ENCODER_H
#define TN_ONNX_ENCODER_H

#include "onnx/wire.h"

/* It starts zeroed, which measures. */
typedef struct tn_encoder {
    uint8_t *data;
    uint64_t size;
    tn_region region;
    uint64_t *lengths; /* of the nested messages, in the order in which they begin */
    size_t length_count;
    bool out_of_memory; /* the error is set, and the size means nothing */
} tn_encoder;

/* After measuring: starts again, to store the same fields in encoder->size bytes at `data`, or
 * with null to measure anew. */
void tn_encoder_rewind(tn_encoder *encoder, void *data);

void tn_encode_integer(tn_encoder *encoder, int field, int64_t value);
void tn_encode_float(tn_encoder *encoder, int field, float value);
void tn_encode_bytes(tn_encoder *encoder, int field, const void *bytes, size_t size);
void tn_encode_text(tn_encoder *encoder, int field, const char *text);

/* These enclose the fields of a nested message. The first gives the argument of the second. */
size_t tn_encode_begin(tn_encoder *encoder, int field);
void tn_encode_end(tn_encoder *encoder, size_t message);

#endif
