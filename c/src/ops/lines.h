/* For operators that work along some axes. They see their input as a dense array [outer, length,
 * inner], in its order in memory, and so as outer * inner lines of `length` elements. */
#ifndef TN_OPS_LINES_H
#define TN_OPS_LINES_H

#include "kernels/reduce.h"
#include "ops/checks.h"

typedef struct tn_lines {
    int64_t outer;
    int64_t length;
    int64_t inner;
} tn_lines;

/* The axes from `begin` up to `end`, as a mask. */
static inline unsigned tn_axis_range(int begin, int end) {
    return begin < end ? (1U << end) - (1U << begin) : 0;
}

/* For `prepare`: lines along the axes in `mask`, taken in any order. It keeps the strides of x if
 * they are dense and have those axes next to each other, and asks for others if not. */
tn_lines tn_lines_prepare(tn_tensor_desc *x, unsigned mask);

/* Gives y the shape of x, with the axes in `mask` either of size one or gone. */
void tn_lines_result_shape(tn_tensor_desc *y, const tn_tensor_desc *x, unsigned mask,
                           bool keepdims);

/* Gives such a y the strides that put line i's result at offset i. */
void tn_lines_result_strides(tn_tensor_desc *y, const tn_tensor_desc *x, unsigned mask);

/* The offset of a line's first element. Its others follow at steps of lines->inner. */
static inline int64_t tn_line_start(const tn_lines *lines, int64_t line) {
    if (lines->inner == 1) {
        return line * lines->length;
    }
    return line / lines->inner * lines->length * lines->inner + line % lines->inner;
}

/* Takes a block of lines, of which the first has the number `line` and starts at `offset`. */
typedef void (*tn_lines_task)(const tn_call *call, int64_t line, int64_t offset,
                              tn_line_block block);

/* Calls `task` on all lines, on the call's threads if they are worth it. No line is empty. */
void tn_lines_visit(const tn_call *call, const tn_lines *lines, tn_lines_task task);

#endif
