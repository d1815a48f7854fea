#include "tenon/dlpack.h"

#include "base/memory.h"
#include "device/registry.h"
#include "device/tensor.h"
#include "tensor/layout.h"

/* Pinned memory, which the CPU reads like any other. */
#define DL_CUDA_HOST 3

/* DLDataTypeCode */
enum {
    DL_INT = 0,
    DL_UINT = 1,
    DL_FLOAT = 2,
    DL_BFLOAT = 4,
    DL_BOOL = 6
};

static const uint8_t type_codes[] = {
    [TN_I8] = DL_INT,    [TN_I16] = DL_INT,   [TN_I32] = DL_INT,   [TN_I64] = DL_INT,
    [TN_U8] = DL_UINT,   [TN_U16] = DL_UINT,  [TN_U32] = DL_UINT,  [TN_U64] = DL_UINT,
    [TN_F16] = DL_FLOAT, [TN_F32] = DL_FLOAT, [TN_F64] = DL_FLOAT, [TN_BF16] = DL_BFLOAT,
    [TN_BOOL] = DL_BOOL,
};

static tn_status read_type(tn_dl_data_type type, tn_dtype *dtype) {
    for (size_t i = 0; i < sizeof type_codes && type.lanes == 1 && type.bits > 0; i++) {
        if (type_codes[i] == type.code && tn_dtype_bits((tn_dtype)i) == type.bits) {
            *dtype = (tn_dtype)i;
            return TN_OK;
        }
    }
    return TN_FAIL(TN_UNSUPPORTED,
                   "the DLPack type (code %d, %d bits, %d lanes) is not supported; expected one "
                   "lane of bool, an integer of 8 to 64 bits, f16, bf16, f32 or f64",
                   type.code, type.bits, type.lanes);
}

tn_status tn_tensor_desc_from_dlpack(const tn_dl_tensor *view, tn_tensor_desc *desc) {
    TN_REQUIRE(view);
    TN_REQUIRE(desc);
    /* In a descriptor, 0 would stand for the CPU. */
    if (view->device.type == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "0 is not a DLPack device type");
    }
    bool host = view->device.type == TN_DEVICE_CPU || view->device.type == DL_CUDA_HOST;
    *desc = (tn_tensor_desc){.device = host ? TN_HOST : view->device};
    TN_TRY(read_type(view->dtype, &desc->dtype));
    TN_TRY(tn_desc_set_shape(desc, view->ndim, view->shape));
    for (int axis = 0; view->strides && axis < desc->rank; axis++) {
        desc->strides[axis] = view->strides[axis];
    }
    if (view->byte_offset > (uint64_t)TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the DLPack byte offset %llu is too large",
                       (unsigned long long)view->byte_offset);
    }
    desc->data = view->data ? (char *)view->data + view->byte_offset : NULL;
    return tn_desc_check(desc);
}

static tn_status import(const tn_dl_tensor *view, void *stream, bool read_only,
                        tn_callback_once deleter, tn_tensor **tensor) {
    tn_tensor_desc desc;
    tn_status status = tn_tensor_desc_from_dlpack(view, &desc);
    if (status != TN_OK) {
        tn_error_keep_consuming(deleter);
        return status;
    }
    desc.stream = stream;
    return tn_tensor_wrap(&desc, read_only, deleter, tensor);
}

static void delete_versioned(void *user) {
    tn_dl_managed_tensor_versioned *managed = user;
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

static void delete_legacy(void *user) {
    tn_dl_managed_tensor *managed = user;
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

tn_status tn_tensor_from_dlpack(tn_dl_managed_tensor_versioned *managed, void *stream,
                                tn_tensor **tensor) {
    if (tensor) {
        *tensor = NULL;
    }
    TN_REQUIRE(managed);
    tn_dl_version version = managed->version;
    if (version.major != TN_DLPACK_MAJOR_VERSION) {
        delete_versioned(managed);
        return TN_FAIL(TN_VERSION_MISMATCH, "the tensor has DLPack version %u.%u; expected %u.x",
                       version.major, version.minor, TN_DLPACK_MAJOR_VERSION);
    }
    return import(&managed->dl_tensor, stream, (managed->flags & TN_DLPACK_FLAG_READ_ONLY) != 0,
                  (tn_callback_once){delete_versioned, managed}, tensor);
}

tn_status tn_tensor_from_dlpack_legacy(tn_dl_managed_tensor *managed, void *stream,
                                       tn_tensor **tensor) {
    if (tensor) {
        *tensor = NULL;
    }
    TN_REQUIRE(managed);
    return import(&managed->dl_tensor, stream, false, (tn_callback_once){delete_legacy, managed},
                  tensor);
}

static tn_dl_tensor view_of(const tn_tensor_desc *desc) {
    return (tn_dl_tensor){
        .data = desc->data,
        .device = desc->device,
        .ndim = desc->rank,
        .dtype = {type_codes[desc->dtype], (uint8_t)tn_dtype_bits(desc->dtype), 1},
        .shape = (int64_t *)desc->shape,
        .strides = (int64_t *)desc->strides,
    };
}

/* A consumer on the host has no stream on which it could wait. */
static tn_status prepare_for_consumer(const tn_tensor *tensor) {
    TN_TRY(tn_tensor_check(tensor));
    return tensor->desc.device.type == TN_DEVICE_CPU ? tn_tensor_sync(tensor, false) : TN_OK;
}

tn_status tn_tensor_dlpack_view(const tn_tensor *tensor, tn_dl_tensor *view) {
    TN_REQUIRE(view);
    TN_TRY(prepare_for_consumer(tensor));
    *view = view_of(&tensor->desc);
    return TN_OK;
}

typedef struct exported {
    union {
        tn_dl_managed_tensor_versioned versioned;
        tn_dl_managed_tensor legacy;
    } form;
    tn_tensor_desc desc;
    tn_callback_once share;
} exported;

static void free_export(exported *self) {
    tn_callback_consume(&self->share);
    tn_free(self);
}

static void free_versioned(tn_dl_managed_tensor_versioned *managed) {
    free_export(managed->manager_ctx);
}

static void free_legacy(tn_dl_managed_tensor *managed) {
    free_export(managed->manager_ctx);
}

static tn_status reshape(const tn_tensor_desc *source, int32_t rank, const int64_t *shape,
                         tn_tensor_desc *view) {
    TN_TRY(tn_desc_set_shape(view, rank, shape));
    bool same_count = tn_desc_count(view) == tn_desc_count(source);
    if (!same_count || !tn_desc_reshape_view(source, view)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "cannot export %s as %s: %s", tn_desc_format(source).text,
                       tn_desc_format(view).text,
                       same_count ? "its strides allow that only with a copy"
                                  : "the element counts differ");
    }
    return TN_OK;
}

static tn_status begin_export(const tn_tensor *tensor, int32_t rank, const int64_t *shape,
                              exported **result) {
    TN_TRY(prepare_for_consumer(tensor));
    exported *self = tn_allocate(sizeof *self);
    if (!self) {
        return TN_OUT_OF_MEMORY;
    }
    self->desc = tensor->desc;
    tn_status status =
        rank == TN_DLPACK_SAME_SHAPE ? TN_OK : reshape(&tensor->desc, rank, shape, &self->desc);
    status = status == TN_OK ? tn_tensor_share(tensor, &self->desc.data, &self->share) : status;
    if (status != TN_OK) {
        tn_free(self);
        return status;
    }
    *result = self;
    return TN_OK;
}

tn_status tn_tensor_to_dlpack(const tn_tensor *tensor, int32_t rank, const int64_t *shape,
                              tn_dl_managed_tensor_versioned **managed) {
    TN_REQUIRE(managed);
    *managed = NULL;
    exported *self;
    TN_TRY(begin_export(tensor, rank, shape, &self));
    self->form.versioned = (tn_dl_managed_tensor_versioned){
        .version = {TN_DLPACK_MAJOR_VERSION, TN_DLPACK_MINOR_VERSION},
        .manager_ctx = self,
        .deleter = free_versioned,
        .flags = tensor->read_only ? TN_DLPACK_FLAG_READ_ONLY : 0,
        .dl_tensor = view_of(&self->desc),
    };
    *managed = &self->form.versioned;
    return TN_OK;
}

tn_status tn_tensor_to_dlpack_legacy(const tn_tensor *tensor, int32_t rank, const int64_t *shape,
                                     tn_dl_managed_tensor **managed) {
    TN_REQUIRE(managed);
    *managed = NULL;
    TN_TRY(tn_tensor_check(tensor));
    if (tensor->read_only) {
        return TN_FAIL(TN_READ_ONLY,
                       "cannot export the read-only tensor %s as a DLManagedTensor, which cannot "
                       "say so; use DLManagedTensorVersioned",
                       tn_desc_format(&tensor->desc).text);
    }
    exported *self;
    TN_TRY(begin_export(tensor, rank, shape, &self));
    self->form.legacy = (tn_dl_managed_tensor){view_of(&self->desc), self, free_legacy};
    *managed = &self->form.legacy;
    return TN_OK;
}
