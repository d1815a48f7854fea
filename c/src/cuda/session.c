#include "cuda/session.h"

#include "device/registry.h"

#include <inttypes.h>

/* What a recording can be, besides null and a CUgraphExec. Work is captured when it comes a second
 * time: shapes that come once never pay for a graph, and all kernels are compiled by then. */
static char seen_once;

static const tn_cuda_fault no_fault = {.size = -1};

static tn_status acquire(tn_cuda_session *session) {
    TN_TRY(tn_cuda_check(tn_cuda.cuStreamCreate(&session->queue.stream, CU_STREAM_NON_BLOCKING),
                         "create a stream"));
    TN_TRY(tn_cuda_check(tn_cuda.cuMemHostAlloc((void **)&session->fault, sizeof *session->fault,
                                                CU_MEMHOSTALLOC_DEVICEMAP),
                         "allocate pinned memory"));
    *session->fault = no_fault;
    return TN_OK;
}

tn_status tn_cuda_session_open(tn_device device, void **session, void **stream) {
    const tn_driver *driver = NULL;
    TN_TRY(tn_device_open(&device, &driver));
    TN_TRY(tn_cuda_load(TN_CUDA_NVRTC));
    TN_TRY(tn_cuda_load(TN_CUDA_CUBLAS));
    TN_TRY(tn_cuda_load(TN_CUDA_CUDNN));
    tn_cuda_session *opened = tn_allocate_zeroed(1, sizeof *opened);
    if (!opened) {
        return TN_OUT_OF_MEMORY;
    }
    opened->queue.device = driver->self;
    tn_status status = tn_cuda_session_enter(opened);
    if (status == TN_OK) {
        status = tn_cuda_pop(acquire(opened));
    }
    if (status != TN_OK) {
        tn_cuda_session_close(opened);
        return status;
    }
    *session = opened;
    *stream = opened->queue.stream;
    return TN_OK;
}

void tn_cuda_session_close(void *session) {
    tn_cuda_session *closed = session;
    /* This fails only while the process ends, when the driver has let go of everything. */
    if (tn_cuda.cuCtxPushCurrent(closed->queue.device->context) == CUDA_SUCCESS) {
        if (closed->cublas) {
            (void)tn_cuda.cublasLtDestroy(closed->cublas);
        }
        if (closed->cudnn) {
            (void)tn_cuda.cudnnDestroy(closed->cudnn);
        }
        if (closed->fault) {
            (void)tn_cuda.cuMemFreeHost(closed->fault);
        }
        if (closed->queue.stream) {
            (void)tn_cuda.cuStreamDestroy(closed->queue.stream);
        }
        (void)tn_cuda_pop(TN_OK);
    }
    tn_free(closed);
}

tn_status tn_cuda_session_enter(void *session) {
    return tn_cuda_push(((tn_cuda_session *)session)->queue.device);
}

tn_status tn_cuda_session_leave(void *session) {
    tn_cuda_session *left = session;
    TN_TRY(tn_cuda_pop(
        tn_cuda_check(tn_cuda.cuStreamSynchronize(left->queue.stream), "finish the run")));
    tn_cuda_fault fault = *left->fault;
    if (fault.size < 0) {
        return TN_OK;
    }
    *left->fault = no_fault;
    return TN_FAIL(TN_INVALID_ARGUMENT,
                   "index %" PRId64 " is out of range for an axis of size %" PRId64,
                   (int64_t)fault.index, (int64_t)fault.size);
}

/* Null if the work could not be captured, as when other code waits for the whole GPU meanwhile. */
static CUgraphExec capture(const tn_cuda_queue *queue, tn_status (*issue)(void *argument),
                           void *argument) {
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    tn_mutex_lock(&queue->device->capture_lock);
    bool captured =
        tn_cuda.cuStreamBeginCapture(queue->stream, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS;
    if (captured) {
        captured = issue(argument) == TN_OK;
        captured &= tn_cuda.cuStreamEndCapture(queue->stream, &graph) == CUDA_SUCCESS;
    }
    tn_mutex_unlock(&queue->device->capture_lock);
    captured =
        captured && tn_cuda.cuGraphInstantiateWithFlags(&executable, graph, 0) == CUDA_SUCCESS;
    if (graph) {
        (void)tn_cuda.cuGraphDestroy(graph);
    }
    return captured ? executable : NULL;
}

tn_status tn_cuda_replay(void *session, const tn_threads *threads, void **recording,
                         tn_status (*issue)(void *argument), void *argument) {
    const tn_cuda_queue *queue = &((tn_cuda_session *)session)->queue;
    if (*recording == &seen_once) {
        *recording = capture(queue, issue, argument);
    }
    if (*recording) {
        return tn_cuda_check(tn_cuda.cuGraphLaunch(*recording, queue->stream), "launch a graph");
    }
    TN_TRY(tn_cuda_issue(threads, issue, argument));
    *recording = &seen_once;
    return TN_OK;
}

void tn_cuda_release_recording(void *session, void *recording) {
    (void)session;
    if (recording && recording != &seen_once) {
        (void)tn_cuda.cuGraphExecDestroy(recording);
    }
}
