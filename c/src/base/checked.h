/* Integer arithmetic for sizes. */
#ifndef TN_BASE_CHECKED_H
#define TN_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These return false on overflow. */
static inline bool tn_size_add(size_t a, size_t b, size_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tn_size_mul(size_t a, size_t b, size_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline bool tn_i64_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tn_i64_mul(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline int64_t tn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tn_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t tn_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t tn_round_up(int64_t a, int64_t multiple) {
    return tn_ceil_div(a, multiple) * multiple;
}

/* Where part `index` starts when `total` items are cut into `parts` of nearly equal size. */
static inline int64_t tn_part_start(int64_t total, int64_t parts, int64_t index) {
    return parts == 1 ? index * total : total / parts * index + tn_min(index, total % parts);
}

#endif
