/* The reference-counted memory behind tensors. */
#ifndef TN_DEVICE_STORAGE_H
#define TN_DEVICE_STORAGE_H

#include "base/references.h"
#include "base/workers.h"
#include "device/in_flight.h"

typedef enum tn_ownership {
    TN_STORAGE_EMBEDDED, /* in the same block as the struct */
    TN_STORAGE_ALLOCATED,
    TN_STORAGE_ADOPTED,
    TN_STORAGE_BORROWED /* it may end before the storage does, so it is never shared */
} tn_ownership;

typedef struct tn_storage {
    tn_job job; /* for ending it on another thread */
    atomic_size_t references;
    atomic_size_t block_references; /* the storage's own, and a guest's */
    tn_ownership ownership;
    tn_access extent; /* with the driver and the stream that the memory is on */
    void *allocation;
    tn_callback_once deleter;
} tn_storage;

/* With `guest_bytes` above zero, both of these leave that much room right after the struct, which
 * lasts until tn_storage_release_block. So a tensor and its first storage take one allocation. They
 * open the descriptor's device. */

/* For a contiguous descriptor, whose data it sets. */
tn_status tn_storage_allocate(tn_tensor_desc *desc, size_t guest_bytes, tn_storage **result);

/* It takes the deleter only if it succeeds. */
tn_status tn_storage_adopt(tn_tensor_desc *desc, tn_callback_once deleter, size_t guest_bytes,
                           tn_storage **result);

/* Takes a tn_storage, in the form of a deleter's function. */
void tn_storage_release(void *argument);
void tn_storage_release_block(tn_storage *storage);

/* Waits for the storage's stream, or its whole device, and for copies of it on other streams. */
tn_status tn_storage_sync(const tn_storage *storage, bool strong);

#endif
