/* LSTM. */
#ifndef TN_OPS_LSTM_H
#define TN_OPS_LSTM_H

#include "graph/op.h"
#include "kernels/lstm.h"

enum {
    TN_LSTM_X,
    TN_LSTM_W,
    TN_LSTM_R,
    TN_LSTM_BIAS,
    TN_LSTM_LENGTHS,
    TN_LSTM_HIDDEN,
    TN_LSTM_MEMORY,
    TN_LSTM_PEEPHOLES,
    TN_LSTM_INPUTS
};

typedef struct tn_lstm_params {
    int directions;
    bool reverse;          /* for one direction; the second of two always is */
    bool batch_first;      /* the attribute `layout` */
    int64_t hidden_size;   /* or TN_UNKNOWN, if only R tells */
    tn_lstm_cell cells[2]; /* with no size or peepholes */
} tn_lstm_params;

extern const tn_algorithm tn_lstm_algorithms[];

#endif
