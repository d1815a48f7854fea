/* An input that an algorithm reads in a packed form: packed once if it is a weight, and otherwise
 * into the workspace on every run. */
#ifndef TN_OPS_PACKED_WEIGHTS_H
#define TN_OPS_PACKED_WEIGHTS_H

#include "graph/constant.h"
#include "kernels/product.h"

typedef struct tn_packed_input {
    /* Its argument is the tn_call, whose input has data and the strides that it had in `prepare`.
     */
    void (*fill)(void *destination, const void *call);
    const float *weights; /* null if it is packed on every run */
    size_t workspace_offset;
    bool quantized;
    bool is_finite;        /* found out only for a weight that may skip zeros */
    size_t scratch_offset; /* SIZE_MAX for none */
} tn_packed_input;

typedef struct tn_packed_form {
    const char *format;
    int64_t variant; /* whatever else, beside the input's shape, decides the form */
    int64_t floats;
    void (*fill)(void *destination, const void *call);
    /* If the form is packed matrices of this size, `fast` precision may quantize a weight. */
    int64_t rows;
    int64_t columns;
} tn_packed_form;

/* Adds that much room to the call's workspace, and gives its offset in bytes. */
size_t tn_reserve_bytes(tn_call *call, size_t bytes);

static inline size_t tn_reserve_floats(tn_call *call, int64_t floats) {
    return tn_reserve_bytes(call, (size_t)floats * sizeof(float));
}

static inline float *tn_workspace_floats(const tn_call *call, size_t offset) {
    return (float *)((char *)call->workspace + offset);
}

/* For `prepare`, and for `pack` if the input is a weight. */
tn_status tn_packed_input_prepare(tn_call *call, size_t input, const tn_packed_form *form,
                                  tn_packed_input *packed);

/* For `prepare`, last: adapts a product that was set up for the float32 form to the one at hand. */
void tn_packed_input_adapt(tn_call *call, tn_packed_input *packed, tn_product *product);

/* For `run`: gives such a product its right side and its scratch memory. */
void tn_packed_input_bind(const tn_call *call, const tn_packed_input *packed, tn_product *product);

/* For `run`. */
const float *tn_packed_input_get(const tn_call *call, const tn_packed_input *packed);

#endif
