/* Compiling kernels with NVRTC. The files of cuda/kernels/ are part of the library. */
#ifndef TN_CUDA_COMPILER_H
#define TN_CUDA_COMPILER_H

#include "cuda/device.h"

/* One variant of a kernel: some macros, and then the include of its file. Start it with
 * tn_cuda_source_begin, which spares zeroing it. */
typedef struct tn_cuda_source {
    size_t length; /* past the capacity if something did not fit */
    char text[16384];
} tn_cuda_source;

static inline void tn_cuda_source_begin(tn_cuda_source *source) {
    source->length = 0;
}

void tn_cuda_append(tn_cuda_source *source, const char *format, ...) TN_PRINTF(2);
void tn_cuda_define(tn_cuda_source *source, const char *name, int value);
void tn_cuda_define_text(tn_cuda_source *source, const char *name, const char *text);

/* The function `kernel` of a source that has been compiled for this device, or null. */
CUfunction tn_cuda_compiled_kernel(tn_cuda_device *device, const char *text);

/* Compiles it in the device's context, which is current, and keeps it for the life of the process.
 * Any thread may call these two. */
tn_status tn_cuda_compile_kernel(tn_cuda_device *device, const char *text, CUfunction *function);

#endif
