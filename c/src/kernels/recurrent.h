/* One step of a recurrent cell for one sample, apart from its products. */
#ifndef TN_KERNELS_RECURRENT_H
#define TN_KERNELS_RECURRENT_H

#include "kernels/formula.h"
#include "tenon/dtype.h"

/* Each is the number of the cell's sums per hidden unit. */
typedef enum tn_cell_kind {
    TN_CELL_RNN = 1,
    TN_CELL_GRU = 3, /* the update and reset gates, and the candidate */
    TN_CELL_LSTM = 4 /* the input, output and forget gates, and the candidate */
} tn_cell_kind;

typedef struct tn_cell {
    tn_cell_kind kind;
    tn_dtype dtype; /* f32 or f64 */
    int64_t size;
    tn_formula activations[3]; /* of the gates, the candidate and the output */
    float clip;                /* bounds what the first two are applied to; may be infinite */
    bool input_forget;         /* LSTM's forget gate is 1 minus its input gate */
    bool linear_before_reset;  /* GRU's reset gate applies after the product with R */
    const char *peepholes;     /* LSTM's, for its gates; or null */
} tn_cell;

/* One sample's arrays. All but the first have `size` elements. */
typedef struct tn_cell_rows {
    char *sums; /* overwritten */
    char *hidden;
    char *memory;
    char *spare;
} tn_cell_rows;

/* GRU's first half, which needs only the sums of its gates. With linear_before_reset, `spare` holds
 * the product of `hidden` with the candidate's R, and this completes the candidate's sum. Otherwise
 * `spare` gets what must be multiplied by that R and added to the sum. */
void tn_cell_reset(const tn_cell *cell, tn_cell_rows rows);

/* Updates `hidden` and `memory` from the complete sums. */
void tn_cell_update(const tn_cell *cell, tn_cell_rows rows);

#endif
