/* Assertions for the C test programs. A failed one prints its place and ends the program. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include "tenon.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, "%s", #condition))
#define CHECK_OK(call) CHECK_STATUS(call, TN_OK, "")
/* The call fails with `status`, and its message contains `text`. */
#define CHECK_STATUS(call, status, text) check_status(__FILE__, __LINE__, (call), (status), (text))

_Noreturn void check_failed(const char *file, int line, const char *format, ...);
void check_status(const char *file, int line, tn_status actual, tn_status expected,
                  const char *text);

/* One seeded sequence per program. Both bounds are included. */
int64_t random_int(int64_t low, int64_t high);
/* In [-1, 1). */
float random_float(void);

#endif
