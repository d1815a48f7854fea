/* The operator handle, for the files that implement its calls. */
#ifndef TN_API_HANDLE_H
#define TN_API_HANDLE_H

#include "exec/target.h"
#include "tenon/handle.h"

#include <stdatomic.h>

struct tn_handle {
    atomic_size_t references;
    tn_target target;
    tn_context *context; /* its own, on the stream that it was bound to */
    bool naive;
    size_t pitch_alignment;
};

/* Waits until the work that was queued on the handle's stream, and on these tensors', is done. */
tn_status tn_handle_wait(const tn_handle *handle, const tn_tensor_desc *descs, size_t count);

#endif
