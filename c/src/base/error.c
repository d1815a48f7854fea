#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Small enough that a very long name in a prefix cannot push out the cause. */
#define PREFIX_CAPACITY 1024

static _Thread_local char current[TN_ERROR_CAPACITY];

/* Ends a text that overflowed with "...", without splitting a UTF-8 sequence. */
static void mark_cut(char *text, size_t capacity) {
    size_t end = capacity - sizeof "...";
    while (end > 0 && ((unsigned char)text[end] & 0xC0) == 0x80) {
        end--;
    }
    memcpy(text + end, "...", sizeof "...");
}

/* Formats after the first `used` bytes of `text`. */
static void format_at(char *text, size_t capacity, size_t used, const char *format,
                      va_list arguments) {
    int length = vsnprintf(text + used, capacity - used, format, arguments);
    if (length < 0) {
        text[used] = '\0';
    } else if ((size_t)length >= capacity - used) {
        mark_cut(text, capacity);
    }
}

/* Goes through a second buffer, since the arguments may point into the message. */
static void replace_after(size_t kept, const char *format, va_list arguments) {
    char text[TN_ERROR_CAPACITY];
    memcpy(text, current, kept);
    format_at(text, sizeof text, kept, format, arguments);
    memcpy(current, text, strlen(text) + 1);
}

void tn_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    replace_after(0, format, arguments);
    va_end(arguments);
}

void tn_error_append(const char *format, ...) {
    /* A cut gives back at most the three bytes of an unfinished UTF-8 sequence. */
    size_t kept = strlen(current);
    if (kept >= TN_ERROR_CAPACITY - 4 && strcmp(current + kept - 3, "...") == 0) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    replace_after(kept, format, arguments);
    va_end(arguments);
}

void tn_error_prefix(const char *format, ...) {
    char prefix[PREFIX_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    format_at(prefix, sizeof prefix, 0, format, arguments);
    va_end(arguments);
    tn_error_set("%s: %s", prefix, current);
}

void tn_error_clear(void) {
    current[0] = '\0';
}

/* Deleters can nest deeply. Only the outermost finds a message, and so needs this large frame. */
static __attribute__((noinline)) void consume_with_message_aside(tn_callback_once callback) {
    char kept[TN_ERROR_CAPACITY];
    size_t bytes = strlen(current) + 1;
    memcpy(kept, current, bytes);
    tn_error_clear();
    tn_callback_consume(&callback);
    memcpy(current, kept, bytes);
}

void tn_error_keep_consuming(tn_callback_once callback) {
    if (current[0]) {
        consume_with_message_aside(callback);
    } else {
        tn_callback_consume(&callback);
    }
}

const char *tn_last_error(void) {
    return current;
}

tn_status tn_report_error(tn_status status, const char *message) {
    return TN_FAIL(status, "%s", message ? message : "");
}
