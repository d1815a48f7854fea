/* Setting and extending the calling thread's error message. */
#ifndef TN_BASE_ERROR_H
#define TN_BASE_ERROR_H

#include "tenon/callback.h"
#include "tenon/status.h"

/* A message that would not fit, with its terminator, is cut and ends with "...". */
#define TN_ERROR_CAPACITY 8192

#if defined(__MINGW32__) && !defined(__clang__)
#define TN_PRINTF(format_index)                                                                    \
    __attribute__((format(gnu_printf, format_index, (format_index) + 1)))
#elif defined(__GNUC__)
#define TN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define TN_PRINTF(format_index)
#endif

/* The arguments of these may point into the current message. */
void tn_error_set(const char *format, ...) TN_PRINTF(1);
void tn_error_append(const char *format, ...) TN_PRINTF(1);
/* Puts the text and ": " in front of the current message. */
void tn_error_prefix(const char *format, ...) TN_PRINTF(1);
void tn_error_clear(void);

/* For failure paths: consumes a user's callback, which may itself call the library, and then puts
 * the current message back. */
void tn_error_keep_consuming(tn_callback_once callback);

/* Macros, so that static analysis sees which status comes back. */
#define TN_FAIL(status, ...) (tn_error_set(__VA_ARGS__), (status))

/* Returns from the caller if a user's argument is null. */
#define TN_REQUIRE(argument)                                                                       \
    do {                                                                                           \
        if (!(argument)) {                                                                         \
            return TN_FAIL(TN_INVALID_ARGUMENT, "the argument '%s' is null", #argument);           \
        }                                                                                          \
    } while (0)

/* Returns from the caller on failure. Only for callers that hold nothing to release. */
#define TN_TRY(expression)                                                                         \
    do {                                                                                           \
        tn_status tried_ = (expression);                                                           \
        if (tried_ != TN_OK) {                                                                     \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

#endif
