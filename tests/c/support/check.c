#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_failed(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: check failed: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1);
}

void check_status(const char *file, int line, tn_status actual, tn_status expected,
                  const char *text) {
    const char *message = actual == TN_OK ? "" : tn_last_error();
    if (actual != expected || !strstr(message, text)) {
        check_failed(file, line, "expected status %d with \"%s\", got %d: %s", expected, text,
                     actual, message);
    }
}

static uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

int64_t random_int(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

float random_float(void) {
    return (float)(random_bits() >> 8) / (float)(1 << 23) - 1.0f;
}
