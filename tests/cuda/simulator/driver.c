#include "simulator.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES ((size_t)1 << 32)

simulated_gpu simulated = {CUDA_VERSION, 1, 90};

static _Thread_local int context_depth;
static char handle;

static int shared_bytes(void) {
    return (simulated.architecture == 90 ? 227 : 163) * 1024;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = simulated.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned Flags) {
    (void)Flags;
    return simulated.count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* A null function would never be found in the cache of compiled kernels. */
CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    (void)hmod;
    *hfunc = (CUfunction)name;
    return CUDA_SUCCESS;
}

/* NVRTC asks a driver for its cache in this way. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int *count) {
    *count = simulated.count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    (void)dev;
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *pi = simulated.architecture / 10;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *pi = simulated.architecture % 10;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *pi = 132;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        *pi = shared_bytes();
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    (void)ctx;
    context_depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    (void)pctx;
    context_depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = context_depth > 0 ? (CUcontext)&handle : NULL;
    return CUDA_SUCCESS;
}

static CUresult need_context(void) {
    return context_depth > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    (void)Flags;
    *phStream = malloc(1);
    return need_context();
}

CUresult cuStreamDestroy(CUstream hStream) {
    free(hStream);
    return need_context();
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    *phEvent = malloc(1);
    return need_context();
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return need_context();
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
    (void)hGraph;
    (void)flags;
    *phGraphExec = malloc(1);
    return need_context();
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    free(hGraphExec);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    (void)Flags;
    *pp = malloc(bytesize);
    return need_context();
}

CUresult cuMemFreeHost(void *p) {
    free(p);
    return need_context();
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    (void)pool;
    (void)hStream;
    void *data = NULL;
    if (bytesize > MEMORY_BYTES || posix_memalign(&data, 256, bytesize) != 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *dptr = (uintptr_t)memset(data, 0, bytesize);
    return need_context();
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    (void)hStream;
    free((void *)(uintptr_t)dptr);
    return need_context();
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    (void)hStream;
    memcpy((void *)(uintptr_t)dstDevice, srcHost, ByteCount);
    return need_context();
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return cuMemcpyHtoDAsync((uintptr_t)dstHost, (void *)(uintptr_t)srcDevice, ByteCount, hStream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return cuMemcpyHtoDAsync(dstDevice, (void *)(uintptr_t)srcDevice, ByteCount, hStream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    (void)f;
    int valid = kernelParams && !extra && config->gridDimX > 0 && config->blockDimX > 0 &&
                config->blockDimX <= 1024 && config->sharedMemBytes <= (unsigned)shared_bytes() &&
                (config->numAttrs == 0 || simulated.architecture >= 90);
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            unsigned blocks = config->attrs[i].value.clusterDim.x;
            valid &= blocks <= 8 && config->gridDimX % blocks == 0;
        }
    }
    return valid ? need_context() : CUDA_ERROR_INVALID_VALUE;
}
