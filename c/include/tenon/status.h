/* How calls fail. The library never aborts, exits or prints. */
#ifndef TENON_STATUS_H
#define TENON_STATUS_H

#include "library.h"

TN_BEGIN_DECLS

typedef enum tn_status {
    TN_OK = 0,
    TN_INVALID_ARGUMENT = 1, /* a null pointer, an unknown name, a value out of range */
    TN_TYPE_MISMATCH = 2,
    TN_SHAPE_MISMATCH = 3,
    TN_INVALID_MODEL = 4, /* a damaged file, or a graph that breaks the rules of ONNX */
    TN_UNSUPPORTED = 5,   /* valid, but Tenon does not implement it */
    TN_IO_ERROR = 6,
    TN_OUT_OF_MEMORY = 7,
    TN_LIMIT_EXCEEDED = 8,
    TN_READ_ONLY = 9,
    TN_VERSION_MISMATCH = 10,
    TN_DEVICE_ERROR = 11,
    TN_OPERATOR_FAILED = 12, /* a custom operator reported a failure */
    TN_CANCELLED = 13,
    TN_DEADLINE_EXCEEDED = 14
} tn_status;

/* The message of the last call that failed on this thread. Never null. It stays valid until this
 * thread's next call into the library. */
TN_API const char *tn_last_error(void);

/* For callbacks: makes a copy of `message` this thread's last error, and returns `status`. */
TN_API tn_status tn_report_error(tn_status status, const char *message);

TN_END_DECLS

#endif
