/* The driver's functions that driver.c leaves out succeed and do nothing. */
#include <cuda.h>

#define TEXT(name) QUOTE(name)
#define QUOTE(name) #name

#define DEFINE_DRIVER(name)                                                                        \
    CUresult default_##name(void) __asm__(TEXT(name)) __attribute__((weak));                       \
    CUresult default_##name(void) {                                                                \
        return CUDA_SUCCESS;                                                                       \
    }
#define DEFINE_NVRTC(name)
#define DEFINE_CUBLAS(name)
#define DEFINE_CUDNN(name)
#define TN_SYMBOL(library, name) DEFINE_##library(name)
#include "cuda/symbols.inc"
