/* Reductions of float32, along rows and down columns. */
#ifndef TN_KERNELS_REDUCE_H
#define TN_KERNELS_REDUCE_H

#include "kernels/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum tn_fold {
    TN_FOLD_SUM,
    TN_FOLD_SUM_ABS,
    TN_FOLD_SUM_SQUARE,
    TN_FOLD_PRODUCT,
    TN_FOLD_MAX, /* NaN if any element is, and so is the next */
    TN_FOLD_MIN
} tn_fold;

/* `count` lines of `length` elements each, and neither is zero. With a stride of 1 they are rows
 * that follow each other. Otherwise they are neighbouring columns, of rows that are `stride` apart.
 */
typedef struct tn_line_block {
    int64_t count;
    int64_t length;
    int64_t stride;
} tn_line_block;

/* The offset of a line's first element. */
static inline int64_t tn_line_block_start(tn_line_block block, int64_t line) {
    return block.stride == 1 ? line * block.length : line;
}

/* The positions in a line that a float can count. */
#define TN_MAX_ARG_LENGTH (1 << 24)

/* Each stores one result per line. */
typedef struct tn_reduce_kernels {
    void (*fold)(tn_fold fold, float *y, const float *x, tn_line_block lines);
    /* The first or last position of what TN_FOLD_MAX or TN_FOLD_MIN gives. */
    void (*locate)(tn_fold fold, bool last, int64_t *y, const float *x, tn_line_block lines);
} tn_reduce_kernels;

TN_DECLARE_KERNELS(reduce)

#endif
