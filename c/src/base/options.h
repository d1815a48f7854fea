/* Reading the public structs that start with their size. */
#ifndef TN_BASE_OPTIONS_H
#define TN_BASE_OPTIONS_H

#include "base/error.h"

#include <string.h>

/* Copies `given`, which may be null, to a struct of `size` bytes. Fields that the caller's version
 * lacks become zero. Fields that this version lacks must be zero. */
static inline tn_status tn_read_options(void *options, size_t size, const void *given) {
    memset(options, 0, size);
    if (!given) {
        return TN_OK;
    }
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > 4096) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the options have the size %zu; expected %zu",
                       given_size, size);
    }
    for (size_t i = size; i < given_size; i++) {
        if (((const unsigned char *)given)[i] != 0) {
            return TN_FAIL(TN_VERSION_MISMATCH, "an option is set that Tenon %s does not have",
                           TN_VERSION);
        }
    }
    memcpy(options, given, given_size < size ? given_size : size);
    return TN_OK;
}

#endif
