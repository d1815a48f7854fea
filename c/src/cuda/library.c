#include "cuda/library.h"

#include "base/system.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

/* Expands first, since cuda.h maps many names to versioned ones. */
#define TEXT(name) QUOTE(name)
#define QUOTE(name) #name

tn_cuda_symbols tn_cuda;

static const struct {
    tn_cuda_library library;
    const char *name;
    void *entry;
} symbols[] = {
#define TN_SYMBOL(library, name) {TN_CUDA_##library, TEXT(name), (void *)&tn_cuda.name},
#include "cuda/symbols.inc"
#undef TN_SYMBOL
};

static const struct {
    const char *file;
    const char *product;
} libraries[] = {
    [TN_CUDA_DRIVER] = {"libcuda.so.1", "the NVIDIA driver"},
    /* cuBLAS has the toolkit's major version, which no header has as a plain number. */
    [TN_CUDA_NVRTC] = {"libnvrtc.so." TEXT(CUBLAS_VER_MAJOR), "NVRTC from the CUDA Toolkit"},
    [TN_CUDA_CUBLAS] = {"libcublasLt.so." TEXT(CUBLAS_VER_MAJOR), "cuBLAS from the CUDA Toolkit"},
    [TN_CUDA_CUDNN] = {"libcudnn.so." TEXT(CUDNN_MAJOR), "cuDNN"},
};

tn_status tn_cuda_check(CUresult result, const char *action) {
    if (result == CUDA_SUCCESS) {
        return TN_OK;
    }
    const char *text = NULL;
    (void)tn_cuda.cuGetErrorString(result, &text);
    return TN_FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? TN_OUT_OF_MEMORY : TN_DEVICE_ERROR,
                   "CUDA could not %s: %s (error %d)", action, text ? text : "unknown error",
                   (int)result);
}

static tn_status start_driver(void) {
    int version = 0;
    TN_TRY(tn_cuda_check(tn_cuda.cuDriverGetVersion(&version), "tell the driver's version"));
    if (version / 1000 < CUDA_VERSION / 1000) {
        return TN_FAIL(TN_DEVICE_ERROR,
                       "the NVIDIA driver supports CUDA %d.%d, but Tenon was built for CUDA %d; "
                       "update the driver, or build with an older toolkit",
                       version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
    }
    tn_status status = tn_cuda_check(tn_cuda.cuInit(0), "start");
    if (status != TN_OK) {
        tn_error_append("; check that nvidia-smi lists a GPU and CUDA_VISIBLE_DEVICES allows it");
    }
    return status;
}

/* The library stays open, whatever happens: it may have started threads. */
static tn_status open_library(tn_cuda_library library) {
    const char *file = libraries[library].file;
    const char *product = libraries[library].product;
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        return TN_FAIL(TN_DEVICE_ERROR,
                       "CUDA needs %s (%s); install it, or add its folder to LD_LIBRARY_PATH",
                       product, dlerror());
    }
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        if (symbols[i].library == library) {
            void *address = dlsym(handle, symbols[i].name);
            if (!address) {
                return TN_FAIL(TN_DEVICE_ERROR, "%s is too old: it has no %s; update %s", file,
                               symbols[i].name, product);
            }
            memcpy(symbols[i].entry, (const void *)&address, sizeof address);
        }
    }
    return library == TN_CUDA_DRIVER ? start_driver() : TN_OK;
}

tn_status tn_cuda_load(tn_cuda_library library) {
    static tn_mutex lock = TN_MUTEX_INITIALIZER;
    static atomic_bool loaded[sizeof libraries / sizeof *libraries];
    if (atomic_load(&loaded[library])) {
        return TN_OK;
    }
    tn_mutex_lock(&lock);
    tn_status status = atomic_load(&loaded[library]) ? TN_OK : open_library(library);
    atomic_store(&loaded[library], status == TN_OK);
    tn_mutex_unlock(&lock);
    return status;
}
