#include "kernels/recurrent.h"

#include "kernels/wide.h"
#include "tensor/layout.h"

#include <math.h>

static void combine(const tn_cell *cell, tn_function function, char *y, const char *a,
                    const char *b) {
    tn_wide_apply(&(tn_formula){.function = function}, cell->dtype, y, a, b, cell->size);
}

static void activate(const tn_cell *cell, int activation, char *y, char *sums, int64_t gates) {
    if (cell->clip < INFINITY) {
        tn_formula clip = {.activation = {TN_ACTIVATION_CLIP, -cell->clip, cell->clip}};
        tn_wide_apply(&clip, cell->dtype, sums, sums, NULL, gates * cell->size);
    }
    tn_wide_apply(&cell->activations[activation], cell->dtype, y, sums, NULL, gates * cell->size);
}

static int64_t gate_offset(const tn_cell *cell, int gate) {
    return gate * cell->size * (int64_t)tn_dtype_size(cell->dtype);
}

void tn_cell_reset(const tn_cell *cell, tn_cell_rows rows) {
    char *reset = rows.sums + gate_offset(cell, 1);
    char *candidate = rows.sums + gate_offset(cell, 2);
    activate(cell, 0, rows.sums, rows.sums, 2);
    combine(cell, TN_FUNCTION_MUL, rows.spare, reset,
            cell->linear_before_reset ? rows.spare : rows.hidden);
    if (cell->linear_before_reset) {
        combine(cell, TN_FUNCTION_ADD, candidate, candidate, rows.spare);
    }
}

static void update_gru(const tn_cell *cell, tn_cell_rows rows) {
    char *candidate = rows.sums + gate_offset(cell, 2);
    activate(cell, 1, candidate, candidate, 1);
    combine(cell, TN_FUNCTION_SUB, rows.hidden, rows.hidden, candidate);
    combine(cell, TN_FUNCTION_MUL, rows.hidden, rows.hidden, rows.sums);
    combine(cell, TN_FUNCTION_ADD, rows.hidden, rows.hidden, candidate);
}

enum {
    INPUT,
    OUTPUT,
    FORGET,
    CANDIDATE
};

static void open_with_peephole(const tn_cell *cell, tn_cell_rows rows, int gate) {
    char *sums = rows.sums + gate_offset(cell, gate);
    combine(cell, TN_FUNCTION_MUL, rows.spare, cell->peepholes + gate_offset(cell, gate),
            rows.memory);
    combine(cell, TN_FUNCTION_ADD, sums, sums, rows.spare);
    activate(cell, 0, sums, sums, 1);
}

static void update_lstm(const tn_cell *cell, tn_cell_rows rows) {
    char *input = rows.sums + gate_offset(cell, INPUT);
    char *forget = rows.sums + gate_offset(cell, FORGET);
    char *candidate = rows.sums + gate_offset(cell, CANDIDATE);
    if (cell->peepholes) {
        open_with_peephole(cell, rows, INPUT);
        open_with_peephole(cell, rows, FORGET);
    } else {
        activate(cell, 0, rows.sums, rows.sums, 3);
    }
    if (cell->input_forget) {
        tn_formula complement = {.function = TN_FUNCTION_AFFINE, .alpha = -1, .beta = 1};
        tn_wide_apply(&complement, cell->dtype, forget, input, NULL, cell->size);
    }
    activate(cell, 1, candidate, candidate, 1);
    combine(cell, TN_FUNCTION_MUL, candidate, candidate, input);
    combine(cell, TN_FUNCTION_MUL, rows.memory, rows.memory, forget);
    combine(cell, TN_FUNCTION_ADD, rows.memory, rows.memory, candidate);
    if (cell->peepholes) {
        open_with_peephole(cell, rows, OUTPUT);
    }
    tn_wide_apply(&cell->activations[2], cell->dtype, rows.hidden, rows.memory, NULL, cell->size);
    combine(cell, TN_FUNCTION_MUL, rows.hidden, rows.hidden, rows.sums + gate_offset(cell, OUTPUT));
}

void tn_cell_update(const tn_cell *cell, tn_cell_rows rows) {
    if (cell->kind == TN_CELL_LSTM) {
        update_lstm(cell, rows);
    } else if (cell->kind == TN_CELL_GRU) {
        update_gru(cell, rows);
    } else {
        activate(cell, 0, rows.hidden, rows.sums, 1);
    }
}
