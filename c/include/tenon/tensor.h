/* Tensors: a plain descriptor of memory, and the versioned, reference-counted tensor. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include "callback.h"
#include "dtype.h"
#include "status.h"

TN_BEGIN_DECLS

#define TN_MAX_RANK 8

/* Device types have DLPack's numbers. Users may register others. */
#define TN_DEVICE_CPU 1
#define TN_DEVICE_CUDA 2

typedef struct tn_device {
    int32_t type;
    int32_t index; /* -1 means the calling thread's current device of that type */
} tn_device;

/* Describes memory and owns nothing. */
typedef struct tn_tensor_desc {
    tn_device device;
    void *stream; /* the device's own handle, on the CPU a tn_dispatcher; null is the default */
    tn_dtype dtype;
    int32_t rank;
    void *data; /* the element at index 0 on every axis */
    int64_t shape[TN_MAX_RANK];
    int64_t strides[TN_MAX_RANK]; /* in elements; may be zero or negative */
} tn_tensor_desc;

typedef struct tn_tensor_functions tn_tensor_functions;

/* Only the library makes tensors and writes their fields. Any thread may retain, release, share
 * and read one; a call that changes it (copy_from, resize, adopt) needs exclusive access. */
typedef struct tn_tensor {
    uint32_t abi_version;
    tn_tensor_desc desc;
    size_t byte_size; /* the element count times the element size */
    bool read_only;
    const tn_tensor_functions *functions;
    uint32_t abi_version_end;
} tn_tensor;

/* The functions below, for plug-ins that do not link the library. */
struct tn_tensor_functions {
    size_t size; /* sizeof(tn_tensor_functions) in the library that made the tensor */
    void (*retain)(tn_tensor *tensor);
    void (*release)(tn_tensor *tensor);
    tn_status (*sync)(const tn_tensor *tensor, bool strong);
    tn_status (*copy_to)(const tn_tensor *tensor, const tn_tensor_desc *destination);
    tn_status (*copy_from)(tn_tensor *tensor, const tn_tensor_desc *source);
    tn_status (*resize)(tn_tensor *tensor, int32_t rank, const int64_t *shape);
    tn_status (*adopt)(tn_tensor *tensor, const tn_tensor_desc *memory, bool read_only,
                       tn_callback_once deleter);
    tn_status (*share)(const tn_tensor *tensor, void **data, tn_callback_once *deleter);
    const char *(*type_name)(const tn_tensor *tensor);
    const char *(*last_error)(void);
    tn_status (*report_error)(tn_status status, const char *message);
};

/* Describes contiguous, row-major host memory. */
TN_API tn_status tn_tensor_desc_init(tn_tensor_desc *desc, tn_dtype dtype, int32_t rank,
                                     const int64_t *shape, const void *data) TN_NOT_READ(5);

/* Allocates a contiguous tensor with the device, stream, type and shape of `like`, whose data and
 * strides are ignored. The contents are unspecified. */
TN_API tn_status tn_tensor_create(const tn_tensor_desc *like, tn_tensor **tensor);

/* Makes a tensor over the caller's memory, with no copy. See tn_tensor_adopt. */
TN_API tn_status tn_tensor_wrap(const tn_tensor_desc *memory, bool read_only,
                                tn_callback_once deleter, tn_tensor **tensor);

TN_API void tn_tensor_retain(tn_tensor *tensor);

/* Drops one reference. Null is ignored. If that ends the life of adopted or host memory, it first
 * waits for the tensor's stream, and for copies of that memory that are queued on other streams. */
TN_API void tn_tensor_release(tn_tensor *tensor);

/* Whether the caller's reference is the only one, to the tensor and to its storage. It is false for
 * a tensor that another copy of the library made. */
TN_API bool tn_tensor_is_unique(const tn_tensor *tensor);

/* Waits for the tensor's stream or, if `strong`, for its whole device, and for copies of its memory
 * that are queued on other streams. */
TN_API tn_status tn_tensor_sync(const tn_tensor *tensor, bool strong);

/* Queues a copy on the tensor's stream. Types and shapes must match. The destination must stay
 * valid until the tensor has been synced, which another tensor's memory does by itself. */
TN_API tn_status tn_tensor_copy_to(const tn_tensor *tensor, const tn_tensor_desc *destination);

/* Queues a copy on the tensor's stream. Types must match. The tensor takes the source's shape,
 * reallocating if needed. The source must stay valid in the same way. */
TN_API tn_status tn_tensor_copy_from(tn_tensor *tensor, const tn_tensor_desc *source);

/* Allocates for a new shape. Contents are not kept, and shares keep the old storage. */
TN_API tn_status tn_tensor_resize(tn_tensor *tensor, int32_t rank, const int64_t *shape);

/* Replaces the tensor's storage by the caller's memory, with no copy. The deleter runs after the
 * last reference is gone and the work queued on that memory has finished. */
TN_API tn_status tn_tensor_adopt(tn_tensor *tensor, const tn_tensor_desc *memory, bool read_only,
                                 tn_callback_once deleter);

/* Gives the data pointer, and a deleter that keeps the storage alive until it is consumed. */
TN_API tn_status tn_tensor_share(const tn_tensor *tensor, void **data, tn_callback_once *deleter);

/* Null unless `pointer` is a tensor of this ABI version. It must be null or readable. */
static inline tn_tensor *tn_tensor_cast(void *pointer) {
    tn_tensor *tensor = (tn_tensor *)pointer;
    if (!tensor || tensor->abi_version != TN_ABI_VERSION) {
        return NULL;
    }
    return tensor->abi_version_end == TN_ABI_VERSION ? tensor : NULL;
}

static inline tn_tensor *tn_tensor_cast_integer(uintptr_t address) {
    return tn_tensor_cast((void *)address);
}

TN_END_DECLS

#endif
