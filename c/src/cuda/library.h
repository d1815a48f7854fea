/* NVIDIA's libraries, which are opened at run time so that a program starts without them. */
#ifndef TN_CUDA_LIBRARY_H
#define TN_CUDA_LIBRARY_H

#include "base/error.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn_graph.h>
#include <nvrtc.h>

typedef enum tn_cuda_library {
    TN_CUDA_DRIVER,
    TN_CUDA_NVRTC,
    TN_CUDA_CUBLAS,
    TN_CUDA_CUDNN
} tn_cuda_library;

typedef struct tn_cuda_symbols {
#define TN_SYMBOL(library, name) __typeof__(name) *(name);
#include "cuda/symbols.inc"
#undef TN_SYMBOL
} tn_cuda_symbols;

/* A library's entries are set once tn_cuda_load has succeeded for it. */
extern tn_cuda_symbols tn_cuda;

/* Any thread may call it. After a failure it tries again. The driver is also initialized. */
tn_status tn_cuda_load(tn_cuda_library library);

/* Turns a result of the driver into a status. `action` completes "CUDA could not ...". */
tn_status tn_cuda_check(CUresult result, const char *action);

#endif
