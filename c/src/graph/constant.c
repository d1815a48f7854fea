#include "graph/constant.h"

#include "device/registry.h"

#include <string.h>

struct tn_packed {
    struct tn_packed *next;
    const char *format;
    int64_t key[TN_MAX_RANK];
    tn_tensor *bytes;
    /* Those of `bytes`, so that finding a form waits for memory once. */
    tn_device device;
    const void *data;
};

void tn_constant_init(tn_constant *constant, tn_tensor *tensor) {
    constant->desc = tensor->desc;
    constant->tensor = tensor;
    constant->packed = NULL;
    tn_mutex_init(&constant->lock);
}

void tn_constant_destroy(tn_constant *constant) {
    tn_constant_drop_original(constant);
    while (constant->packed) {
        struct tn_packed *packed = constant->packed;
        constant->packed = packed->next;
        tn_tensor_release(packed->bytes);
        tn_free(packed);
    }
    tn_mutex_destroy(&constant->lock);
}

void tn_constant_drop_original(tn_constant *constant) {
    tn_tensor_release(constant->tensor);
    constant->tensor = NULL;
    constant->desc.data = NULL;
}

static tn_status make_form(const tn_packing *packing, tn_tensor **bytes) {
    tn_tensor_desc like = {.device = TN_HOST, .dtype = TN_U8, .rank = 1};
    like.shape[0] = (int64_t)packing->bytes;
    tn_tensor *host = NULL;
    TN_TRY(tn_tensor_create(&like, &host));
    packing->fill(host->desc.data, packing->argument);
    if (packing->device.type == TN_DEVICE_CPU) {
        *bytes = host;
        return TN_OK;
    }
    tn_status status = tn_upload(&host->desc, packing->device, bytes);
    tn_tensor_release(host);
    return status;
}

static const void *find(const tn_constant *constant, const tn_packing *packing) {
    for (const struct tn_packed *packed = constant->packed; packed; packed = packed->next) {
        if (tn_device_equal(packed->device, packing->device) &&
            memcmp(packed->key, packing->key, sizeof packed->key) == 0 &&
            strcmp(packed->format, packing->format) == 0) {
            return packed->data;
        }
    }
    return NULL;
}

const void *tn_constant_find(tn_constant *constant, const tn_packing *packing) {
    tn_mutex_lock(&constant->lock);
    const void *data = find(constant, packing);
    tn_mutex_unlock(&constant->lock);
    return data;
}

static tn_status find_or_make(tn_constant *constant, const tn_packing *packing, const void **data) {
    *data = find(constant, packing);
    if (*data) {
        return TN_OK;
    }
    struct tn_packed *packed = tn_allocate_zeroed(1, sizeof *packed);
    if (!packed) {
        return TN_OUT_OF_MEMORY;
    }
    tn_status status = make_form(packing, &packed->bytes);
    if (status != TN_OK) {
        tn_free(packed);
        return status;
    }
    packed->format = packing->format;
    memcpy(packed->key, packing->key, sizeof packed->key);
    packed->next = constant->packed;
    constant->packed = packed;
    packed->device = packed->bytes->desc.device;
    *data = packed->data = packed->bytes->desc.data;
    return TN_OK;
}

tn_status tn_constant_pack(tn_constant *constant, const tn_packing *packing, const void **data) {
    tn_mutex_lock(&constant->lock);
    /* A weight is the model's, whichever run first needs it in this form. */
    tn_budget *budget = tn_set_budget(NULL);
    tn_status status = find_or_make(constant, packing, data);
    tn_set_budget(budget);
    tn_mutex_unlock(&constant->lock);
    return status;
}

size_t tn_constant_bytes(tn_constant *constant) {
    size_t bytes = constant->tensor ? constant->tensor->byte_size : 0;
    tn_mutex_lock(&constant->lock);
    for (const struct tn_packed *packed = constant->packed; packed; packed = packed->next) {
        bytes += packed->bytes->byte_size;
    }
    tn_mutex_unlock(&constant->lock);
    return bytes;
}

tn_status tn_upload(const tn_tensor_desc *source, tn_device device, tn_tensor **tensor) {
    tn_tensor_desc like = *source;
    like.device = device;
    like.stream = NULL;
    TN_TRY(tn_tensor_create(&like, tensor));
    tn_status status = tn_tensor_copy_from(*tensor, source);
    if (status == TN_OK) {
        status = tn_tensor_sync(*tensor, false);
    }
    if (status != TN_OK) {
        tn_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}
