#include "cuda/compiler.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define KERNEL_FILE(X, symbol, suffix) X(symbol, "cuda/kernels/" #symbol suffix)
#define FILES(X)                                                                                   \
    X(activation, "kernels/activation.h")                                                          \
    KERNEL_FILE(X, arguments, ".h")                                                                \
    KERNEL_FILE(X, attention, ".cu")                                                               \
    KERNEL_FILE(X, common, ".cuh")                                                                 \
    KERNEL_FILE(X, conv, ".cuh")                                                                   \
    KERNEL_FILE(X, cumsum, ".cu")                                                                  \
    KERNEL_FILE(X, depthwise, ".cu")                                                               \
    KERNEL_FILE(X, direct, ".cu")                                                                  \
    KERNEL_FILE(X, functions, ".cuh")                                                              \
    KERNEL_FILE(X, gather, ".cu")                                                                  \
    KERNEL_FILE(X, gemm, ".cu")                                                                    \
    KERNEL_FILE(X, grid_sample, ".cu")                                                             \
    KERNEL_FILE(X, hopper, ".cuh")                                                                 \
    KERNEL_FILE(X, map, ".cu")                                                                     \
    KERNEL_FILE(X, pad, ".cu")                                                                     \
    KERNEL_FILE(X, pool, ".cu")                                                                    \
    KERNEL_FILE(X, pool_backward, ".cu")                                                           \
    KERNEL_FILE(X, reduce, ".cu")                                                                  \
    KERNEL_FILE(X, resize, ".cu")                                                                  \
    KERNEL_FILE(X, rows, ".cu")                                                                    \
    KERNEL_FILE(X, team, ".cuh")                                                                   \
    KERNEL_FILE(X, tensor_core, ".cuh")                                                            \
    KERNEL_FILE(X, tiles, ".cu")                                                                   \
    KERNEL_FILE(X, top_k, ".cu")                                                                   \
    KERNEL_FILE(X, transpose, ".cu")                                                               \
    KERNEL_FILE(X, triangle, ".cu")                                                                \
    KERNEL_FILE(X, window, ".cuh")

/* The assembler finds each file on the include path, so that no build system needs a step. */
#define EMBED(symbol, path)                                                                        \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl tn_cuda_file_" #symbol "\n"                                                    \
            ".hidden tn_cuda_file_" #symbol "\n"                                                   \
            "tn_cuda_file_" #symbol ": .incbin \"" path "\"\n"                                     \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char tn_cuda_file_##symbol[];
#define CONTENTS(symbol, path) tn_cuda_file_##symbol,
#define PATH(symbol, path) path,

FILES(EMBED)
/* NVRTC has no standard headers, and C++ needs nothing of this one. */
static const char *const file_contents[] = {FILES(CONTENTS) ""};
static const char *const file_paths[] = {FILES(PATH) "stdbool.h"};

typedef struct tn_cuda_kernel {
    struct tn_cuda_kernel *next;
    CUfunction function;
    char text[];
} tn_cuda_kernel;

void tn_cuda_append(tn_cuda_source *source, const char *format, ...) {
    if (source->length < sizeof source->text) {
        va_list arguments;
        va_start(arguments, format);
        source->length += (size_t)vsnprintf(
            source->text + source->length, sizeof source->text - source->length, format, arguments);
        va_end(arguments);
    }
}

void tn_cuda_define(tn_cuda_source *source, const char *name, int value) {
    tn_cuda_append(source, "#define %s %d\n", name, value);
}

void tn_cuda_define_text(tn_cuda_source *source, const char *name, const char *text) {
    tn_cuda_append(source, "#define %s %s\n", name, text);
}

static tn_status check_nvrtc(nvrtcResult result) {
    if (result == NVRTC_SUCCESS) {
        return TN_OK;
    }
    return TN_FAIL(result == NVRTC_ERROR_OUT_OF_MEMORY ? TN_OUT_OF_MEMORY : TN_DEVICE_ERROR,
                   "NVRTC could not compile a kernel: %s", tn_cuda.nvrtcGetErrorString(result));
}

static void append_log(nvrtcProgram program) {
    size_t size = 0;
    char *log = tn_cuda.nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS && size > 1
                    ? tn_allocate(size)
                    : NULL;
    if (log && tn_cuda.nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS) {
        tn_error_append("\n%s", log);
    }
    tn_free(log);
}

static tn_status build(const tn_cuda_device *device, nvrtcProgram program, CUmodule *module) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d%s", device->architecture,
             device->architecture == 90 ? "a" : "");
    const char *options[] = {target, "-std=c++17", "-default-device", "-w"};
    tn_status status = check_nvrtc(
        tn_cuda.nvrtcCompileProgram(program, sizeof options / sizeof *options, options));
    if (status != TN_OK) {
        append_log(program);
        return status;
    }
    size_t size = 0;
    TN_TRY(check_nvrtc(tn_cuda.nvrtcGetCUBINSize(program, &size)));
    char *image = tn_allocate(size);
    status = image ? check_nvrtc(tn_cuda.nvrtcGetCUBIN(program, image)) : TN_OUT_OF_MEMORY;
    if (status == TN_OK) {
        status = tn_cuda_check(tn_cuda.cuModuleLoadData(module, image), "load a kernel");
    }
    tn_free(image);
    return status;
}

static tn_status compile(const tn_cuda_device *device, const char *text, CUmodule *module) {
    TN_TRY(tn_cuda_load(TN_CUDA_NVRTC));
    nvrtcProgram program = NULL;
    TN_TRY(check_nvrtc(tn_cuda.nvrtcCreateProgram(&program, text, "kernel.cu",
                                                  sizeof file_paths / sizeof *file_paths,
                                                  file_contents, file_paths)));
    tn_status status = build(device, program, module);
    (void)tn_cuda.nvrtcDestroyProgram(&program);
    return status;
}

/* The kernel may then be launched with all the shared memory that there is. */
static tn_status find_function(const tn_cuda_device *device, CUmodule module,
                               CUfunction *function) {
    TN_TRY(tn_cuda_check(tn_cuda.cuModuleGetFunction(function, module, "kernel"), "find a kernel"));
    int fixed = 0;
    TN_TRY(tn_cuda_check(
        tn_cuda.cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *function),
        "describe a kernel"));
    return tn_cuda_check(tn_cuda.cuFuncSetAttribute(*function,
                                                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                    device->shared_bytes - fixed),
                         "give a kernel shared memory");
}

/* Gives the kernel that has this text. If there is none, `added` joins the cache, unless null. */
static tn_cuda_kernel *look_up(tn_cuda_device *device, const char *text, tn_cuda_kernel *added) {
    size_t hash = 0;
    for (const char *character = text; *character; character++) {
        hash = hash * 31 + (unsigned char)*character;
    }
    tn_mutex_lock(&device->kernel_lock);
    tn_cuda_kernel **link = &device->kernels[hash % TN_CUDA_KERNEL_BUCKETS];
    while (*link && strcmp((*link)->text, text) != 0) {
        link = &(*link)->next;
    }
    if (!*link) {
        *link = added;
    }
    tn_cuda_kernel *kernel = *link;
    tn_mutex_unlock(&device->kernel_lock);
    return kernel;
}

CUfunction tn_cuda_compiled_kernel(tn_cuda_device *device, const char *text) {
    const tn_cuda_kernel *kernel = look_up(device, text, NULL);
    return kernel ? kernel->function : NULL;
}

/* Compiling takes long, so it holds no lock; of two threads that race, one discards its work. */
tn_status tn_cuda_compile_kernel(tn_cuda_device *device, const char *text, CUfunction *function) {
    size_t length = strlen(text);
    tn_cuda_kernel *made = tn_allocate_zeroed(1, sizeof *made + length + 1);
    tn_cuda_kernel *kernel = NULL;
    CUmodule module = NULL;
    tn_status status = made ? compile(device, text, &module) : TN_OUT_OF_MEMORY;
    if (status == TN_OK) {
        status = find_function(device, module, &made->function);
    }
    if (status == TN_OK) {
        memcpy(made->text, text, length + 1);
        kernel = look_up(device, text, made);
        *function = kernel->function;
    }
    if (kernel != made) {
        if (module) {
            (void)tn_cuda.cuModuleUnload(module);
        }
        tn_free(made);
    }
    return status;
}
