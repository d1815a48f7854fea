/* DLPack's table of C functions, which an array type offers as __dlpack_c_exchange_api__. */
#ifndef TN_PYTHON_EXCHANGE_API_H
#define TN_PYTHON_EXCHANGE_API_H

#include "tenon.h"

/* DLPackExchangeAPIHeader */
typedef struct tn_dl_exchange_header {
    tn_dl_version version;
    const struct tn_dl_exchange_header *prev_api; /* of an older version, or null */
} tn_dl_exchange_header;

/* DLPackExchangeAPI. Each function returns 0, or -1 with a Python exception set. Those that Tenon
 * does not call have no signature here. */
typedef struct tn_dl_exchange_api {
    tn_dl_exchange_header header;
    void (*managed_tensor_allocator)(void);
    int (*managed_tensor_from_py_object_no_sync)(void *object,
                                                 tn_dl_managed_tensor_versioned **managed);
    void (*managed_tensor_to_py_object_no_sync)(void);
    void (*dltensor_from_py_object_no_sync)(void);
    int (*current_work_stream)(int32_t device_type, int32_t device_index, void **stream);
} tn_dl_exchange_api;

#endif
