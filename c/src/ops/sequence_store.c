#include "ops/sequence_store.h"

#include "device/registry.h"

#include <inttypes.h>

/* Tensors that the versions of a sequence share. It only grows. */
typedef struct tensor_list {
    size_t references;
    tn_region region;
    tn_tensor **tensors;
    int64_t count;
} tensor_list;

typedef struct tn_stored_sequence {
    tensor_list *list;
    int64_t length; /* it is that many of the list's first tensors */
} stored_sequence;

static void release_list(tensor_list *list) {
    if (--list->references > 0) {
        return;
    }
    for (int64_t i = 0; i < list->count; i++) {
        tn_tensor_release(list->tensors[i]);
    }
    tn_region_free(&list->region);
    tn_free(list);
}

static tn_status add_entry(tn_sequence_store *store, stored_sequence entry) {
    if (store->count == store->capacity) {
        size_t capacity = 2 * store->capacity + 16;
        stored_sequence *entries = tn_allocate_zeroed(capacity, sizeof *entries);
        if (!entries) {
            return TN_OUT_OF_MEMORY;
        }
        for (size_t i = 0; i < store->count; i++) {
            entries[i] = store->entries[i];
        }
        tn_free(store->entries);
        store->entries = entries;
        store->capacity = capacity;
    }
    entry.list->references++;
    store->entries[store->count++] = entry;
    return TN_OK;
}

tn_status tn_sequence_find(const tn_sequence_store *store, int64_t handle, tn_sequence *sequence) {
    if ((uint64_t)handle >= store->count) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the optional is empty; expected it to hold a value");
    }
    const stored_sequence *entry = &store->entries[handle];
    *sequence = (tn_sequence){entry->list->tensors, entry->length};
    return TN_OK;
}

tn_status tn_sequence_begin(tn_sequence_store *store, int64_t source, int64_t length,
                            int64_t *handle) {
    tensor_list *old = length > 0 ? store->entries[source].list : NULL;
    *handle = (int64_t)store->count;
    if (old && old->count == length) {
        return add_entry(store, (stored_sequence){old, length});
    }
    tensor_list *list = tn_allocate_zeroed(1, sizeof *list);
    if (!list || add_entry(store, (stored_sequence){list, 0}) != TN_OK) {
        tn_free(list);
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t i = 0; old && i < length; i++) {
        TN_TRY(tn_sequence_append(store, *handle, old->tensors[i]));
    }
    return TN_OK;
}

tn_status tn_sequence_check_length(int64_t length) {
    if (length > TN_MAX_SEQUENCE_LENGTH) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "a sequence of %" PRId64 " tensors; the limit is %" PRId64, length,
                       TN_MAX_SEQUENCE_LENGTH);
    }
    return TN_OK;
}

tn_status tn_sequence_append(tn_sequence_store *store, int64_t handle, tn_tensor *tensor) {
    stored_sequence *entry = &store->entries[handle];
    tensor_list *list = entry->list;
    TN_TRY(tn_sequence_check_length(list->count + 1));
    tn_tensor **tensors =
        tn_region_grow(&list->region, list->tensors, (size_t)list->count, sizeof(tn_tensor *));
    if (!tensors) {
        return TN_OUT_OF_MEMORY;
    }
    tn_tensor_retain(tensor);
    list->tensors = tensors;
    list->tensors[list->count++] = tensor;
    entry->length = list->count;
    return TN_OK;
}

tn_status tn_sequence_append_copy(tn_sequence_store *store, int64_t handle,
                                  const tn_tensor_desc *contents) {
    tn_tensor *copy = NULL;
    TN_TRY(tn_upload(contents, TN_HOST, &copy));
    tn_status status = tn_sequence_append(store, handle, copy);
    tn_tensor_release(copy);
    return status;
}

tn_status tn_sequence_store_collect(tn_sequence_store *store, size_t first, int64_t *const *kept,
                                    size_t kept_count) {
    size_t end = store->count;
    for (size_t i = 0; i < kept_count; i++) {
        if (*kept[i] >= (int64_t)first) {
            TN_TRY(add_entry(store, store->entries[*kept[i]]));
            *kept[i] = (int64_t)(first + store->count - 1 - end);
        }
    }
    for (size_t i = first; i < end; i++) {
        release_list(store->entries[i].list);
    }
    for (size_t i = end; i < store->count; i++) {
        store->entries[first + i - end] = store->entries[i];
    }
    store->count -= end - first;
    return TN_OK;
}

void tn_sequence_store_clear(tn_sequence_store *store) {
    (void)tn_sequence_store_collect(store, 0, NULL, 0);
    tn_free(store->entries);
    *store = (tn_sequence_store){0};
}

void tn_set_container(tn_call *call, size_t output, tn_container container) {
    call->outputs[output].dtype = TN_I64;
    if (call->node->outputs[output]) {
        call->node->outputs[output]->container = container;
    }
}

void tn_take_type(tn_call *call, size_t output, const tn_value *like) {
    tn_set_container(call, output, like->container);
    call->outputs[output].dtype = like->desc.dtype;
}

tn_status tn_require_kind(const tn_call *call, size_t input, tn_container kind) {
    const tn_value *value = tn_call_has_input(call, input) ? call->node->inputs[input] : NULL;
    if (value && (value->container & (TN_SEQUENCE | TN_OPTIONAL)) != kind) {
        return TN_FAIL(TN_TYPE_MISMATCH, "input %zu is %s; expected a %s", input,
                       tn_value_format_type(value).text, kind ? "sequence" : "tensor");
    }
    return TN_OK;
}

tn_status tn_infer_scalars(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].rank = 0;
    }
    return TN_OK;
}
