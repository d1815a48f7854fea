#include "onnx/other_formats.h"

#include <string.h>

typedef struct signature {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *description;
} signature;

#define SIGNATURE(offset, bytes, description) {offset, bytes, sizeof(bytes) - 1, description}

/* No ONNX writer begins a file in any of these ways. */
static const signature signatures[] = {
    SIGNATURE(0, "version https://git-lfs",
              "a Git LFS pointer; fetch the file with `git lfs pull`"),
    SIGNATURE(0, "PK\3\4", "a zip archive, perhaps a PyTorch checkpoint; unpack or export it"),
    SIGNATURE(3, "\0\0\0\0\0{", "a safetensors file, which has no graph; export the model"),
    SIGNATURE(0, "\x80\2", "a Python pickle, perhaps a PyTorch checkpoint; export the model"),
    SIGNATURE(0, "\x80\4", "a Python pickle; export the model"),
    SIGNATURE(0, "GGUF", "a GGUF file"),
    SIGNATURE(1, "\0\0\0ORTM", "in ONNX Runtime's own format; use the file that it was made from"),
    SIGNATURE(1, "\0\0\0TFL3", "a TensorFlow Lite model"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy array"),
    SIGNATURE(0, "\x1f\x8b", "compressed with gzip; decompress it"),
};

static bool matches(tn_bytes start, const signature *known) {
    return start.size >= known->offset + known->size &&
           memcmp(start.data + known->offset, known->bytes, known->size) == 0;
}

/* The first byte that is neither white space nor part of a byte order mark; or zero. */
static uint8_t first_character(tn_bytes start) {
    static const char skipped[] = " \t\r\n\xef\xbb\xbf";
    for (size_t i = 0; i < start.size && i < TN_SIGNATURE_BYTES; i++) {
        if (!memchr(skipped, start.data[i], sizeof(skipped) - 1)) {
            return start.data[i];
        }
    }
    return 0;
}

static const char *describe(tn_bytes start) {
    if (start.size == 0) {
        return "empty";
    }
    for (size_t i = 0; i < sizeof(signatures) / sizeof(signatures[0]); i++) {
        if (matches(start, &signatures[i])) {
            return signatures[i].description;
        }
    }
    switch (first_character(start)) {
    case '<':
        return "an HTML page; download the file itself, not the page about it";
    case '{':
        return "JSON text";
    default:
        return NULL;
    }
}

tn_status tn_refuse_other_formats(tn_bytes start) {
    const char *description = describe(start);
    return description ? TN_FAIL(TN_INVALID_MODEL, "the file is not ONNX: it is %s", description)
                       : TN_OK;
}
