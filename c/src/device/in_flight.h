/* The memory that queued copies still use. A copy is given plain addresses, and the tensor that
 * owns them may be on another stream or device, so this table is how that tensor finds out. */
#ifndef TN_DEVICE_IN_FLIGHT_H
#define TN_DEVICE_IN_FLIGHT_H

#include "tenon/device.h"

typedef struct tn_access {
    tn_device device;
    uintptr_t begin;
    uintptr_t end;
    bool writes;
    /* The stream that makes the access, or a null driver for the calling thread. */
    const tn_driver *driver;
    void *stream;
} tn_access;

/* For a descriptor whose device has been opened. */
tn_access tn_access_of(const tn_tensor_desc *desc, bool writes, const tn_driver *driver,
                       void *stream);

/* Notes an access by the work that is on its stream now. If that cannot be noted, waits for it. */
tn_status tn_in_flight_add(const tn_access *access);

/* Waits for the accesses on other streams that overlap this one, unless both only read. */
tn_status tn_in_flight_wait(const tn_access *access);

/* Forgets the accesses that have ended, and says whether any are left. It is very cheap when there
 * are none. */
bool tn_in_flight_collect(void);

#endif
