#include "cuda/cudnn.h"

enum {
    ENGINES_PER_MODE = 32,
    MOST_WORKSPACE = 1 << 30,
    WORKSPACE_ALIGNMENT = 256
};

static tn_status check(cudnnStatus_t result) {
    if (result == CUDNN_STATUS_SUCCESS) {
        return TN_OK;
    }
    bool no_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                     result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return TN_FAIL(no_memory ? TN_OUT_OF_MEMORY : TN_DEVICE_ERROR, "cuDNN failed: %s",
                   tn_cuda.cudnnGetErrorString(result));
}

static bool is_refusal(cudnnStatus_t result) {
    return CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_NOT_SUPPORTED;
}

/* An unfinished descriptor, which the library can fill. */
static cudnnBackendDescriptor_t create(tn_cudnn_plan *plan, cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = NULL;
    if (plan->status == CUDNN_STATUS_SUCCESS) {
        plan->status = plan->descriptor_count < TN_CUDNN_DESCRIPTORS
                           ? tn_cuda.cudnnBackendCreateDescriptor(type, &made)
                           : CUDNN_STATUS_INTERNAL_ERROR;
    }
    if (plan->status == CUDNN_STATUS_SUCCESS) {
        plan->descriptors[plan->descriptor_count++] = made;
    }
    return made;
}

/* Destroys the descriptors from number `count` on. */
static void keep_first(tn_cudnn_plan *plan, int count) {
    while (plan->descriptor_count > count) {
        (void)tn_cuda.cudnnBackendDestroyDescriptor(plan->descriptors[--plan->descriptor_count]);
    }
}

static int64_t read_attribute(tn_cudnn_plan *plan, cudnnBackendDescriptor_t descriptor,
                              cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                              int64_t capacity, void *values) {
    int64_t count = 0;
    if (plan->status == CUDNN_STATUS_SUCCESS) {
        plan->status =
            tn_cuda.cudnnBackendGetAttribute(descriptor, name, type, capacity, &count, values);
    }
    return plan->status == CUDNN_STATUS_SUCCESS ? tn_min(count, capacity) : 0;
}

cudnnBackendDescriptor_t tn_cudnn_describe(tn_cudnn_plan *plan, cudnnBackendDescriptorType_t type,
                                           const tn_cudnn_attribute *attributes) {
    cudnnBackendDescriptor_t made = create(plan, type);
    for (; attributes->count > 0 && plan->status == CUDNN_STATUS_SUCCESS; attributes++) {
        plan->status = tn_cuda.cudnnBackendSetAttribute(made, attributes->name, attributes->type,
                                                        attributes->count, attributes->values);
    }
    if (plan->status == CUDNN_STATUS_SUCCESS) {
        plan->status = tn_cuda.cudnnBackendFinalize(made);
    }
    return made;
}

/* cuDNN has no 1-D convolution, so rank 3 gets a height of 1. */
cudnnBackendDescriptor_t tn_cudnn_tensor(tn_cudnn_plan *plan, const tn_tensor_desc *desc) {
    static const cudnnDataType_t types[] = {
        [TN_F16] = CUDNN_DATA_HALF, [TN_BF16] = CUDNN_DATA_BFLOAT16, [TN_F32] = CUDNN_DATA_FLOAT};
    tn_tensor_desc shaped = *desc;
    if (shaped.rank == 3) {
        shaped.rank = 4;
        shaped.shape[3] = shaped.shape[2];
        shaped.shape[2] = 1;
    }
    /* It tells a layout by its strides, those of axes of size one included. */
    int64_t stride = shaped.shape[1];
    shaped.strides[1] = 1;
    for (int axis = shaped.rank - 1; axis >= 2; axis--) {
        shaped.strides[axis] = stride;
        stride *= shaped.shape[axis];
    }
    shaped.strides[0] = stride;
    return tn_cudnn_describe(
        plan, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &types[desc->dtype]},
            {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shaped.rank, shaped.shape},
            {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, shaped.rank, shaped.strides},
            {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &(int64_t){++plan->tensor_count}},
            {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1,
             &(int64_t){TN_CUDA_VECTOR_BYTES}},
            {0}});
}

cudnnBackendDescriptor_t tn_cudnn_convolution(tn_cudnn_plan *plan, const tn_window *window,
                                              int rank, bool flip) {
    int64_t axes = tn_max(rank - 2, 2);
    int64_t first = TN_WINDOW_RANK - axes;
    return tn_cudnn_describe(
        plan, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
             &(cudnnDataType_t){CUDNN_DATA_FLOAT}},
            {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
             &(cudnnConvolutionMode_t){flip ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION}},
            {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes},
            {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, axes,
             window->pads_begin + first},
            {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, axes,
             window->pads_end + first},
            {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, axes, window->dilations + first},
            {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, axes,
             window->strides + first},
            {0}});
}

static bool is_acceptable(tn_cudnn_plan *plan, cudnnBackendDescriptor_t configuration,
                          unsigned allowed_notes) {
    cudnnBackendDescriptor_t engine = create(plan, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    read_attribute(plan, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   1, (void *)&engine);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count =
        read_attribute(plan, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                       CUDNN_NUMERICAL_NOTE_TYPE_COUNT, notes);
    bool acceptable = true;
    for (int64_t i = 0; i < count; i++) {
        acceptable &=
            notes[i] == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
            (notes[i] < CUDNN_NUMERICAL_NOTE_TYPE_COUNT && (allowed_notes >> notes[i] & 1));
    }
    return acceptable;
}

static void try_engine(const tn_cuda_session *session, tn_cudnn_plan *plan,
                       cudnnBackendDescriptor_t configuration) {
    cudnnBackendDescriptor_t execution = tn_cudnn_describe(
        plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, (const void *)&session->cudnn},
            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             (const void *)&configuration},
            {0}});
    int64_t bytes = 0;
    if (read_attribute(plan, execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                       1, &bytes) &&
        bytes <= MOST_WORKSPACE) {
        plan->execution = execution;
        plan->workspace_size = bytes ? (size_t)bytes + WORKSPACE_ALIGNMENT : 0;
    }
}

/* Drops what a fruitless attempt made, and forgets its failure if that was only a refusal. */
static void abandon(tn_cudnn_plan *plan, int descriptor_count) {
    if (!plan->execution) {
        keep_first(plan, descriptor_count);
        plan->status = is_refusal(plan->status) ? CUDNN_STATUS_SUCCESS : plan->status;
    }
}

static void try_heuristic(const tn_cuda_session *session, tn_cudnn_plan *plan,
                          cudnnBackendDescriptor_t graph, cudnnBackendHeurMode_t mode,
                          unsigned allowed_notes) {
    int before = plan->descriptor_count;
    cudnnBackendDescriptor_t heuristic = tn_cudnn_describe(
        plan, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
        (tn_cudnn_attribute[]){{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&graph},
                               {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
                               {0}});
    cudnnBackendDescriptor_t configurations[ENGINES_PER_MODE];
    for (int i = 0; i < ENGINES_PER_MODE; i++) {
        configurations[i] = create(plan, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    }
    int64_t count =
        read_attribute(plan, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                       CUDNN_TYPE_BACKEND_DESCRIPTOR, ENGINES_PER_MODE, (void *)configurations);
    int shared = plan->descriptor_count;
    for (int64_t i = 0; i < count && !plan->execution; i++) {
        if (is_acceptable(plan, configurations[i], allowed_notes)) {
            try_engine(session, plan, configurations[i]);
        }
        abandon(plan, shared);
    }
    abandon(plan, before);
}

tn_status tn_cudnn_finish(tn_cuda_session *session, tn_cudnn_plan *plan,
                          cudnnBackendDescriptor_t operation, unsigned allowed_notes) {
    if (!session->cudnn) {
        TN_TRY(check(tn_cuda.cudnnCreate(&session->cudnn)));
    }
    TN_TRY(check(tn_cuda.cudnnSetStream(session->cudnn, session->queue.stream)));
    cudnnBackendDescriptor_t graph = tn_cudnn_describe(
        plan, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, (const void *)&session->cudnn},
            {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             (const void *)&operation},
            {0}});
    if (is_refusal(plan->status)) {
        return TN_OK;
    }
    try_heuristic(session, plan, graph, CUDNN_HEUR_MODE_A, allowed_notes);
    if (!plan->execution) {
        try_heuristic(session, plan, graph, CUDNN_HEUR_MODE_FALLBACK, allowed_notes);
    }
    return check(plan->status);
}

bool tn_cudnn_can_run(const tn_cudnn_plan *plan, void *const *data) {
    bool possible = plan->execution != NULL;
    for (int i = 0; i < plan->tensor_count; i++) {
        possible &= tn_cuda_is_aligned(data[i], TN_CUDA_VECTOR_BYTES);
    }
    return possible;
}

tn_status tn_cudnn_run(const tn_cuda_session *session, const tn_cudnn_plan *plan, void *const *data,
                       void *workspace) {
    static const int64_t ids[TN_CUDNN_TENSORS] = {1, 2, 3};
    if (tn_cuda_is_rehearsing()) {
        return TN_OK;
    }
    workspace = (void *)(uintptr_t)tn_round_up((int64_t)(uintptr_t)workspace, WORKSPACE_ALIGNMENT);
    tn_cudnn_plan owner = {0};
    cudnnBackendDescriptor_t pack = tn_cudnn_describe(
        &owner, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        (tn_cudnn_attribute[]){
            {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, plan->tensor_count, ids},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, plan->tensor_count,
             (const void *)data},
            {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, (const void *)&workspace},
            {0}});
    if (owner.status == CUDNN_STATUS_SUCCESS) {
        owner.status = tn_cuda.cudnnBackendExecute(session->cudnn, plan->execution, pack);
    }
    keep_first(&owner, 0);
    return check(owner.status);
}

void tn_cudnn_release(void *plan, void *session) {
    (void)session;
    keep_first(plan, 0);
}
