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

/* The function `kernel` of a source, in the device's context, which is current. It is compiled at
 * its first use and kept for the life of the process. Any thread may call it. */
tn_status tn_cuda_find_kernel(tn_cuda_device *device, const tn_cuda_source *source,
                              CUfunction *function);

#endif
