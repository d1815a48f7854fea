#include "device/tensor.h"

#include "device/registry.h"
#include "device/storage.h"
#include "tensor/layout.h"

/* It lives right after its first storage, as that block's guest. */
typedef struct tensor_body {
    tn_tensor tensor;
    atomic_size_t references;
    tn_storage *storage;
} tensor_body;

static const char *type_name(const tn_tensor *tensor) {
    return tn_dtype_name(tensor->desc.dtype);
}

static const tn_tensor_functions functions = {
    .size = sizeof functions,
    .retain = tn_tensor_retain,
    .release = tn_tensor_release,
    .sync = tn_tensor_sync,
    .copy_to = tn_tensor_copy_to,
    .copy_from = tn_tensor_copy_from,
    .resize = tn_tensor_resize,
    .adopt = tn_tensor_adopt,
    .share = tn_tensor_share,
    .type_name = type_name,
    .last_error = tn_last_error,
    .report_error = tn_report_error,
};

static tensor_body *body_of(const tn_tensor *tensor) {
    return (tensor_body *)tensor;
}

static void show(tn_tensor *tensor, const tn_tensor_desc *desc, bool read_only) {
    tensor->desc = *desc;
    tensor->byte_size = tn_desc_bytes(desc);
    tensor->read_only = read_only;
}

static tn_tensor *settle_in(tn_storage *storage, const tn_tensor_desc *desc, bool read_only) {
    tensor_body *body = (tensor_body *)(storage + 1);
    body->tensor.abi_version = body->tensor.abi_version_end = TN_ABI_VERSION;
    body->tensor.functions = &functions;
    show(&body->tensor, desc, read_only);
    atomic_init(&body->references, 1);
    body->storage = storage;
    return &body->tensor;
}

static void replace_storage(tn_tensor *tensor, tn_storage *storage, const tn_tensor_desc *desc,
                            bool read_only) {
    tn_storage *old = body_of(tensor)->storage;
    body_of(tensor)->storage = storage;
    show(tensor, desc, read_only);
    tn_storage_release(old);
}

tn_status tn_tensor_check(const tn_tensor *tensor) {
    TN_REQUIRE(tensor);
    if (!tn_tensor_cast((void *)tensor)) {
        return TN_FAIL(TN_VERSION_MISMATCH, "the pointer is not to a tensor of ABI version %u",
                       TN_ABI_VERSION);
    }
    if (tensor->functions != &functions) {
        return TN_FAIL(TN_VERSION_MISMATCH, "the tensor was made by another copy of the library; "
                                            "use it through its function table");
    }
    return TN_OK;
}

static tn_status check_writable(const tn_tensor *tensor, const char *action) {
    TN_TRY(tn_tensor_check(tensor));
    if (tensor->read_only) {
        return TN_FAIL(TN_READ_ONLY, "cannot %s the read-only tensor %s", action,
                       tn_desc_format(&tensor->desc).text);
    }
    return TN_OK;
}

tn_status tn_tensor_desc_init(tn_tensor_desc *desc, tn_dtype dtype, int32_t rank,
                              const int64_t *shape, const void *data) {
    TN_REQUIRE(desc);
    tn_tensor_desc made = {.device = TN_HOST, .dtype = dtype, .data = (void *)data};
    TN_TRY(tn_desc_set_shape(&made, rank, shape));
    *desc = made;
    return TN_OK;
}

tn_status tn_tensor_create(const tn_tensor_desc *like, tn_tensor **tensor) {
    TN_REQUIRE(tensor);
    *tensor = NULL;
    TN_REQUIRE(like);
    TN_TRY(tn_desc_check_shape(like));
    tn_tensor_desc desc = *like;
    tn_desc_set_contiguous(&desc);
    tn_storage *storage;
    TN_TRY(tn_storage_allocate(&desc, sizeof(tensor_body), &storage));
    *tensor = settle_in(storage, &desc, false);
    return TN_OK;
}

static tn_status wrap(const tn_tensor_desc *memory, bool read_only, tn_callback_once deleter,
                      tn_tensor **tensor) {
    TN_REQUIRE(tensor);
    *tensor = NULL;
    TN_TRY(tn_desc_check(memory));
    tn_tensor_desc desc = *memory;
    tn_storage *storage;
    TN_TRY(tn_storage_adopt(&desc, deleter, sizeof(tensor_body), &storage));
    *tensor = settle_in(storage, &desc, read_only);
    return TN_OK;
}

tn_status tn_tensor_wrap(const tn_tensor_desc *memory, bool read_only, tn_callback_once deleter,
                         tn_tensor **tensor) {
    tn_status status = wrap(memory, read_only, deleter, tensor);
    if (status != TN_OK) {
        tn_error_keep_consuming(deleter);
    }
    return status;
}

static tn_status adopt(tn_tensor *tensor, const tn_tensor_desc *memory, bool read_only,
                       tn_callback_once deleter) {
    TN_TRY(check_writable(tensor, "adopt memory into"));
    TN_TRY(tn_desc_check(memory));
    tn_tensor_desc desc = *memory;
    tn_storage *storage;
    TN_TRY(tn_storage_adopt(&desc, deleter, 0, &storage));
    replace_storage(tensor, storage, &desc, read_only);
    return TN_OK;
}

tn_status tn_tensor_adopt(tn_tensor *tensor, const tn_tensor_desc *memory, bool read_only,
                          tn_callback_once deleter) {
    tn_status status = adopt(tensor, memory, read_only, deleter);
    if (status != TN_OK) {
        tn_error_keep_consuming(deleter);
    }
    return status;
}

void tn_tensor_retain(tn_tensor *tensor) {
    if (tensor->functions != &functions) {
        tensor->functions->retain(tensor);
    } else {
        tn_reference_add(&body_of(tensor)->references);
    }
}

void tn_tensor_release(tn_tensor *tensor) {
    if (!tensor) {
        return;
    }
    if (tensor->functions != &functions) {
        tensor->functions->release(tensor);
    } else if (tn_reference_drop(&body_of(tensor)->references)) {
        tn_storage_release(body_of(tensor)->storage);
        tn_storage_release_block((tn_storage *)tensor - 1);
    }
}

tn_status tn_tensor_sync(const tn_tensor *tensor, bool strong) {
    TN_TRY(tn_tensor_check(tensor));
    return tn_storage_sync(body_of(tensor)->storage, strong);
}

/* Allocates for the tensor's type, device and stream, and a new shape. */
static tn_status reallocate(const tn_tensor *tensor, int32_t rank, const int64_t *shape,
                            tn_tensor_desc *desc, tn_storage **storage) {
    *desc = tensor->desc;
    TN_TRY(tn_desc_set_shape(desc, rank, shape));
    return tn_storage_allocate(desc, 0, storage);
}

tn_status tn_tensor_resize(tn_tensor *tensor, int32_t rank, const int64_t *shape) {
    TN_TRY(check_writable(tensor, "resize"));
    tn_tensor_desc desc;
    tn_storage *storage;
    TN_TRY(reallocate(tensor, rank, shape, &desc, &storage));
    replace_storage(tensor, storage, &desc, false);
    return TN_OK;
}

/* Copies on the stream of `own`, a tensor's memory, to or from `memory`. */
static tn_status copy(const tn_tensor_desc *own, const tn_driver *driver,
                      const tn_tensor_desc *memory, bool outward) {
    tn_tensor_desc other = *memory;
    const tn_driver *other_driver;
    TN_TRY(tn_device_open(&other.device, &other_driver));
    const tn_tensor_desc *destination = outward ? &other : own;
    if (tn_desc_may_overlap_itself(destination)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the strides of the destination %s overlap",
                       tn_desc_format(destination).text);
    }
    tn_access own_access = tn_access_of(own, !outward, driver, own->stream);
    tn_access other_access = tn_access_of(&other, outward, driver, own->stream);
    /* Anything but a plain block may be packed by this thread, which no stream holds back. */
    tn_access first = other_access;
    first.driver = tn_desc_same_block(own, &other) ? driver : NULL;
    TN_TRY(tn_in_flight_wait(&own_access));
    TN_TRY(tn_in_flight_wait(&first));
    TN_TRY(tn_device_copy(destination, outward ? own : &other, own));
    /* Any other memory has a stream of its own, which tn_device_copy orders. */
    bool unordered = other.device.type == TN_DEVICE_CPU && !other.stream;
    return unordered ? tn_in_flight_add(&other_access) : TN_OK;
}

static tn_status check_copy(const tn_tensor_desc *destination, const tn_tensor_desc *source,
                            bool shapes_too) {
    bool same_type = destination->dtype == source->dtype;
    if (!same_type || (shapes_too && !tn_desc_same_shape(destination, source))) {
        return TN_FAIL(same_type ? TN_SHAPE_MISMATCH : TN_TYPE_MISMATCH,
                       "cannot copy %s to %s: the %s differ", tn_desc_format(source).text,
                       tn_desc_format(destination).text, same_type ? "shapes" : "types");
    }
    return TN_OK;
}

tn_status tn_tensor_copy_to(const tn_tensor *tensor, const tn_tensor_desc *destination) {
    TN_TRY(tn_tensor_check(tensor));
    TN_TRY(tn_desc_check(destination));
    TN_TRY(check_copy(destination, &tensor->desc, true));
    return copy(&tensor->desc, body_of(tensor)->storage->extent.driver, destination, true);
}

tn_status tn_tensor_copy_from(tn_tensor *tensor, const tn_tensor_desc *source) {
    TN_TRY(check_writable(tensor, "write to"));
    TN_TRY(tn_desc_check(source));
    TN_TRY(check_copy(&tensor->desc, source, false));
    const tn_driver *driver = body_of(tensor)->storage->extent.driver;
    if (tn_desc_same_shape(&tensor->desc, source)) {
        return copy(&tensor->desc, driver, source, false);
    }
    /* The old storage stays until the copy is queued, since the source may lie in it. */
    tn_tensor_desc desc;
    tn_storage *storage;
    TN_TRY(reallocate(tensor, source->rank, source->shape, &desc, &storage));
    tn_status status = copy(&desc, driver, source, false);
    if (status == TN_OK) {
        replace_storage(tensor, storage, &desc, false);
    } else {
        tn_storage_release(storage);
    }
    return status;
}

tn_status tn_tensor_share(const tn_tensor *tensor, void **data, tn_callback_once *deleter) {
    TN_REQUIRE(deleter);
    *deleter = (tn_callback_once){NULL, NULL};
    TN_REQUIRE(data);
    TN_TRY(tn_tensor_check(tensor));
    tn_storage *storage = body_of(tensor)->storage;
    if (storage->ownership == TN_STORAGE_BORROWED) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "cannot share %s: its memory is only borrowed",
                       tn_desc_format(&tensor->desc).text);
    }
    tn_reference_add(&storage->references);
    *data = tensor->desc.data;
    *deleter = (tn_callback_once){tn_storage_release, storage};
    return TN_OK;
}

bool tn_tensor_is_unique(const tn_tensor *tensor) {
    const tensor_body *body = body_of(tensor);
    return tensor->functions == &functions && atomic_load(&body->references) == 1 &&
           atomic_load(&body->storage->references) == 1;
}

tn_status tn_tensor_borrow(const tn_tensor_desc *memory, bool read_only, tn_tensor **tensor) {
    TN_TRY(wrap(memory, read_only, (tn_callback_once){NULL, NULL}, tensor));
    body_of(*tensor)->storage->ownership = TN_STORAGE_BORROWED;
    return TN_OK;
}

bool tn_tensor_end_loan(tn_tensor *tensor) {
    const tn_storage *storage = body_of(tensor)->storage;
    bool kept = storage->ownership == TN_STORAGE_BORROWED && !tn_tensor_is_unique(tensor);
    if (kept) {
        (void)tn_storage_sync(storage, false);
        tn_tensor_desc empty = tn_desc_of_bytes(TN_HOST, NULL, 0);
        empty.dtype = tensor->desc.dtype;
        show(tensor, &empty, tensor->read_only);
    }
    tn_tensor_release(tensor);
    return !kept;
}
