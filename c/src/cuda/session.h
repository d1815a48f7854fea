/* What one runner has of a GPU: a stream, the libraries' handles and its recorded graphs. */
#ifndef TN_CUDA_SESSION_H
#define TN_CUDA_SESSION_H

#include "cuda/launch.h"
#include "ops/checks.h"

typedef struct tn_cuda_session {
    tn_cuda_queue queue;
    tn_cuda_fault *fault;    /* in host memory that kernels can write */
    cublasLtHandle_t cublas; /* these two are made at their first use */
    cudnnHandle_t cudnn;
} tn_cuda_session;

static inline const tn_cuda_queue *tn_cuda_queue_of(const tn_call *call) {
    return &((const tn_cuda_session *)call->session)->queue;
}

/* An input, or null if it is omitted. */
static inline const tn_tensor_desc *tn_cuda_input(const tn_call *call, size_t index) {
    return tn_call_has_input(call, index) ? &call->inputs[index] : NULL;
}

/* A `prepare` hook: the output's axes get the order in memory that the first input's have. */
static inline tn_status tn_cuda_keep_input_order(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

/* The hooks of tn_backend. */
tn_status tn_cuda_session_open(tn_device device, void **session, void **stream);
void tn_cuda_session_close(void *session);
tn_status tn_cuda_session_enter(void *session);
tn_status tn_cuda_session_leave(void *session);
tn_status tn_cuda_replay(void *session, const tn_threads *threads, void **recording,
                         tn_status (*issue)(void *argument), void *argument);
void tn_cuda_release_recording(void *session, void *recording);

#endif
