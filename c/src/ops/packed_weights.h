/* An input that an algorithm reads in a packed form: packed once if it is a weight, and otherwise
 * into the workspace on every run. */
#ifndef TN_OPS_PACKED_WEIGHTS_H
#define TN_OPS_PACKED_WEIGHTS_H

#include "graph/constant.h"

typedef struct tn_packed_input {
    /* Its argument is the tn_call, whose input has data and the strides that it had in `prepare`.
     */
    void (*fill)(void *destination, const void *call);
    const float *weights; /* null if it is packed on every run */
    size_t workspace_offset;
} tn_packed_input;

typedef struct tn_packed_form {
    const char *format;
    int64_t variant; /* whatever else, beside the input's shape, decides the form */
    int64_t floats;
    void (*fill)(void *destination, const void *call);
} tn_packed_form;

/* Adds room for that many floats to the call's workspace, and gives its offset in bytes. */
size_t tn_reserve_floats(tn_call *call, int64_t floats);

static inline float *tn_workspace_floats(const tn_call *call, size_t offset) {
    return (float *)((char *)call->workspace + offset);
}

/* For `prepare`, and for `pack` if the input is a weight. */
tn_status tn_packed_input_prepare(tn_call *call, size_t input, const tn_packed_form *form,
                                  tn_packed_input *packed);

/* For `run`. */
const float *tn_packed_input_get(const tn_call *call, const tn_packed_input *packed);

#endif
