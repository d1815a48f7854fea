/* The tasks of a quantized product on Strassen's tile. A block of a pair of panels is combined in
 * the L1 cache, and stays there while all of the task's rows pass by. */
#ifndef TN_KERNELS_STRASSEN_H
#define TN_KERNELS_STRASSEN_H

#include "kernels/blocking.h"
#include "kernels/strassen_tile.h"

/* From here on, rows can always be cut into tiles of which the first has the least pairs. */
#define TN_LEAST_STRASSEN_ROWS (2 * TN_LEAST_PAIRS * TN_LEAST_PAIRS - 1)

/* Where a thread keeps the operands of a task. */
typedef struct tn_strassen_work {
    tn_blocks blocks;
    float *memory; /* aligned to a cache line */
    int64_t rows;
} tn_strassen_work;

/* The size of the memory. */
int64_t tn_strassen_words(tn_blocks blocks, int64_t rows);

/* Takes `count` quantized rows from `first` on, which is even. They are tn_row_words apart. */
void tn_strassen_take_rows(const tn_strassen_work *work, int64_t first, int64_t count,
                           const float *rows);

/* Multiplies the rows by the task's block of b, which is whole pairs of panels, and applies its
 * whole epilogue. */
void tn_strassen_multiply(const tn_strassen_work *work, const tn_product_task *task);

#endif
