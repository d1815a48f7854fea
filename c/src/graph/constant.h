/* A weight, and the other forms that have been made of it. */
#ifndef TN_GRAPH_CONSTANT_H
#define TN_GRAPH_CONSTANT_H

#include "base/system.h"
#include "graph/op.h"

struct tn_constant {
    tn_tensor_desc desc; /* contiguous, on the host; its data is null once it has been dropped */
    tn_tensor *tensor;   /* owns the data */
    tn_mutex lock;
    struct tn_packed *packed;
};

/* Names one form of a weight. The first three fields are its identity. */
typedef struct tn_packing {
    const char *format; /* a static string */
    tn_device device;
    int64_t key[TN_MAX_RANK];
    size_t bytes;
    /* Writes the form to host memory. It may not pack the same constant again. */
    void (*fill)(void *destination, const void *argument);
    const void *argument;
} tn_packing;

/* Takes over the reference to `tensor`. */
void tn_constant_init(tn_constant *constant, tn_tensor *tensor);
void tn_constant_destroy(tn_constant *constant);

/* Frees the original data. Packed forms stay. */
void tn_constant_drop_original(tn_constant *constant);

/* Gives that form, on its device, making it first if nobody has. Any thread may call it. The form
 * lives as long as the constant. */
tn_status tn_constant_pack(tn_constant *constant, const tn_packing *packing, const void **data);

/* That form if it has been made, or null. */
const void *tn_constant_find(tn_constant *constant, const tn_packing *packing);

/* The original, if it is still there, and all packed forms. */
size_t tn_constant_bytes(tn_constant *constant);

/* A contiguous copy on `device`, finished, so that any stream may read it. */
tn_status tn_upload(const tn_tensor_desc *source, tn_device device, tn_tensor **tensor);

#endif
