/* One GPU, in its primary context, and the driver that the rest of the library reaches it by. */
#ifndef TN_CUDA_DEVICE_H
#define TN_CUDA_DEVICE_H

#include "base/system.h"
#include "cuda/library.h"
#include "tenon/device.h"

#define TN_CUDA_KERNEL_BUCKETS 256

/* The `self` of its tn_driver. */
typedef struct tn_cuda_device {
    int index;
    char name[128];
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    int shared_bytes; /* the most that one block may have */
    CUcontext context;
    CUmemoryPool pool;
    /* Waiting for a whole device fails while a stream of it is being captured. */
    tn_mutex capture_lock;
    tn_mutex kernel_lock;
    struct tn_cuda_kernel *kernels[TN_CUDA_KERNEL_BUCKETS];
} tn_cuda_device;

/* A stream of a device whose context is current. */
typedef struct tn_cuda_queue {
    tn_cuda_device *device;
    CUstream stream;
} tn_cuda_queue;

/* Makes the device's context current until tn_cuda_pop, which passes `status` on. */
tn_status tn_cuda_push(const tn_cuda_device *device);
tn_status tn_cuda_pop(tn_status status);

#endif
