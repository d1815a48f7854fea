/* cuDNN's graph interface, for graphs of one operation. */
#ifndef TN_CUDA_CUDNN_H
#define TN_CUDA_CUDNN_H

#include "cuda/session.h"
#include "kernels/window.h"

enum {
    TN_CUDNN_TENSORS = 3,
    TN_CUDNN_DESCRIPTORS = 48
};

/* A zeroed plan is empty. Its functions do nothing once one has failed, so that only the last
 * needs a check. */
typedef struct tn_cudnn_plan {
    cudnnBackendDescriptor_t descriptors[TN_CUDNN_DESCRIPTORS]; /* all that it owns */
    int descriptor_count;
    int tensor_count;
    cudnnStatus_t status;
    cudnnBackendDescriptor_t execution; /* null if no engine can do the work */
    size_t workspace_size;
} tn_cudnn_plan;

typedef struct tn_cudnn_attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} tn_cudnn_attribute;

/* A finished descriptor. The attributes end with one whose count is 0. */
cudnnBackendDescriptor_t tn_cudnn_describe(tn_cudnn_plan *plan, cudnnBackendDescriptorType_t type,
                                           const tn_cudnn_attribute *attributes);

/* The plan's next tensor: a channels-last one of rank 3 to 5. */
cudnnBackendDescriptor_t tn_cudnn_tensor(tn_cudnn_plan *plan, const tn_tensor_desc *desc);

/* For tensors of this rank. Without `flip` it is a cross-correlation. */
cudnnBackendDescriptor_t tn_cudnn_convolution(tn_cudnn_plan *plan, const tn_window *window,
                                              int rank, bool flip);

/* Takes the first engine that cuDNN proposes and that has no numerical note but those whose bits
 * are set in `allowed_notes`. That there is none is no failure. */
tn_status tn_cudnn_finish(tn_cuda_session *session, tn_cudnn_plan *plan,
                          cudnnBackendDescriptor_t operation, unsigned allowed_notes);

/* Whether there is an engine, and the data, one pointer per tensor, is aligned as it needs. */
bool tn_cudnn_can_run(const tn_cudnn_plan *plan, void *const *data);

tn_status tn_cudnn_run(const tn_cuda_session *session, const tn_cudnn_plan *plan, void *const *data,
                       void *workspace);

/* A `release` hook. */
void tn_cudnn_release(void *plan, void *session);

#endif
