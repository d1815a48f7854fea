/* Exchanging tensors by DLPack, with no copy. The structs here have the layouts of DLPack 1.3 under
 * names of their own, so this header and dlpack.h can be included in either order, and a pointer to
 * one is cast to the other. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include "tensor.h"

TN_BEGIN_DECLS

#define TN_DLPACK_MAJOR_VERSION 1u
#define TN_DLPACK_MINOR_VERSION 3u

#define TN_DLPACK_FLAG_READ_ONLY 1u
#define TN_DLPACK_FLAG_IS_COPIED 2u

/* As the rank of an export: there is no replacement shape. */
#define TN_DLPACK_SAME_SHAPE (-1)

/* DLDataType */
typedef struct tn_dl_data_type {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} tn_dl_data_type;

/* DLTensor */
typedef struct tn_dl_tensor {
    void *data;
    tn_device device;
    int32_t ndim;
    tn_dl_data_type dtype;
    int64_t *shape;
    int64_t *strides;
    uint64_t byte_offset;
} tn_dl_tensor;

/* DLManagedTensor, the older form */
typedef struct tn_dl_managed_tensor {
    tn_dl_tensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct tn_dl_managed_tensor *self);
} tn_dl_managed_tensor;

/* DLPackVersion */
typedef struct tn_dl_version {
    uint32_t major;
    uint32_t minor;
} tn_dl_version;

/* DLManagedTensorVersioned */
typedef struct tn_dl_managed_tensor_versioned {
    tn_dl_version version;
    void *manager_ctx;
    void (*deleter)(struct tn_dl_managed_tensor_versioned *self);
    uint64_t flags;
    tn_dl_tensor dl_tensor;
} tn_dl_managed_tensor_versioned;

/* These take over `managed`: its deleter is called once, also on failure. `stream` becomes the
 * tensor's, and is the one on which the producer has made the data ready. */
TN_API tn_status tn_tensor_from_dlpack(tn_dl_managed_tensor_versioned *managed, void *stream,
                                       tn_tensor **tensor);
TN_API tn_status tn_tensor_from_dlpack_legacy(tn_dl_managed_tensor *managed, void *stream,
                                              tn_tensor **tensor);

/* The export keeps the storage alive until its deleter is called. `rank` is TN_DLPACK_SAME_SHAPE,
 * or that of a replacement shape with as many elements, which strides must be able to express. Host
 * data is finished on return; on a device it is ready on the tensor's stream. */
TN_API tn_status tn_tensor_to_dlpack(const tn_tensor *tensor, int32_t rank, const int64_t *shape,
                                     tn_dl_managed_tensor_versioned **managed);

/* The older form cannot say read-only, so this fails for such a tensor. */
TN_API tn_status tn_tensor_to_dlpack_legacy(const tn_tensor *tensor, int32_t rank,
                                            const int64_t *shape, tn_dl_managed_tensor **managed);

/* A view that points into the tensor, and is valid until that is changed or released. */
TN_API tn_status tn_tensor_dlpack_view(const tn_tensor *tensor, tn_dl_tensor *view);

/* Describes the memory of a borrowed DLTensor. The stream is null. */
TN_API tn_status tn_tensor_desc_from_dlpack(const tn_dl_tensor *view, tn_tensor_desc *desc);

TN_END_DECLS

#endif
